"""The one kind of file that a review keeps: JSON lines that only grow, so that a kill tears the last at most."""

import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..support.errors import FileError, check_version
from ..support.files import staged

STATE_FOLDER = ".ttllcap"  # In the folder that is reviewed. The dot keeps it out of searches for photos.
VERSION = 1
Record = dict[str, Any]


class Log:
    """The first line says what the file holds, and in which format version."""

    def __init__(self, path: Path, kind: str) -> None:
        self.path, self.kind = path, kind

    def read(self, take: Callable[[Record], object]) -> Record | None:
        """Hands each record to `take`. Gives the first line, or None if there is no file."""
        if not self.path.exists():
            return None
        with self.path.open("rb") as file:
            header = self._parse_header(file.readline(2**20))
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # A line that a kill tore.
                    take(json.loads(line))
        return header

    def start(self, **header: Any) -> None:
        """An empty log, in the place of any other."""
        with staged(self.path) as draft:
            _append(draft, json.dumps({"ttllcap": self.kind, "version": VERSION, **header}))

    def append(self, records: Iterable[Record]) -> None:
        # The line break comes first, so that nothing is ever joined to a torn line.
        _append(self.path, "".join(f"\n{json.dumps(record)}" for record in records))

    def _parse_header(self, line: bytes) -> Record:
        with suppress(json.JSONDecodeError, UnicodeDecodeError):
            header = json.loads(line)
            if isinstance(header, dict) and header.get("ttllcap") == self.kind:
                check_version(str(self.path), header.get("version"), VERSION)
                return header
        raise FileError(self.path, f"is not a file of {self.kind} from `ttllcap review`", "name another, or move it")


def _append(path: Path, text: str) -> None:
    with path.open("ab") as file:
        file.write(text.encode("ascii"))
        file.flush()
        os.fsync(file.fileno())
