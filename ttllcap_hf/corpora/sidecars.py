"""A folder of photos, each with its captions in a file beside it: a.txt or a.jpg.txt, a.caption, or a.xmp."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..library.sidecars import sidecar_bytes
from ..library.xmp import read_sidecar
from ..photos.search import PhotoFilter, has_raw_suffix
from ..support.errors import FileError, some
from .columns import CaptionColumnError
from .file_names import is_file_name
from .lines import read_lines
from .records import Record, canonical_split, is_split_name, missing_split, to_captions

MAX_TEXT_BYTES = 1_000_000
_SUFFIXES = (".txt", ".caption", ".xmp")


class SidecarKindError(CaptionColumnError):
    other_fix = "keep one kind of sidecar"


def has_sidecars(folder: Path) -> bool:
    return any(any(_match(names)[0].values()) for _, names in _listings(folder))


def split_folder(folder: Path, split: str | None) -> Path:
    """The subfolder of `split`, if the folder is divided into splits."""
    names = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    subfolders = [entry for entry in names if os.path.isdir(entry)]
    splits = {canonical_split(entry.name): entry for entry in subfolders if is_split_name(entry.name)}
    is_divided = len(splits) > 1 or len(splits) == len(subfolders) == 1
    if split is None or not is_divided or any(is_file_name(entry.name) for entry in names):
        return folder
    if canonical_split(split) not in splits:
        raise missing_split(folder, split, (entry.name for entry in splits.values()))
    return splits[canonical_split(split)]


def sidecar_records(folder: Path, split: str | None, column: str | None, encoding: str) -> Iterator[Record]:
    """A record for each photo that has a sidecar. `column` may choose one kind of them: txt, caption or xmp."""
    folder = split_folder(folder, split)
    kind = f".{column.lower().lstrip('.')}" if column else None
    bare, strays = [], []
    for inner, names in _listings(folder):
        relative = inner.relative_to(folder)
        sidecars, unclaimed = _match(names, kind if kind in _SUFFIXES else None)
        strays += [(relative / name).as_posix() for name in unclaimed]
        for photo, own in sidecars.items():
            name = (relative / photo).as_posix()
            found = {sidecar: texts for sidecar in own if (texts := _captions(inner / sidecar, encoding))}
            if len(set(found.values())) > 1:
                fix = f"choose a kind, as in --caption_column {os.path.splitext(next(iter(found)))[1][1:].lower()}"
                raise SidecarKindError(inner / photo, f"has different captions in {some(found)}", fix)
            if not found:
                bare.append(name)
            if own:
                yield Record(str(inner / own[0]), next(iter(found.values()), ()), file_name=name)
    if bare:
        warnings.warn(
            f"{folder} has an empty sidecar or none for {len(bare):,} of its photos: {some(bare)}.", stacklevel=1
        )
    if strays:
        message = (
            f"{folder} has files that are the sidecar of no photo or of several, and are left out: {some(strays)}."
        )
        warnings.warn(message, stacklevel=1)


def _listings(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files, sorted, and without what is hidden or in a bin."""

    def warn(error: OSError) -> None:
        warnings.warn(f"{error.filename} can't be listed ({error.strerror}), so it is left out.", stacklevel=1)

    seen, wanted = set(), PhotoFilter()
    for inner, subfolders, files in os.walk(folder, onerror=warn, followlinks=True):
        if (real := os.path.realpath(inner)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if wanted.takes(name, name, is_folder=True))
        yield Path(inner), sorted(name for name in files if not name.startswith("."))


def _match(names: list[str], kind: str | None = None) -> tuple[dict[str, list[str]], list[str]]:
    """The sidecars of each photo in one folder, and those that belong to no one photo."""
    parts = {name: (_spelling(stem), suffix.lower()) for name in names for stem, suffix in [os.path.splitext(name)]}
    others = {_spelling(name): name for name, (_, suffix) in parts.items() if suffix not in _SUFFIXES}
    by_stem = defaultdict(list)
    for name in filter(is_file_name, others.values()):
        by_stem[parts[name][0]].append(name)
    present = set(parts.values())
    sidecars: dict[str, list[str]] = {photo: [] for photos in by_stem.values() for photo in _distinct(photos)}
    unclaimed = []
    for name, (stem, suffix) in parts.items():
        if suffix not in _SUFFIXES or kind not in (None, suffix):
            continue
        # a.jpg.txt is the sidecar of a.jpg, whatever that file is, and leaves a.txt to a.png.
        owners = _distinct([photo for photo in by_stem.get(stem, ()) if (_spelling(photo), suffix) not in present])
        owners = [others[stem]] if stem in others else owners
        if len(owners) == 1:
            sidecars.setdefault(owners[0], []).append(name)
        else:
            unclaimed.append(name)
    return dict(sorted(sidecars.items())), unclaimed


def _distinct(photos: list[str]) -> list[str]:
    """A RAW file and the JPEG of its name are one photo."""
    return [photo for photo in photos if not has_raw_suffix(photo)] or photos[:1]


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _captions(path: Path, encoding: str) -> tuple[str, ...]:
    if not os.path.isfile(path):  # A link that leads nowhere.
        return ()
    if path.suffix.lower() == ".xmp":
        return xmp_captions(path)
    sidecar_bytes(path)
    lines = read_lines(path, encoding)
    return tuple(text for number, line in lines for text in to_captions(line, f"{path}, line {number}"))


def xmp_captions(path: Path) -> tuple[str, ...]:
    try:
        return to_captions(read_sidecar(path).description, str(path))
    except OSError as error:
        raise FileError(path, f"can't be read ({error.strerror})", "check its permissions") from None
