"""The formats with a line for each photo: text, JSON Lines and CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from ..corpora.columns import name_key
from ..corpora.delimited import delimited_rows, find_header
from ..corpora.json_files import parse_json
from ..corpora.lines import peek, read_lines
from ..photos.search import has_photo_suffix
from ..support.errors import FileError
from .base import Captioned, Format
from .names import escape_formula

if TYPE_CHECKING:
    from ..records import Caption


class Text(Format):
    name = "text"

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        for photo, caption in captioned:
            name = photo.name.replace("\n", " ").replace("\r", " ")
            yield f"{name}\t{' '.join(caption.split())}\n"

    def read_names(self, path: Path) -> Iterator[str]:
        known = {photo.name for photo in self.photos}
        for number, line in read_lines(path):
            # The name may hold tabs of its own.
            starts = accumulate(line.split("\t")[:-1], "{}\t{}".format)
            name = next((start for start in starts if start in known or has_photo_suffix(start.strip())), None)
            if name is None:
                raise FileError(path, "is not a photo's name, a tab and a caption", line=number)
            yield name


class JsonLines(Format):
    name = "jsonl"

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        for photo, caption in captioned:
            yield json.dumps({"file_name": photo.name, "caption": caption}, ensure_ascii=False) + "\n"

    def read_names(self, path: Path) -> Iterator[str]:
        for number, line in read_lines(path):
            row = parse_json(path, [(number, line)])
            if not (isinstance(row, dict) and isinstance(row.get("file_name"), str) and "caption" in row):
                raise FileError(path, "lacks 'file_name' or 'caption'", line=number)
            yield row["file_name"]


class DetailedJsonLines(JsonLines):
    needs_details = True

    @staticmethod
    def accepted_entry(caption: str) -> str:
        return json.dumps({"caption": caption, "confidence": 1.0, "tags": [], "alternatives": [], "retrieved": []})

    @staticmethod
    def entry(caption: "Caption") -> str:
        return json.dumps(caption.details())

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        for photo, entry in captioned:
            yield json.dumps({"file_name": photo.name} | json.loads(entry), ensure_ascii=False) + "\n"


class Csv(Format):
    name = "csv"
    opening = "file_name,caption\n"
    # An earlier output's own layout replaces these.
    columns: Sequence[str] = ("filename", "caption")
    delimiter = ","

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        for photo, caption in captioned:
            cells = {"filename": photo.name, "caption": " ".join(caption.split())}
            row = io.StringIO()
            # Where spreadsheets split at semicolons, an unquoted one could start a formula.
            writer = csv.writer(row, delimiter=self.delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n")
            writer.writerow(escape_formula(cells.get(column, "")) for column in self.columns)
            yield row.getvalue()

    def read_names(self, path: Path) -> Iterator[str]:
        head, lines = peek(read_lines(path))
        header = find_header(head, "caption")
        columns = [name_key(name) for name in header.names] if header else []
        if header is None or "filename" not in columns:
            raise FileError(path, "lacks the columns 'file_name' and 'caption'")
        self.columns, self.delimiter = columns, header.delimiter
        column = header.names[columns.index("filename")]
        return (row[column] for _, row in delimited_rows(path, lines, header, "caption") if row[column])
