"""CSV, TSV and their like with a header, as spreadsheets and scripts write them."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..library.names import unescape_formula
from ..support.errors import FileError
from .cells import DELIMITERS, head_rows, parse_list, split_loosely, split_rows
from .columns import OTHER_NAMES, Row, caption_candidates, caption_columns, name_key
from .file_names import is_file_name
from .lines import Lines

# Names of columns that could as well be tags, or words of a caption.
EVERYDAY_WORD = re.compile(
    r"(caption|text|sentence|description|comment|reference|prediction)s?|raw|image|photo|file|path|group|domain|split"
)


class Header(NamedTuple):
    position: int  # Among the lines that are not blank.
    delimiter: str
    names: list[str]
    known: int  # How many of the names mean something to us.
    is_certain: bool  # No caption and no list of tags looks like this.
    fits: bool  # It has several columns, as have the rows below it and none of the lines above.

    @property
    def width(self) -> int:
        return sum(map(bool, self.names))

    @property
    def says_caption(self) -> bool:
        return any(name_key(name) in ("caption", "captions") for name in self.names)


def find_header(head: list[str], column: str | None) -> Header | None:
    """The first line with the best claim to name a caption column; titles may stand above it."""
    headers = []
    for position, line in enumerate(head):
        splits = {delimiter: split_loosely(line, delimiter) for delimiter in DELIMITERS}
        if not any(is_file_name(cell) for cells in splits.values() for cell in cells):
            headers += [
                _weigh(head, position, delimiter, names, captions)
                for delimiter, names in splits.items()
                if (captions := caption_candidates(names, column))
            ]
    return max(headers, key=lambda it: (it.is_certain, it.fits, -it.position, it.known), default=None)


def _weigh(head: list[str], position: int, delimiter: str, names: list[str], captions: list[str]) -> Header:
    known = [name_key(name) for name in names if name in captions or name_key(name) in OTHER_NAMES]
    above, below = head_rows(head[:position], delimiter), head_rows(head[position + 1 :], delimiter)
    is_certain = len(known) > 1 and (
        not all(map(EVERYDAY_WORD.fullmatch, known))
        or any(is_file_name(cell) for row in below for cell in row)
        or (f"{delimiter} " not in head[position] and bool({"caption", "captions", "split"} & set(known)))
    )
    width = sum(map(bool, names))
    is_even = bool(below) and all(len(row) >= width and not any(row[len(names) :]) for row in below)
    fits = width > 1 and is_even and all(sum(map(bool, row)) < width for row in above)
    return Header(position, delimiter, names, len(known), is_certain, fits)


def delimited_rows(path: object, lines: Lines, header: Header, column: str | None) -> Iterator[Row]:
    names = header.names
    captions = caption_columns(names, column, path)
    for name in names:
        if name_key(name) in OTHER_NAMES and names.count(name) > 1:
            raise FileError(path, f"has two columns named {name!r}", "rename one")
    width = max(position for position, name in enumerate(names, 1) if name)
    # Text in a nameless column right after the captions is most likely the rest of one.
    most_cells = width if names[width - 1] in captions else len(names)
    fewest_cells = names.index(captions[0]) + 1
    for number, cells in split_rows(path, islice(lines, header.position + 1, None), header.delimiter):
        if cells == names or not any(cells):
            continue
        if len(cells) < fewest_cells or any(cells[most_cells:]):
            fix = f"add what is missing, or put quotes around text that holds {header.delimiter!r}"
            raise FileError(path, f"does not fit the header's {width} columns (it has {len(cells)})", fix, number)
        row = dict(zip(names, map(unescape_formula, cells + [""] * len(names)), strict=False))
        yield f"{path}, line {number}", row | {name: parse_list(row[name]) for name in captions}
