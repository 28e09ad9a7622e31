"""Text files as numbered lines, and the wording that every reader's errors share."""

import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ..support.errors import FileError, TTLLCapError
from .compressed import open_bytes

Lines = Iterator[tuple[int, str]]
HEAD_LINES, HEAD_LINE_LENGTH = 20, 16_000
DEFAULT_ENCODING = "UTF-8"
FENCE = re.compile(r"```\w*\s*")  # Markdown's, around what was copied from a chat or a page.


def read_lines(path: Path, encoding: str | None = None) -> Lines:
    """The lines that are not blank or a fence, without their ends, each with its number in the file.

    `encoding` is None for the files that --encoding does not reach, which are UTF-8.
    """
    name = encoding or DEFAULT_ENCODING
    fix = "save it as UTF-8" + (", or name its encoding, as in --encoding cp1252 or utf-16" if encoding else "")
    try:
        with open_bytes(path) as stream, io.TextIOWrapper(stream, name) as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise FileError(path, f"holds a NUL byte, so it is not {name} text", fix, number)
                # Joining files leaves their byte-order marks at the start of inner lines.
                line = line.lstrip("\ufeff").rstrip("\n")
                if line and not line.isspace() and not FENCE.fullmatch(line):
                    yield number, line
    except UnicodeError:
        raise FileError(path, f"is not {name} text", fix) from None
    except FileNotFoundError:
        raise missing_file(path) from None
    except OSError as error:
        raise FileError(path, f"can't be read ({error.strerror})", "name a readable file") from None


def known_encoding(name: str | None) -> str:
    try:
        "a".encode(name or DEFAULT_ENCODING)
    except (LookupError, TypeError, ValueError):
        raise TTLLCapError(f"The encoding {name!r} is unknown; name one such as utf-8, cp1252 or utf-16.") from None
    return name or DEFAULT_ENCODING


def peek(lines: Lines) -> tuple[list[str], Lines]:
    """The first lines, cut short, to tell a format by; and all the lines still, since a pipe can be read only once."""
    head = list(islice(lines, HEAD_LINES))
    return [line[:HEAD_LINE_LENGTH] for _, line in head], chain(head, lines)


def is_mostly(head: list[str], pattern: re.Pattern[str]) -> bool:
    """Whether at least half of the lines match, which leaves room for a title."""
    return 2 * sum(bool(pattern.fullmatch(line)) for line in head) >= len(head) > 0


def missing_file(path: str | Path) -> FileError:
    return FileError(path, "does not exist", "check the path")
