"""From query vectors to all that the decoder sees. Training and inference share this path."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..encoders.base import unit
from .anchors import Anchors
from .datastore import Datastore
from .neighbours import NO_NEIGHBOURS, Exclusion, Neighbours, find_neighbours, rank_weights
from .prompts import Prompt, PromptWriter
from .reranking import MMR_POOL, select
from .socratic import detect_classes


@dataclass
class Conditioning:
    prompts: list[Prompt]
    vectors: np.ndarray  # For cross-attention.
    neighbours: list[Neighbours]  # All that were searched for, most similar first.


def condition(
    queries: np.ndarray,
    writer: PromptWriter,
    store: Datastore | None,
    anchors: Anchors,
    exclusions: Sequence[Exclusion] | None = None,
) -> Conditioning:
    settings = writer.settings
    neighbours = retrieved = [NO_NEIGHBOURS] * len(queries)
    vectors = queries
    if store is not None and settings.needs_datastore:
        count = max(settings.k, MMR_POOL if settings.mmr_lambda else 0, settings.projection, settings.consensus)
        neighbours = find_neighbours(store, queries, count, exclusions)
        retrieved = select(store, neighbours, settings.k, settings.mmr_lambda)
        if settings.projection:
            vectors = np.stack([_project(store, found.first(settings.projection), anchors) for found in neighbours])
    return Conditioning(writer.write(retrieved, detect_classes(anchors.vocabularies, queries)), vectors, neighbours)


def _project(store: Datastore, neighbours: Neighbours, anchors: Anchors) -> np.ndarray:
    """A weighted mean of captions, so that the decoder never meets a vector from the images' side of the gap."""
    if not len(neighbours):
        return np.zeros(store.index.d, np.float32)
    mean = rank_weights(len(neighbours)) @ store.vectors(neighbours.rows)
    # Averaging leaves mostly what all captions share; without that part, the rest fills the vector.
    return unit(mean if anchors.text_mean is None else mean - anchors.text_mean)
