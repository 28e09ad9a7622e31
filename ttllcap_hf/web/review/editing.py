"""Changing captions: each step is recorded, written at once, and can be undone to the byte."""

import base64
import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm.auto import tqdm

from ...library.history import REVIEW, Entry, History
from ...library.names import Photo
from ...library.place import Found, Place, entry_for, rewrite
from ...library.steps import Change, Mark, Step
from ...library.tables import Table
from ...support.errors import FileError, TTLLCapError

MAX_CHARACTERS = 5_000
_CHANGED_MEANWHILE = "Another program has changed this caption."


class Outcome(NamedTuple):
    changed: list[Photo]
    refused: dict[str, str]  # The reasons, by name.
    is_cancelled: bool = False


class Editor:
    def __init__(self, place: Place, history: History, photos: Sequence[Photo]) -> None:
        self.place, self.history = place, history
        self.ids = {photo: history.ids[photo] for photo in photos}  # As the page shows them, whatever happens since.
        self._files = {photo: history.identities.file_of(photo) for photo in photos}
        self._photos = {id: photo for photo, id in self.ids.items()}
        self._by_file = {file: photo for photo, file in self._files.items()}
        self.found = place.shown(tqdm(photos, "Reading captions", unit="image", delay=2, leave=False))
        for step in list(history.steps.unfinished.values()):
            if step.place == place.label:
                self._write(step)

    def refresh(self, photos: Sequence[Photo]) -> None:
        try:
            self.found |= self.place.shown(photos)
        except (FileError, OSError) as error:
            self.found |= dict.fromkeys(photos, Found(fault=_as_file_error(self.place.file_of(photos[0]), error)))

    def mark(self, photo: Photo) -> Mark:
        return self.history.steps.mark(self.ids[photo], self._files[photo], self.place.label, self.found[photo].caption)

    def change(self, photo: Photo, caption: str | None, is_accepted: bool) -> Change:
        """An empty caption is not accepted."""
        before = self.mark(photo)
        caption = None if before.caption is None and not caption else caption
        after = Mark(caption, is_accepted and bool(caption), before.original)
        return Change(self.ids[photo], self._files[photo], photo.name, before, after)

    def tidy(self, caption: str) -> str | None:
        if len(caption) > MAX_CHARACTERS:
            raise TTLLCapError(f"A caption can have at most {MAX_CHARACTERS:,} characters.")
        return self.place.tidy(caption)

    def save(self, photo: Photo, seen: str | None, caption: str, is_accepted: bool) -> Outcome:
        """`seen` is the caption that the person had before them."""
        self.refresh([photo])
        present, fault = self.found[photo].caption, self.found[photo].fault
        change = self.change(photo, present if caption == seen else self.tidy(caption), is_accepted)
        if reason := self._absent([photo]).get(photo) or fault:
            return Outcome([], {photo.name: str(reason)})
        if present not in (seen, change.after.caption) or caption == seen != present:
            return Outcome([], {photo.name: _CHANGED_MEANWHILE})
        action = "edit" if change.after.caption != present else "acceptance" if is_accepted else "reopening"
        return self.apply(action, [change] if change.after != change.before else [])

    def apply(self, action: str, changes: Sequence[Change], is_cancelled: Callable[[], bool] = bool) -> Outcome:
        if not changes:
            return Outcome([], {})
        return self._write(self.history.begin(self.place.label, action, changes), None, is_cancelled)

    def last(self, steps: dict[str, Step]) -> Step | None:
        return next((step for step in reversed(steps.values()) if step.place == self.place.label), None)

    def reverse(self, step: Step) -> Outcome:
        """Undoes a step, or redoes it by undoing its undoing."""
        changes = [change.reversed() for change in step.changes]
        return self._write(self.history.begin(step.place, step.action, changes, step.id), step)

    def _write(self, step: Step, reverses: Step | None = None, is_cancelled: Callable[[], bool] = bool) -> Outcome:
        changes, refused = self._present(step.changes)
        self._note(changes)
        patches: dict[str, list] = {}
        written: dict[Path, list] = {}
        for file, photos in self.place.by_file(changes).items():
            if is_cancelled():
                break
            self.refresh(photos)
            reasons = {photo: self._conflict(photo, changes[photo]) for photo in photos}
            refused |= {changes[photo].name: reason for photo, reason in reasons.items() if reason}
            wanted = {
                photo: changes[photo]
                for photo in photos
                if not reasons[photo] and changes[photo].after.caption != self.found[photo].caption
            }
            if not wanted:
                continue
            key = next(iter(wanted.values())).name
            # A table's patch would also bring back the rows that are refused.
            exact = reverses and not (refused and isinstance(self.place, Table)) and reverses.patches.get(key)
            try:
                patches[key] = written[file] = self._write_file(file, wanted, exact or None)
            except (TTLLCapError, OSError) as error:
                refused |= {each.name: str(_as_file_error(file, error)) for each in wanted.values()}
        if was_cancelled := is_cancelled():
            for file, patch in written.items():
                if _digest(content := _content(file)) == patch[0]:
                    rewrite(file, _restored(content, patch))
            refused, patches = {change.name: "" for change in step.changes}, {}
        self.history.close(step, refused, patches, was_cancelled)
        self.refresh(list(changes))
        changed = [photo for photo, change in changes.items() if change.name not in refused]
        return Outcome(changed, {} if was_cancelled else refused, was_cancelled)

    def _present(self, changes: Iterable[Change]) -> tuple[dict[Photo, Change], dict[str, str]]:
        """A step of an earlier review finds its photos under their present names."""
        present, refused = {}, {}
        for change in changes:
            photo = self._by_file.get(change.file)
            photo = photo if photo and self.ids[photo] == change.photo else self._photos.get(change.photo)
            if photo is None or photo in present:
                refused[change.name] = f"{change.name} is no longer among the photos."
            else:
                present[photo] = change
        refused |= {present.pop(photo).name: reason for photo, reason in self._absent(list(present)).items()}
        return present, refused

    def _absent(self, photos: Sequence[Photo]) -> dict[Photo, str]:
        self.history.identify(photos)
        return {
            photo: f"{photo.name} has been moved, renamed or replaced; start the review again to find it."
            for photo in photos
            if not os.path.exists(photo.path) or self.history.ids[photo] != self.ids[photo]
        }

    def _note(self, changes: dict[Photo, Change]) -> None:
        """Who wrote the captions before the step and after it."""
        history, place = self.history, self.place
        history.look_at(list(changes))
        had = {photo: self.found[photo] for photo in changes if self.found[photo].caption}
        history.note(place.label, {photo: entry_for(place, history, self.ids[photo], had[photo]) for photo in had})
        history.note(place.label, {photo: self._entry(change) for photo, change in changes.items()})
        history.save()

    def _entry(self, change: Change) -> Entry:
        caption = change.after.caption
        return ((caption and self.history.entry(change.photo, caption)) or Entry(caption, REVIEW))._replace(tags=None)

    def _conflict(self, photo: Photo, change: Change) -> str | None:
        """A caption that is already the new one is no conflict: a kill came before the step was closed."""
        found = self.found[photo]
        is_expected = (found.caption or None) in (change.before.caption or None, change.after.caption or None)
        return str(found.fault) if found.fault else None if is_expected else _CHANGED_MEANWHILE

    def _write_file(self, file: Path, changes: dict[Photo, Change], exact: list | None) -> list:
        """By the patch of the step that is reversed, if nothing has changed the file since. Gives its own patch."""
        if file.is_symlink() and not isinstance(self.place, Table):
            raise FileError(file, "is a link, and what it points to is left alone", "put a copy in its place")
        old = _content(file)
        if exact and exact[0] == _digest(old):
            new = _restored(old, exact)
        else:
            new = self.place.edited({photo: self._entry(change) for photo, change in changes.items()})
        if _content(file) != old:
            raise FileError(file, "is being written by another program", "try again")
        rewrite(file, new)
        return _patch(old, new)


