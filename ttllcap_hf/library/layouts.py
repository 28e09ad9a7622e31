"""The output files of `caption` as rows, of which one can be rewritten while the others keep their very text."""

import csv
import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from ..corpora.columns import FILE_NAMES, caption_candidates, name_key
from ..corpora.delimited import Header, find_header
from ..corpora.json_files import parse_json
from ..corpora.lines import HEAD_LINES
from ..photos.search import has_photo_suffix
from ..support.errors import FileError, first_line
from .names import escape_formula, unescape_formula


class Row(NamedTuple):
    text: str  # As it stands in the file, with its line end.
    name: str | None = None  # None for a header or an empty line.
    caption: str | None = None


class Layout(ABC):
    keeps_lines = True  # Whether a caption may hold a line break.

    def __init__(self, path: Path, newline: str) -> None:
        self.path, self.newline = path, newline

    @abstractmethod
    def split(self, lines: list[str]) -> Iterator[Row]: ...

    @abstractmethod
    def render(self, name: str, caption: str, earlier: str) -> str:
        """A row's text, with all else that its `earlier` text had, which is empty for a new row."""

    def without_caption(self, earlier: str) -> str | None:
        """A row's text with no caption, or None if nothing but its name would be left."""
        return None

    def join(self, texts: list[str]) -> str:
        return "".join(text if text.endswith(("\n", "\r")) else text + self.newline for text in texts)


class _Text(Layout):
    keeps_lines = False

    def split(self, lines: list[str]) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            starts = accumulate(line.split("\t")[:-1], "{}\t{}".format)  # The name may hold tabs of its own.
            name = next((start for start in starts if has_photo_suffix(start.strip())), None)
            if name is None and line.strip():
                raise FileError(self.path, "is not a photo's name, a tab and a caption", line=number)
            yield Row(line) if name is None else Row(line, name, line[len(name) :].strip())

    def render(self, name: str, caption: str, earlier: str) -> str:
        return f"{name}\t{caption}"


class _JsonLines(Layout):
    name_key, caption_key = "file_name", "caption"

    def split(self, lines: list[str]) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            yield self._row(line, parse_json(self.path, [(number, line)]), number) if line.strip() else Row(line)

    def render(self, name: str, caption: str, earlier: str) -> str:
        row = json.loads(earlier) if earlier else {self.name_key: name}
        return self._dumps(row | {self._caption_key(row): caption})

    def without_caption(self, earlier: str) -> str | None:
        row = json.loads(earlier)
        key = self._caption_key(row)
        return self._dumps(row | {key: None}) if row.keys() - {self.name_key, key} else None

    def _dumps(self, row: dict[str, Any]) -> str:
        return json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace").decode()

    def _caption_key(self, row: dict[str, Any]) -> str:
        return next(iter(caption_candidates(row, None)), self.caption_key)

    def _row(self, text: str, row: Any, line: int | None) -> Row:
        if not isinstance(row, dict) or not isinstance(row.get(self.name_key), str | int):
            raise FileError(self.path, f"has a row without '{self.name_key}'", line=line)
        self.caption_key = self._caption_key(row)  # A data set may call it "text", and new rows must too.
        if not isinstance(caption := row.get(self.caption_key), str | None):
            raise FileError(self.path, f"has no single text in '{self.caption_key}'", line=line)
        return Row(text, str(row[self.name_key]), caption and caption.strip())


class _Coco(_JsonLines):
    name_key = "image_id"

    def split(self, lines: list[str]) -> Iterator[Row]:
        numbered = enumerate((line.rstrip() for line in lines), 1)
        return (self._row(self._dumps(row), row, None) for row in parse_json(self.path, numbered))

    def render(self, name: str, caption: str, earlier: str) -> str:
        fresh = self._dumps({self.name_key: int(name) if name.isdecimal() else name})
        return super().render(name, caption, earlier or fresh)

    def join(self, texts: list[str]) -> str:
        return ("[\n" + ",\n".join(texts) + "\n]\n").replace("\n", self.newline)

    def _dumps(self, row: dict[str, Any]) -> str:
        return json.dumps(row)  # In ASCII, since pycocotools reads it in the system's encoding.


class _Csv(Layout):
    keeps_lines = False

    def __init__(self, path: Path, newline: str, header: Header) -> None:
        super().__init__(path, newline)
        self.header, keys = header, [name_key(name) for name in header.names]
        self.name_at = next(at for at, key in enumerate(keys) if key in FILE_NAMES)
        self.caption_at = header.names.index(caption_candidates(header.names, None)[0])

    def split(self, lines: list[str]) -> Iterator[Row]:
        start = first = self.header.position + 1
        yield from map(Row, lines[:first])
        reader = csv.reader(lines[first:], delimiter=self.header.delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if any(cells[len(self.header.names) :]):
                    raise csv.Error("more cells than the header has")
                cells = [unescape_formula(cell.strip()) for cell in self._padded(cells)]
                text, start = "".join(lines[start : first + reader.line_num]), first + reader.line_num
                yield Row(text, cells[self.name_at] or None, cells[self.caption_at])
        except csv.Error as error:
            raise FileError(self.path, f"is not valid CSV ({first_line(error)})", "mend it", start + 1) from None

    def render(self, name: str, caption: str, earlier: str) -> str:
        delimiter, text = self.header.delimiter, io.StringIO()
        cells = self._padded(next(csv.reader([earlier], delimiter=delimiter, skipinitialspace=True)))
        cells[self.name_at], cells[self.caption_at] = escape_formula(name), escape_formula(caption)
        csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator=self.newline).writerow(cells)
        return text.getvalue()

    def _padded(self, cells: list[str]) -> list[str]:
        return cells + [""] * (len(self.header.names) - len(cells))


def parse_rows(path: Path, content: bytes) -> tuple[Layout, list[Row]]:
    try:
        lines = io.StringIO(content.decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError:
        raise FileError(path, "is not UTF-8 text", "save it as UTF-8") from None
    layout = _layout_of(path, lines)
    return layout, list(layout.split(lines))


def _layout_of(path: Path, lines: list[str]) -> Layout:
    """By the content, since `--output x.csv` without `--format` writes plain text."""
    newline = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    first = next((line.strip() for line in lines if line.strip()), "")
    if "\t" in first and has_photo_suffix(first.partition("\t")[0]):
        return _Text(path, newline)
    if first.startswith("<"):
        raise FileError(path, "is a web page, which can't be edited", "review sidecars or a file in another --format")
    if first.startswith("["):
        return _Coco(path, newline)
    if first.startswith("{") or not first and path.suffix.lower() == ".jsonl":
        return _JsonLines(path, newline)
    header = find_header([line[:2000].rstrip("\r\n") for line in lines[:HEAD_LINES]], None)
    if header and any(name_key(name) in FILE_NAMES for name in header.names):
        return _Csv(path, newline, header)
    return _Text(path, newline)
