"""Zero-shot places and objects for the Socratic prompt."""

from dataclasses import dataclass

import numpy as np

from ..corpora.vocabularies import read_vocabulary
from ..encoders.base import Encoder, unit
from ..support.errors import TTLLCapError

_NAMED = 3


@dataclass
class Vocabulary:
    names: list[str]
    vectors: np.ndarray

    @classmethod
    def build(cls, source: str, encoder: Encoder, template: str) -> "Vocabulary":
        names = read_vocabulary(source)
        if len(names) < _NAMED:
            raise TTLLCapError(f"{source} has {len(names)} class names, and the Socratic prompt needs {_NAMED}.")
        texts = [template.replace("{name}", name) for name in names]
        return cls(names, unit(encoder.encode_texts(texts, progress="Encoding class names")))

    def nearest(self, queries: np.ndarray) -> list[list[str]]:
        distances = -(queries @ self.vectors.T)
        return [[self.names[at] for at in row] for row in np.argpartition(distances, range(_NAMED))[:, :_NAMED]]


def detect_classes(vocabularies: dict[str, Vocabulary], queries: np.ndarray) -> list[dict[str, str]]:
    """For each query, the values of the template's slots: `place1` to `place3` and `object1` to `object3`."""
    slots: list[dict[str, str]] = [{} for _ in queries]
    for kind, vocabulary in vocabularies.items():
        for filled, names in zip(slots, vocabulary.nearest(queries), strict=True):
            filled.update({f"{kind}{rank}": name for rank, name in enumerate(names, 1)})
    return slots
