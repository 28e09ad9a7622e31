"""Finding photos on disk: which files count, and what a search passes over."""

import fnmatch
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image
from pillow_heif import register_heif_opener

from ..support.errors import FileError, TTLLCapError

# It turns a photo as it decodes it and clears the EXIF tag, so that nothing turns it again.
register_heif_opener()

# Pillow also knows fonts, data files and PostScript.
PHOTO_FORMATS = ("JPEG", "MPO", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
# Not .raw, which is more often some other data.
_RAW_SUFFIXES = ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .rw2"
RAW_SUFFIXES = frozenset(f"{_RAW_SUFFIXES} .rwl .sr2 .srf .srw".split())
RAW_EXTRA = '`pip install ".[raw]"` in a clone'
# Only names that no person would choose: a folder called "trash" or "thumbnails" may be a class of a data set.
_MACHINE_FOLDERS = re.compile(
    r"""@eadir | \#recycle | \#snapshot | @sharesnap | @tmp  # Synology
    | @recycle | @recently-snapshot | @__thumb  # QNAP
    | \$recycle\.bin | system\ volume\ information | lost\+found
    | __macosx | network\ trash\ folder | temporary\ items
    | .+\.(lrdata | lrcat-data | photoslibrary | aplibrary)  # Lightroom's previews, and Apple's own libraries
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MASK = re.compile(r".+-masklabel.*\.png", re.IGNORECASE)  # OneTrainer keeps one beside each photo.
_COMPANIONS = (".txt", ".xmp")
_OUR_OWN = re.compile(r"\.ttllcap.*|.+\.partial\d*")
_KINDS_SHOWN = 8

OnError = Callable[[TTLLCapError], None] | None


@cache
def photo_suffixes() -> frozenset[str]:
    decoded = {suffix for suffix, name in Image.registered_extensions().items() if name in PHOTO_FORMATS}
    return RAW_SUFFIXES | decoded | {".jxl"}  # Pillow can't read JPEG XL, but its owner should hear of each one.


def has_photo_suffix(name: str) -> bool:
    """True of a camera's RAW files too, whether or not they can be read here."""
    return os.path.splitext(name)[1].lower() in photo_suffixes()


def has_raw_suffix(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in RAW_SUFFIXES


def is_mask(name: str) -> bool:
    return bool(_MASK.fullmatch(name))


def can_read_raw() -> bool:
    return find_spec("rawpy") is not None


class PhotoFilter:
    """Serves one search. A folder that is passed over is not opened, and counts once."""

    def __init__(self, exclude: Sequence[str] = (), takes_raw: bool = True) -> None:
        self._patterns = {typed: _folded(typed).removeprefix("./").rstrip("/") for typed in exclude}
        self.unused_patterns = list(self._patterns)
        self._takes_raw = takes_raw and can_read_raw()
        self._raw_note = f"needs {RAW_EXTRA}" if takes_raw else "not for this format"
        self._reasons: Counter[str] = Counter()
        self._suffixes: Counter[str] = Counter()

    def takes(self, path: str, relative: str, is_folder: bool) -> bool:
        """For what lies in a folder that is searched. `relative` is its path from there."""
        name = os.path.basename(path)
        suffix = os.path.splitext(name)[1].lower()
        if _OUR_OWN.fullmatch(name) or (suffix in _COMPANIONS and not is_folder):
            return False
        if self.excludes(path, relative):
            return False
        if name.startswith("."):
            self._reasons["hidden"] += 1
        elif is_folder and _MACHINE_FOLDERS.fullmatch(name):
            self._reasons["thumbnail or bin folder(s)"] += 1
        elif not is_folder and is_mask(name):
            self._reasons["mask(s)"] += 1
        elif not is_folder and has_raw_suffix(name) and not self._takes_raw:
            self._reasons[f"camera RAW file(s) ({self._raw_note})"] += 1
        elif not is_folder and not has_photo_suffix(name):
            self._suffixes[suffix if suffix.isprintable() and 0 < len(suffix) < 12 else ""] += 1
        else:
            return True
        return False

    def excludes(self, path: str, relative: str) -> bool:
        """A pattern without a slash is for a name at any depth. One with a slash is for a path, as typed or within."""
        if not self._patterns:
            return False
        path, relative = _folded(path).removeprefix("./"), _folded(relative)
        matching = [
            typed
            for typed, pattern in self._patterns.items()
            for text in ((path, relative, f"/{relative}") if "/" in pattern else (path.rpartition("/")[2],))
            if text == pattern or fnmatch.fnmatchcase(text, pattern)  # A name may hold brackets.
        ]
        if matching:
            self._reasons["by --exclude"] += 1
            self.unused_patterns = [typed for typed in self.unused_patterns if typed not in matching]
        return bool(matching)

    def passed_over(self) -> str:
        """Such as "4 .mov, 1 hidden", or "" for nothing."""
        suffixes = [(suffix, count) for suffix, count in self._suffixes.most_common() if suffix][:_KINDS_SHOWN]
        others = self._suffixes.total() - sum(count for _, count in suffixes)
        counts = [*self._reasons.most_common(), *suffixes, ("other file(s)", others)]
        return ", ".join(f"{count:,} {kind.replace('(s)', 's' * (count > 1))}" for kind, count in counts if count)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace("\\", "/")


def find_images(
    paths: Sequence[str | Path], on_error: OnError = None, photo_filter: PhotoFilter | None = None
) -> Iterator[tuple[Path, str]]:
    """Each photo with its name: as typed, or relative to its folder, which leads the name if `paths` are several.

    With `on_error`, a subfolder that cannot be listed is reported to it and passed over.
    """
    if isinstance(paths, str | Path):
        paths = [paths]
    photo_filter = photo_filter or PhotoFilter()
    for path in paths:
        if not os.path.exists(path):
            raise FileError(path, "does not exist", "check the path")
    paths_taken = [path for path in paths if not photo_filter.excludes(os.fspath(Path(path)), os.fspath(path))]
    for path in paths_taken:
        trial = PhotoFilter()
        if os.path.isdir(path) and next(_walk(Path(path), "", trial, lambda error: None), None) is None:
            held = f" (passed over: {counts})" if (counts := trial.passed_over()) else ""
            raise TTLLCapError(f"{path} holds no images{held}; name a folder of photos, such as JPEG or PNG files.")
    return _named(paths_taken, len(paths) > 1, photo_filter, on_error)


def _named(
    paths: Sequence[str | Path], folder_leads: bool, photo_filter: PhotoFilter, on_error: OnError
) -> Iterator[tuple[Path, str]]:
    seen = set()
    for typed in paths:
        root = Path(typed)
        found = _walk(root, "", photo_filter, on_error) if (is_folder := root.is_dir()) else [(root, str(typed))]
        for file, relative in found:
            name = file.as_posix() if is_folder and folder_leads else relative
            if name not in seen:
                seen.add(name)
                yield file, name


def _walk(
    folder: Path, prefix: str, photo_filter: PhotoFilter, on_error: OnError, ancestors: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str]]:
    real = folder.resolve()
    if real in ancestors:  # A link back up.
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.path, os.path.isdir(entry)) for entry in listing)
    except OSError as error:
        fault = TTLLCapError(f"{folder} can't be listed ({error.strerror}); check its permissions.")
        if on_error is None or not ancestors:
            raise fault from None
        on_error(fault)
        return
    for name, path, is_folder in entries:
        if not photo_filter.takes(path, prefix + name, is_folder):
            continue
        if is_folder:
            yield from _walk(folder / name, f"{prefix}{name}/", photo_filter, on_error, (*ancestors, real))
        else:
            yield folder / name, prefix + name
