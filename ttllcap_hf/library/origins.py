"""Where a run's captions come from: the model, or a person who accepted them in a review."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..support.errors import some
from .accepted import reviewed_folders, standings
from .history import HISTORY_FILE, Standing

_Key = tuple[str, str]  # The real path of a photo's folder, and its name there.


class Origins:
    def __init__(self, flags: Mapping[str, Any] | None = None) -> None:
        self._flags = flags or {}
        self._folders: dict[str, str] = {}  # The real path of each that holds photos of this run.
        self._standings: dict[_Key, Standing] = {}
        self._later: dict[_Key, str] = {}  # Edits that were made elsewhere since the acceptance.
        self._unaccepted: set[_Key] = set()
        self._history_sizes: dict[Path, int] = {}

    def read_reviews(self, photo_paths: Iterable[str] = ()) -> None:
        """Those of these photos, and again those of the photos that were given before."""
        self._folders |= {folder: os.path.realpath(folder) for folder in set(map(os.path.dirname, photo_paths))}
        self._later.clear()
        self._standings = standings(self._folders)

    def follow_reviews(self, photo_paths: Iterable[str]) -> None:
        """Reads them again if one that has these photos has gone on meanwhile."""
        files = (folder / HISTORY_FILE for folder in reviewed_folders(set(map(os.path.dirname, photo_paths))))
        sizes = {file: file.stat().st_size for file in files}
        if not sizes.items() <= self._history_sizes.items():
            self._history_sizes |= sizes
            self.read_reviews()

    def is_reviewed(self, photo_path: str) -> bool:
        return bool(self._standings) and self._key(photo_path) in self._standings

    def accepted(self, photo_path: str) -> str | None:
        if not self.is_reviewed(photo_path):
            return None
        mark = self._standings[key := self._key(photo_path)].mark
        return self._later.get(key, mark.caption) if mark.is_accepted else None

    def is_accepted_in(self, photo_path: str, place: str) -> bool:
        return self.accepted(photo_path) is not None and self._standings[self._key(photo_path)].place == place

    def weigh(self, photo_path: str, caption: str, place: str, file: Path) -> None:
        """For the `caption` of a reviewed photo in a `file` that is to be overwritten. A later edit of it stays."""
        standing = self._standings[key := self._key(photo_path)]
        mark = standing.mark
        if caption.split() == (mark.caption or "").split():
            if not mark.is_accepted and mark.caption != mark.original:
                self._unaccepted.add(key)
        elif mark.is_accepted and standing.is_outdated_by(caption, place, file.stat().st_mtime):
            self._later[key] = caption

    def warn(self) -> None:
        for photos, fate in (
            (self._later, "were edited after their acceptance in `ttllcap review`, and keep that edit"),
            (self._unaccepted, "were changed in `ttllcap review` but not accepted, so --overwrite replaces them"),
        ):
            if photos:
                warnings.warn(f"The captions of {some(sorted(name for _, name in photos))} {fate}.", stacklevel=1)

    def model(self) -> str:
        """In words, for a page that may be sent to others."""
        model, *stores = (self._flags.get(name) for name in ("model", "datastore", "add_captions"))
        named = " and ".join(_public_name(store) for store in stores if store)
        return (f"the model {_public_name(model)}" if model else "the starter model") + (named and f" with {named}")

    def _key(self, photo_path: str) -> _Key:
        folder, name = os.path.split(photo_path)
        return self._folders[folder], name


def _public_name(name: str) -> str:
    """A Hub id is whole, and a path loses its folders."""
    public = Path(name).resolve().name if os.path.exists(name) else name
    return public.encode(errors="backslashreplace").decode()
