"""Captions in one file that `caption` wrote, or a folder's metadata.jsonl."""

import codecs
import json
import os
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ....library.history import Change
from ....library.layouts import Row, parse_rows
from ....library.names import coco_id
from ....support.errors import FileError, TTLLCapError
from ....support.files import staged
from .base import Found, Place, refusal


class OutputFile(Place):
    def __init__(self, path: Path, folder: Path, names: Sequence[str]) -> None:
        self.path, self.label, self._folder = path, path.name, folder
        self._names = {_respelled(name): name for name in names}
        numbers = {name: str(number) for name in names if (number := coco_id(name)) is not None}
        counts = Counter(numbers.values())
        self._ids = {name: number for name, number in numbers.items() if counts[number] == 1}
        self._names |= {number: name for name, number in self._ids.items()}
        self._content: bytes | None = None
        self._stamp: tuple[int, ...] = ()
        self._load()
        if not self._positions and any(row.name for row in self._rows):
            example = next(row.name for row in self._rows if row.name)
            raise FileError(path, f"names no photo of {folder}, but {example!r}", "name the folder that was captioned")

    def read(self, names: Iterable[str]) -> dict[str, Found]:
        try:
            if self._stamp != self._stamp_now():
                self._load()
        except (TTLLCapError, OSError) as error:
            return dict.fromkeys(names, Found(fault=self._fault(error)))
        return {name: self._found(name) for name in names}

    def write(self, changes: Sequence[Change]) -> dict[str, str]:
        try:
            self._load()  # By the content: a stamp misses a change within the file system's tick.
            refused = {each.name: reason for each in changes if (reason := refusal(self._found(each.name), each))}
            wanted = {each.name: each.after.caption for each in changes if each.name not in refused}
            if new := {name: caption for name, caption in wanted.items() if caption != self._found(name).caption}:
                self._save(new)
        except (TTLLCapError, OSError) as error:
            return {change.name: self._fault(error) for change in changes}
        return refused

    def tidy(self, caption: str) -> str | None:
        text = super().tidy(caption) or ""
        return text if self._layout.keeps_lines else " ".join(text.split())

    def details(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The rows that `--details` wrote."""
        for name, at in self._positions.items():
            if (text := self._rows[at].text).startswith("{") and '"confidence"' in text:
                yield name, json.loads(text)

    def _found(self, name: str) -> Found:
        if name in self._repeated:
            return Found(fault=f"{self.path} has several rows for {name}; keep one.")
        return Found(self._rows[self._positions[name]].caption if name in self._positions else None)

    def _load(self) -> None:
        stamp, content = self._stamp_now(), self.path.read_bytes()
        if content != self._content:
            layout, rows = parse_rows(self.path, content)
            self._take(rows)
            self._layout = layout
        self._stamp, self._content = stamp, content

    def _take(self, rows: list[Row]) -> None:
        named = [(photo, at) for at, row in enumerate(rows) if row.name and (photo := self._photo(row.name))]
        self._rows, self._positions = rows, dict(named)
        self._repeated = {photo for photo, at in named if self._positions[photo] != at}

    def _photo(self, name: str) -> str | None:
        """A run over several paths, or over `photos/*`, puts the folder before each name."""
        if photo := self._names.get(name) or self._names.get(name := _respelled(name)):
            return photo
        _, folder, within = f"/{name}".rpartition(f"/{_respelled(os.path.basename(os.path.abspath(self._folder)))}/")
        return self._names.get(within) if folder else None

    def _new_name(self, photo: str) -> str:
        """Spelled as the other rows spell theirs."""
        model, at = next(iter(self._positions.items()), ("", None))
        spelled = "" if at is None else self._rows[at].name or ""
        if spelled.isdecimal():
            return self._ids.get(photo, photo)
        return (spelled.removesuffix(model) if spelled.endswith(model) else "") + photo

    def _save(self, captions: dict[str, str | None]) -> None:
        rows: dict[int | str, Row] = dict(enumerate(self._rows))
        for photo, caption in captions.items():
            key = self._positions.get(photo, photo)
            earlier = rows.get(key, Row("", self._new_name(photo)))
            name = earlier.name or photo
            if caption is not None:
                rows[key] = Row(self._layout.render(name, caption, earlier.text), name, caption)
            elif rest := self._layout.without_caption(earlier.text):
                rows[key] = Row(rest, name)
            else:
                del rows[key]
        mark = codecs.BOM_UTF8 if (self._content or b"").startswith(codecs.BOM_UTF8) else b""
        content = mark + self._layout.join([row.text for row in rows.values()]).encode()
        with staged(self.path) as draft:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            shutil.copymode(self.path, draft)
            if self._stamp != self._stamp_now():
                raise FileError(self.path, "is being written by another program", "try again")
        self._take(list(rows.values()))
        self._content, self._stamp = content, ()

    def _stamp_now(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _fault(self, error: TTLLCapError | OSError) -> str:
        return f"{self.path} can't be used ({error.strerror})." if isinstance(error, OSError) else str(error)


def _respelled(name: str) -> str:
    """As an editor or another system may have spelled it."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/")).removeprefix("./")
