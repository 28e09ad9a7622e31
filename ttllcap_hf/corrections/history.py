"""The steps that a person took in reviewing a folder: what is accepted, and what can be undone."""

import time
import uuid
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from .log import STATE_FOLDER, Log, Record

HISTORY_FILE = Path(STATE_FOLDER, "history.jsonl")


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


class History:
    """A step is recorded before its captions are written and closed afterwards, so one that a kill cut is known."""

    def __init__(self, folder: Path) -> None:
        self._log = Log(folder / HISTORY_FILE, "history")
        self.marks: dict[str, Mark] = {}
        self.times: dict[str, float] = {}  # Of each photo's last change.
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
            self.marks[change.name], self.times[change.name] = change.after, step.time
        if step.undoes:
            self._undoable.pop(step.undoes, None)
        elif made:
            self._undoable[step.id] = step._replace(changes=made)
