"""Which file beside a photo is its sidecar: a.txt for a.jpg, or a.jpg.txt where another photo could claim a.txt."""

import os
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from ..photos.search import has_photo_suffix, has_raw_suffix
from ..support.errors import some
from .base import Photo


class SidecarNames:
    """With `whole_names`, it is always a.jpg.xmp. Without, a RAW file shares the sidecar of the photo made from it."""

    def __init__(self, photos: Sequence[Photo], suffix: str, whole_names: bool = False) -> None:
        self.suffix, self.whole_names = suffix, whole_names
        # By the sidecar's path, with RAW files last. A photo that is reached by several paths comes once.
        self.photos: dict[str, list[Photo]] = defaultdict(list)
        self.renamed: list[str] = []  # Photos whose sidecar needs their whole name.
        self.bypassed: set[str] = set()  # Sidecars with the short name, beside a photo that gets a new, long one.
        for folder, named in _by_folder(photos).items():
            self._choose(folder, named)

    def warn(self) -> None:
        if self.renamed:
            fault = f"would share a sidecar with another photo, so {self.suffix} follows the whole name"
            warnings.warn(f"{some(self.renamed, 6)} {fault}.", stacklevel=1)
        if self.bypassed:
            fault = "has Lightroom's form of name" if self.whole_names else "could describe several photos"
            fix = "; pass --lightroom to write there" if self.whole_names else ""
            warnings.warn(f"{some(sorted(self.bypassed), 6)} {fault}, and is left alone{fix}.", stacklevel=1)

    def _choose(self, folder: str, named: dict[str, Photo]) -> None:
        # The whole folder counts, so that the choice does not depend on which of its photos a command names.
        listing = set(os.listdir(folder))
        neighbours = {*filter(has_photo_suffix, listing), *(name for name in named if not has_photo_suffix(name))}
        claims = Counter(
            claim for name in neighbours if not has_raw_suffix(name) for claim in {_folded(name), _folded(_stem(name))}
        )
        for name in sorted(named, key=has_raw_suffix):
            photo = named[name]
            short, full = (self._spelled(start, listing) for start in (_stem(name), name))
            is_shared = claims[_folded(_stem(name))] > 1 and not has_raw_suffix(name)
            if (is_shared or self.whole_names) and full not in listing:
                if not self.whole_names:
                    self.renamed.append(photo.name)
                if short in listing:
                    self.bypassed.add(os.path.join(os.path.dirname(photo.name), short))
            # It keeps a.jpg.txt after a.png has gone, unless that could be the sidecar of an a.jpg.webp.
            # But a.jpg.xmp is another program's, which Lightroom would not read.
            keeps_full = self.suffix == ".txt" and full in listing and claims[_folded(name)] <= 1
            is_full = self.whole_names or is_shared or keeps_full
            self.photos[os.path.join(folder, full if is_full else short)].append(photo)

    def _spelled(self, start: str, listing: set[str]) -> str:
        usual, capitals = start + self.suffix, start + self.suffix.upper()
        return capitals if capitals in listing and usual not in listing else usual


def _by_folder(photos: Sequence[Photo]) -> dict[str, dict[str, Photo]]:
    folders: dict[str, dict[str, Photo]] = defaultdict(dict)
    real_path = cache(os.path.realpath)
    for photo in photos:
        folder, name = os.path.split(photo.path)
        folders[real_path(folder)].setdefault(name, photo)
    return folders


def _stem(name: str) -> str:
    """`photos/*` also names a.txt and a.xmp, which must not claim the sidecar of a.jpg."""
    return os.path.splitext(name)[0] if has_photo_suffix(name) else name


def _folded(name: str) -> str:
    """Names that are one file on Windows or macOS, where the folder may be copied to."""
    return unicodedata.normalize("NFD", name).casefold()
