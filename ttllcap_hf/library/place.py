"""A place that holds a caption for each photo, and how a caption stays with its photo when names change."""

import os
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..support.errors import LOGGER, FileError, some
from ..support.files import staged
from .history import EDIT, FOUND, MODEL, Entry, History
from .names import Photo, one_line

_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Found(NamedTuple):
    """What a place has under a photo's name."""

    caption: str | None = None
    fault: FileError | None = None  # Why it can't be edited.
    keywords: Sequence[str] = ()
    is_models: bool = False  # Whether the file itself says so.
    row: str = ""  # All of it, where a row holds more than the name and the caption.
    has_tags: bool = False  # It has keywords, or the model had none to give.


class Held(NamedTuple):
    """What a place has for a photo itself."""

    entry: Entry | None
    source: Photo | None  # The name under which that stands.
    found: Found  # What stands under the photo's own name.


class Place(ABC):
    """Sidecars, or a file with a row for each photo."""

    label: str  # For people, and for the history.
    keeps_lines = True  # Whether a caption may hold a line break.
    has_keywords = False

    @abstractmethod
    def open(self, photos: Sequence[Photo], former: Sequence[Photo] = ()) -> list[Photo]:
        """Gives those of both that have a caption of their own here. `former` are names whose files have gone."""

    @abstractmethod
    def file_of(self, photo: Photo) -> Path: ...

    @abstractmethod
    def read(self, photos: Iterable[Photo]) -> dict[Photo, Found]:
        """As they are on the disk now."""

    def shown(self, photos: Iterable[Photo]) -> dict[Photo, Found]:
        """What another program shows, which may come from the photo itself."""
        return self.read(photos)

    @abstractmethod
    def edited(self, entries: Mapping[Photo, Entry]) -> bytes | None:
        """The content of the one file of these photos, with their new captions and all else kept. None for no file."""

    def write(self, entries: Mapping[Photo, Entry]) -> None:
        for file, photos in self.by_file(entries).items():
            rewrite(file, self.edited({photo: entries[photo] for photo in photos}))

    @abstractmethod
    def move(self, moves: Mapping[Photo, Held]) -> None:
        """Puts each photo's own caption, or none, in the place of what stands under its name."""

    def is_derived(self, photo: Photo) -> bool:
        """Whether the file under this name was made from a photo's metadata, and no other program has added to it."""
        return False

    def sharing(self, photo: Photo) -> list[Photo]:
        """`photo`, and any others that its caption is for."""
        return [photo]

    def tidy(self, caption: str) -> str | None:
        """A typed caption as it will be read back."""
        text = "\n".join(_NOT_TEXT.sub(" ", caption).splitlines()).strip()
        return text if self.keeps_lines else one_line(text) or None  # An empty cell is no caption.

    def by_file(self, photos: Iterable[Photo]) -> dict[Path, list[Photo]]:
        files = defaultdict(list)
        for photo in photos:
            files[self.file_of(photo)].append(photo)
        return files


def rewrite(file: Path, content: bytes | None) -> None:
    """At once or not at all, and with the permissions that the file had. None removes it."""
    if content is None:
        file.unlink(missing_ok=True)
        return
    if not file.parent.is_dir():
        raise FileError(file, "can't be written, because its folder has gone")
    with staged(file) as draft, draft.open("wb") as new:
        new.write(content)
        if file.exists():
            new.flush()
            os.fsync(new.fileno())  # It may be the only record of a photo's edits.
            if hasattr(os, "chown"):
                with suppress(OSError):  # Only root may give it back to its owner.
                    os.chown(draft, -1, file.stat().st_gid)
                    os.chown(draft, file.stat().st_uid, -1)


def open_place(place: Place, history: History, photos: Sequence[Photo]) -> list[Photo]:
    """The photos that have a caption of their own there, and after them their former names."""
    history.identify(photos)
    notes = filter(None, (history.last_of(place.label, history.ids[photo]) for photo in photos))
    files = set(map(history.identities.file_of, photos))
    former = {Photo(note.file, note.name) for note in notes if note.file not in files and not os.path.exists(note.file)}
    names = {photo.name for photo in photos}  # A folder that has moved brings its names along.
    return place.open(photos, sorted(photo for photo in former if photo.name not in names))


