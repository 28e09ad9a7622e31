"""Which sidecar is a photo's: a.txt for a.jpg, or a.jpg.txt where another photo could claim a.txt too."""

import os
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..data.images import has_photo_suffix
from ..data.lines import some
from .photos import Photo


def choose_sidecars(photos: Sequence[Photo]) -> Iterator[tuple[Photo, str]]:
    """Each photo and its sidecar's path. A photo that is reached by several paths comes once."""
    renamed, in_doubt = [], set()
    for folder, named in _by_folder(photos).items():
        # The whole folder counts, so that the choice does not depend on which of its photos a command names.
        listing = set(os.listdir(folder))
        neighbours = {*filter(has_photo_suffix, listing), *(name for name in named if not has_photo_suffix(name))}
        claims = Counter(claim for name in neighbours for claim in {_folded(name), _folded(_stem(name))})
        for name, photo in named.items():
            short, full = f"{_stem(name)}.txt", f"{name}.txt"
            is_shared = claims[_folded(_stem(name))] > 1
            if is_shared and full not in listing:
                renamed.append(photo.name)
                if short in listing:
                    in_doubt.add(os.path.join(os.path.dirname(photo.name), short))
            # It keeps a.jpg.txt after a.png has gone, unless that could be the sidecar of an a.jpg.webp.
            keeps_full = full in listing and claims[_folded(name)] == 1
            yield photo, os.path.join(folder, full if is_shared or keeps_full else short)
    if renamed:
        message = f"{some(renamed, 6)} would share a sidecar with another photo, so .txt follows the whole name."
        warnings.warn(message, stacklevel=1)
    if in_doubt:
        warnings.warn(f"{some(sorted(in_doubt), 6)} could describe several photos, and is left alone.", stacklevel=1)


def _by_folder(photos: Sequence[Photo]) -> dict[str, dict[str, Photo]]:
    folders: dict[str, dict[str, Photo]] = defaultdict(dict)
    for photo in photos:
        folder, name = os.path.split(photo.path)
        folders[os.path.realpath(folder)].setdefault(name, photo)
    return folders


def _stem(name: str) -> str:
    """`photos/*` also names a.txt and a.xmp, which must not claim the sidecar of a.jpg."""
    return os.path.splitext(name)[0] if has_photo_suffix(name) else name


def _folded(name: str) -> str:
    """Names that are one file on Windows or macOS, where the folder may be copied to."""
    return unicodedata.normalize("NFD", name).casefold()
