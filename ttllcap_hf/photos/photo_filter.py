"""What a search for photos passes over, and the one line that counts it."""

import fnmatch
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from .photo_kinds import RAW_EXTRA, can_read_raw, has_photo_suffix, has_raw_suffix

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
_COMPANIONS = (".txt", ".xmp")
_OUR_OWN = re.compile(r"\.ttllcap.*|.+\.partial\d*")
_KINDS_SHOWN = 8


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
