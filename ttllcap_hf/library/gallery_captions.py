"""What the gallery says under a photo: a person's own captions or else the model's, each with where it comes from."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from html import escape, unescape
from pathlib import Path

from ..support.errors import LOGGER, FileError
from .base import Photo
from .entry import Entry
from .origins import Origins
from .sidecar_names import SidecarNames
from .sidecars import read_text_sidecar
from .xmp import read_sidecar

UNSURE_BELOW = 0.5  # There, most of the starter's captions miss the subject.
_ACCEPTED = "Accepted by a person."
_OURS = re.compile(r'<figcaption data-check="(\d+)">(.*)</figcaption>')


class Figcaptions:
    def __init__(self, photos: Sequence[Photo], origins: Origins) -> None:
        self._origins, self._model = origins, origins.model()
        self._sidecars: dict[Photo, list[str]] = defaultdict(list)
        for suffix, whole_names in ((".txt", False), (".xmp", True), (".xmp", False)):
            for sidecar, sharing in SidecarNames(photos, suffix, whole_names).photos.items():
                for photo in sharing if os.path.isfile(sidecar) else ():
                    if sidecar not in self._sidecars[photo]:
                        self._sidecars[photo].append(sidecar)
        self._unreadable: set[str] = set()

    def own(self, photo: Photo) -> dict[str, str]:
        """Each different caption and its origin: the accepted one, and then the sidecars' from the newest."""
        found = {} if (accepted := self._origins.accepted(photo.path)) is None else {accepted: _ACCEPTED}
        for sidecar in sorted(filter(os.path.isfile, self._sidecars.get(photo, ())), key=os.path.getmtime)[::-1]:
            text = self._read(sidecar)
            if text and all(text.split() != other.split() for other in found):
                found[text] = f"From the {sidecar[-4:].lower()} sidecar."
        return found

    def line(self, photo: Photo, own: dict[str, str], entry: Entry) -> str:
        """It carries a checksum, by which a later run tells whether it has been edited."""
        parts = []
        for text, origin in own.items() or [(entry.text, "")]:
            if text is None:
                parts.append(f"<small><mark>Unsure</mark> No caption from {as_text(self._model)}.</small>")
                continue
            if origin != _ACCEPTED and entry.text is not None and text.split() == entry.text.split():
                origin = self._credit(origin, entry.confidence)
            parts.append(f'<p dir="auto">{as_text(text)}</p><small>{origin}</small>')
        inner = f'{"".join(parts)}<small dir="auto">{as_text(photo.name)}</small>'
        return f'<figcaption data-check="{zlib.crc32(inner.encode())}">{inner}</figcaption>'

    def updated(self, photo: Photo, line: str) -> str | None:
        """An earlier page's line, with today's own captions. None if it lacks them, and is no longer ours to change."""
        own, found = self.own(photo), _OURS.search(line)
        if not own:
            return line
        if not found or int(found[1]) != zlib.crc32(found[2].encode()):
            return line if as_text(next(iter(own))) in line else None
        shown = {unescape(text) for text in re.findall(r'<p dir="auto">([^<]*)</p>', line)}
        if shown == own.keys() and (f"<small>{_ACCEPTED}" in line) == (_ACCEPTED in own.values()):
            return line
        return line.replace(found[0], self.line(photo, own, Entry(None)))

    def _credit(self, origin: str, confidence: float | None) -> str:
        mark = "<mark>Unsure</mark> " if confidence is not None and confidence < UNSURE_BELOW else ""
        sureness = "" if confidence is None else f", with a confidence of {int(100 * confidence)}%"
        return f"{mark}Written by {as_text(self._model)}{sureness}. {origin}".strip()

    def _read(self, sidecar: str) -> str | None:
        try:
            if sidecar.lower().endswith(".txt"):
                return read_text_sidecar(Path(sidecar))
            return read_sidecar(Path(sidecar)).description
        except (FileError, OSError) as error:
            if sidecar not in self._unreadable:
                cause = error.strerror if isinstance(error, OSError) else error.reason
                LOGGER.warning(f"{sidecar} is not shown ({cause}).")
            self._unreadable.add(sidecar)
            return None


def as_text(text: str) -> str:
    """For HTML, on one line."""
    return escape(text).replace("\0", "\ufffd").replace("\n", "&#10;").replace("\r", "&#13;")
