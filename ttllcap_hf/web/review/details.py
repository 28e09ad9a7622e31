"""What is known of each photo beside its caption: the model's view of it, and the corrections of photos like it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...library.history import History
from ...library.identity import stamp_of
from ...library.log import STATE_FOLDER, Log, Record
from ...library.names import Photo
from ...library.personal_store import Correction, EncoderId, PersonalStore, unpack
from ...library.place import Found
from ...photos.copies import sketch_of
from ...records import UNSURE_BELOW
from ...support.errors import TTLLCapError
from ...support.processes import batched

if TYPE_CHECKING:
    from ...stages.correct import Suggester, Suggestion

CACHE_FILE = Path(STATE_FOLDER, "details.jsonl")


@dataclass(slots=True)
class Details:
    is_seen: bool = False
    vector: np.ndarray | None = None  # None also for a photo that can't be read.
    sketch: str = ""
    tags: list[str] | None = None  # None until it is rated.
    confidence: float | None = None
    rated: str | None = None  # The caption that the confidence is of.
    doubtful: list[list[int]] = field(default_factory=list)  # Spans in that.
    alternatives: list[str] | None = None  # None until they are written.

    @property
    def is_unreadable(self) -> bool:
        return self.is_seen and self.vector is None


def given_details(rows: Mapping[Photo, Found]) -> dict[Photo, Details]:
    """From the rows that `--details` wrote."""
    given = {}
    for photo, found in rows.items():
        with suppress(KeyError, TypeError, ValueError):  # Another program's columns of the same names.
            row = json.loads(found.row)
            caption, confidence = row["caption"], float(row["confidence"])
            texts = [caption, *(other["caption"] for other in row["alternatives"])]
            words = [claim["words"] for claim in row.get("claims", ()) if claim["probability"] < UNSURE_BELOW]
            spans = sorted([at, at + len(each)] for each in words if (at := caption.find(each)) >= 0)
            if 0 <= confidence <= 1:
                tags, others = list(map(str, row["tags"])), [text for text in texts if isinstance(text, str)]
                given[photo] = Details(True, None, "", tags, confidence, caption, spans, others)
    return given


def cache_stamp(photo: Photo) -> list[int]:
    return (stamp_of(photo.path) or [])[:2]


class DetailsCache:
    """`model` names the model and its settings, and None takes any. Another keeps the vectors, but not the rest."""

    def __init__(self, folder: Path, photos: Sequence[Photo], model: str | None) -> None:
        self._log, self._model = Log(folder / CACHE_FILE, "details"), model
        self._named = {photo.name: photo for photo in photos}
        self.photos = {photo: Details() for photo in photos}
        self.encoder: EncoderId | None = None
        with suppress(TTLLCapError):  # A cache of another version is made again.
            if header := self._log.header():
                self.encoder = EncoderId(**header["encoder"])
                self._take(self._log.unread())

    def use(self, encoder: EncoderId) -> None:
        if self.encoder is None or not self.encoder.is_like(encoder):
            self._log.start(encoder=encoder._asdict())
            self.encoder, self.photos = encoder, {photo: Details() for photo in self.photos}

    def add(self, records: list[Record]) -> None:
        """Each has a photo's `name`, and some fields of its details."""
        records = [record | {"model": self._model} for record in records]
        if not self._log.path.exists() and self.encoder:  # A cache may be deleted at any time.
            self._log.start(encoder=self.encoder._asdict())
        self._log.append(records)
        self._take(records, is_fresh=True)

    def _take(self, records: Iterable[Record], is_fresh: bool = False) -> None:
        for record in records:
            if (photo := self._named.get(record.get("name", ""))) is None:
                continue
            if "stamp" in record:
                is_seen = is_fresh or record["stamp"] == cache_stamp(photo)
                self.photos[photo] = Details(
                    is_seen, unpack(record["vector"]) if is_seen and record["vector"] else None
                )
            if self.photos[photo].is_seen and "sketch" in record:
                self.photos[photo].sketch = record["sketch"]
            if self.photos[photo].is_seen and self._model in (None, record["model"]):
                for key in record.keys() & {"tags", "confidence", "rated", "doubtful", "alternatives"}:
                    setattr(self.photos[photo], key, record[key])


class Learner:
    """Keeps the personal store in step with the history, and suggests its wording."""

    def __init__(self, store: PersonalStore, history: History, cache: DetailsCache) -> None:
        self.store, self._history, self._cache = store, history, cache
        self._suggester: Suggester | None = None
        self.fault: str | None = None
        self.waiting: dict[Photo, None] = {}  # Corrected, and not yet seen by the model.
        self.update(cache.photos)

    def update(self, photos: Iterable[Photo]) -> None:
        """A correction joins the store once the model has seen its photo, and leaves it when it is undone."""
        new, gone = {}, []
        for photo in filter(self._history.marks, photos):
            marks = self._history.steps.marks(self._history.ids[photo])
            mark = next((mark for mark in marks if mark.is_corrected), None)
            key, details = self._history.key(photo), self._cache.photos[photo]
            stored = self.store.corrections.get(key)
            self.waiting.pop(photo, None)
            if stored and mark and mark.caption == stored.caption:
                continue
            gone += [key] if stored else []
            if mark and details.vector is not None and details.tags is not None:
                texts, sketch = (mark.caption or "", mark.original or ""), details.sketch or sketch_of(photo.path)
                new[key] = Correction(photo.name, *texts, details.tags, details.vector, sketch)
            elif mark:
                self.waiting[photo] = None
        try:
            self.store.remove(gone)
            if self._cache.encoder:
                self.store.check_encoder(self._cache.encoder)
                if new:
                    self.store.add(new, self._cache.encoder)
            self.fault = None
        except TTLLCapError as error:
            self.fault = str(error)
        except OSError as error:
            self.fault = f"{self.store.path} can't be written ({error.strerror}), so corrections are not learnt."
        if new or gone:
            self._suggester = None

    def suggestions(self, captions: Mapping[Photo, str | None]) -> dict[Photo, "Suggestion"]:
        if not self.store.corrections:
            return {}
        from ...stages.correct import Suggester  # The stages bring torch, and the page opens without it.

        self._suggester = self._suggester or Suggester(self.store.corrections.values())
        return self._suggest(self._suggester, captions)

    def reached_by(self, photo: Photo, captions: Mapping[Photo, str | None]) -> int:
        """How many of `captions` this photo's correction alone would change."""
        correction = self.store.corrections.get(self._history.key(photo))
        if correction is None:
            return 0
        from ...stages.correct import Suggester

        return len(self._suggest(Suggester([correction]), captions))

    def _suggest(self, suggester: "Suggester", captions: Mapping[Photo, str | None]) -> dict[Photo, "Suggestion"]:
        from ...stages.correct import suggest

        details, found = self._cache.photos, {}
        seen = [] if self.fault else [photo for photo in captions if details[photo].vector is not None]
        for photos in batched(seen, 1024):
            sketches = [details[photo].sketch for photo in photos]
            nears = suggester.near(np.array([details[photo].vector for photo in photos]), sketches.__getitem__)
            for photo, near in zip(photos, nears, strict=True):
                if near and (suggestion := suggest(captions[photo] or "", details[photo].tags or [], near)):
                    found[photo] = suggestion
        return found
