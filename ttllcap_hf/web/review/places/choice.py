"""Finding a folder's photos, and the place that holds their captions."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from ....corpora.lines import missing_file
from ....library.base import Photo
from ....library.run import find_photos
from ....library.sidecar_names import SidecarNames
from ....photos.search import PhotoFilter
from ....support.errors import LOGGER, FileError, TTLLCapError, some
from .base import Place
from .output_file import OutputFile
from .sidecars import TextSidecars, XmpSidecars

Choice = tuple[Place, list[Photo]]


def photos_of(folder: Path, exclude: Sequence[str] = ()) -> list[Photo]:
    if not folder.exists():
        raise missing_file(folder)
    if not folder.is_dir():
        raise FileError(folder, "is not a folder", "name the folder of photos, and a file of captions with --captions")
    photo_filter = PhotoFilter(exclude)
    photos = find_photos([os.fspath(folder)], LOGGER.warning, photo_filter)
    if passed_over := photo_filter.passed_over():
        LOGGER.info(f"Passed over: {passed_over}.")
    if photo_filter.unused_patterns:
        warnings.warn(f"--exclude {some(photo_filter.unused_patterns)} matches nothing.", stacklevel=1)
    return photos


def choose_place(folder: Path, photos: list[Photo], kind: str | None, file: Path | None, lightroom: bool) -> Choice:
    """Also gives the photos to show: a RAW file that shares another photo's sidecar is not among them."""
    if file is not None and kind is not None:
        raise TTLLCapError("Pass either --captions or --format; a file's format is told by its content.")
    if file is not None:
        return OutputFile(file, folder, [photo.name for photo in photos]), photos
    kind = kind or ("xmp" if lightroom else _only_kind(folder, photos))
    if kind == "metadata":
        return choose_place(folder, photos, None, folder / "metadata.jsonl", lightroom)
    paths = _xmp_paths(photos, lightroom) if kind == "xmp" else _paths(SidecarNames(photos, ".txt"))
    place = (XmpSidecars if kind == "xmp" else TextSidecars)(folder, paths)
    return place, [photo for photo in photos if photo.name in paths]


def _paths(names: SidecarNames) -> dict[str, str]:
    return {sharing[0].name: sidecar for sidecar, sharing in names.photos.items()}


def _xmp_paths(photos: list[Photo], lightroom: bool) -> dict[str, str]:
    """A folder may have sidecars of both namings. A photo with none gets the commoner."""
    short = _paths(SidecarNames(photos, ".xmp"))
    if lightroom:
        return short
    whole = _paths(SidecarNames(photos, ".xmp", whole_names=True))
    has_whole = {name: path for name, path in whole.items() if os.path.exists(path)}
    has_short = {name: path for name, path in short.items() if os.path.exists(path) and name not in has_whole}
    return (short if len(has_short) > len(has_whole) else whole) | has_short | has_whole


def _only_kind(folder: Path, photos: list[Photo]) -> str:
    """A photo manager's own sidecars, which describe nothing, do not count."""
    xmp_paths = _xmp_paths(photos, lightroom=False)
    present = {
        "txt": any(map(os.path.exists, SidecarNames(photos, ".txt").photos)),
        "xmp": any(XmpSidecars(folder, xmp_paths).read([name])[name].caption for name in xmp_paths),
        "metadata": (folder / "metadata.jsonl").exists(),
    }
    kinds = [kind for kind, is_present in present.items() if is_present]
    if len(kinds) > 1:
        flags = " or ".join(f"--format {kind}" for kind in kinds)
        raise TTLLCapError(f"{folder} has captions in several forms; choose one with {flags}.")
    if not kinds:
        raise TTLLCapError(
            f"{folder} has no captions beside its photos; write them with `ttllcap caption --format txt` or "
            "`--format xmp`, or name an output file with --captions."
        )
    return kinds[0]
