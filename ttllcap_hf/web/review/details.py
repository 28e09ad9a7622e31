"""What is known of each photo beside its caption: from a `--details` output, or from the model, which is cached."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...library.log import STATE_FOLDER, Log, Record
from ...library.personal_store import EncoderId, unpack
from ...support.errors import TTLLCapError

CACHE_FILE = Path(STATE_FOLDER, "details.jsonl")


@dataclass(slots=True)
class Details:
    stamp: list[int] | None = None  # Of the photo's file, when the model saw it.
    is_unreadable: bool = False
    vector: np.ndarray | None = None
    tags: list[str] = field(default_factory=list)
    confidence: float | None = None
    rated: str | None = None  # The caption that the confidence is of.
    alternatives: list[str] | None = None  # None until they are written.


def given_details(rows: Iterable[tuple[str, dict[str, Any]]]) -> dict[str, Details]:
    given = {}
    for name, row in rows:
        with suppress(KeyError, TypeError, ValueError):  # Another program's columns of the same names.
            texts = [row["caption"], *(other["caption"] for other in row["alternatives"])]
            tags, confidence = list(map(str, row["tags"])), float(row["confidence"])
            if 0 <= confidence <= 1:
                others = [text for text in texts if isinstance(text, str)]
                given[name] = Details(tags=tags, confidence=confidence, rated=row["caption"], alternatives=others)
    return given


def stamp_of(path: str) -> list[int]:
    with suppress(OSError):
        status = os.stat(path)
        return [status.st_size, status.st_mtime_ns]
    return []


class DetailsCache:
    """`model` names the model and its settings, and None takes any. Another keeps the vectors, but not the rest."""

    def __init__(self, folder: Path, paths: Mapping[str, str], model: str | None) -> None:
        self._log, self._model = Log(folder / CACHE_FILE, "details"), model
        self.photos = {name: Details() for name in paths}
        self.encoder: EncoderId | None = None
        with suppress(TTLLCapError):  # A cache of another version is made again.
            if header := self._log.read(self._take):
                self.encoder = EncoderId(**header["encoder"])
        for name, details in self.photos.items():
            if details.stamp is not None and details.stamp != stamp_of(paths[name]):
                self.photos[name] = Details()

    def use(self, encoder: EncoderId) -> None:
        if self.encoder is None or not self.encoder.is_like(encoder):
            self._log.start(encoder=encoder._asdict())
            self.encoder, self.photos = encoder, {name: Details() for name in self.photos}

    def add(self, records: list[Record]) -> None:
        """Each has a photo's `name`, and some fields of its details."""
        records = [record | {"model": self._model} for record in records]
        if not self._log.path.exists() and self.encoder:  # A cache may be deleted at any time.
            self._log.start(encoder=self.encoder._asdict())
        self._log.append(records)
        for record in records:
            self._take(record)

    def _take(self, record: Record) -> None:
        if (name := record["name"]) not in self.photos:
            return
        if "stamp" in record:
            vector = record["vector"] and unpack(record["vector"])
            self.photos[name] = Details(record["stamp"], vector is None, vector)
        details = self.photos[name]
        details.tags = record.get("tags", details.tags)
        if self._model in (None, record["model"]):
            for key in record.keys() & {"confidence", "rated", "alternatives"}:
                setattr(details, key, record[key])
