"""Captions and tags for photo managers: a.jpg.xmp, or Lightroom's a.xmp."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..support.errors import LOGGER
from ..support.files import staged
from . import xmp
from .base import Photo
from .history import XMP_PLACE
from .origins import Origins
from .sidecars import Sidecars
from .xmp import read_sidecar


class XmpSidecars(Sidecars):
    suffix, journal_name, place = ".xmp", ".xmp-sidecars", XMP_PLACE
    needs_details = True

    def __init__(self, first_path: Path, flags: Mapping[str, Any], origins: Origins) -> None:
        super().__init__(first_path, flags, origins)
        self.whole_names = not flags.get("lightroom")
        self._kept = 0

    def finish(self) -> None:
        super().finish()
        if self._kept:
            LOGGER.info(f"Photos that keep the description that they had, and got only keywords: {self._kept:,}.")

    def _is_complete(self, sidecar: Path) -> bool:
        return all(read_sidecar(sidecar)[:2])

    def _read(self, sidecar: Path) -> str | None:
        return read_sidecar(sidecar).description

    def _is_done(self, sidecar: Path, photo: Photo) -> bool:
        if self.overwrite:
            self._read(sidecar)  # A damaged one is refused before the work.
        return super()._is_done(sidecar, photo)

    def _write(self, sidecar: Path, photo: Photo, caption: str, tags: Sequence[str], replaces: bool) -> None:
        is_accepted = self.origins.accepted(photo.path) is not None
        # A person's accepted caption is later than whatever the photo holds.
        takes_over = replaces or (is_accepted and self._read(sidecar) is None)
        keeps = not takes_over and xmp.shown(Path(photo.path), sidecar).description is not None
        self._kept += keeps
        with staged(sidecar) as draft:
            draft.write_bytes(xmp.edited(Path(photo.path), sidecar, None if keeps else caption, tags, not is_accepted))
