"""The formats with a row for each photo. An edit changes one cell, and every other byte stays."""

import csv
import io
import json
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from ..photos.search import has_photo_suffix
from ..support.errors import FileError, first_line, some
from .history import Entry
from .names import Names, Photo, escape_formula, one_line, unescape_formula
from .place import Found, Held, Place, rewrite

_BOM = "\ufeff"
# Without spaces, dashes, underscores and capitals. Earlier ones win.
_NAME_COLUMNS = ("filename", "imagefilename", "imagename", "imagepath", "imagefile", "filepath")
_CAPTION_COLUMNS = ("caption", "captions", "text", "description", "imagecaption", "alttext", "sentence", "txt")
_HEAD_LINES = 20  # A title may stand above the header.
_SPACE = re.compile(r"\s*")
_GAP = re.compile(r"\s*[{:,]?\s*")  # Before a key or a value of a JSON object.
_DECODER = json.JSONDecoder()
_NO_DETAILS: dict[str, Any] = {"confidence": 1.0, "claims": [], "tags": [], "alternatives": [], "retrieved": []}


class Row(NamedTuple):
    text: str  # As it stands in the file, with its line end.
    name: str | None = None  # None for a header or an empty line.
    caption: str | None = None
    has_more: bool = False  # Than the name and the caption.


