"""Where a run's captions come from: the model, or a person who accepted them in a review."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..corrections.accepted import accepted_captions
from ..corrections.history import HISTORY_FILE


class Origins:
    def __init__(self, paths: Sequence[str] = (), flags: Mapping[str, Any] | None = None) -> None:
        self._paths, self._flags = paths, flags or {}
        self._accepted: dict[str, str] = {}

    def read_reviews(self) -> None:
        named_photos = {Path(path).parent for path in self._paths if not os.path.isdir(path)}
        # The search for reviews goes through all subfolders, which one photo in a home folder is not worth.
        folders = {*map(Path, filter(os.path.isdir, self._paths)), *filter(_is_in_a_review, named_photos)}
        self._accepted = {
            os.path.abspath(folder / name): caption
            for folder in folders
            for name, caption in accepted_captions(folder).items()
        }

    def accepted(self, photo_path: str) -> str | None:
        return self._accepted.get(os.path.abspath(photo_path)) if self._accepted else None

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
