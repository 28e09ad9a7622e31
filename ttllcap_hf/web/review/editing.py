"""Changing captions: each step is recorded, written at once, and can be undone."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tqdm.auto import tqdm

from ...library.history import Change, History, Mark, Step
from ...support.errors import TTLLCapError
from .places.base import CHANGED_MEANWHILE, Place

MAX_CHARACTERS = 5_000


class Outcome(NamedTuple):
    changed: list[str]  # The photos' names.
    refused: dict[str, str]  # With the reasons.


class Editor:
    def __init__(self, place: Place, history: History, names: Sequence[str]) -> None:
        self.place, self.history = place, history
        self.found = place.read(tqdm(names, "Reading captions", unit="image", delay=2, leave=False))

    def finish_interrupted(self) -> None:
        for step in list(self.history.unfinished.values()):
            if step.place == self.place.label:
                self._write(step)

    def refresh(self, names: Iterable[str]) -> None:
        self.found |= self.place.read(names)

    def mark(self, name: str) -> Mark:
        """A caption that another program has changed since it was accepted is to be checked again."""
        caption, known = self.found[name].caption, self.history.marks.get(name)
        return known if known and known.caption == caption else Mark(caption, False, caption)

    def tidy(self, caption: str) -> str | None:
        if len(caption) > MAX_CHARACTERS:
            raise TTLLCapError(f"A caption can have at most {MAX_CHARACTERS:,} characters.")
        return self.place.tidy(caption)

    def save(self, name: str, seen: str | None, caption: str, is_accepted: bool) -> Outcome:
        """`seen` is the caption that the person had before them."""
        self.refresh([name])
        before = self.mark(name)
        after = Mark(before.caption if caption == seen else self.tidy(caption), is_accepted, before.original)
        if before.caption not in (seen, after.caption) or caption == seen != before.caption:
            return Outcome([], {name: self.found[name].fault or CHANGED_MEANWHILE})
        if after.caption is None or before.caption is None and not after.caption:
            after = Mark(None, False, before.original)
        action = "edit" if after.caption != before.caption else "acceptance" if is_accepted else "reopening"
        return self.apply(action, [Change(name, before, after)] if after != before else [])

    def apply(self, action: str, changes: Sequence[Change], undoes: str | None = None) -> Outcome:
        return (
            self._write(self.history.begin(self.place.label, action, changes, undoes)) if changes else Outcome([], {})
        )

    def undoable(self) -> Step | None:
        return self.history.last_undoable(self.place.label)

    def undo(self) -> Outcome:
        if (step := self.undoable()) is None:
            raise TTLLCapError("There is nothing to undo.")
        return self.apply("undo", [Change(name, after, before) for name, before, after in step.changes], step.id)

    def _write(self, step: Step) -> Outcome:
        present = [change for change in step.changes if change.name in self.found]
        refused = {name: f"{name} is no longer in the folder." for name, _, _ in step.changes if name not in self.found}
        refused |= self.place.write(present)
        self.history.close(step, refused)
        self.refresh(change.name for change in present)
        return Outcome([change.name for change in present if change.name not in refused], refused)
