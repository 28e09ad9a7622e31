"""The captions that a person accepted or wrote, which captioning must leave alone."""

import os
from collections.abc import Iterator
from pathlib import Path

from .history import HISTORY_FILE, History, Mark
from .log import STATE_FOLDER


def accepted_captions(folder: Path) -> dict[str, str]:
    """By the photo's posix name relative to `folder`. Reviews of the folders above it and within it count too."""
    folder, dated = folder.resolve(), []
    for reviewed in _reviewed_folders(folder):
        for time, name, mark in _marks(History(reviewed)):
            if (photo := reviewed / name).is_relative_to(folder):
                dated.append((time, photo.relative_to(folder).as_posix(), mark))
    latest = {name: mark for _, name, mark in sorted(dated, key=lambda entry: entry[0])}
    return {name: mark.caption for name, mark in latest.items() if mark.is_accepted and mark.caption is not None}


def _reviewed_folders(folder: Path) -> Iterator[Path]:
    yield from (parent for parent in folder.parents if os.path.isfile(parent / HISTORY_FILE))
    for inner, subfolders, _ in os.walk(folder):
        if STATE_FOLDER in subfolders:
            yield Path(inner)
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]


def _marks(history: History) -> Iterator[tuple[float, str, Mark]]:
    yield from ((history.times[name], name, mark) for name, mark in history.marks.items())
    for step in history.unfinished.values():  # The next review finishes what a kill cut short.
        yield from ((step.time, change.name, change.after) for change in step.changes)
