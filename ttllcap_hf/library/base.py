"""A run's photos, and what it asks of the place that their captions go to and of a file format."""

import shutil
import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..support.errors import LOGGER, some
from .entry import Entry
from .journal import Journal
from .names import respelled
from .origins import Origins

if TYPE_CHECKING:
    from ..records import Caption


class Photo(NamedTuple):
    path: str  # A Path takes several times the memory.
    name: str  # As outputs give it.


Captioned = tuple[Photo, str]
Entries = Sequence[tuple[Photo, Entry]]


class Output(ABC):
    """Only the main process calls its methods, so making one must touch no file."""

    kind: "type[Format] | None" = None
    journal: Journal | None = None
    needs_details = False  # The tags, and the confidence.
    takes_raw = True

    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.skipped = 0  # Photos that it has no place for.
        self.sharing = 0  # Photos that get the caption of another.
        self.unsure: dict[Photo, float | None] = {}  # Those that are left uncaptioned, and their confidence.

    @abstractmethod
    def pending(self, photos: list[Photo]) -> list[Photo]:
        """The photos that still need a caption. An output that cannot be written is refused here, before the work."""

    @abstractmethod
    def add(self, entries: Entries) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    def entry(self, photo: Photo, caption: "Caption") -> Entry:
        confidence, tags = caption.candidates[0].confidence, () if caption.is_unsure else caption.tags or ()
        if accepted := self.accepted(photo):
            return accepted._replace(tags=tags)
        if caption.is_unsure:
            self.unsure[photo] = confidence
            return Entry(None, confidence)
        return Entry((self.kind or Format).entry(caption), confidence, tags)

    def accepted(self, photo: Photo) -> Entry | None:
        text = self.origins.accepted(photo.path)
        return None if text is None else Entry((self.kind or Format).accepted_entry(text))

    def recall(self, photo: Photo) -> Entry | None:
        """What this run, or the stopped one that it continues, has made of `photo`."""
        entry = self.journal.entry(photo.path) if self.journal else None
        if entry and entry.text is None:
            self.unsure[photo] = entry.confidence
        return entry

    def skip(self, message: object) -> None:
        LOGGER.warning(message)
        self.skipped += 1


class Format(ABC):
    """A file with a row for each photo."""

    name: str
    opening = closing = ""
    needs_details = False
    shows_unsure = False  # Whether a photo that is left uncaptioned has a row all the same.

    def __init__(self, photos: Sequence[Photo], folder: Path, origins: Origins | None = None) -> None:
        self.photos, self.folder = photos, folder  # All of the run's photos, and where the file lies.
        self.origins = origins or Origins()

    @staticmethod
    def entry(caption: "Caption") -> str:
        """What the journal keeps of a caption, and `rows` gets."""
        return caption.text

    @staticmethod
    def accepted_entry(caption: str) -> str:
        """The same for a person's caption."""
        return caption

    @abstractmethod
    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]: ...

    def entry_rows(self, entries: Entries) -> Iterator[str]:
        return self.rows((photo, entry.text) for photo, entry in entries if entry.text is not None)

    def is_outdated(self, path: Path) -> bool:
        """Whether `reopen` would change the rows of an output that has been read."""
        return False

    @abstractmethod
    def read_names(self, path: Path) -> Iterator[str]:
        """The photos that an earlier output names. Any other file is a FileError."""

    def reopen(self, path: Path, draft: Path) -> None:
        """Copies an output that has been read, less its closing, for `rows` to follow."""
        shutil.copyfile(path, draft)


def without_named(photos: Sequence[Photo], names: Collection[str], path: Path) -> list[Photo]:
    """The photos that are not among the `names` of an earlier output, which an editor may have respelled."""
    others = {respelled(name): name for name in sorted(set(names) - {photo.name for photo in photos})}
    missing = [photo for photo in photos if photo.name not in names and not others.pop(respelled(photo.name), None)]
    if others:
        warnings.warn(f"{path} also has rows for other photos, which are kept: {some(others.values())}.", stacklevel=1)
    return missing
