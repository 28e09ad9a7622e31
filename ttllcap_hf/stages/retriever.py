"""From query vectors to all that the decoder sees. Training and inference share this path."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..datastore.store import Datastore
from ..encoders.base import unit
from ..records import NO_NEIGHBOURS, Neighbours
from .prompt import Prompt, PromptWriter, Vocabulary, detect_classes
from .retrieve import MMR_POOL, Exclusion, added_first, find_neighbours, rank_weights, select
from .wording import Wording

_WORDING_SAMPLE = 25_000  # Captions enough to tell common n-grams from rare ones.
_MEAN_SAMPLE = 50_000


@dataclass
class Conditioning:
    prompts: list[Prompt]
    vectors: np.ndarray  # For cross-attention.
    neighbours: list[Neighbours]  # All that were searched for, in their order of rank.

    def inputs(self, pad_token: int) -> dict[str, np.ndarray]:
        """The decoder's, padded on the left."""
        rows = [prompt.token_ids for prompt in self.prompts]
        width = max(map(len, rows))
        return {
            "input_ids": np.array([[pad_token] * (width - len(ids)) + ids for ids in rows]),
            "attention_mask": np.array([[0] * (width - len(ids)) + [1] * len(ids) for ids in rows]),
            "encoder_vectors": self.vectors,
        }


@dataclass(frozen=True)
class Retriever:
    """Owns a store and all that is derived from it. For another store, `dataclasses.replace` makes a new one."""

    tokenizer: Any
    store: Datastore | None = None
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)
    text_mean: np.ndarray | None = None  # Of the unit vectors of the store that the decoder was trained with.
    image_mean: np.ndarray | None = None  # Of unlabelled photos' unit vectors, for calibration.
    _wordings: dict[tuple[str, str], Wording] = field(default_factory=dict, init=False, repr=False)

    def store_mean(self) -> np.ndarray | None:
        return None if self.store is None else self.store.vectors(self.store.sample_rows(_MEAN_SAMPLE)).mean(0)

    def wording(self, separator: str, unit: str = "tokens") -> Wording:
        if (separator, unit) not in self._wordings:
            store = self.store
            sample = [] if store is None else store.column("caption", store.sample_rows(_WORDING_SAMPLE))
            self._wordings[separator, unit] = Wording(self.tokenizer, separator, sample, unit)
        return self._wordings[separator, unit]

    def queries(self, image_vectors: np.ndarray) -> np.ndarray:
        """Unit vectors, moved across the modality gap if there is a calibration."""
        vectors = unit(image_vectors)
        if self.image_mean is None or self.text_mean is None:
            return vectors
        return unit(vectors - self.image_mean + self.text_mean)

    def condition(
        self,
        queries: np.ndarray,
        writer: PromptWriter,
        wanted: int = 0,
        exclusions: Sequence[Exclusion] | None = None,
    ) -> Conditioning:
        """`wanted` is how many neighbours are wanted beside those for the decoder."""
        settings, store = writer.settings, self.store
        neighbours = retrieved = [NO_NEIGHBOURS] * len(queries)
        vectors = queries
        if store is not None and (count := max(settings.k, settings.projection, wanted)):
            neighbours = find_neighbours(store, queries, max(count, MMR_POOL if settings.mmr_lambda else 0), exclusions)
            neighbours = [added_first(found, store.added_from) for found in neighbours]
            retrieved = select(store, neighbours, settings.k, settings.mmr_lambda)
            if settings.projection:
                vectors = np.stack([self._project(store, found.first(settings.projection)) for found in neighbours])
        classes = detect_classes(self.vocabularies, queries)
        return Conditioning(writer.write(retrieved, classes), vectors, neighbours)

    def _project(self, store: Datastore, neighbours: Neighbours) -> np.ndarray:
        """A weighted mean of captions, so that the decoder never meets a vector from the images' side of the gap."""
        if not len(neighbours):
            return np.zeros(store.index.d, np.float32)
        mean = rank_weights(len(neighbours)) @ store.vectors(neighbours.rows)
        # Averaging leaves mostly what all captions share; without that part, the rest fills the vector.
        return unit(mean if self.text_mean is None else mean - self.text_mean)
