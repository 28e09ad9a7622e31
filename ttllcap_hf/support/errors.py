"""Telling the user: the one error type for faults that can be mended, checks that raise it, and the logger."""

import difflib
import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import field
from itertools import islice
from typing import Any

LOGGER = logging.getLogger("transformers.ttllcap_hf")  # It follows the verbosity and handlers of transformers' own.


class TTLLCapError(ValueError):
    """Bad input or settings. The message is one sentence that names the cause; the commands print it alone."""


class FileError(TTLLCapError):
    """A fault of a file or of one of its lines, in parts, so that a caller can word it for its own situation."""

    def __init__(self, path: object, fault: str, fix: str | None = None, line: int | None = None) -> None:
        """`fault` follows the file's name, as in "is empty"."""
        super().__init__(f"{path}{f', line {line}' if line else ''} {fault}{f'; {fix}' if fix else ''}.")
        self.path, self.fault, self.fix, self.line = path, fault, fix, line

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.path, self.fault, self.fix, self.line)  # Errors travel between processes.

    @property
    def reason(self) -> str:
        """For a sentence that has named the file already."""
        return f"line {self.line} {self.fault}" if self.line else f"it {self.fault}"


def first_line(error: BaseException) -> str:
    """A dependency's error, cut down to fit in one sentence of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].strip().rstrip(".") if lines else type(error).__name__


def some(names: Collection[object], limit: int = 3) -> str:
    """The first few of `names`, for a message."""
    shown = ", ".join(repr(str(name)[:80]) for name in islice(names, limit))
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and those that led to it, the last first, even where a library hid them with `from None`."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def setting(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


def refuse_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise TTLLCapError(f"Unknown setting '{name}'" + (f"; did you mean '{close[0]}'?" if close else "."))


def require(condition: bool, name: str, value: object, expected: str) -> None:
    if not condition:
        raise TTLLCapError(f"The setting '{name}' must be {expected}, not {value!r}.")


def check_version(what: str, found: object, newest: int) -> None:
    if not isinstance(found, int) or found > newest:
        raise TTLLCapError(
            f"{what} has format version {found}, and this release reads up to {newest}; upgrade ttllcap-hf."
        )
