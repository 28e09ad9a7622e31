"""Captions that go to one place: a file, which later runs add to, or stdout."""

import io
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..corpora.compressed import is_compressed
from ..corpora.lines import read_lines
from ..corpora.sources import METADATA_NAMES
from ..support.errors import LOGGER, FileError, TTLLCapError
from ..support.files import refuse_existing, staged
from .base import Entries, Format, Output, Photo, without_named
from .gallery import Gallery
from .journal import Journal
from .layouts import parse_rows
from .names import coco_id, respelled
from .origins import Origins
from .tables import JsonLines


class Stdout(Output):
    kind: type[Format]

    def __init__(self, kind: type[Format], origins: Origins) -> None:
        super().__init__(origins)
        self.kind, self.needs_details, self.has_begun = kind, kind.needs_details, False

    def pending(self, photos: list[Photo]) -> list[Photo]:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Redirected on Windows, it could not spell most names.
            sys.stdout.reconfigure(encoding="utf-8")
        self.format = self.kind(photos, Path.cwd(), self.origins)
        return photos

    def add(self, entries: Entries) -> None:
        opening = "" if self.has_begun else self.format.opening
        tqdm.write(opening + "".join(self.format.entry_rows(entries)), sys.stdout, end="")
        self.has_begun = True

    def finish(self) -> None:
        sys.stdout.write(self.format.closing)


class Document(Output):
    """The file changes once, when the run ends. Until then the captions are in the journal."""

    kind: type[Format]
    journal: Journal

    def __init__(self, kind: type[Format], path: Path, flags: Mapping[str, Any], origins: Origins) -> None:
        super().__init__(origins)
        self.kind, self.needs_details = kind, kind.needs_details
        self.path, self.overwrite = path, flags.get("overwrite")
        self.journal = Journal(path.resolve(), flags)

    def pending(self, photos: list[Photo]) -> list[Photo]:
        refuse_existing(self.path, overwrite=True)
        if is_compressed(self.path) and self._is_continued():  # It would be read unpacked, and get plain rows.
            fault = "has a compressed file's name, but captions are written uncompressed"
            raise FileError(self.path, fault, f"leave out {self.path.suffix}")
        self.format = self.kind(photos, self.path.resolve().parent, self.origins)
        self._weigh_rows()
        missing = self._without_rows()
        self.journal.load()
        return [photo for photo in missing if not (self.accepted(photo) or self.recall(photo))]

    def add(self, entries: Entries) -> None:
        self.journal.add({photo.path: entry for photo, entry in entries})

    def finish(self) -> None:
        # The file and the reviews are read again, as a person may have been at work during a long run.
        self.origins.read_reviews()
        self._weigh_rows()
        self.unsure.clear()
        found = ((photo, self.accepted(photo) or self.recall(photo)) for photo in self._without_rows())
        entries = [
            (photo, entry) for photo, entry in found if entry and (entry.text is not None or self.kind.shows_unsure)
        ]
        if entries or (self._is_continued() and self.format.is_outdated(self.path)):
            self._write(entries)
        elif self.unsure and not self._is_continued():
            LOGGER.warning(f"{self.path} is not written, as no photo got a caption.")
        if not self.journal.is_current:
            return
        if others := self.journal.count_beyond(photo.path for photo in self.format.photos):
            LOGGER.warning(
                f"{self.journal.path} is kept: it has captions of {others:,} photos that this run did not find."
            )
        else:
            self.journal.remove()

    def _weigh_rows(self) -> None:
        reviewed = [photo for photo in self.format.photos if self.overwrite and self.origins.is_reviewed(photo.path)]
        if not (reviewed and self.path.is_file()) or self.kind is Gallery:  # It has no rows, and may be huge.
            return
        try:
            _, rows = parse_rows(self.path, self.path.read_bytes())
        except FileError as error:
            if any(self.origins.is_accepted_in(photo.path, self.path.name) for photo in reviewed):
                fault = f"may hold edits of accepted captions, but can't be read ({error.reason})"
                raise FileError(self.path, fault, "mend it, or delete it to write it anew") from None
            return
        captions = {respelled(row.name): row.caption for row in rows if row.name}
        for photo in reviewed:
            caption = captions.get(respelled(photo.name), captions.get(str(coco_id(photo.name))))
            if caption is not None:
                self.origins.weigh(photo.path, caption, self.path.name, self.path)

    def _is_continued(self) -> bool:
        return not self.overwrite and self.path.exists()

    def _without_rows(self) -> Sequence[Photo]:
        if not self._is_continued():
            return self.format.photos
        try:
            if next(read_lines(self.path), None) is None:
                raise FileError(self.path, "is empty")
            names = set(self.format.read_names(self.path))
        except FileError as error:
            raise TTLLCapError(
                f"{self.path} already exists and can't be continued as {self.kind.name} ({error.reason}); "
                "choose another name or pass --overwrite."
            ) from None
        return without_named(self.format.photos, names, self.path)

    def _write(self, entries: Entries) -> None:
        is_continued = self._is_continued()
        with staged(self.path) as draft:
            opening, newline = self.format.opening, "\n"
            if is_continued:
                self.format.reopen(self.path, draft)
                newline, is_ended = _line_ends(draft)
                opening = "" if is_ended or self.format.closing else "\n"
            with draft.open("a", encoding="utf-8", newline=newline) as file:
                file.write(opening)
                file.writelines(self.format.entry_rows(entries))
                file.write(self.format.closing)
                file.flush()
                os.fsync(file.fileno())  # The journal, which is the only other copy, goes next.
            if is_continued:
                shutil.copymode(self.path, draft)


class Metadata(Document):
    """A folder's metadata.jsonl, as the `imagefolder` loader of `datasets` reads it."""

    takes_raw = False

    def __init__(self, folder: Path, flags: Mapping[str, Any], origins: Origins) -> None:
        super().__init__(JsonLines, folder / "metadata.jsonl", flags, origins)

    def pending(self, photos: list[Photo]) -> list[Photo]:
        for folder in sorted({self.path.parent, *map(Path, {os.path.dirname(photo.path) for photo in photos})}):
            for other in (folder / name for name in METADATA_NAMES):
                if other != self.path and other.exists():
                    raise TTLLCapError(
                        f"{other} exists, and imagefolder would read it as well as {self.path}; "
                        "move it away, or choose another --format."
                    )
        loadable = []
        for photo in photos:
            # It takes a backslash, as in an escaped byte, for a folder's end, and one such row fails the data set.
            if "\\" in photo.name:
                self.skip(f"{photo.path} has a name that imagefolder can't open; rename it.")
            else:
                loadable.append(photo)
        return super().pending(loadable)


def _line_ends(path: Path) -> tuple[str, bool]:
    """What ends the file's lines, and whether its last line has that."""
    with path.open("rb") as file:
        newline = "\r\n" if file.readline().endswith(b"\r\n") else "\n"
        file.seek(-1, os.SEEK_END)
        return newline, file.read() in b"\r\n"
