"""The one kind of file that a library keeps: JSON lines that only grow, so that a kill tears the last at most."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..support.errors import FileError, check_version
from ..support.files import staged, writing

STATE_FOLDER = ".ttllcap"  # In a folder of photos. The dot keeps it out of searches.
Record = dict[str, Any]


class Log:
    """The first line says what the file holds, and in which format version. Several processes may add to it."""

    def __init__(self, path: Path, kind: str, version: int = 1) -> None:
        self.path, self.kind, self.version = path, kind, version
        self._position = 0
        self._own: Counter[bytes] = Counter()  # Lines that were added here, behind another process's unread ones.

    def header(self) -> Record | None:
        """None if there is no file."""
        if not self.path.exists():
            return None
        with self.path.open("rb") as file, suppress(json.JSONDecodeError, UnicodeDecodeError):
            header = json.loads(file.readline(2**26))
            if isinstance(header, dict) and header.get("ttllcap") == self.kind:
                check_version(str(self.path), header.get("version"), self.version)
                return header
        raise FileError(self.path, f"is not a file of {self.kind} from ttllcap", "name another, or move it")

    def unread(self) -> Iterator[Record]:
        """The records that others have added since the last call."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._position)
            if not self._position:
                file.readline()
            for line in file:
                try:
                    record = json.loads(line)
                except ValueError:  # A kill tore it, or it is being written.
                    continue
                self._position = file.tell()
                if self._own[line.strip()]:
                    self._own[line.strip()] -= 1
                elif isinstance(record, dict):
                    yield record

    def start(self, records: Iterable[Record] = (), **header: Any) -> None:
        """A new log, in the place of any other."""
        self.path.parent.mkdir(exist_ok=True)  # Not those above it: a folder that was renamed is not made again.
        with staged(self.path) as draft:
            first = json.dumps({"ttllcap": self.kind, "version": self.version, **header}).encode()
            self._position = _append(draft, first + _lines(records))

    def append(self, records: Iterable[Record]) -> None:
        lines = _lines(records)
        with writing(self.path):
            end = _append(self.path, lines)
        if end - len(lines) == self._position:
            self._position = end
        else:
            self._own.update(lines.splitlines()[1:])


def _lines(records: Iterable[Record]) -> bytes:
    """The line break comes first, so that nothing is ever joined to a torn line."""
    return "".join(f"\n{json.dumps(record)}" for record in records).encode()


def _append(path: Path, content: bytes) -> int:
    with path.open("ab") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        return file.tell()
