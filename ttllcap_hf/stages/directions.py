"""Which phrase of each aspect fits a photo, for one matrix product.

A phrase's direction is the mean vector of its probes less the mean of its aspect, which leaves what sets it apart.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..corpora.captions import CaptionRow
from ..encoders.base import Encoder, unit
from ..language.aspects import Aspects, Option, own_aspects, users_aspects
from .vocabulary import text_vectors

_ODDS_AT_LEAST, _COSINE_PER_ODDS = 1.7, 0.02  # About six in seven are right at the threshold, and more above it.
_directions: dict[tuple[str, str], "Directions"] = {}


@dataclass(frozen=True)
class Directions:
    aspects: Aspects
    vectors: dict[str, np.ndarray]  # By aspect: (options, dimensions).

    def fitting(self, query: np.ndarray) -> dict[str, tuple[Option, float]]:
        """Each aspect's best option and its probability, if it is one to say."""
        found = {}
        for name, options in self.aspects.items():
            cosines = self.vectors[name] @ query
            best = options[int(cosines.argmax())]
            if best.phrase and (margin := float(cosines.max()) - best.least) >= 0:
                found[name] = best, 1 / (1 + math.exp(-_ODDS_AT_LEAST - margin / _COSINE_PER_ODDS))
        return found


def probes_of(aspects: Aspects) -> list[CaptionRow]:
    return [CaptionRow(probe, None) for options in aspects.values() for option in options for probe in option.probes]


def directions_for(encoder: Encoder, users_text: str) -> Directions:
    key = encoder.weights_digest, users_text
    if key not in _directions:
        own, users = own_aspects(), users_aspects(users_text)
        vectors = _vectors(own, encoder, "aspects") | (_vectors(users, encoder, "your aspects") if users else {})
        _directions.clear()
        _directions[key] = Directions(own | users, vectors)
    return _directions[key]


def _vectors(aspects: Aspects, encoder: Encoder, kind: str) -> dict[str, np.ndarray]:
    rows, vectors = iter(text_vectors(probes_of(aspects), encoder, kind).astype(np.float32)), {}
    for name, options in aspects.items():
        means = np.array([np.mean([next(rows) for _ in option.probes], axis=0) for option in options])
        vectors[name] = unit(means - means.mean(0))
    return vectors
