"""Captioning encoded images: the one loop behind the pipeline, the commands and validation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from tqdm.auto import tqdm

from .modeling_ttllcap import TTLLCapModel
from .processing_ttllcap import TTLLCapProcessor
from .retrieval.prompts import Prompt
from .settings import SETTING_NAMES

BATCH_SIZE = 64
Item = TypeVar("Item")


@dataclass
class Result:
    candidates: list[Any]  # Best first.
    prompt: Prompt

    @property
    def text(self) -> str:
        return self.candidates[0]


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def caption_vectors(
    model: TTLLCapModel,
    processor: TTLLCapProcessor,
    vectors: np.ndarray,
    batch_size: int = BATCH_SIZE,
    progress: str | None = None,
    **options: Any,
) -> list[Result]:
    results = []
    for start in tqdm(range(0, len(vectors), batch_size), progress, disable=progress is None):
        inputs, conditioning = processor._prepare(vectors[start : start + batch_size], processor.settings)
        texts = processor.batch_decode(model.generate(**inputs), skip_special_tokens=True)
        results += [Result([text], prompt) for text, prompt in zip(texts, conditioning.prompts, strict=True)]
    return results
