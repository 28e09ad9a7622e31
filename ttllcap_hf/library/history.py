"""The steps that a person took in reviewing a folder: what is accepted, and what can be undone."""

import time
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .log import STATE_FOLDER, Log, Record

HISTORY_FILE = Path(STATE_FOLDER, "history.jsonl")
TEXT_PLACE, XMP_PLACE = ".txt sidecars", "XMP sidecars"  # The place of an output file is its name.


class Mark(NamedTuple):
    """How a photo stands."""

    caption: str | None  # None if it has none.
    is_accepted: bool
    original: str | None  # The caption before the person first changed it.

    @property
    def is_corrected(self) -> bool:
        return self.is_accepted and bool(self.caption) and self.caption != self.original


class Change(NamedTuple):
    name: str
    before: Mark
    after: Mark


class Step(NamedTuple):
    id: str
    time: float
    place: str  # Where its captions go, since a folder may have both sidecars and an output file.
    action: str
    changes: list[Change]
    undoes: str | None  # The id of another step.


class Standing(NamedTuple):
    """A photo's mark, with what tells a later edit of its caption from an outdated copy."""

    mark: Mark
    time: float
    place: str | None  # None if a kill may have kept the caption from reaching it.
    known: Collection[str | None]  # Every caption that the review has seen it have.

    def is_outdated_by(self, caption: str, place: str, file_time: float) -> bool:
        """It takes two signs of three: a clock may be wrong, a file touched, and two files' places named alike."""
        is_unknown = all(caption.split() != (text or "").split() for text in self.known)
        return is_unknown + (place == self.place) + (file_time > self.time) >= 2


class History:
    """A step is recorded before its captions are written and closed afterwards, so one that a kill cut is known."""

    def __init__(self, folder: Path) -> None:
        self._log = Log(folder / HISTORY_FILE, "history")
        self.marks: dict[str, Mark] = {}
        self._last_steps: dict[str, Step] = {}
        self._known: dict[str, set[str | None]] = defaultdict(set)
        self.unfinished: dict[str, Step] = {}
        self._undoable: dict[str, Step] = {}
        header = self._log.read(self._take)
        # Tells this folder's photos from another's in a shared store, wherever the folder moves.
        self.id: str = (header or {}).get("id") or uuid.uuid4().hex

    def begin(self, place: str, action: str, changes: Sequence[Change], undoes: str | None = None) -> Step:
        step = Step(uuid.uuid4().hex, time.time(), place, action, list(changes), undoes)
        self._record(step._asdict())
        return step

    def close(self, step: Step, refused: Collection[str]) -> None:
        """`refused` are the photos whose captions were not written."""
        self._record({"closes": step.id, "refused": sorted(refused)})

    def last_undoable(self, place: str) -> Step | None:
        return next((step for step in reversed(self._undoable.values()) if step.place == place), None)

    def standings(self) -> Iterator[tuple[str, Standing]]:
        for name, step in self._last_steps.items():
            yield name, Standing(self.marks[name], step.time, step.place, self._known[name])
        for step in self.unfinished.values():  # The next review finishes what a kill cut short.
            for name, before, after in step.changes:
                yield name, Standing(after, step.time, None, {before.caption, *self._known[name]})

    def _record(self, record: Record) -> None:
        if not self._log.path.exists():
            self._log.start(id=self.id)
        self._log.append([record])
        self._take(record)

    def _take(self, record: Record) -> None:
        if "closes" not in record:
            changes = [Change(name, Mark(*before), Mark(*after)) for name, before, after in record["changes"]]
            self.unfinished[record["id"]] = Step(**record)._replace(changes=changes)
            return
        step, refused = self.unfinished.pop(record["closes"]), set(record["refused"])
        made = [change for change in step.changes if change.name not in refused]
        for change in made:
            self.marks[change.name], self._last_steps[change.name] = change.after, step
            self._known[change.name] |= {change.before.caption, change.after.caption}
        if step.undoes:
            self._undoable.pop(step.undoes, None)
        elif made:
            self._undoable[step.id] = step._replace(changes=made)
