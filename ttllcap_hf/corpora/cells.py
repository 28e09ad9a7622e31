"""Splitting delimited lines into cells, whether or not their writer followed CSV's rules for quotes."""

import ast
import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from ..support.errors import FileError
from .lines import Lines

DELIMITERS = "\t,;|"
QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
# JSON and Python put commas between a list's items; NumPy puts only spaces.
LIST_OF_TEXTS = re.compile(rf"\[\s*+(?:{QUOTED}[\s,]*+)*+\]")


def split_rows(path: object, lines: Lines, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number and cells. A quoted cell may span lines."""
    put_back: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def remaining() -> Lines:
        while entry := put_back.popleft() if put_back else next(lines, None):
            yield entry

    def following() -> Iterator[str]:
        for entry in remaining():
            taken.append(entry)
            yield entry[1]

    for number, line in remaining():
        taken.clear()
        cells = _split_strictly(chain([line], following()), delimiter) if '"' in line else line.split(delimiter)
        if cells is None:
            # Tabs and bars are rare in text, so such files often leave quotes unescaped. With commas it is a fault.
            if taken and delimiter in ",;":
                raise FileError(path, "opens a quote that it does not close", "close or remove it", number)
            put_back.extendleft(reversed(taken))
            cells = split_loosely(line, delimiter)
        yield number, [cell.strip() for cell in cells]


def head_rows(head: list[str], delimiter: str) -> list[list[str]]:
    """The rows that are not empty, if `delimiter` were the right one. The last may be cut off within its quotes."""
    rows = []
    with suppress(FileError):
        for _, cells in split_rows("", enumerate(head, 1), delimiter):
            rows.append(cells)
    return [row for row in rows if any(row)]


def _split_strictly(lines: Iterator[str], delimiter: str) -> list[str] | None:
    texts = (f"{line.rstrip(' ')}\n" for line in lines)
    try:
        cells = next(csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None
    # Two stray quotes on different lines would swallow the rows between them.
    return None if delimiter not in ",;" and any("\n" in cell and delimiter in cell for cell in cells) else cells


def split_loosely(line: str, delimiter: str) -> list[str]:
    """The cells of one line, in which quotes count only around a whole cell and are text anywhere else."""
    mark = re.escape(delimiter)
    cells = re.findall(rf' *+"((?:[^"]|"")*+)" *+{mark}|([^{mark}]*+){mark}', line + delimiter)
    return [(quoted.replace('""', '"') or bare).strip() for quoted, bare in cells]


def parse_list(cell: str) -> str | list[str]:
    """The list of texts that a script wrote into a cell, or else the cell."""
    if not LIST_OF_TEXTS.fullmatch(cell):
        return cell
    try:
        return json.loads(cell)
    except ValueError:
        try:
            return [ast.literal_eval(item) for item in re.findall(QUOTED, cell)]
        except (SyntaxError, ValueError):
            return cell
