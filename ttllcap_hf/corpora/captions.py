"""Captions to train on or to index, from any of the formats in docs/data.md."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import TTLLCapError, some
from .file_names import is_surely_file_name
from .in_memory import GIVEN, given_records, is_name
from .lines import HEAD_LINES, known_encoding
from .records import Record
from .sources import read_records
from .text_files import text_records

_NOT_A_LETTER = re.compile(r"(?<=\d)([\W_])(?=\d)|[\W_]+")


class CaptionRow(NamedTuple):
    text: str
    group: str | None  # The image that it describes, where the source tells.


class OpeningRow(CaptionRow):
    """A source's first caption carries its name, which so reaches a store through any list or stream of rows."""

    source: str | None = None  # As it may be published. A collection in memory has none.


class ReadCaptions(NamedTuple):
    """A source that is being read already."""

    rows: Iterable[CaptionRow]


def as_sources(given: Any) -> list[Any]:
    """What a program gave as captions. A lone name and a list of Paths are read; other strings are captions."""
    if isinstance(given, list | tuple) and given and all(isinstance(item, os.PathLike) for item in given):
        return list(given)
    if (
        isinstance(given, list | tuple)
        and given
        and all(isinstance(item, str) and os.path.isfile(item) for item in given)
    ):
        raise TTLLCapError(f"A list of strings is read as captions, but {given[0]} is a file; give files as Paths.")
    return [given]


def read_captions(
    sources: Sequence[Any], *, split: str = "train", column: str | None = None, encoding: str | None = None
) -> Iterator[CaptionRow]:
    """The captions of every source, in order: names of files and data sets, or collections in memory.

    `split`, `column` and `encoding` apply to the sources that have such things.
    """
    if isinstance(sources, str | Path):
        sources = [sources]
    if len(sources) == 1 and isinstance(sources[0], ReadCaptions):
        yield from sources[0].rows
        return
    if not sources:
        raise TTLLCapError("No captions were given; name a file, a folder or a Hub data set.")
    # Opened together, so that a mistyped last name is reported before the first source is worked through.
    encoding, column = known_encoding(encoding), None if column is None else str(column)
    readers = [
        read_records(source, split, column, encoding) if is_name(source) else given_records(source, split, column)
        for source in sources
    ]
    for position, (source, records) in enumerate(zip(sources, readers, strict=True)):
        rows, name = _rows(records, position), source if is_name(source) else GIVEN
        head = list(islice(rows, HEAD_LINES))
        if not head:
            raise TTLLCapError(f"{name} holds no captions; name a source that does.")
        if column is None and all(is_surely_file_name(row.text) for row in head):
            names = some([row.text for row in head[:2]])
            raise TTLLCapError(
                f"{name} holds file names ({names}) where captions should be; name a source of captions."
            )
        opening = OpeningRow(*head[0])
        opening.source = _public_name(source) if is_name(source) else None
        yield from chain([opening], head[1:], rows)


def captions_in_text(text: str) -> list[str]:
    """Pasted text, read as a file of it would be."""
    lines = ((number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip())
    records = text_records(Path("The pasted text"), "", lines, None, None)
    return [caption for record in records for caption in record.captions]


def _rows(records: Iterator[Record], source: int) -> Iterator[CaptionRow]:
    for row, record in enumerate(records):
        group = _group(record, source, row)
        for text in record.captions:
            yield CaptionRow(text, group)


def _public_name(source: str | Path) -> str:
    """A Hub id, or only the last part of a path."""
    path = Path(source).expanduser()
    name = os.path.basename(os.path.abspath(path)) if os.path.exists(path) else str(source)
    return name.encode(errors="backslashreplace").decode()


def _group(record: Record, source: int, row: int) -> str | None:
    # Tabs are kept out of ids, so no id can spell another source's group or a row's.
    if record.image is None:
        return f"{source}\trow\t{row}" if record.is_list else None
    image = str(record.image).replace("\t", " ")
    return f"{source}\t{image}" if source else image


def text_key(text: str) -> str:
    """The one rule for "the same caption": equal but for letter case, spacing or punctuation outside numbers."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _NOT_A_LETTER.sub(_meaningful, folded) or text


def _meaningful(match: re.Match[str]) -> str:
    """Combining marks are the vowels of many scripts, and a symbol or a decimal point changes what is said."""
    return match[1] or "".join(sign for sign in match[0] if unicodedata.category(sign)[0] in "MS")
