"""Faults that readers mind and n-gram metrics miss. Each check gives a flag per caption, and loads no model."""

from collections.abc import Iterable, Sequence
from itertools import chain

from ..corpora.captions import text_key
from .endings import is_unfinished
from .english import is_english
from .objects import absent_names


def names_absent_object(captions: Sequence[str], references: Sequence[Sequence[str]]) -> list[bool] | None:
    """Whether each names one of COCO's objects that none of its references does. None unless the text is English."""
    if not is_english(chain(captions, *references)):
        return None
    return [bool(absent_names(caption, group)) for caption, group in zip(captions, references, strict=True)]


def ends_unfinished(captions: Sequence[str], references: Sequence[Sequence[str]] = ()) -> list[bool] | None:
    """None unless the text is English. The references only help to tell that."""
    return list(map(is_unfinished, captions)) if is_english(chain(captions, *references)) else None


def is_first_of_its_text(captions: Sequence[str]) -> list[bool]:
    """The flags add up to the number of distinct captions."""
    first: dict[str, int] = {}
    return [first.setdefault(text_key(caption), at) == at for at, caption in enumerate(captions)]


def is_copied(captions: Sequence[str], stored: Iterable[str]) -> list[bool]:
    """Reads `stored` once and keeps none of it, as it may hold millions."""
    keys = list(map(text_key, captions))
    found = set(keys).intersection(map(text_key, stored))
    return [key in found for key in keys]
