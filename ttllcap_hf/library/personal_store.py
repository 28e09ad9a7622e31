"""The personal store: corrected captions, each with its photo's vector."""

import base64
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from ..support.errors import TTLLCapError
from .log import STATE_FOLDER, Log, Record

STORE_FILE = Path(STATE_FOLDER, "corrections.jsonl")


class Identified(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def weights_digest(self) -> str: ...
    @property
    def fingerprint(self) -> list[float]: ...


class EncoderId(NamedTuple):
    """Tells whose vectors a file holds, without torch."""

    name: str
    digest: str
    fingerprint: list[float]

    @classmethod
    def of(cls, encoder: Identified) -> "EncoderId":
        return cls(encoder.name, encoder.weights_digest, encoder.fingerprint)

    def is_like(self, other: "EncoderId") -> bool:
        ours, theirs = self.fingerprint, other.fingerprint
        return self.digest == other.digest or len(ours) == len(theirs) and float(np.dot(ours, theirs)) > 0.998


class Correction(NamedTuple):
    name: str  # The photo's, to show.
    caption: str
    original: str  # What it replaced; empty if the photo had no caption.
    tags: list[str]
    vector: np.ndarray
    sketch: str = ""  # From `sketch_of`. A record may lack it.


class Match(NamedTuple):
    """A correction that may apply to another photo."""

    correction: Correction
    similarity: float
    is_copy: bool


def pack(vector: np.ndarray) -> str:
    """As a unit vector in 16 bits, which moves a cosine by under 0.001."""
    unit = vector / max(float(np.linalg.norm(vector)), 1e-12)
    return base64.b64encode(unit.astype("<f2").tobytes()).decode()


def unpack(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f2").astype(np.float32)


class PersonalStore:
    """`path` is its file, or a reviewed folder for that folder's own."""

    def __init__(self, path: Path) -> None:
        self.path = path / STORE_FILE if path.is_dir() else path
        self.corrections: dict[str, Correction] = {}  # By a key of the photo. The latest comes last.
        self._log = Log(self.path, "corrections")
        self.encoder = self._read()

    def check_encoder(self, encoder: EncoderId) -> None:
        if self.encoder is not None and not self.encoder.is_like(encoder):
            raise TTLLCapError(
                f"The corrections in {self.path} were made with another encoder ({self.encoder.name}) than "
                f"{encoder.name}; review the folder with this model and a new --corrections file."
            )

    def add(self, corrections: Mapping[str, Correction], encoder: EncoderId) -> None:
        if self.encoder is None:  # Another review may have begun it meanwhile.
            self.encoder = self._read()
        self.check_encoder(encoder)
        if self.encoder is None:
            self._log.start(encoder=encoder._asdict())
            self.encoder = encoder
        self._record([{"key": key, **new._asdict(), "vector": pack(new.vector)} for key, new in corrections.items()])

    def remove(self, keys: Iterable[str]) -> None:
        self._record([{"key": key, "removed": True} for key in keys if key in self.corrections])

    def _read(self) -> EncoderId | None:
        header = self._log.header()
        for record in self._log.unread():
            self._take(record)
        return None if header is None else EncoderId(**header["encoder"])

    def _record(self, records: list[Record]) -> None:
        if records:
            self._log.append(records)
        for record in records:
            self._take(record)

    def _take(self, record: Record) -> None:
        self.corrections.pop(record["key"], None)
        if not record.get("removed"):
            fields = {name: record[name] for name in Correction._fields if name in record}
            self.corrections[record["key"]] = Correction(**fields)._replace(vector=unpack(record["vector"]))


def open_corrections(path: str | Path) -> PersonalStore:
    """For captioning, where a store that is not there is a mistake."""
    store = PersonalStore(Path(path).expanduser())
    if store.encoder is None:
        raise TTLLCapError(
            f"{path} holds no corrections; name a folder whose captions you corrected in `ttllcap review` with the "
            "model on, or the --corrections file of that review."
        )
    return store
