"""Which photo a file holds, whatever its name and its metadata."""

import base64
import hashlib
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import BinaryIO, TypeVar

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from ..photos.images import load_image
from ..photos.search import has_raw_suffix
from ..support.errors import TTLLCapError
from .log import Record
from .names import Photo

_BLOCK = 2**16
_LOOK_SIDE = 16
_LOOK_TOLERANCE = 12  # Of 255, in any cell. Resizing and compressing stay below it.
_MOST_LOOKS = 2_000  # Each takes a decoding, so a larger step of a review does without them.
_READ_WITHOUT_METADATA = (".jpg", ".jpeg", ".png")
_Result = TypeVar("_Result")


class Identities:
    """A photo's id is a digest of its image data. A file is read again only when its size or times change.

    A reviewed photo also has a look, a tiny copy, by which it is known again after it has been saved anew.
    The methods return the records of what they find, and `take` makes those count.
    """

    def __init__(self) -> None:
        self.ids: dict[Photo, str] = {}
        self.looks: dict[str, str] = {}  # By id.
        self.files: dict[str, Record] = {}  # By `file_of`.
        self._by_digest: dict[str, str] = {}
        self._real_folder = cache(os.path.realpath)

    def file_of(self, photo: Photo) -> str:
        """One path, by whichever links its folder is reached."""
        folder, name = os.path.split(photo.path)
        return os.path.join(self._real_folder(folder), name)

    def take(self, record: Record) -> None:
        if record["kind"] == "look":
            self.looks[record["photo"]] = record["look"]
        else:
            self.files[record["file"]], self._by_digest[record["digest"]] = record, record["photo"]

    def identify(self, photos: Sequence[Photo]) -> list[Record]:
        """Fills `ids`. A file that has gone, or can't be read, is taken for the photo that it was."""
        stamps = {}
        for photo in photos:
            known = self.files.get(self.file_of(photo), {})
            self.ids[photo] = known.get("photo", f"unread {photo.name}")
            if (stamp := stamp_of(photo.path)) and stamp != known.get("stamp"):
                stamps[photo] = stamp
        digests = _for_each(_digest, stamps)
        self.ids |= {photo: self._by_digest.get(digest, digest) for photo, digest in digests.items()}
        if new := [photo for photo, digest in digests.items() if digest not in self._by_digest]:
            for photo in self._recognise(new):
                del digests[photo]
        return [
            {"kind": "file", "file": self.file_of(photo), "stamp": stamps[photo], "digest": digest}
            | {"photo": self.ids[photo]}
            for photo, digest in digests.items()
        ]

    def look_at(self, photos: Sequence[Photo]) -> list[Record]:
        unseen = [photo for photo in photos if self.ids[photo] not in self.looks]
        looks = _for_each(_look, unseen if len(unseen) <= _MOST_LOOKS else ())
        return [{"kind": "look", "photo": self.ids[photo], "look": look} for photo, look in looks.items()]

    def _recognise(self, new: Sequence[Photo]) -> list[Photo]:
        """Finds reviewed photos among files of unknown content. Gives those that were damaged under their name."""
        missing = self.looks.keys() - set(self.ids.values())
        earlier = {photo: known["photo"] for photo in new if (known := self.files.get(self.file_of(photo)))}
        # Where a digest covers the metadata too, a file may have been both rewritten and renamed.
        anywhere = {photo for photo in new if missing and not photo.path.lower().endswith(_READ_WITHOUT_METADATA)}
        stems = {
            os.path.splitext(file)[0]: each["photo"] for file, each in self.files.items() if each["photo"] in missing
        }
        converted = {photo: id for photo in new if (id := stems.get(os.path.splitext(self.file_of(photo))[0]))}
        looks = _for_each(_look, earlier.keys() | converted.keys() | anywhere)
        for photo, look in looks.items():
            candidates = [id for id in (earlier.get(photo), converted.get(photo)) if id and id in missing]
            candidates += sorted(missing) if photo in anywhere else ()
            self.ids[photo] = next((id for id in candidates if _are_alike(look, self.looks[id])), self.ids[photo])
        damaged = {photo: id for photo, id in earlier.items() if photo not in looks}
        self.ids |= damaged
        return list(damaged)


def stamp_of(path: str) -> list[int] | None:
    """The last time also changes when another file is renamed to this path."""
    with suppress(OSError):
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return None


def _for_each(read: Callable[[str], _Result], photos: Collection[Photo]) -> dict[Photo, _Result]:
    """Without the photos that can't be read."""

    def attempt(photo: Photo) -> _Result | None:
        with suppress(OSError, TTLLCapError):
            return read(photo.path) if os.path.isfile(photo.path) else None
        return None

    if not photos:
        return {}
    pool = ThreadPoolExecutor(4)
    try:
        results = tqdm(pool.map(attempt, photos), "Reading photos", len(photos), unit="image", delay=2, leave=False)
        return {photo: result for photo, result in zip(photos, results, strict=True) if result is not None}
    finally:
        pool.shutdown(cancel_futures=True)


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        start = file.read(8)
        if start.startswith(b"\xff\xd8"):
            blocks = _samples(file, _scan_start(file))
        elif start.startswith(b"\x89PNG"):
            blocks = _picture_chunks(file)
        elif has_raw_suffix(path):
            blocks = _samples(file, 0)
        else:  # It may be uncompressed, with the same margins as another.
            digest.update(start)
            blocks = iter(lambda: file.read(_BLOCK), b"")
        for block in blocks:
            digest.update(block)
    return digest.hexdigest()[:24]


def _scan_start(file: BinaryIO) -> int:
    """Where a JPEG's pixels begin, behind all of its metadata."""
    position = file.seek(2)
    while len(head := file.read(4)) == 4 and head[0] == 0xFF and head[1] != 0xDA:
        position = file.seek(position + 2 + int.from_bytes(head[2:]))
    return position if head.startswith(b"\xff\xda") else 0


def _samples(file: BinaryIO, start: int) -> Iterator[bytes]:
    """The length and three stretches, which tell compressed or noisy pictures apart."""
    length = file.seek(0, os.SEEK_END) - start
    yield str(length).encode()
    for half in range(3):
        file.seek(start + max(length - _BLOCK, 0) * half // 2)
        yield file.read(_BLOCK)


def _picture_chunks(file: BinaryIO) -> Iterator[bytes]:
    """The checksums of a PNG's chunks, but for those of metadata, whose names begin in lower case."""
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        file.seek(int.from_bytes(head[:4]), os.SEEK_CUR)
        checksum = file.read(4)
        if head[4:5].isupper():
            yield head + checksum


def _look(path: str) -> str:
    image = load_image(path, shortest_side=8 * _LOOK_SIDE).resize((_LOOK_SIDE, _LOOK_SIDE), Image.Resampling.BILINEAR)
    return base64.b64encode(image.tobytes()).decode()


def _are_alike(look: str, other: str) -> bool:
    """A manager may have turned one of them."""
    first, second = (
        np.frombuffer(base64.b64decode(each), np.uint8).reshape(_LOOK_SIDE, _LOOK_SIDE, 3).astype(np.int16)
        for each in (look, other)
    )
    return any(np.abs(np.rot90(first, turns) - second).max() <= _LOOK_TOLERANCE for turns in range(4))
