"""CSV, TSV and their like, as spreadsheets and scripts write them."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..errors import TTLLCapError
from .columns import OTHER_NAMES, Row, caption_candidates, caption_columns, plain
from .lines import Lines

DELIMITERS = "\t,;|"
QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
# JSON and Python put commas between a list's items; NumPy puts only spaces.
LIST_OF_TEXTS = re.compile(rf"\[\s*+(?:{QUOTED}[\s,]*+)*+\]")


class Header(NamedTuple):
    position: int  # Among the lines that are not blank.
    delimiter: str
    names: list[str]
    known: int  # How many of the names mean something to us.


def find_header(head: list[str], column: str | None) -> Header | None:
    """The line and delimiter that give a caption column and the most known names; titles may stand above it."""
    headers = []
    for position, line in enumerate(head):
        for delimiter in DELIMITERS:
            names = [name.strip() for name in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if captions := caption_candidates(names, column):
                known = len(captions) + sum(plain(name) in OTHER_NAMES for name in names)
                headers.append(Header(position, delimiter, names, known))
    return max(headers, key=lambda header: header.known, default=None)


def delimited_rows(path: Path, lines: Lines, header: Header, column: str | None) -> Iterator[Row]:
    names = header.names
    captions = caption_columns(names, column, path)
    for name in names:
        if plain(name) in OTHER_NAMES and names.count(name) > 1:
            raise TTLLCapError(f"{path} has two columns named {name!r}; rename one.")
    width = max(position for position, name in enumerate(names, 1) if name)
    lines = islice(lines, header.position + 1, None)
    for number, line in lines:
        place = f"{path}, line {number}"
        cells = [cell.strip() for cell in _split(line, lines, header.delimiter, place)]
        if cells == names or not any(cells):
            continue
        if len(cells) <= names.index(captions[0]) or any(cells[len(names) :]) or _spills(cells, width, names, captions):
            raise TTLLCapError(
                f"{place} has {len(cells)} cells, but the header names {width}; "
                f"add what is missing, or put quotes around text that holds {header.delimiter!r}."
            )
        row: dict[str, object] = dict(zip(names, cells + [""] * len(names), strict=False))
        yield place, row | {name: _parse_list(str(row[name])) for name in captions}


def _spills(cells: list[str], width: int, names: list[str], captions: list[str]) -> bool:
    """Whether the last column holds captions, and text follows it in columns without a name."""
    return names[width - 1] in captions and any(cells[width:])


def _split(line: str, following: Lines, delimiter: str, place: str) -> list[str]:
    """The cells of the row that starts at `line`. A quoted cell may take lines from `following`."""
    if '"' not in line:
        return line.split(delimiter)
    texts = (f"{text.rstrip(' ')}\n" for text in chain([line], (text for _, text in following)))
    reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        if reader.line_num == 1:
            return _split_loosely(line, delimiter)
    else:
        # Two stray quotes on different lines would swallow the rows between them.
        if reader.line_num == 1 or not any("\n" in cell and "\t" in cell for cell in cells):
            return cells
    raise TTLLCapError(f"{place} opens a quote that it does not close; close or remove it.")


def _split_loosely(line: str, delimiter: str) -> list[str]:
    """For a line that breaks CSV's rules: quotes count only around a whole cell, and are text anywhere else."""
    mark = re.escape(delimiter)
    cells = re.findall(rf' *+"((?:[^"]|"")*+)" *+{mark}|([^{mark}]*+){mark}', line + delimiter)
    return [quoted.replace('""', '"') or bare for quoted, bare in cells]


def _parse_list(cell: str) -> object:
    if not LIST_OF_TEXTS.fullmatch(cell):
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        try:
            return [ast.literal_eval(item) for item in re.findall(QUOTED, cell)]
        except (SyntaxError, ValueError):
            return cell
