"""Compressed files as streams of bytes, which refuse to expand without end."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ..support.errors import FileError, first_line

MAX_EXPANSION = 200  # Captions shrink to between a third and a thirtieth.
WINDOW_BYTES = 64_000_000


def _open_zstandard(file: BinaryIO) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(file, "zstd")


_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _OPENERS


def content_suffix(path: Path) -> str:
    """`.csv` for both a.CSV and a.csv.gz."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        if not is_compressed(path):
            yield file
            return
        with _OPENERS[path.suffix.lower()](file) as stream:
            yield io.BufferedReader(_Bounded(path, file, stream))


class _Bounded(io.RawIOBase):
    """Unpacks a window ahead of its reader, so that the refusal does not wait for millions of lines to be parsed."""

    def __init__(self, path: Path, file: BinaryIO, stream: Any) -> None:
        self.path, self.file, self.stream = path, file, stream
        self.window = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self.window.readinto(buffer):
            return count
        self.window.close()
        self.window = io.BytesIO(self._unpack())
        return self.window.readinto(buffer)

    def _unpack(self) -> bytes:
        start = self.file.tell()
        try:
            unpacked = self.stream.read(WINDOW_BYTES)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            fault = f"is not a whole {self.path.suffix} file ({first_line(error)})"
            raise FileError(self.path, fault, "download or compress it again") from None
        if len(unpacked) == WINDOW_BYTES and (self.file.tell() - start) * MAX_EXPANSION < WINDOW_BYTES:
            fault = f"expands beyond the limit of {MAX_EXPANSION} times its size"
            raise FileError(self.path, fault, "if it does hold captions, unpack it first")
        return unpacked
