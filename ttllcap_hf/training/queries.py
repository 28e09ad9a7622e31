"""What stands in for the image while training."""

from dataclasses import dataclass

import numpy as np

from ..encoders.base import unit
from ..encoders.noise import paper_noise, relative_noise, spread
from .corpus import Row

_SPREAD_SAMPLE = 50_000


@dataclass
class Queries:
    vectors: np.ndarray  # Raw, one per caption: its own, or for the oracle its image's.
    from_siblings: bool = False
    paper_noise: float = 0.0
    retrieval_noise: float = 0.0
    cross_attention_noise: float = 0.0

    def __post_init__(self) -> None:
        self._spread = spread(unit(self.vectors[:: 1 + len(self.vectors) // _SPREAD_SAMPLE]))

    def draw(self, row: Row, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The unit vector that retrieval and cross-attention start from, and retrieval's own noisier copy."""
        sources = row.targets
        if self.from_siblings:
            # Like the photo, another person's description shares the target's subject but not its wording.
            sources = [number for number in row.group if number not in row.targets] or row.group
        shared = paper_noise(self.vectors[sources].mean(0), self.paper_noise, rng)
        return shared, relative_noise(shared, self.retrieval_noise, self._spread, rng)

    def for_cross_attention(self, vector: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return relative_noise(vector, self.cross_attention_noise, self._spread, rng)