class Table(Place):
    """A subclass says how its text splits into rows, how a new row reads, and how a cell is changed."""

    name: str
    opening = closing = separator = ""  # Around the rows of a new file, and between them.
    needs_details = False

    def __init__(self, path: Path, folder: Path | None = None) -> None:
        """Rows may have the name of the photos' `folder` in front."""
        self.path, self.label, self._folder = path, path.name, folder
        self._start, self._end, self._newline = self.opening, self.closing, "\n"
        self._content: bytes | None = None
        self._rows: list[Row] = []
        self._written: tuple[bytes, list[Row]] | None = None  # Saves splitting a file that was just edited.

    @abstractmethod
    def _split(self, text: str) -> Iterator[Row]:
        """Any other kind of file is a FileError."""

    @abstractmethod
    def _new(self, name: int | str, entry: Entry) -> str: ...

    @abstractmethod
    def _with_name(self, row: Row, name: int | str) -> str: ...

    @abstractmethod
    def _with_caption(self, row: Row, entry: Entry) -> str: ...

    def _without_details(self, row: Row) -> Row:
        """Less what the model wrote about its caption."""
        return row

    def displaces(self, row: str) -> bool:
        """Whether a new caption's other fields would take the place of a person's own in this row."""
        return False

    def open(self, photos: Sequence[Photo], former: Sequence[Photo] = ()) -> list[Photo]:
        self._names, self._content = Names([*photos, *former], self._folder), None
        self._take([])
        return [*photos, *former]

    def file_of(self, photo: Photo) -> Path:
        return self.path

    def load(self) -> None:
        """By the content, since a file's times miss a change within one tick."""
        content = self.path.read_bytes() if self.path.exists() else b""
        if content == self._content:
            return
        if self._written and content == self._written[0]:
            self._take(self._written[1])
        elif (text := _decoded(self.path, content)).removeprefix(_BOM).strip():
            self._start, self._end = _BOM if text.startswith(_BOM) else "", ""
            self._newline = "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
            self._take(list(self._split(text.removeprefix(_BOM))))
        else:
            self._start, self._end = self.opening, self.closing
            self._take([])
        self._content, self._written = content, None

    def read(self, photos: Iterable[Photo]) -> dict[Photo, Found]:
        self.load()
        return {photo: self._found(photo) for photo in photos}

    def other_rows(self) -> dict[str, Row]:
        """Those that are for none of the photos, by name."""
        taken, exact = set(self._positions.values()), self._names.exact
        others = (row for at, row in enumerate(self._rows) if at not in taken and row.name not in exact)
        return {row.name: row for row in others if row.name}

    def spare_rows(self, photos: Iterable[Photo]) -> list[Row]:
        """Those that `replace` drops: of other photos, and any after a photo's first."""
        kept = set(map(self._positions.get, photos))
        return [row for at, row in enumerate(self._rows) if row.name and at not in kept]

    def replace(self, entries: Mapping[Photo, Entry]) -> None:
        """Leaves only these photos' rows. They keep their other columns, even where an entry has no text."""
        self.load()
        rows: list[Row | None] = [None if row.name else row for row in self._rows]
        for photo, entry in entries.items():
            if (at := self._positions.get(photo)) is None:
                rows.append(self._new_row(photo, entry))
            else:
                rows[at] = self._changed_row(self._without_details(self._rows[at]), entry)
        rewrite(self.path, self._joined(rows))

    def remove(self, names: Collection[str]) -> None:
        self.load()
        rewrite(self.path, self._joined(row for row in self._rows if row.name not in names))
        self.load()

    def rows(self, entries: Iterable[tuple[Photo, Entry]]) -> Iterator[str]:
        """For a new file, to stand between `opening` and `closing` with `separator` between them."""
        return (self._new(self._spelled(photo), entry) for photo, entry in entries if entry.text is not None)

    def edited(self, entries: Mapping[Photo, Entry]) -> bytes:
        self.load()
        rows: dict[int | Photo, Row | None] = dict(enumerate(self._rows))
        for photo, entry in entries.items():
            key = self._positions.get(photo, photo)
            rows[key] = self._changed_row(row, entry) if (row := rows.get(key)) else self._new_row(photo, entry)
        return self._joined(rows.values())

    def move(self, moves: Mapping[Photo, Held]) -> None:
        """A row gets its photo's new name, and so keeps its other columns."""
        self.load()
        rows: list[Row | None] = [*self._rows]
        sources, renamed = {held.source for held in moves.values()}, set()
        for photo in moves.keys() & self._positions.keys():
            rows[self._positions[photo]] = None
        for photo, (entry, source, _) in moves.items():
            if source is None and photo in self._positions and photo not in sources:
                at = self._positions[photo]
                rows[at] = self._changed_row(self._rows[at], entry or Entry(None))
                continue
            if source is None:
                rows.append(entry and self._new_row(photo, entry))
                continue
            at, name = self._positions[source], self._spelled(photo)
            row = self._rows[at]._replace(text=self._with_name(self._rows[at], name), name=str(name))
            if at in renamed or rows[at] and Path(source.path).exists():
                rows.append(row)  # Another photo keeps that row, or has taken it.
            else:
                rows[at] = row
                renamed.add(at)
        rewrite(self.path, self._joined(rows))

    def _found(self, photo: Photo) -> Found:
        if photo not in self._positions:
            return Found()
        row, fault = self._rows[self._positions[photo]], None
        if photo in self._repeated:
            fault = FileError(self.path, f"has several rows for {photo.name}", "keep one")
        return Found(row.caption, fault, row=row.text if row.has_more else "")

    def _take(self, rows: list[Row]) -> None:
        exact = self._names.exact
        named = [(exact[row.name], at) for at, row in enumerate(rows) if row.name in exact]
        taken = {photo for photo, _ in named}
        for at, row in enumerate(rows):
            if row.name and row.name not in exact:
                fitting = [photo for photo in self._names.fitting(row.name) if photo not in taken]
                if len(fitting) > 1:
                    fault = f"names {row.name!r}, which fits {some([photo.name for photo in fitting])}"
                    raise FileError(self.path, f"{fault}: put one of these names in its place")
                named += [(photo, at) for photo in fitting]
        self._rows, self._positions = rows, dict(reversed(named))
        self._repeated = {photo for photo, at in named if self._positions[photo] != at}
        # New rows have a folder in front of their names if the others do.
        photo, spelled = next(((photo, rows[at].name or "") for photo, at in named), (Photo("", ""), ""))
        self._prefix = spelled.removesuffix(photo.name) if spelled.endswith(f"/{photo.name}") else ""

    def _spelled(self, photo: Photo) -> int | str:
        return self._prefix + photo.name

    def _new_row(self, photo: Photo, entry: Entry) -> Row | None:
        if entry.text is None:
            return None
        text = self._new(name := self._spelled(photo), entry).replace("\n", self._newline)
        return Row(text, str(name), self.tidy(entry.text), self.needs_details)

    def _changed_row(self, row: Row, entry: Entry) -> Row | None:
        if entry.text is None and not row.has_more:
            return None
        return row._replace(text=self._with_caption(row, entry), caption=entry.text and self.tidy(entry.text))

    def _joined(self, some_rows: Iterable[Row | None]) -> bytes:
        rows = list(filter(None, some_rows))
        for at, row in enumerate(rows[:-1]):
            if not self.separator and not row.text.endswith(("\n", "\r")):  # It was the last line.
                rows[at] = row._replace(text=row.text + self._newline)
        text = self._start + self.separator.join(row.text for row in rows) + self._end
        self._written = text.encode(errors="backslashreplace"), rows
        return self._written[0]


