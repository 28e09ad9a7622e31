"""A caption in a file beside each photo: a.txt, or XMP for photo managers."""

import os
import unicodedata
import warnings
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..photos.search import has_photo_suffix, has_raw_suffix
from ..support.errors import FileError, some
from . import xmp
from .history import FOUND, MODEL, Entry
from .names import Photo
from .place import Found, Held, Place, rewrite

MAX_TEXT_BYTES = 10**6
_LONGEST_CAPTION = 10_000
_BOM = "\ufeff"


class _Choice(NamedTuple):
    """The two names that a photo's sidecar could have, such as a.txt and a.jpg.txt."""

    short: str
    whole: str
    has_short: bool
    has_whole: bool
    is_short_shared: bool  # With another photo, such as a.png. A RAW file shares gladly.
    is_whole_shared: bool  # With an a.jpg.webp.


class Sidecars(Place):
    suffix: str

    def __init__(self) -> None:
        self._files: dict[Photo, str] = {}
        self._sharing: dict[str, list[Photo]] = defaultdict(list)  # RAW files come last.
        self._choices: dict[Photo, _Choice] = {}  # Of those that can't have the short name.

    @abstractmethod
    def _name(self, choice: _Choice) -> str: ...

    @abstractmethod
    def _read(self, photo: Photo) -> Found: ...

    def open(self, photos: Sequence[Photo], former: Sequence[Photo] = ()) -> list[Photo]:
        for photo, choice in _choices(photos, self.suffix):
            self._files[photo] = self._name(choice)
            self._sharing[self._files[photo]].append(photo)
            if choice.is_short_shared and not choice.has_whole:
                self._choices[photo] = choice
        left = {photo: self._name(choice) for photo, choice in _choices(former, self.suffix)}
        left = {photo: file for photo, file in left.items() if file not in self._sharing}
        own = [photo for photo in photos if photo in self._files and self.sharing(photo)[0] == photo]
        self._files |= left
        return [*own, *left]

    def warn(self) -> None:
        """Of photos that are about to get a sidecar which a trainer or Lightroom would not look for."""
        if self._choices:
            fault = f"would share a sidecar with another photo, so {self.suffix} follows the whole name"
            warnings.warn(f"{some([photo.name for photo in self._choices], 6)} {fault}.", stacklevel=1)
        if shorts := sorted({os.path.basename(each.short) for each in self._choices.values() if each.has_short}):
            warnings.warn(f"{some(shorts, 6)} could describe several photos, and is left alone.", stacklevel=1)

    def file_of(self, photo: Photo) -> Path:
        return Path(self._files[photo])

    def sharing(self, photo: Photo) -> list[Photo]:
        return self._sharing.get(self._files[photo], [photo])

    def read(self, photos: Iterable[Photo]) -> dict[Photo, Found]:
        return {photo: self._try(self._read, photo) for photo in photos}

    def move(self, moves: Mapping[Photo, Held]) -> None:
        for photo in sorted(moves, key=lambda photo: moves[photo].found.caption is not None):  # A kill loses none.
            self._replace(photo, moves[photo].entry or Entry(None))
        claimed = cache(_claimed)
        for source in {held.source for held in moves.values() if held.source and not os.path.exists(held.source.path)}:
            with suppress(OSError):
                file = self.file_of(source)
                if _folded(file.stem) not in claimed(file.parent) and self._holds_only_caption(source):
                    file.unlink()

    def _replace(self, photo: Photo, entry: Entry) -> None:
        self.write({photo: entry})

    def _holds_only_caption(self, photo: Photo) -> bool:
        return True

    def _try(self, read: Callable[[Photo], Found], photo: Photo) -> Found:
        try:
            return read(photo)
        except FileError as error:
            return Found(fault=error)
        except OSError as error:
            return Found(fault=FileError(self._files[photo], f"can't be read ({error.strerror})"))


class TextSidecars(Sidecars):
    suffix, label = ".txt", ".txt sidecars"

    def _name(self, choice: _Choice) -> str:
        """A photo keeps its a.jpg.txt after a.png has gone."""
        is_whole = choice.is_short_shared or choice.has_whole and not choice.is_whole_shared
        return choice.whole if is_whole else choice.short

    def _read(self, photo: Photo) -> Found:
        if not os.path.lexists(self._files[photo]):
            return Found()
        file = self.file_of(photo)
        content, fault = sidecar_bytes(file), None
        text = content.decode("utf-8", "replace")
        if text.encode() != content:
            fault = FileError(file, "is not UTF-8 text", "save it as UTF-8")
        elif len(text) > _LONGEST_CAPTION:
            fault = FileError(file, f"is longer than a caption's limit of {_LONGEST_CAPTION:,} characters")
        return Found(text.removeprefix(_BOM).replace("\r\n", "\n").strip(), fault)

    def edited(self, entries: Mapping[Photo, Entry]) -> bytes | None:
        [(photo, entry)] = entries.items()
        if entry.text is None:
            return None
        file = self.file_of(photo)
        earlier = sidecar_bytes(file).decode("utf-8", "replace") if file.exists() else "\n"
        start, earlier = (_BOM, earlier[1:]) if earlier.startswith(_BOM) else ("", earlier)
        text = entry.text.replace("\n", "\r\n") if "\r\n" in earlier else entry.text
        return f"{start}{text}{earlier[len(earlier.rstrip()) :]}".encode(errors="backslashreplace")

    def write(self, entries: Mapping[Photo, Entry]) -> None:
        for photo, entry in entries.items():
            if os.path.islink(self._files[photo]):  # What it points to is no sidecar of ours.
                os.unlink(self._files[photo])
            rewrite(self.file_of(photo), self.edited({photo: entry}))


