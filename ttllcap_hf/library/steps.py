"""The steps that a person took in reviews: which captions are theirs, and what can be undone or redone."""

import os
from collections import defaultdict
from typing import NamedTuple

from .log import Record
from .names import one_line


class Mark(NamedTuple):
    """A photo's caption in one place, and what the person has made of it."""

    caption: str | None  # None if it has none.
    is_accepted: bool
    original: str | None  # The caption before the person first changed it.

    @property
    def is_persons(self) -> bool:
        return bool(self.caption) and (self.is_accepted or self.caption != self.original)

    @property
    def is_corrected(self) -> bool:
        return self.is_accepted and bool(self.caption) and self.caption != self.original


class Change(NamedTuple):
    photo: str  # Its id.
    file: str
    name: str
    before: Mark
    after: Mark

    def reversed(self) -> "Change":
        return self._replace(before=self.after, after=self.before)


class Step(NamedTuple):
    id: str
    place: str  # A folder may have both kinds of sidecar, and output files too.
    action: str
    changes: list[Change]
    reverses: str | None  # The id of the step that it undoes, or of the undoing that it redoes.
    patches: dict[str, list]  # What restores each file's bytes, under the name of the file's first change.


class Steps:
    """A step is recorded before its captions are written and closed afterwards, so one that a kill cut is known."""

    def __init__(self) -> None:
        self.unfinished: dict[str, Step] = {}
        self.undoable: dict[str, Step] = {}
        self.redoable: dict[str, Step] = {}
        self._others: dict[str, Step] = {}  # Unfinished, in the review of a folder above or below.
        self._changes: dict[str, list[tuple[str, Change]]] = defaultdict(list)  # By id, each with its place.

    def __bool__(self) -> bool:
        return bool(self._changes)

    def take(self, record: Record, is_own: bool) -> None:
        unfinished = self.unfinished if is_own else self._others
        if record["kind"] == "step":
            changes = [
                Change(each["photo"], each["file"], each["name"], Mark(*each["before"]), Mark(*each["after"]))
                for each in record["changes"]
            ]
            step = Step(record["id"], record["place"], record["action"], changes, record["reverses"], {})
            unfinished[step.id] = step
            for change in changes:
                self._changes[change.photo].append((step.place, change))
            return
        step, refused = unfinished.pop(record["id"]), set(record["refused"])
        for change in (change for change in step.changes if change.name in refused):
            self._changes[change.photo] = [each for each in self._changes[change.photo] if each[1] is not change]
        if is_own and not record.get("is_cancelled"):
            made = [change for change in step.changes if change.name not in refused]
            self._stack(step._replace(changes=made, patches=record["patches"]))

    def marks(self, photo: str, file: str = "", place: str = "") -> list[Mark]:
        """How each place's review has left the photo: `place`'s first, and then from the latest.

        Where copies of a photo were reviewed one by one, `file`'s own mark counts, or a later one of a name now gone.
        """
        if photo not in self._changes:
            return []
        changes = self._changes[photo][::-1]
        chosen: dict[str, Mark] = {}
        if len({change.file for _, change in changes}) > 1:
            changes = sorted(changes, key=lambda each: each[1].file != file and os.path.exists(each[1].file))
        for where, change in changes:
            chosen.setdefault(where, change.after)
        return [chosen[where] for where in sorted(chosen, key=place.__ne__)]

    def has_place(self, place: str) -> bool:
        return any(where == place for changes in self._changes.values() for where, _ in changes)

    def mark(self, photo: str, file: str, place: str, caption: str | None) -> Mark:
        """A caption that another program has changed since it was accepted is to be checked again."""
        known = (mark for mark in self.marks(photo, file, place) if one_line(mark.caption) == one_line(caption))
        return next(known, Mark(caption, False, caption))._replace(caption=caption)

    def _stack(self, step: Step) -> None:
        stack = self.undoable
        if step.reverses in self.undoable:
            stack = self.redoable
            del self.undoable[step.reverses]
        elif step.reverses:
            self.redoable.pop(step.reverses, None)
        elif step.changes:
            self.redoable = {id: other for id, other in self.redoable.items() if other.place != step.place}
        if step.changes:
            stack[step.id] = step
