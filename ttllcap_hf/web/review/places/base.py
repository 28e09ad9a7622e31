"""What a review asks of the place that holds the captions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....library.history import Change

CHANGED_MEANWHILE = "Another program has changed this caption."
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Found(NamedTuple):
    caption: str | None = None
    keywords: Sequence[str] = ()
    fault: str | None = None  # Why it can't be read, and so is left alone.


class Place(ABC):
    label: str  # For the page and for the history.

    @abstractmethod
    def read(self, names: Iterable[str]) -> dict[str, Found]:
        """As they are on the disk now."""

    @abstractmethod
    def write(self, changes: Sequence[Change]) -> dict[str, str]:
        """Makes each change whose photo still has the caption from before it. Gives the reasons for the rest."""

    def tidy(self, caption: str) -> str | None:
        """A typed caption as it will be read back."""
        return "\n".join(_NOT_TEXT.sub(" ", caption).splitlines()).strip()


def refusal(found: Found, change: Change) -> str | None:
    """A caption that is already the new one is no conflict: a kill came before the step was closed."""
    is_expected = found.caption in (change.before.caption, change.after.caption)
    return found.fault or (None if is_expected else CHANGED_MEANWHILE)
