"""How a folder's photos stand after all of its reviews, since captioning must leave accepted captions alone."""

import os
from collections.abc import Iterator
from pathlib import Path

from .history import HISTORY_FILE, History, Standing
from .log import STATE_FOLDER


def standings(folder: Path) -> dict[str, Standing]:
    """By the photo's posix name relative to `folder`. Reviews of the folders above it and within it count too."""
    folder, found = folder.resolve(), []
    for reviewed in _reviewed_folders(folder):
        for name, standing in History(reviewed).standings():
            if (photo := reviewed / name).is_relative_to(folder):
                found.append((photo.relative_to(folder).as_posix(), standing))
    return dict(sorted(found, key=lambda entry: entry[1].time))


def _reviewed_folders(folder: Path) -> Iterator[Path]:
    yield from (parent for parent in folder.parents if os.path.isfile(parent / HISTORY_FILE))
    for inner, subfolders, _ in os.walk(folder):
        if STATE_FOLDER in subfolders:
            yield Path(inner)
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
