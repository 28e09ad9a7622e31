"""What every format is read into: a record of one image and its captions."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..support.errors import TTLLCapError, some
from .file_names import is_surely_file_name

MAX_CAPTION_LENGTH = 10_000
COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # As in text saved from a terminal.
SPLIT_ALIASES = {
    "restval": "train",
    "training": "train",
    "validation": "val",
    "valid": "val",
    "dev": "val",
    "testing": "test",
}


class Record(NamedTuple):
    place: str  # The file and line, for messages.
    captions: tuple[str, ...]
    image_id: str | int | None = None
    file_name: str | None = None
    subfolder: str | None = None
    domain: str | None = None
    split: str | None = None
    is_list: bool = False  # The captions came in one cell, so they describe one image even if it has no id.

    @property
    def image(self) -> str | int | None:
        return self.file_name if self.image_id is None else self.image_id


def is_empty(cell: object) -> bool:
    # pandas writes NaN for an empty cell.
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def to_captions(cell: object, place: str) -> tuple[str, ...]:
    """The captions in a cell that holds one or a list, with whitespace collapsed and blanks left out."""
    captions = []
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, dict):
            item = item.get("raw", item.get("caption", item))
        if is_empty(item):
            continue
        if not isinstance(item, str):
            raise TTLLCapError(f"{place} has {str(item)[:40]} where a caption should be; make it text.")
        if len(item) > MAX_CAPTION_LENGTH:
            raise TTLLCapError(
                f"{place} has a caption of {len(item):,} characters, over the limit of {MAX_CAPTION_LENGTH:,}; "
                "split or remove it."
            )
        try:
            item.encode()
        except UnicodeEncodeError:
            raise TTLLCapError(f"{place} has half of an escaped character, as in a cut emoji; remove it.") from None
        if text := " ".join(COLOUR_CODE.sub("", item).replace("\0", " ").split()):
            captions.append(unicodedata.normalize("NFC", text))
    return tuple(captions)


def named_list(items: list[Any]) -> tuple[str | None, list[Any]]:
    """The file name that begins or ends a list of one image's captions, and the captions."""
    if len(items) > 1 and is_surely_file_name(items[0]):
        return items[0], items[1:]
    if len(items) > 1 and is_surely_file_name(items[-1]):
        return items[-1], items[:-1]
    return None, items


def to_id(cell: object) -> str | int | None:
    if isinstance(cell, dict):  # How `datasets` stores an image.
        cell = cell.get("path")
    if is_empty(cell) or isinstance(cell, bytes):
        return None
    if isinstance(cell, int) or (isinstance(cell, float) and cell.is_integer()):
        return int(cell)
    # One empty cell makes pandas write a whole column of ids as 7.0.
    return re.sub(r"^(\d++)\.0++$", r"\1", str(cell).strip()) or None


def to_name(cell: object) -> str | None:
    name = to_id(cell)
    return None if name is None else str(name)


def canonical_split(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).strip().lower().rstrip(".")
    return SPLIT_ALIASES.get(name, name)


def is_split_name(name: str) -> bool:
    return canonical_split(name) in ("train", "val", "test")


def missing_split(source: object, split: str, present: Iterable[str]) -> TTLLCapError:
    return TTLLCapError(f"{source} has no {split!r} split; choose one of {some(sorted(present), 8)}.")


def select_split(records: Iterable[Record], split: str, source: object) -> Iterator[Record]:
    """The records of `split`, and those of a format that has no splits."""
    wanted, found = canonical_split(split), False
    counts: Counter[str | None] = Counter()
    for record in records:
        counts[record.split] += 1
        if record.split in (None, split) or canonical_split(record.split or "") == wanted:
            found = True
            yield record
    named = [name for name in counts if name]
    if named and not found:
        raise missing_split(source, split, named)
    if counts[""] and not found:
        raise TTLLCapError(f"{source} has {_rows(counts[''])}, all with an empty split; fill it in, or remove it.")
    unusual = [name for name in named if not is_split_name(name) and canonical_split(name) != wanted]
    for count, fate in (
        (counts[""], f"an empty split, left out; write {split!r} there to use them"),
        (sum(counts[name] for name in unusual), f"the split {some(unusual)}, left out"),  # It may be mistyped.
        (counts[None] if named else 0, "no split, used in every split"),
    ):
        if count:
            warnings.warn(f"{source} has {_rows(count)} with {fate}.", stacklevel=1)


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
