"""The model's work behind the page: each photo's vector, tags and confidence, and alternatives for those in view."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...library.log import Record
from ...library.personal_store import EncoderId, pack
from ...support.errors import LOGGER, first_line
from .details import stamp_of
from .session import Review

if TYPE_CHECKING:
    from ...captioner import Captioner

_BATCH = 8  # Small, so that a photo that comes into view waits little.


class Rater:
    """The model is loaded only once there is work for it, and runs outside the review's lock."""

    def __init__(self, review: Review, load: Callable[[], "Captioner"], options: dict[str, Any]) -> None:
        self._review, self._load, self._options = review, load, options
        self._captioner: Captioner | None = None
        self._queue = deque(review.names)

    def step(self) -> bool:
        """Does a little, and tells whether there was anything to do."""
        review = self._review
        if review.model_state in ("off", "failed"):
            return False
        with review.lock:
            work, names = self._next()
        review.model_state = "idle" if not names else "working" if self._captioner else "loading"
        try:
            if names and self._captioner:
                work(self._captioner, names)
            elif names:
                self._start()
        except Exception as error:  # Whatever stops the model, the person can go on.
            review.model_state = "failed"
            review.model_fault = f"The model has stopped, but you can go on editing. {first_line(error)}."
            LOGGER.warning(review.model_fault)
        return bool(names)

    def _start(self) -> None:
        review, self._captioner = self._review, self._load().configured(**self._options)
        encoder = EncoderId.of(self._captioner.encoder())
        with review.lock:
            review.cache.use(encoder)
            review.learner.update(review.editor.history.marks)
        self._queue = deque(review.names)

    def _next(self) -> tuple[Callable[["Captioner", list[str]], None], list[str]]:
        review = self._review
        marks = review.editor.history.marks if self._queue else {}
        urgent = [
            *review.in_view,
            *(name for name, mark in marks.items() if mark.is_corrected and name in review.paths),
        ]
        if names := list(filter(self._is_unrated, dict.fromkeys(urgent))):
            return self._rate, names[:_BATCH]
        seen = [name for name in review.in_view if review.cache.photos[name].vector is not None]
        if names := [name for name in seen if review.alternatives(name) is None]:
            return self._write_alternatives, names[:1]
        while self._queue and len(names) < _BATCH:
            names += filter(self._is_unrated, [self._queue.popleft()])
        return self._rate, names

    def _is_unrated(self, name: str) -> bool:
        details, mark = self._review.cache.photos[name], self._review.editor.mark(name)
        is_stale = bool(mark.caption) and not mark.is_accepted and details.rated != mark.caption
        return not details.is_unreadable and (details.vector is None or is_stale)

    def _rate(self, captioner: "Captioner", names: list[str]) -> None:
        from ...encoders.image_stream import stream_vectors

        review = self._review
        new = [name for name in names if review.cache.photos[name].vector is None]
        stamps = [stamp_of(review.paths[name]) for name in new]
        vectors = {name: review.cache.photos[name].vector for name in names}
        found = stream_vectors(captioner.encoder(), [review.paths[name] for name in new], LOGGER.warning)
        vectors |= zip(new, found, strict=True)
        readable = {name: vector for name, vector in vectors.items() if vector is not None}
        records: dict[str, Record] = {name: {"name": name} for name in names}
        for name, stamp in zip(new, stamps, strict=True):
            records[name] |= {"stamp": stamp, "vector": pack(readable[name]) if name in readable else None}
        for name, judged in zip(readable, self._judge(captioner, readable), strict=True):
            records[name] |= judged
        with review.lock:
            review.cache.add(list(records.values()))
            review.learner.update(names)

    def _judge(self, captioner: "Captioner", vectors: dict[str, np.ndarray]) -> list[Record]:
        """The confidence is that of the caption which is there, whoever wrote it, so nothing need be decoded."""
        texts = [self._review.editor.found[name].caption for name in vectors]
        rated = captioner.rate(np.array(list(vectors.values())), [text or "" for text in texts]) if vectors else []
        return [
            {"tags": each.tags, "confidence": each.confidence, "rated": text}
            for each, text in zip(rated, texts, strict=True)
        ]

    def _write_alternatives(self, captioner: "Captioner", names: list[str]) -> None:
        review = self._review
        vectors = np.array([review.cache.photos[name].vector for name in names])
        captions = captioner.configured(num_return_sequences=captioner.beams).caption_batch(vectors)
        texts = [[caption.text, *(other.text for other in caption.alternatives())] for caption in captions]
        with review.lock:
            review.cache.add([{"name": name, "alternatives": own} for name, own in zip(names, texts, strict=True)])
