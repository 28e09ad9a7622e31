"""Text files, compressed or not, as numbered lines."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from ..support.errors import FileError, TTLLCapError, first_line

Lines = Iterator[tuple[int, str]]
HEAD_LINES, HEAD_LINE_LENGTH = 20, 16_000
MAX_EXPANSION = 200  # Captions shrink to between a third and a thirtieth.
WINDOW_BYTES = 64_000_000
_FENCE = re.compile(r"```\w*\s*")  # Markdown's, around what was copied from a chat or a page.


def _open_zstandard(file: BinaryIO) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(file, "zstd")


_UNPACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _UNPACKERS


def read_lines(path: Path, encoding: str | None = None) -> Lines:
    """`encoding` is None for the files that --encoding does not reach, which are UTF-8."""
    name = encoding or "UTF-8"
    fix = "save it as UTF-8" + (", or name its encoding, as in --encoding cp1252 or utf-16" if encoding else "")
    try:
        with (
            path.open("rb") as file,
            io.TextIOWrapper(io.BufferedReader(_Unpacked(path, file)) if is_compressed(path) else file, name) as text,
        ):
            for number, line in numbered(text):
                if "\0" in line:
                    raise FileError(path, f"holds a NUL byte, so it is not {name} text", fix, number)
                yield number, line
    except UnicodeError:
        raise FileError(path, f"is not {name} text", fix) from None
    except OSError as error:
        raise FileError(path, f"can't be read ({error.strerror})", "name a readable file") from None


def numbered(lines: Iterable[str]) -> Lines:
    """The lines that are not blank or a fence, without their ends, each with its number."""
    for number, line in enumerate(lines, 1):
        line = line.lstrip("\ufeff").rstrip("\n")  # Joining files leaves byte-order marks on inner lines.
        if line and not line.isspace() and not _FENCE.fullmatch(line):
            yield number, line


def peek(lines: Lines) -> tuple[list[str], Lines]:
    """The first lines, cut short, to tell a format by; and all the lines still, since a pipe can be read only once."""
    head = list(islice(lines, HEAD_LINES))
    return [line[:HEAD_LINE_LENGTH] for _, line in head], chain(head, lines)


def is_mostly(head: list[str], test: Callable[[str], object]) -> bool:
    """Whether at least half of the lines pass, which leaves room for a title."""
    return 2 * sum(bool(test(line)) for line in head) >= len(head) > 0


def known_encoding(name: str | None) -> str:
    try:
        "a".encode(name or "UTF-8")
    except (LookupError, TypeError, ValueError):
        raise TTLLCapError(f"The encoding {name!r} is unknown; name one such as utf-8, cp1252 or utf-16.") from None
    return name or "UTF-8"


def missing_file(path: str | Path) -> FileError:
    return FileError(path, "does not exist", "check the path")


class _Unpacked(io.RawIOBase):
    """Unpacks a window ahead of its reader, so that a file that expands without end is refused before it is parsed."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self.file, self.window = path, file, io.BytesIO()
        self.stream = _UNPACKERS[path.suffix.lower()](file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self.window.readinto(buffer):
            return count
        self.window.close()
        start = self.file.tell()
        try:
            unpacked = self.stream.read(WINDOW_BYTES)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            fault = f"is not a whole {self.path.suffix} file ({first_line(error)})"
            raise FileError(self.path, fault, "download or compress it again") from None
        if len(unpacked) == WINDOW_BYTES and (self.file.tell() - start) * MAX_EXPANSION < WINDOW_BYTES:
            fault = f"expands beyond the limit of {MAX_EXPANSION} times its size"
            raise FileError(self.path, fault, "if it does hold captions, unpack it first")
        self.window = io.BytesIO(unpacked)
        return self.window.readinto(buffer)
