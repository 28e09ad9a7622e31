"""The captions of an unfinished run, in a file that only grows, so that a kill loses one batch at most."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from ..support.errors import TTLLCapError, some
from ..support.files import write_text
from .entry import Entry

_SIGNATURE = b'{"ttllcap_journal": 1, '


class Journal:
    """A line with the run's flags, then a line for each photo: its path, its caption and any confidence."""

    def __init__(self, output: Path, flags: Mapping[str, Any]) -> None:
        self.output = output
        self.flags = {name: value for name, value in flags.items() if value is not None and value is not False}
        self.path: Path | None = None  # None while there is no file.
        self._entries: dict[str, Entry] = {}
        self.is_current = False  # Whether the file is this run's.

    def load(self) -> None:
        """Takes up a stopped run with the same flags. `overwrite` among them abandons any other."""
        self.path = self._find()
        if self.path is None:
            return
        with self.path.open("rb") as file:
            try:
                earlier = json.loads(file.readline())["flags"]
            except (ValueError, KeyError):
                raise TTLLCapError(f"{self.path} is damaged; delete it to start again.") from None
            changed = sorted(f"--{name}" for name in earlier | self.flags if earlier.get(name) != self.flags.get(name))
            if changed and self.flags.get("overwrite"):
                return
            if changed:
                raise TTLLCapError(
                    f"{self.path} is from a stopped run that differs in {some(changed)}; "
                    "repeat that command to continue it, or delete the file."
                )
            self.is_current = True
            for line in file:
                with suppress(ValueError, TypeError):  # A line that a kill tore: its photo is captioned again.
                    path, *entry = json.loads(line)
                    self._entries[path] = Entry(*entry)

    def entry(self, photo_path: str) -> Entry | None:
        return self._entries.get(os.path.abspath(photo_path))

    def count_beyond(self, photo_paths: Iterable[str]) -> int:
        return len(self._entries.keys() - set(map(os.path.abspath, photo_paths)))

    def add(self, entries_by_path: Mapping[str, Entry]) -> None:
        if self.path is None:
            names = (Path(f"{self.output}.partial{number or ''}") for number in count())
            self.path = next(name for name in names if not os.path.lexists(name))
        if not self.is_current:
            write_text(self.path, json.dumps({"ttllcap_journal": 1, "flags": self.flags}))
            self.is_current = True
        entries = {os.path.abspath(path): Entry(*entry[:2]) for path, entry in entries_by_path.items()}
        rows = ([path, text] if sure is None else [path, text, sure] for path, (text, sure, _) in entries.items())
        with self.path.open("a", encoding="ascii", newline="") as file:
            # The line break comes first, so that nothing is ever joined to a torn line.
            file.writelines(f"\n{json.dumps(row)}" for row in rows)
        self._entries |= entries

    def remove(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)
            self.path, self.is_current = None, False

    def _find(self) -> Path | None:
        """Other files may have the journal's name, and it then has a number."""
        pattern = re.compile(rf"{re.escape(self.output.name)}\.partial\d*")
        for path in sorted(self.output.parent.glob("*.partial*")):
            if pattern.fullmatch(path.name) and path.is_file():
                with path.open("rb") as file:
                    if file.read(len(_SIGNATURE)) == _SIGNATURE:
                        return path
        return None
