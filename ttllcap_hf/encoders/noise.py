"""Noise that makes a caption's vector stand in for an image's."""

import numpy as np

from .base import unit


def paper_noise(raw_vector: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Unif(0,1) x N(0,1) on the vector at its raw length, then normalised. On a unit vector it would drown it."""
    return unit(raw_vector + scale * rng.random() * rng.standard_normal(raw_vector.shape))


def spread(unit_vectors: np.ndarray) -> float:
    """The root mean square distance of the vectors from their mean."""
    mean = unit_vectors.mean(0)
    return float(np.sqrt(max(1 - mean @ mean, 0)))


def relative_noise(
    unit_vector: np.ndarray, strength: float, corpus_spread: float, rng: np.random.Generator
) -> np.ndarray:
    """Gaussian noise of `strength` times the corpus's spread in each dimension, then normalised.

    It moves a similarity by the same share of the distance between captions whatever the encoder's width, the
    length of its vectors or the narrowness of the cone that they fill.
    """
    return unit(unit_vector + strength * corpus_spread * rng.standard_normal(unit_vector.shape))
