"""Captioning encoded images: the one loop behind the pipeline, the commands and validation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from tqdm.auto import tqdm

from .configuration_ttllcap import window
from .modeling_ttllcap import TTLLCapModel
from .processing_ttllcap import TTLLCapProcessor
from .retrieval.prompts import Prompt
from .retrieval.ranking import Candidate
from .settings import SETTING_NAMES, require

Item = TypeVar("Item")


@dataclass
class Result:
    candidates: list[Candidate]  # Best first.
    prompt: Prompt

    @property
    def text(self) -> str:
        return self.candidates[0].text


def default_batch_size(model: TTLLCapModel, num_beams: int | None = None) -> int:
    """`num_beams` is the call's, where it replaces the checkpoint's."""
    if model.device.type != "cpu":
        return 256
    # A step's products reach their best speed at about 200 rows, and a larger batch only takes more memory.
    return 64 if (num_beams or model.generation_config.num_beams or 1) <= 4 else 32


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    require(size >= 1, "batch_size", size, "1 or more")
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def caption_batch(
    model: TTLLCapModel, processor: TTLLCapProcessor, vectors: np.ndarray, **options: Any
) -> list[Result]:
    """`options` are the processor's settings and the arguments of `generate`."""
    settings = processor.settings.updated(**{name: options.pop(name) for name in SETTING_NAMES if name in options})
    longest = options.get("max_new_tokens")
    room = None if longest is None else max(window(model.config) - longest, 0)
    inputs, conditioning = processor._prepare(vectors, settings, room=room)
    sequences = model.generate(**inputs, **options)
    if "ranker" in inputs:
        candidates = inputs["ranker"].chosen
    else:
        texts = processor.batch_decode(sequences, skip_special_tokens=True)
        candidates = list(batched(map(Candidate, texts), len(texts) // len(vectors)))
    return list(map(Result, candidates, conditioning.prompts))


def caption_vectors(
    model: TTLLCapModel,
    processor: TTLLCapProcessor,
    vectors: np.ndarray,
    batch_size: int | None = None,
    progress: str | None = None,
    **options: Any,
) -> list[Result]:
    if batch_size is None:
        batch_size = default_batch_size(model, options.get("num_beams"))
    results = []
    with tqdm(desc=progress, total=len(vectors), unit="image", disable=progress is None) as bar:
        for batch in batched(vectors, batch_size):
            results += caption_batch(model, processor, np.stack(batch), **options)
            bar.update(len(batch))
    return results
