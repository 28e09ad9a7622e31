"""What a run has to say of one photo."""

from collections.abc import Sequence
from typing import NamedTuple


class Entry(NamedTuple):
    text: str | None  # In the form that its format keeps. None if the photo is too unsure to be captioned.
    confidence: float | None = None
    tags: Sequence[str] = ()
