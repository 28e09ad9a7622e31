"""Where a run's captions come from: the model, or a person who accepted them in a review."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..corrections.accepted import standings
from ..corrections.history import HISTORY_FILE, Standing
from ..data.lines import some


class Origins:
    def __init__(self, paths: Sequence[str] = (), flags: Mapping[str, Any] | None = None) -> None:
        self._paths, self._flags = paths, flags or {}
        self._standings: dict[str, Standing] = {}  # By the photo's absolute path, as are the next two.
        self._later: dict[str, str] = {}  # Edits that were made elsewhere since the acceptance.
        self._unaccepted: set[str] = set()
        self._history_sizes: dict[Path, int] = {}

    def read_reviews(self) -> None:
        named_photos = {Path(path).parent for path in self._paths if not os.path.isdir(path)}
        # The search for reviews goes through all subfolders, which one photo in a home folder is not worth.
        folders = {*map(Path, filter(os.path.isdir, self._paths)), *filter(_is_in_a_review, named_photos)}
        self._later.clear()
        self._standings = {
            os.path.abspath(folder / name): standing
            for folder in folders
            for name, standing in standings(folder).items()
        }

    def follow_reviews(self, photo_paths: Iterable[str]) -> None:
        """Reads them again if one that has these photos has gone on meanwhile."""
        files = {folder / HISTORY_FILE for path in photo_paths for folder in Path(os.path.abspath(path)).parents}
        sizes = {file: file.stat().st_size for file in files if os.path.isfile(file)}
        if not sizes.items() <= self._history_sizes.items():
            self._history_sizes |= sizes
            self.read_reviews()

    def is_reviewed(self, photo_path: str) -> bool:
        return bool(self._standings) and os.path.abspath(photo_path) in self._standings

    def accepted(self, photo_path: str) -> str | None:
        if not self.is_reviewed(photo_path):
            return None
        mark = self._standings[path := os.path.abspath(photo_path)].mark
        return self._later.get(path, mark.caption) if mark.is_accepted else None

    def weigh(self, photo_path: str, caption: str, place: str, file: Path) -> None:
        """For the `caption` of a reviewed photo in a `file` that is to be overwritten. A later edit of it stays."""
        standing = self._standings[path := os.path.abspath(photo_path)]
        mark = standing.mark
        if caption.split() == (mark.caption or "").split():
            if not mark.is_accepted and mark.caption != mark.original:
                self._unaccepted.add(path)
        elif mark.is_accepted and standing.is_outdated_by(caption, place, file.stat().st_mtime):
            self._later[path] = caption

    def warn(self) -> None:
        for paths, fate in (
            (self._later, "were edited after their acceptance in `ttllcap review`, and keep that edit"),
            (self._unaccepted, "were changed in `ttllcap review` but not accepted, so --overwrite replaces them"),
        ):
            if paths:
                warnings.warn(f"The captions of {some(sorted(map(os.path.basename, paths)))} {fate}.", stacklevel=1)

    def model(self) -> str:
        """In words, for a page that may be sent to others."""
        model, *stores = (self._flags.get(name) for name in ("model", "datastore", "add_captions"))
        named = " and ".join(_public_name(store) for store in stores if store)
        return (f"the model {_public_name(model)}" if model else "the starter model") + (named and f" with {named}")


def _is_in_a_review(folder: Path) -> bool:
    folder = folder.resolve()
    return any(os.path.isfile(place / HISTORY_FILE) for place in (folder, *folder.parents))


def _public_name(name: str) -> str:
    """A Hub id is whole, and a path loses its folders."""
    public = Path(name).resolve().name if os.path.exists(name) else name
    return public.encode(errors="backslashreplace").decode()
