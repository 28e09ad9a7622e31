"""Captioning photos batch by batch, with the batches dealt out among the processes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..captioning import caption_batch, default_batch_size
from ..encoders.image_stream import stream_vectors
from ..errors import TTLLCapError
from ..pipeline_ttllcap import TTLLCapPipeline
from ..processes import Processes
from .photos import Outcome, Photo


def caption_photos(
    captioner: TTLLCapPipeline,
    photos: Sequence[Photo],
    processes: Processes,
    batch_size: int | None,
    options: Mapping[str, Any],
) -> Iterator[Outcome]:
    """Every process gets every batch, in order. The batches are the same for any number of processes."""
    size = batch_size or processes.from_main(lambda: default_batch_size(captioner.model, options.get("num_beams")))
    batches = [photos[start : start + size] for start in range(0, len(photos), size)]
    own = _caption_batches(captioner, batches[processes.index :: processes.count], options)
    for _ in range(0, len(batches), processes.count):
        yield from filter(None, processes.from_each(lambda: next(own, None)))


def _caption_batches(
    captioner: TTLLCapPipeline, batches: Sequence[Sequence[Photo]], options: Mapping[str, Any]
) -> Iterator[Outcome]:
    errors: list[TTLLCapError] = []
    paths = (photo.path for batch in batches for photo in batch)
    vectors = stream_vectors(captioner.processor._loaded_encoder(), paths, on_error=errors.append)
    for batch in batches:
        pairs = zip(batch, islice(vectors, len(batch)), strict=True)
        readable = {photo: vector for photo, vector in pairs if vector is not None}
        captioned = []
        if readable:
            results = caption_batch(captioner.model, captioner.processor, np.stack([*readable.values()]), **options)
            captioned = [(photo, result.text) for photo, result in zip(readable, results, strict=True)]
        # The stream reads ahead, so later errors may be there already.
        yield captioned, [errors.pop(0) for _ in range(len(batch) - len(readable))]
