"""How well a photo matches each name of the vocabulary, and each phrase of the aspects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from ..corpora.captions import CaptionRow
from ..datastore.derived import cached_datastore, shipped_datastore
from ..encoders.base import Encoder, unit
from ..language import things
from ..language.aspects import Aspects, Option, own_aspects, users_aspects
from ..language.things import Thing, lexicon, read_things
from ..support.pretrained import DEFAULT_ENCODER

SHIPPED = Path(__file__).parents[1] / "starter" / "checkpoint"  # It has the vectors for the starter's encoder.
_AT_ONCE = 1000  # The vectors are kept in 16 bits, and widened so many at a time.
_vocabularies: dict[tuple[str, Path], "Vocabulary"] = {}
_ODDS_AT_LEAST, _COSINE_PER_ODDS = 1.7, 0.02  # About six in seven are right at the threshold, and more above it.
_directions: dict[tuple[str, str], "Directions"] = {}


@dataclass(frozen=True)
class Matches:
    """One photo's. A match is 0 for the average name, and 1 for the best that so many names reach by chance.

    Unlike a cosine, it means about the same with any encoder.
    """

    vocabulary: "Vocabulary"
    values: np.ndarray
    mean: float
    scale: float

    def of_name(self, name: str) -> float | None:
        row = self.vocabulary.rows.get(name)
        return None if row is None else float(self.values[row])

    def of_cosine(self, cosine: float) -> float:
        return (cosine - self.mean) / self.scale

    def best(self, count: int) -> dict[Thing, float]:
        rows = np.argpartition(-self.values, min(count, len(self.values)) - 1)[:count]
        return {self.vocabulary.things[row]: float(self.values[row]) for row in np.sort(rows)}


class Vocabulary:
    def __init__(self, names: Sequence[Thing], vectors: np.ndarray) -> None:
        self.things, self.vectors = [lexicon().thing(thing.name) for thing in names], vectors
        # Of two names for one thing, its own counts.
        self.rows = {thing.name: row for row, thing in enumerate(self.things)}
        self.rows |= {thing.name: row for row, thing in enumerate(names) if thing.name in self.rows}

    def match(self, queries: np.ndarray) -> list[Matches]:
        # In torch, since numpy's own threads would spin for long after each product.
        photos, shares = torch.tensor(queries, dtype=torch.float32), torch.from_numpy(self.vectors).split(_AT_ONCE)
        chance, matches = math.sqrt(2 * math.log(len(self.things))), []
        for cosines in torch.cat([photos @ share.float().T for share in shares], dim=-1).numpy():
            mean, scale = float(cosines.mean()), chance * max(float(cosines.std()), 1e-6)
            matches.append(Matches(self, (cosines - mean) / scale, mean, scale))
        return matches


def descriptions(names: Sequence[Thing]) -> list[CaptionRow]:
    return [CaptionRow(f"a photo of {thing.phrase}.", None) for thing in names]


def vocabulary_for(encoder: Encoder) -> Vocabulary:
    key = encoder.weights_digest, things.THINGS_FILE
    if key not in _vocabularies:
        names = read_things(things.THINGS_FILE)
        vectors = text_vectors(descriptions(names), encoder, "things")
        _vocabularies.clear()
        _vocabularies[key] = Vocabulary(names, vectors)
    return _vocabularies[key]


def text_vectors(texts: list[CaptionRow], encoder: Encoder, kind: str) -> np.ndarray:
    """The shipped ones, or else computed once and cached. They meet only photos, and so follow no store's rules."""
    store = cached_datastore(
        texts, encoder.preparing(None), SHIPPED / kind, f"phrases for {kind}", keep_duplicates=True
    )
    shares = np.array_split(np.arange(len(store)), len(store) // _AT_ONCE + 1)
    return np.concatenate([store.vectors(rows).astype(np.float16) for rows in shares])


@dataclass(frozen=True)
class Directions:
    """A phrase's direction is the mean vector of its probes less its aspect's, which leaves what sets it apart."""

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
        shipped = shipped_datastore(SHIPPED / "aspects", encoder.preparing(None))
        if not shipped or shipped.info["encoder"] != DEFAULT_ENCODER:
            # Its threshold was measured with that encoder alone, and a false "blank" erases all facts.
            own = {name: options for name, options in own.items() if name != "blank"}
        _directions.clear()
        _directions[key] = Directions(own | users, vectors)
    return _directions[key]


def _vectors(aspects: Aspects, encoder: Encoder, kind: str) -> dict[str, np.ndarray]:
    rows, vectors = iter(text_vectors(probes_of(aspects), encoder, kind).astype(np.float32)), {}
    for name, options in aspects.items():
        means = np.array([np.mean([next(rows) for _ in option.probes], axis=0) for option in options])
        vectors[name] = unit(means - means.mean(0))
    return vectors