class Text(Table):
    name, keeps_lines = "text", False

    def _split(self, text: str) -> Iterator[Row]:
        for number, line in enumerate(_lines(text), 1):
            starts = accumulate(line.split("\t")[:-1], "{}\t{}".format)  # The name may hold tabs of its own.
            name = next((each for each in starts if each in self._names.exact or has_photo_suffix(each.strip())), None)
            if name is None and line.strip():
                raise FileError(self.path, "is not a photo's name, a tab and a caption", line=number)
            caption, _, more = line[len(name or "") + 1 :].partition("\t")
            yield Row(line, name, caption.strip() or None, bool(more.strip()))

    def _spelled(self, photo: Photo) -> str:
        return re.sub("[\r\n]", " ", str(super()._spelled(photo)))

    def _new(self, name: int | str, entry: Entry) -> str:
        return f"{name}\t{one_line(entry.text)}\n"

    def _with_name(self, row: Row, name: int | str) -> str:
        return f"{name}{row.text.removeprefix(row.name or '')}"

    def _with_caption(self, row: Row, entry: Entry) -> str:
        rest = re.sub(r"^\t[^\t\r\n]*", "", row.text.removeprefix(row.name or ""))
        return f"{row.name}\t{one_line(entry.text)}{rest}"


class Csv(Table):
    name, keeps_lines = "csv", False
    opening = "file_name,caption\n"
    # An earlier file's own layout replaces these.
    _delimiter, _width, _name_at, _caption_at = ",", 2, 0, 1

    def _split(self, text: str) -> Iterator[Row]:
        lines = _lines(text)
        if (header := _header(lines)) is None:
            raise FileError(self.path, "lacks the columns 'file_name' and 'caption'")
        first, self._delimiter, columns = header
        self._width, start = len(columns), first
        self._name_at = columns.index(_column(columns, _NAME_COLUMNS) or "")
        self._caption_at = columns.index(_column(columns, _CAPTION_COLUMNS) or "")
        yield from map(Row, lines[:first])
        reader = csv.reader(lines[first:], delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if any(cells[self._width :]):
                    raise csv.Error("more cells than the header has")
                cells += [""] * (self._width - len(cells))
                name, caption = (unescape_formula(cells[at]) for at in (self._name_at, self._caption_at))
                row, start = "".join(lines[start : first + reader.line_num]), first + reader.line_num
                has_more = sum(map(bool, cells)) > bool(name) + bool(caption)
                yield Row(row, name or None, caption.replace("\r\n", "\n").strip() or None, has_more)
        except csv.Error as error:
            raise FileError(self.path, f"is not valid CSV ({first_line(error)})", "mend it", start + 1) from None

    def _new(self, name: int | str, entry: Entry) -> str:
        values = {self._name_at: str(name), self._caption_at: one_line(entry.text)}
        return self._delimiter.join(_cell(values.get(at, ""), is_quoted=True) for at in range(self._width)) + "\n"

    def _with_name(self, row: Row, name: int | str) -> str:
        return self._with_cell(row, self._name_at, str(name))

    def _with_caption(self, row: Row, entry: Entry) -> str:
        return self._with_cell(row, self._caption_at, one_line(entry.text))

    def _with_cell(self, row: Row, at: int, value: str) -> str:
        line, mark = row.text.rstrip("\r\n"), re.escape(self._delimiter)
        cells = re.findall(rf'( *+"(?:[^"]|"")*+"|[^{mark}]*+){mark}', line + self._delimiter)
        cells += [""] * (at + 1 - len(cells))
        earlier = cells[at].lstrip(" ")
        cells[at] = cells[at].removesuffix(earlier) + _cell(value, is_quoted=earlier.startswith('"'))
        return self._delimiter.join(cells) + row.text[len(line) :]


class Tsv(Csv):
    name, opening, _delimiter = "tsv", "file_name\tcaption\n", "\t"


class JsonLines(Table):
    name = "jsonl"
    _name_key, _caption_key, _is_ascii = "file_name", "caption", False

    def _split(self, text: str) -> Iterator[Row]:
        for number, line in enumerate(_lines(text), 1):
            try:
                yield self._row(line, json.loads(line), number) if line.strip() else Row(line)
            except (json.JSONDecodeError, RecursionError):
                raise FileError(self.path, "is not valid JSON", "mend it", number) from None

    def _row(self, text: str, fields: Any, line: int | None) -> Row:
        if not isinstance(fields, dict) or not isinstance(fields.get(self._name_key), str | int):
            raise FileError(self.path, f"has a row without '{self._name_key}'", line=line)
        self._caption_key = self._key_in(fields)  # A data set may call it "text", and new rows must too.
        if not isinstance(caption := fields.get(self._caption_key), str | None):
            raise FileError(self.path, f"has no single text in '{self._caption_key}'", line=line)
        has_more = bool(fields.keys() - {self._name_key, self._caption_key})
        return Row(text, str(fields[self._name_key]), caption and caption.strip(), has_more)

    def _key_in(self, fields: Mapping[str, Any]) -> str:
        return (
            self._caption_key if self._caption_key in fields else _column(fields, _CAPTION_COLUMNS) or self._caption_key
        )

    def _fields(self, entry: Entry) -> dict[str, Any]:
        """Those that come with the caption."""
        return {}

    def _new(self, name: int | str, entry: Entry) -> str:
        return self._dumps({self._name_key: name, self._caption_key: entry.text} | self._fields(entry)) + "\n"

    def _with_name(self, row: Row, name: int | str) -> str:
        return self._with_value(row.text, self._name_key, name)

    def _with_caption(self, row: Row, entry: Entry) -> str:
        text = row.text
        for key, value in ({self._key_in(json.loads(text)): entry.text} | self._fields(entry)).items():
            text = self._with_value(text, key, value)
        return text

    def _without_details(self, row: Row) -> Row:
        fields = json.loads(row.text)
        if not fields.keys() >= _NO_DETAILS.keys():  # A column "tags" alone is the user's.
            return row
        own = {key: value for key, value in fields.items() if key not in _NO_DETAILS}
        if isinstance(own.get("text"), list):  # The lines of --read_text.
            del own["text"]
        return self._row(row.text.replace(row.text.strip(), self._dumps(own)), own, None)

    def _with_value(self, text: str, key: str, value: Any) -> str:
        end = 0
        while text[(start := _skip(_GAP, text, end))] != "}":
            name, start = _DECODER.raw_decode(text, start)
            _, end = _DECODER.raw_decode(text, start := _skip(_GAP, text, start))
            if name == key:
                return f"{text[:start]}{self._dumps(value)}{text[end:]}"
        return f"{text[:end]}, {self._dumps(key)}: {self._dumps(value)}{text[end:]}"

    def _dumps(self, value: Any) -> str:
        """Some readers end a line at the Unicode separators."""
        text = json.dumps(value, ensure_ascii=self._is_ascii)
        return re.sub("[\x85\u2028\u2029]", lambda sign: json.dumps(sign[0])[1:-1], text)


class DetailedJsonLines(JsonLines):
    needs_details = True

    def displaces(self, row: str) -> bool:
        return 0 < len(json.loads(row).keys() & _NO_DETAILS.keys()) < len(_NO_DETAILS)

    def _fields(self, entry: Entry) -> dict[str, Any]:
        """Without details, the caption is a person's."""
        details = entry.details or _NO_DETAILS | {"confidence": float(entry.text is not None)}
        return {key: value for key, value in details.items() if key != "caption"}


class Coco(JsonLines):
    """COCO's results. They are escaped to ASCII, since pycocotools reads them in the system's encoding."""

    name, opening, separator, closing = "coco", "[", ",", "\n]\n"
    _name_key, _is_ascii = "image_id", True

    def _split(self, text: str) -> Iterator[Row]:
        try:
            rows = json.loads(text)
        except (ValueError, RecursionError):
            rows = None
        if not isinstance(rows, list):
            raise FileError(self.path, "is not a JSON list of objects with 'image_id' and 'caption'")
        start, last = text.index("[") + 1, len(text[: text.rindex("]")].rstrip())
        self._start, self._end = self._start + text[:start], text[last:]
        for fields in rows:
            _, end = _DECODER.raw_decode(text, _skip(_SPACE, text, start))
            end = end if end == last else text.index(",", end)
            yield self._row(text[start:end], fields, None)
            start = end + 1

    def _spelled(self, photo: Photo) -> int | str:
        id = self._names.image_id(photo)
        return id if isinstance(id, int) else super()._spelled(photo)

    def _new(self, name: int | str, entry: Entry) -> str:
        return "\n" + super()._new(name, entry).removesuffix("\n")


def format_of(path: Path) -> type[Table]:
    """Of a file that is there, by how it begins."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = _lines(file.read(2**16))
    first = next((line.strip() for line in lines if line.strip()), "")
    if "\t" in first and has_photo_suffix(first.partition("\t")[0]):
        return Text
    if first.startswith("<"):
        raise FileError(path, "is a web page, which can't be edited", "review sidecars or a file in another --format")
    if first.startswith(("[", "{")):
        return Coco if first.startswith("[") else JsonLines
    if not first:
        return {".jsonl": JsonLines, ".csv": Csv, ".tsv": Tsv, ".json": Coco}.get(path.suffix.lower(), Text)
    return Csv if _header(lines) else Text


def _decoded(path: Path, content: bytes) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise FileError(path, "is not UTF-8 text", "save it as UTF-8") from None


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="").readlines()


def _column(columns: Iterable[str], wanted: Sequence[str]) -> str | None:
    keys = {re.sub(r"[\s_-]+", "", column).casefold(): column for column in columns}
    return next((keys[key] for key in wanted if key in keys), None)


def _header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """Its line's number, its delimiter and its columns."""
    for number, line in enumerate(lines[:_HEAD_LINES], 1):
        for delimiter in "\t,;|":
            columns = next(csv.reader([line[:10_000].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True))
            if _column(columns, _NAME_COLUMNS) and _column(columns, _CAPTION_COLUMNS):
                return number, delimiter, columns
    return None


def _cell(value: str, is_quoted: bool) -> str:
    """Where a spreadsheet splits at another sign than the file does, an unquoted one could start a formula."""
    text = escape_formula(value)
    return '"{}"'.format(text.replace('"', '""')) if is_quoted or re.search(r'^ |[",;|\t\r\n]', text) else text


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    return found.end() if (found := pattern.match(text, position)) else position
