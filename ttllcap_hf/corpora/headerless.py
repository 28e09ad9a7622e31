"""Tables with no header: a file name or URL and a caption in either order, or a column given by its number."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..support.errors import FileError, some
from .cells import DELIMITERS, head_rows, parse_list, split_rows
from .columns import OTHER_NAMES, HeaderlessError, name_key, no_caption_column
from .file_names import EXTENSION, is_file_name
from .lines import Lines
from .records import Record, to_captions

# `ttllcap caption` takes a photo of any name, and puts that name before a tab.
ANY_EXTENSION = re.compile(r".*\.[A-Za-z]\w{0,7}")
BARE_NAME = re.compile(r"[\w./\\-]+", re.ASCII)
SPACED_PAIR = re.compile(rf"\s*+(\S+?{EXTENSION})(?::| -)? ++([^\t,;|].*)", re.IGNORECASE)


class Pairing(NamedTuple):
    delimiter: str
    name_at: int  # The column of the file names.
    titles: int  # The rows above the first that has one.


def find_pairing(path: object, head: list[str], suffix: str) -> Pairing | None:
    """Where the file names are, if half of the rows have one."""
    found = {}
    for delimiter in DELIMITERS:
        rows = head_rows(head, delimiter)
        names = _names(rows, delimiter, is_text=suffix not in (".csv", ".tsv"))
        if not names:
            continue
        ((name_at, count),) = Counter(at for _, at in names).most_common(1)
        titles = names[0][0]
        if 2 * count >= len(rows) - (titles if count > 1 and (delimiter == "\t" or suffix == ".csv") else 0):
            # A caption may hold another delimiter, which then parts its end, with the name, from the rest.
            is_even = all(sum(map(bool, rows[row])) <= 2 for row, _ in names)
            is_prose = all(f"{delimiter} " in line for line in head[titles:])
            rank = (len(names), delimiter == "\t" and suffix != ".csv", is_even, not is_prose)
            found[Pairing(delimiter, name_at, titles)] = rank
    best = [pairing for pairing, rank in found.items() if rank == max(found.values())]
    if len(best) > 1:
        marks = some([pairing.delimiter for pairing in best])
        raise FileError(path, f"could be divided into columns at any of {marks}", HeaderlessError.other_fix)
    return best[0] if best else None


def _names(rows: list[list[str]], delimiter: str, is_text: bool) -> list[tuple[int, int]]:
    """The row and the column of each row's file name."""
    takes_bare_names = is_text and len({row[0] for row in rows}) == len(rows)  # Those that repeat may be labels.
    names = []
    for number, row in enumerate(rows):
        at = _name_position(row)
        if at is None and delimiter == "\t" and len(row) == 2:
            is_bare = BARE_NAME.fullmatch(row[0]) and name_key(row[0]) not in OTHER_NAMES and " " in row[1]
            at = 0 if ANY_EXTENSION.fullmatch(row[0]) or (takes_bare_names and is_bare) else None
        if at is not None and len(row) > 1:
            names.append((number, at))
    return names


def _name_position(cells: list[str]) -> int | None:
    return next((at for at, cell in enumerate(cells) if is_file_name(cell)), None)


def pair_records(path: object, lines: Lines, pairing: Pairing, is_text: bool) -> Iterator[Record]:
    delimiter, name_at, titles = pairing
    if is_text or delimiter == "\t":
        lines = _with_captions_quoted(lines, delimiter)
    for row, (number, cells) in enumerate(entry for entry in split_rows(path, lines, delimiter) if any(entry[1])):
        filled = [cell for cell in cells if cell]
        if row < titles:
            if len(filled) > 1:
                raise no_caption_column(f"The header of {path}", filled, None, may_be_row=True)
            _warn_of_title(path, number)
            continue
        # Files that were joined need not agree on the order.
        at = name_at if len(cells) > name_at and is_file_name(cells[name_at]) else _name_position(cells)
        if at is None and len(cells) <= max(name_at, 1):
            raise FileError(path, "is not an image's name and a caption", "make it those two alone", number)
        name = cells.pop(name_at if at is None else at)
        if len(texts := [cell for cell in cells if cell]) > 1:
            raise HeaderlessError.of(path, len(filled), number)
        yield _record(f"{path}, line {number}", texts[0] if texts else "", name)


def _with_captions_quoted(lines: Lines, delimiter: str) -> Lines:
    """Plain text escapes nothing: the caption after a name may hold commas, or stand in quotes of its own."""
    mark = re.escape(delimiter)
    # No writer of CSV would have put quotes around the first, or left the second without them.
    caption = r'"[^\t,;"]++"' if delimiter == "\t" else rf'(?! *+")(?:[^{mark}]++|{mark} )++'
    pair = re.compile(rf'([^{mark}"]++){mark}({caption})')
    for number, line in lines:
        if (match := pair.fullmatch(line)) and is_file_name(match[1].strip()):
            line = '{}{}"{}"'.format(match[1], delimiter, match[2].replace('"', '""'))
        yield number, line


def spaced_records(path: object, lines: Lines) -> Iterator[Record]:
    """Lines of `name.jpg a caption` or `name.jpg: a caption`."""
    has_begun = False
    for number, line in lines:
        if match := SPACED_PAIR.fullmatch(line):
            has_begun = True
            yield _record(f"{path}, line {number}", match[2], match[1])
        elif has_begun:
            raise FileError(path, "is not an image's name and a caption", "make it those two alone", number)
        else:
            _warn_of_title(path, number)


def even_delimiter(head: list[str]) -> str | None:
    """The one that gives all rows the same number of cells, and more than one."""
    widths = {delimiter: {len(row) for row in head_rows(head, delimiter)} for delimiter in DELIMITERS}
    return next((mark for mark, found in widths.items() if len(found) == 1 and found != {1}), None)


def numbered_records(path: object, lines: Lines, delimiter: str, column: int) -> Iterator[Record]:
    """The captions in `column`, counted from 1."""
    width = 0
    for number, cells in split_rows(path, lines, delimiter):
        if not any(cells):
            continue
        width = width or len(cells)
        if len(cells) < column:
            raise FileError(path, f"has no column {column}", "mend the row, or name another column", number)
        if any(cells[width:]):
            fault = f"has {len(cells)} columns, and the first row has {width}"
            raise FileError(path, fault, f"put quotes around text that holds {delimiter!r}", number)
        caption = cells.pop(column - 1)
        yield _record(f"{path}, line {number}", caption, next(filter(is_file_name, cells), ""))


def _record(place: str, cell: str, name: str) -> Record:
    captions = parse_list(cell)
    return Record(place, to_captions(captions, place), file_name=name or None, is_list=isinstance(captions, list))


def _warn_of_title(path: object, number: int) -> None:
    warnings.warn(f"{path}, line {number} names no image, so it is left out as a title.", stacklevel=1)
