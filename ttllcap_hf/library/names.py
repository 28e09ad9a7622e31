"""How outputs spell a photo's name and a cell, and the one rule that matches a row to its photo."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..photos.search import OnError, PhotoFilter, find_images

# COCO pads its ids to twelve digits. The leading zero tells them from a date and time.
_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(0\d{11})\.\w+", re.ASCII)
# What a spreadsheet would run. Apostrophes that are already there count too, so that escaping can be undone.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+@-])")


class Photo(NamedTuple):
    path: str  # A Path takes several times the memory.
    name: str  # As outputs give it.


def find_photos(paths: Sequence[str], on_error: OnError, photo_filter: PhotoFilter | None = None) -> list[Photo]:
    """A name that is not valid Unicode is written with its bytes escaped."""
    found = find_images(paths, on_error, photo_filter)
    return [Photo(os.fspath(path), name.encode(errors="backslashreplace").decode()) for path, name in found]


class Names:
    """A row names a photo exactly, or else in another spelling, by its COCO id, or with `folder` in front."""

    def __init__(self, photos: Sequence[Photo], folder: Path | None = None) -> None:
        self.exact = {photo.name: photo for photo in photos}
        self._others: dict[str, list[Photo]] = defaultdict(list)
        for photo in photos:
            self._others[respelled(photo.name)].append(photo)
            if (number := coco_id(photo.name)) is not None:
                self._others[str(number)].append(photo)
        self._folder = folder and f"/{respelled(os.path.basename(os.path.abspath(folder)))}/"

    def fitting(self, name: str) -> list[Photo]:
        """The photos that a name could mean, if it is not an exact one."""
        spelled = respelled(name)
        if spelled not in self._others and self._folder and self._folder in f"/{spelled}":
            spelled = f"/{spelled}".rpartition(self._folder)[2]
        return self._others.get(spelled, [])

    def image_id(self, photo: Photo) -> int | str:
        """A number only where no other photo has it."""
        number = coco_id(photo.name)
        return number if number is not None and len(self._others[str(number)]) == 1 else photo.name


def coco_id(path: str | Path) -> int | None:
    """The id in a file name such as COCO_val2014_000000391895.jpg or 000000391895.jpg."""
    match = _COCO_NAME.fullmatch(os.path.basename(path))
    return int(match[1]) if match else None


def respelled(name: str) -> str:
    """The same for every way in which a system or an editor spells one name."""
    return unicodedata.normalize("NFC", one_line(name.replace("\\", "/"))).removeprefix("./")


def one_line(text: str | None) -> str:
    """Two captions are the same if this is, since some formats keep no line break."""
    return " ".join((text or "").split())


def escape_formula(text: str) -> str:
    """Spreadsheets take a cell that starts with an apostrophe as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
