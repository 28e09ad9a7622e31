"""Captions in a file beside each photo."""

import os
import shutil
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ....library.history import TEXT_PLACE, XMP_PLACE, Change
from ....library.sidecars import read_text_sidecar
from ....library.xmp import edited, read_sidecar
from ....support.errors import FileError, TTLLCapError
from ....support.files import staged
from .base import Found, Place, refusal


class _Sidecars(Place):
    def __init__(self, folder: Path, paths: Mapping[str, str]) -> None:
        self.folder = folder
        self.paths = paths  # Of each photo's sidecar, whether or not it exists.

    @abstractmethod
    def _read(self, sidecar: Path) -> Found: ...

    @abstractmethod
    def _write(self, sidecar: Path, photo: Path, caption: str | None) -> None: ...

    def read(self, names: Iterable[str]) -> dict[str, Found]:
        return {name: self._found(self.paths[name]) for name in names}

    def write(self, changes: Sequence[Change]) -> dict[str, str]:
        return {change.name: reason for change in changes if (reason := self._try(change))}

    def _found(self, sidecar: str) -> Found:
        try:
            return self._read(Path(sidecar)) if os.path.exists(sidecar) else Found()
        except TTLLCapError as error:
            return Found(fault=str(error))
        except OSError as error:
            return Found(fault=f"{sidecar} can't be read ({error.strerror}).")

    def _try(self, change: Change) -> str | None:
        sidecar = self.paths[change.name]
        found = self._found(sidecar)
        if (reason := refusal(found, change)) or found.caption == change.after.caption:
            return reason
        if os.path.islink(sidecar):
            return f"{sidecar} is a link, and what it points to is left alone; put a copy in its place."
        try:
            self._write(Path(sidecar), self.folder / change.name, change.after.caption)
        except TTLLCapError as error:
            return str(error)
        except OSError as error:
            return f"{sidecar} can't be written ({error.strerror})."
        return None


class TextSidecars(_Sidecars):
    label = TEXT_PLACE

    def _read(self, sidecar: Path) -> Found:
        if not sidecar.is_file():
            raise FileError(sidecar, "is not a regular file")
        return Found(read_text_sidecar(sidecar))

    def _write(self, sidecar: Path, photo: Path, caption: str | None) -> None:
        if caption is None:
            sidecar.unlink()
            return
        with staged(sidecar) as draft:
            draft.write_text(f"{caption}\n", encoding="utf-8", newline="")
            if sidecar.exists():
                shutil.copymode(sidecar, draft)


class XmpSidecars(_Sidecars):
    label = XMP_PLACE

    def tidy(self, caption: str) -> str | None:
        return super().tidy(caption) or None  # An empty description counts as none.

    def _read(self, sidecar: Path) -> Found:
        description, keywords = read_sidecar(sidecar)[:2]
        return Found(self.tidy(description or ""), keywords)

    def _write(self, sidecar: Path, photo: Path, caption: str | None) -> None:
        with staged(sidecar) as draft:
            draft.write_bytes(edited(photo, sidecar, caption or "", None, by_model=False))
