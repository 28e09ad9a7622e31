"""How photos stand after all of their reviews, since captioning must leave accepted captions alone."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from .history import HISTORY_FILE, History, Standing


def standings(folders: Iterable[str]) -> dict[tuple[str, str], Standing]:
    """Of the photos in `folders` at least, by the real path of the photo's folder and its name there."""
    found, real_path = [], cache(os.path.realpath)
    for reviewed in reviewed_folders(folders):
        for name, standing in History(reviewed).standings():
            folder, name = os.path.split(reviewed / name)
            found.append(((real_path(folder), name), standing))
    return dict(sorted(found, key=lambda entry: entry[1].time))


def reviewed_folders(folders: Iterable[str]) -> set[Path]:
    """Those among `folders` and above them. A linked folder lies both where it is named and where it leads."""
    places = {Path(spell(folder)) for folder in folders for spell in (os.path.abspath, os.path.realpath)}
    places |= {parent for place in places for parent in place.parents}
    return {place.resolve() for place in places if os.path.isfile(place / HISTORY_FILE)}