def sort_out(place: Place, history: History, names: Sequence[Photo]) -> dict[Photo, Held]:
    """Each photo's own caption, under whichever of the `names` of `open_place` it stands. It changes nothing."""
    found = place.read(names)
    owners = _owners(place, history, found)
    entries = {name: entry_for(place, history, owner, found[name]) for name, owner in owners.items()}
    photos = [photo for photo in names if photo in history.ids]
    present = {history.ids[photo] for photo in photos}
    strays = {owner: name for name, owner in owners.items() if owner != history.ids.get(name)}
    held = {}
    for photo in photos:
        id, owner, last = history.ids[photo], owners.get(photo), history.last_of(place.label, history.ids[photo])
        is_stray = owner not in (None, id)
        # A new file in the place of one that has gone may be its retouched self, which only a look could tell.
        if is_stray and entries[photo].by != MODEL and not (last or owner in present):
            is_stray = owner in history.identities.looks or place.is_derived(photo)
        if owner and not is_stray:
            held[photo] = Held(
                entries[photo] if owner == id else Entry(found[photo].caption, FOUND), photo, found[photo]
            )
        elif id in strays and not found[photo].fault:
            held[photo] = Held(entries[strays[id]]._replace(tags=last and last.entry.tags), strays[id], found[photo])
        else:  # The note is there if a kill came between two moves.
            held[photo] = Held(last.entry if last and is_stray else None, None, found[photo])
    return held


def settle(place: Place, history: History, names: Sequence[Photo]) -> dict[Photo, Held]:
    """Brings each caption to its photo's present name, and notes those that are new."""
    held = sort_out(place, history, names)
    moves = {photo: each for photo, each in held.items() if each.source != photo and (each.entry or each.found.caption)}
    for photo, each in held.items():  # Two photos can have the same caption, and differ in their ratings.
        last = history.last_at(place.label, photo)
        if each.source == photo and last and last.photo != history.ids[photo] and place.is_derived(photo):
            moves[photo] = each
    entries = {photo: each.entry for photo, each in held.items() if each.entry}
    history.note(place.label, {photo: each for photo, each in entries.items() if _is_new(place, history, photo, each)})
    if not moves:
        return held
    sources = {each.source for each in moves.values()}
    displaced = {photo: each for photo, each in moves.items() if photo not in sources}
    lost = ((photo.name, _lost(place, history, photo, each)) for photo, each in displaced.items())
    history.set_aside([(name, text) for name, text in lost if text])
    history.save()
    place.move(moves)
    if moved := sum(each.entry is not None and each.source != photo for photo, each in moves.items()):
        LOGGER.info(f"Captions that follow their photo to its new name: {moved:,}.")
    if gone := [photo.name for photo, each in displaced.items() if each.found.caption]:
        LOGGER.info(f"The captions under {some(gone)} were for photos that have gone or changed, and are withdrawn.")
    return held | {photo: Held(moves[photo].entry, photo, found) for photo, found in place.read(moves).items()}


def entry_for(place: Place, history: History, id: str, found: Found) -> Entry:
    """A caption of the photo with this id, and who wrote it."""
    if known := history.entry(id, found.caption or ""):
        return known
    if found.is_models:
        return Entry(found.caption)
    last = history.last_of(place.label, id)
    theirs = {one_line(mark.caption) for mark in history.steps.marks(id) if mark.is_persons}
    is_edit = found.caption and last and (last.entry.by == EDIT or one_line(last.entry.text) in theirs)
    return Entry(found.caption, EDIT if is_edit else FOUND)


def _owners(place: Place, history: History, found: Mapping[Photo, Found]) -> dict[Photo, str]:
    """The id of the photo that each caption was written for."""
    owners, doubtful, left_behind, taken_along = {}, {}, 0, 0
    for name, each in found.items():
        if each.caption is None:
            continue
        id, last = history.ids.get(name), history.last_at(place.label, name)
        if id and (each.fault or history.entry(id, each.caption)):
            owners[name] = id
            taken_along += bool(last and last.photo != id and one_line(last.entry.text) != one_line(each.caption))
        elif owner := history.owner(place.label, name, each.caption):
            owners[name] = owner
            left_behind += 1
        elif last and last.photo != id and not each.fault:
            doubtful[name] = last.photo
        elif id:
            owners[name] = id
    # Typed by hand since the last run, under a name that another photo had then. It went as its neighbours did.
    for name, earlier in doubtful.items():
        owners[name] = earlier if left_behind > taken_along else history.ids.get(name, earlier)
    return owners


def _is_new(place: Place, history: History, photo: Photo, entry: Entry) -> bool:
    last = history.last_at(place.label, photo)
    return last is None or (last.photo, last.entry.text) != (history.ids[photo], entry.text)


def _lost(place: Place, history: History, photo: Photo, held: Held) -> str | None:
    """What stands under the photo's name and gives way, if the model could not write it again."""
    found = held.found
    if found.row and held.source:
        return found.row
    owner = history.owner(place.label, photo, found.caption or "")
    return None if entry_for(place, history, owner or "", found).by == MODEL else found.caption