class XmpSidecars(Sidecars):
    """A photo keeps the sidecar that it has. A new one is a.jpg.xmp, unless `prefers_short`; Lightroom's is a.xmp."""

    suffix, label, has_keywords = ".xmp", "XMP sidecars", True

    def __init__(self, lightroom: bool = False, prefers_short: bool = False) -> None:
        super().__init__()
        self.lightroom, self.prefers_short = lightroom, prefers_short

    def _name(self, choice: _Choice) -> str:
        is_short = self.lightroom or not choice.has_whole and (choice.has_short or self.prefers_short)
        return choice.short if is_short and not choice.is_short_shared else choice.whole

    def warn(self) -> None:
        if self.lightroom:
            super().warn()

    def _source(self, photo: Photo) -> Path:
        """Two photos can't both write into an a.xmp, so each starts from a copy of it."""
        choice = self._choices.get(photo)
        return Path(choice.short) if choice and not os.path.exists(choice.whole) else self.file_of(photo)

    def _read(self, photo: Photo) -> Found:
        return self._found(xmp.read_sidecar(self._source(photo)))

    def _shown(self, photo: Photo) -> Found:
        return self._found(xmp.shown(Path(photo.path), self._source(photo)))

    def shown(self, photos: Iterable[Photo]) -> dict[Photo, Found]:
        return {photo: self._try(self._shown, photo) for photo in photos}

    def _found(self, shown: xmp.Shown) -> Found:
        has_tags = shown.has_models_keywords or bool(shown.keywords)
        return Found(self.tidy(shown.description or ""), None, shown.keywords, shown.is_models, has_tags=has_tags)

    def tidy(self, caption: str) -> str | None:
        return super().tidy(caption) or None  # An empty description counts as none.

    def edited(self, entries: Mapping[Photo, Entry]) -> bytes:
        [(photo, entry)] = entries.items()
        description = None if self._shown(photo).caption == entry.text else entry.text or ""
        return xmp.edited(Path(photo.path), self._source(photo), description, entry.tags, entry.by == MODEL)

    def is_derived(self, photo: Photo) -> bool:
        return xmp.is_untouched(self.file_of(photo))

    _holds_only_caption = is_derived

    def _replace(self, photo: Photo, entry: Entry) -> None:
        """The model's keywords go with the description. A photo that is left without one has its own again."""
        path, own = Path(photo.path), xmp.shown(Path(photo.path), None).description
        if not self.is_derived(photo):
            entry = Entry(own, FOUND) if entry.text is None else entry
            self.write({photo: entry._replace(tags=entry.tags or [])})
        elif entry.text is None:
            rewrite(self.file_of(photo), None)
        else:  # It would show another photo's rating, title and keywords.
            description = None if entry.text == own else entry.text
            rewrite(self.file_of(photo), xmp.edited(path, None, description, entry.tags, entry.by == MODEL))


def sidecar_bytes(sidecar: Path) -> bytes:
    """Of a text file beside a photo."""
    if not sidecar.is_file():
        raise FileError(sidecar, "is a folder" if sidecar.is_dir() else "is not a regular file")
    if sidecar.stat().st_size > MAX_TEXT_BYTES:
        fault = f"is over the limit of {MAX_TEXT_BYTES // 10**6} MB for a sidecar"
        raise FileError(sidecar, fault, "shorten or remove it")
    return sidecar.read_bytes()


def _choices(photos: Sequence[Photo], suffix: str) -> Iterator[tuple[Photo, _Choice]]:
    """With RAW files last. A photo that is reached by several paths comes once."""
    folders: dict[str, dict[str, Photo]] = defaultdict(dict)
    real_path = cache(os.path.realpath)
    for photo in photos:
        folder, name = os.path.split(photo.path)
        folders[real_path(folder)].setdefault(name, photo)
    for folder, named in folders.items():
        # The whole folder counts, so that the choice does not depend on which of its photos a command names.
        listing = set(os.listdir(folder) if os.path.isdir(folder) else ())
        neighbours = {*filter(has_photo_suffix, listing), *(name for name in named if not has_photo_suffix(name))}
        claims = Counter(
            claim for name in neighbours if not has_raw_suffix(name) for claim in {_folded(name), _folded(_stem(name))}
        )
        for name in sorted(named, key=has_raw_suffix):
            short, whole = (_spelled(start, suffix, listing) for start in (_stem(name), name))
            paths, present = (
                (os.path.join(folder, short), os.path.join(folder, whole)),
                (short in listing, whole in listing),
            )
            is_short_shared = claims[_folded(_stem(name))] > 1 and not has_raw_suffix(name)
            yield named[name], _Choice(*paths, *present, is_short_shared, claims[_folded(name)] > 1)


def _claimed(folder: Path) -> set[str]:
    """What the name of a sidecar may have before its suffix, if it is for a photo in this folder."""
    return {_folded(start) for name in filter(has_photo_suffix, os.listdir(folder)) for start in (name, _stem(name))}


def _spelled(start: str, suffix: str, listing: set[str]) -> str:
    usual, capitals = start + suffix, start + suffix.upper()
    return capitals if capitals in listing and usual not in listing else usual


def _stem(name: str) -> str:
    """`photos/*` also names a.txt and a.xmp, which must not claim the sidecar of a.jpg."""
    return os.path.splitext(name)[0] if has_photo_suffix(name) else name


def _folded(name: str) -> str:
    """Names that are one file on Windows or macOS, where the folder may be copied to."""
    return unicodedata.normalize("NFD", name).casefold()
