"""Telling plain captions from a table, with or without a header, in a file of text."""

from collections.abc import Iterator
from pathlib import Path

from ..support.errors import some
from .cells import DELIMITERS, head_rows, split_loosely
from .columns import (
    OTHER_NAMES,
    CaptionColumnError,
    HeaderlessError,
    caption_candidates,
    name_key,
    no_caption_column,
    to_records,
)
from .delimited import Header, delimited_rows, find_header
from .file_names import is_file_name
from .flickr import NUMBERED_IMAGE, mend_results, select_by_split_list, token_records
from .headerless import SPACED_PAIR, even_delimiter, find_pairing, numbered_records, pair_records, spaced_records
from .lines import Lines, is_mostly, peek
from .records import Record, to_captions

TABLE_SUFFIXES = (".csv", ".tsv")


def text_records(path: Path, suffix: str, lines: Lines, split: str | None, column: str | None) -> Iterator[Record]:
    """`split` matters only to Flickr's files, whose splits are listed in other files."""
    head, lines = peek(lines)
    is_text = suffix not in TABLE_SUFFIXES
    if column is not None and _is_position(column, head):
        return _records_at(path, suffix, head, lines, int(column))
    header = _header_in_text(path, head, column) if is_text else header_in_table(head, column)
    # "Captions" alone is a title, if names and captions follow it.
    is_settled = header is not None and (header.width > 1 or column in header.names)
    pairing = None if is_settled else find_pairing(path, head, suffix)
    if header and not pairing:
        names = {name_key(name) for name in header.names if name}
        is_flickr = "commentnumber" in names or (is_text and names == {"image", "caption"})
        column = column if caption_candidates(header.names, column) else None
        records = to_records(delimited_rows(path, mend_results(lines) if is_flickr else lines, header, column), column)
    elif is_mostly(head, NUMBERED_IMAGE):
        records, is_flickr = token_records(path, lines), True
    elif pairing:
        records, is_flickr = pair_records(path, lines, pairing, is_text), False
        if is_text and split:
            return select_by_split_list(path, records, split, expects_lists=False)
    elif not is_text:
        names_found = max((split_loosely(head[0], delimiter) for delimiter in DELIMITERS), key=len)
        raise no_caption_column(f"The header of {path}", names_found, column, may_be_row=True)
    elif is_mostly(head, SPACED_PAIR):
        return spaced_records(path, lines)
    elif 2 * len(wide := [row for row in head_rows(head, "\t") if sum(map(bool, row)) > 1]) > len(head):
        raise HeaderlessError.of(path, len(wide[0]))
    else:
        return _line_records(path, lines, refuses_pairs=True)
    return select_by_split_list(path, records, split) if is_flickr and split else records


def header_in_table(head: list[str], column: str | None) -> Header | None:
    """Further down, a row that holds a word such as "text" is no header on that ground alone."""
    header = find_header(head, column)
    if header and (header.position == 0 or header.is_certain or header.fits or header.says_caption or column):
        return header
    return None


def _header_in_text(path: Path, head: list[str], column: str | None) -> Header | None:
    """In a file that may be plain text, a line such as "text, photo, street" is a caption: a header takes more."""
    header = find_header(head, column)
    if header and column is not None and (header.position == 0 or header.known > 1 or header.fits):
        return header
    if (header := find_header(head, None)) is None:
        return None
    is_spaced = f"{header.delimiter} " in head[header.position]
    if header.is_certain or (header.delimiter == "\t" and header.width > 1):
        return header
    if header.position == 0 and header.says_caption and not is_spaced:
        return header
    if header.fits and (header.known > 1 or header.says_caption or not is_spaced):
        name = caption_candidates(header.names, None)[0]
        fix = f"pass --caption_column {name} for the table, or --caption_column 0 for whole lines"
        raise CaptionColumnError(path, f"could be plain text, or a table with the columns {some(header.names)}", fix)
    return None


def _is_position(column: str, head: list[str]) -> bool:
    """A number counts columns, unless it is one's name, as in what pandas writes."""
    if not (column.isdecimal() and len(column) < 4):
        return False
    rows = [split_loosely(head[0], delimiter) for delimiter in DELIMITERS]
    return not any(
        column in row and all(not name or name.isdecimal() or name_key(name) in OTHER_NAMES for name in row)
        for row in rows
    )


def _records_at(path: Path, suffix: str, head: list[str], lines: Lines, column: int) -> Iterator[Record]:
    if column == 0:
        return _line_records(path, lines, refuses_pairs=False)
    if (header := find_header(head, None)) and header.is_certain:
        raise no_caption_column(f"The header of {path}", header.names, str(column))
    pairing = find_pairing(path, head, suffix)
    delimiter = pairing.delimiter if pairing else even_delimiter(head)
    if delimiter is None and suffix not in TABLE_SUFFIXES and not any("\t" in line for line in head):
        return _line_records(path, lines, refuses_pairs=True)  # The number is for another of the sources.
    return numbered_records(path, lines, delimiter or ("," if suffix == ".csv" else "\t"), column)


def _line_records(path: Path, lines: Lines, refuses_pairs: bool) -> Iterator[Record]:
    for number, line in lines:
        if refuses_pairs and "\t" in line and any(is_file_name(cell.strip()) for cell in line.split("\t")):
            fix = "remove the name, or pass --caption_column 0 for whole lines"
            raise CaptionColumnError(path, "has a file name in a column of its own, among plain captions", fix, number)
        place = f"{path}, line {number}"
        yield Record(place, to_captions(line, place))
