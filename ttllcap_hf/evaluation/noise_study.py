"""How alike the neighbours of training queries and of real images are, which tells how much noise training needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..corpora.captions import text_key
from ..datastore.store import Datastore
from ..encoders.base import paper_noise, relative_noise, spread, unit
from ..stages.retrieve import Exclusion, find_neighbours
from ..support.errors import TTLLCapError
from .tables import Table

STRENGTHS = (0.0, 0.025, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.3, 0.5)
_SPREAD_SAMPLE = 50_000


@dataclass
class Pairs:
    """Photos and their references, as raw vectors. Each photo's first reference plays the training target."""

    images: np.ndarray
    references: Sequence[np.ndarray]
    texts: Sequence[Sequence[str]]


@dataclass
class NeighbourMeasures:
    closeness: float  # The mean cosine between the target and the query's neighbours.
    cohesion: float  # The mean cosine between those neighbours.
    overlap: float  # The share of them that the photo retrieves too.


def mean_pairwise(vectors: np.ndarray) -> float:
    """The mean cosine between different unit vectors; 1 where there is no pair."""
    count, total = len(vectors), vectors.sum(0)
    return float((total @ total - count) / (count * (count - 1))) if count > 1 else 1.0


class NoiseStudy:
    def __init__(self, store: Datastore, pairs: Pairs, k: int) -> None:
        self.store, self.k = store, k
        self.spread = spread(store.vectors(store.sample_rows(_SPREAD_SAMPLE)))
        self._targets = np.stack([references[0] for references in pairs.references])
        self._exclusions = [Exclusion(frozenset(map(text_key, texts))) for texts in pairs.texts]
        self._photo_rows = self._search(unit(pairs.images))
        self.photo = self._measure(self._photo_rows)

        rng = np.random.default_rng(0)
        self.paper = self._measure(self._search(np.stack([paper_noise(raw, 1.0, rng) for raw in self._targets])))
        queries = {"caption": unit(self._targets)}
        if all(len(references) > 1 for references in pairs.references):
            queries["siblings"] = unit(np.stack([references[1:].mean(0) for references in pairs.references]))
            queries["group"] = unit(np.stack([references.mean(0) for references in pairs.references]))
        self.curves = {
            kind: [self._measure(self._search(relative_noise(clean, level, self.spread, rng))) for level in STRENGTHS]
            for kind, clean in queries.items()
        }

    def _search(self, queries: np.ndarray) -> list[np.ndarray]:
        rows = [found.rows for found in find_neighbours(self.store, queries, self.k, self._exclusions)]
        if not all(map(len, rows)):
            raise TTLLCapError("The datastore holds no captions but a photo's own references, so none can be compared.")
        return rows

    def _measure(self, rows: list[np.ndarray]) -> NeighbourMeasures:
        figures = [
            ((vectors @ target).mean(), mean_pairwise(vectors), np.isin(found, by_photo).mean())
            for found, vectors, target, by_photo in zip(
                rows, map(self.store.vectors, rows), unit(self._targets), self._photo_rows, strict=True
            )
        ]
        return NeighbourMeasures(*np.mean(figures, axis=0).tolist())

    def matching_noise(self, query: str) -> float:
        """The `retrieval_noise` at which this query's neighbours are as close to the target as the photo's."""
        falling = np.minimum.accumulate([point.closeness for point in self.curves[query]])
        return float(np.interp(-self.photo.closeness, -falling, STRENGTHS))

    def table(self) -> Table:
        points = {"the real photo": self.photo, "caption, paper_noise 1": self.paper}
        for query, curve in self.curves.items():
            points |= {f"{query}, retrieval_noise {level}": at for level, at in zip(STRENGTHS, curve, strict=True)}
        matches = ", ".join(f"{self.matching_noise(query):.3f} for {query}" for query in self.curves)
        return Table(
            f"The {self.k} nearest captions of each kind of query",
            ["query", "closeness to the target", "cohesion", "shared with the photo"],
            [[name, f"{at.closeness:.3f}", f"{at.cohesion:.3f}", f"{at.overlap:.0%}"] for name, at in points.items()],
            f"The retrieval_noise that matches the photos' closeness: {matches}.",
        )
