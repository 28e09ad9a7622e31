"""The model's work behind the page: each photo's vector, tags and confidence, and alternatives for those in view."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...library.log import Record
from ...library.names import Photo
from ...library.personal_store import EncoderId, pack
from ...photos.copies import sketch_of
from ...support.errors import LOGGER, first_line
from .details import cache_stamp
from .session import Review

if TYPE_CHECKING:
    from ...captioner import Captioner

_BATCH = 8  # Small, so that a photo that comes into view waits little.


class Rater:
    """The model is loaded only once there is work for it, and runs outside the review's lock."""

    def __init__(self, review: Review, load: Callable[[], "Captioner"]) -> None:
        self._review, self._load = review, load
        self._captioner: Captioner | None = None
        self._queue = deque(review.photos)

    def step(self) -> bool:
        """Does a little, and tells whether there was anything to do."""
        review = self._review
        if review.model_state in ("off", "failed"):
            return False
        with review.lock:
            work, photos = self._next()
        review.model_state = "idle" if not photos else "working" if self._captioner else "loading"
        try:
            if photos and self._captioner:
                work(self._captioner, photos)
            elif photos:
                self._start()
        except Exception as error:  # Whatever stops the model, the person can go on.
            review.model_state = "failed"
            review.model_fault = f"The model has stopped, but you can go on editing. {first_line(error)}."
            LOGGER.warning(review.model_fault)
        return bool(photos)

    def _start(self) -> None:
        review, self._captioner = self._review, self._load()
        encoder = EncoderId.of(self._captioner.encoder())
        with review.lock:
            review.cache.use(encoder)
            review.learner.update(review.photos)
        self._queue = deque(review.photos)

    def _next(self) -> tuple[Callable[["Captioner", list[Photo]], None], list[Photo]]:
        review = self._review
        if photos := list(filter(self._is_unrated, dict.fromkeys([*review.in_view, *review.learner.waiting]))):
            return self._rate, photos[:_BATCH]
        seen = [photo for photo in review.in_view if review.cache.photos[photo].vector is not None]
        if photos := [photo for photo in seen if review.alternatives(photo) is None]:
            return self._write_alternatives, photos[:1]
        while self._queue and len(photos) < _BATCH:
            photos += filter(self._is_unrated, [self._queue.popleft()])
        return self._rate, photos

    def _is_unrated(self, photo: Photo) -> bool:
        details, mark = self._review.cache.photos[photo], self._review.editor.mark(photo)
        is_stale = bool(mark.caption) and not mark.is_accepted and details.rated != mark.caption
        return not details.is_unreadable and (details.tags is None or is_stale)

    def _rate(self, captioner: "Captioner", photos: list[Photo]) -> None:
        """The confidence is that of the caption which is there, whoever wrote it, so nothing need be decoded."""
        from ...encoders.image_stream import stream_vectors

        review = self._review
        records: dict[Photo, Record] = {photo: {"name": photo.name} for photo in photos}
        vectors = {photo: review.cache.photos[photo].vector for photo in photos}
        stamps = {photo: cache_stamp(photo) for photo in photos if vectors[photo] is None}
        found = stream_vectors(captioner.encoder(), [photo.path for photo in stamps], LOGGER.warning)
        for photo, vector in zip(stamps, found, strict=True):
            vectors[photo] = vector
            records[photo] |= {"stamp": stamps[photo], "vector": None if vector is None else pack(vector)}
            records[photo]["sketch"] = sketch_of(photo.path)
        texts = {photo: review.editor.found[photo].caption for photo in photos if vectors[photo] is not None}
        readable = np.array([vectors[photo] for photo in texts])
        captions = captioner.rate(readable, [text or "" for text in texts.values()]) if texts else []
        for (photo, text), caption in zip(texts.items(), captions, strict=True):
            records[photo] |= {"tags": caption.tags or [], "confidence": caption.confidence, "rated": text}
            records[photo]["doubtful"] = list(map(list, caption.doubtful_spans()))
        with review.lock:
            review.cache.add(list(records.values()))
            review.learner.update(photos)

    def _write_alternatives(self, captioner: "Captioner", photos: list[Photo]) -> None:
        review = self._review
        vectors = np.array([review.cache.photos[photo].vector for photo in photos])
        captions = captioner.configured(num_return_sequences=captioner.beams).caption_batch(vectors)
        records = [
            {"name": photo.name, "alternatives": [caption.text, *(other.text for other in caption.alternatives())]}
            for photo, caption in zip(photos, captions, strict=True)
        ]
        with review.lock:
            review.cache.add(records)
