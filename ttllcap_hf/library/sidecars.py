"""A caption in a file beside each photo, and the plainest such file: text."""

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..support.errors import LOGGER, FileError
from ..support.files import refuse_existing, write_text
from .base import Entries, Output, Photo
from .history import TEXT_PLACE
from .journal import Journal
from .origins import Origins
from .sidecar_names import SidecarNames

_LONGEST_TEXT = 10_000


class Sidecars(Output):
    suffix: str
    journal_name: str
    place: str  # As a review's history calls it.
    whole_names = False

    def __init__(self, first_path: Path, flags: Mapping[str, Any], origins: Origins) -> None:
        super().__init__(origins)
        self.overwrite = bool(flags.get("overwrite"))
        self._sidecars: dict[Photo, tuple[str, int | None]] = {}  # Each with its time when the run began.
        # Sidecars are their own record of progress, unless they are being replaced.
        if self.overwrite:
            folder = first_path if first_path.is_dir() else first_path.parent
            self.journal = Journal(folder / self.journal_name, flags)

    @abstractmethod
    def _is_complete(self, sidecar: Path) -> bool: ...

    @abstractmethod
    def _read(self, sidecar: Path) -> str | None: ...

    @abstractmethod
    def _write(self, sidecar: Path, photo: Photo, caption: str, tags: Sequence[str], replaces: bool) -> None: ...

    def pending(self, photos: list[Photo]) -> list[Photo]:
        if self.journal:
            self.journal.load()
        names = SidecarNames(photos, self.suffix, self.whole_names)
        names.warn()
        for sidecar, sharing in names.photos.items():
            photo = next((one for one in sharing if self.origins.accepted(one.path) is not None), sharing[0])
            self.sharing += len(sharing) - 1
            try:
                if not self._is_done(Path(sidecar), photo):
                    refuse_existing(Path(sidecar), overwrite=True)
                    self._sidecars[photo] = sidecar, _time_of(sidecar)
            except (FileError, OSError) as error:
                self._refuse(photo, sidecar, error)
        if self.sharing:
            LOGGER.info(f"RAW files that share a sidecar with the photo of the same name: {self.sharing:,}.")
        return [photo for photo in photos if photo in self._sidecars]

    def add(self, entries: Entries) -> None:
        done = {}
        if self.overwrite:
            self.origins.follow_reviews(photo.path for photo, _ in entries)
        for photo, entry in entries:
            sidecar, time = self._sidecars[photo]
            try:
                accepted = self.origins.accepted(photo.path)
                if self.overwrite and accepted is not None and self._is_done(Path(sidecar), photo):
                    continue  # It was accepted while the model was at work.
                if (text := entry.text if accepted is None else accepted) is not None:
                    replaces = self.overwrite and _time_of(sidecar) == time  # It may have been edited meanwhile.
                    self._write(Path(sidecar), photo, text, entry.tags, replaces)
                done[photo.path] = entry
            except (FileError, OSError) as error:
                self._refuse(photo, sidecar, error)
        if self.journal and done:
            self.journal.add(done)

    def finish(self) -> None:
        if self.journal:
            self.journal.remove()

    def _is_done(self, sidecar: Path, photo: Photo) -> bool:
        if not self.overwrite:
            return self._is_complete(sidecar)
        present = self._read(sidecar) if self.origins.is_reviewed(photo.path) else None
        if present is not None:
            self.origins.weigh(photo.path, present, self.place, sidecar)
        if (accepted := self.origins.accepted(photo.path)) is not None:
            return present is not None and present.split() == accepted.split()
        return self.recall(photo) is not None

    def _refuse(self, photo: Photo, sidecar: str, error: FileError | OSError) -> None:
        cause = error.strerror if isinstance(error, OSError) else error.reason
        self.skip(f"{photo.path} can't have its sidecar {os.path.basename(sidecar)} ({cause}).")


class TextSidecars(Sidecars):
    suffix, journal_name, place = ".txt", ".sidecars", TEXT_PLACE

    def _is_complete(self, sidecar: Path) -> bool:
        return os.path.lexists(sidecar)

    def _read(self, sidecar: Path) -> str | None:
        return read_text_sidecar(sidecar) if sidecar.is_file() else None

    def _write(self, sidecar: Path, photo: Photo, caption: str, tags: Sequence[str], replaces: bool) -> None:
        if replaces and sidecar.is_symlink():  # What it points to is no sidecar of ours.
            sidecar.unlink()
        if replaces or not os.path.lexists(sidecar):
            write_text(sidecar, " ".join(caption.split()) + "\n")


def read_text_sidecar(sidecar: Path) -> str:
    try:
        with sidecar.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST_TEXT + 1)
    except UnicodeDecodeError:
        raise FileError(sidecar, "is not UTF-8 text", "save it as UTF-8") from None
    if len(text) > _LONGEST_TEXT:
        raise FileError(sidecar, f"is longer than a caption's limit of {_LONGEST_TEXT:,} characters")
    return text.strip()


def _time_of(sidecar: str) -> int | None:
    return os.lstat(sidecar).st_mtime_ns if os.path.lexists(sidecar) else None