def _as_file_error(file: Path, error: TTLLCapError | OSError) -> FileError:
    if isinstance(error, FileError):
        return error
    cause = error.__cause__ if isinstance(error.__cause__, OSError) else error
    return FileError(file, f"can't be used ({getattr(cause, 'strerror', None) or cause})")


def _content(file: Path) -> bytes | None:
    return file.read_bytes() if file.exists() else None


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()[:24]


def _patch(old: bytes | None, new: bytes | None) -> list:
    """The digest of `new`, the lengths of the start and the end that it shares with `old`, and the rest of `old`."""
    if old is None:
        return [_digest(new), 0, 0, None]
    start = _shared_length(old, new or b"")
    end = _shared_length(old[start:][::-1], (new or b"")[start:][::-1])
    return [_digest(new), start, end, base64.b64encode(zlib.compress(old[start : len(old) - end])).decode()]


def _restored(content: bytes | None, patch: list) -> bytes | None:
    _, start, end, middle = patch
    content = content or b""
    if middle is None:
        return None
    return content[:start] + zlib.decompress(base64.b64decode(middle)) + content[len(content) - end :]


def _shared_length(first: bytes, second: bytes) -> int:
    length = min(len(first), len(second))
    differs = np.frombuffer(first, np.uint8, length) != np.frombuffer(second, np.uint8, length)
    return int(differs.argmax()) if differs.any() else length
