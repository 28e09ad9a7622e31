"""How far scores would move on another draw of images: bootstrap intervals and a paired test."""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from ..support.errors import TTLLCapError
from .scores import ImageStatistics, Scores

PERCENTILES = (2.5, 97.5)
WEIGHTS_PER_BLOCK = 1 << 20  # 8 MB at a time, however many images and samples there are
ROUNDING_ERROR = 1e-9
NORMAL_QUANTILE = 1.959964  # of 97.5%


class Comparison(TypedDict):
    difference: float
    interval: tuple[float, float]
    p_value: float


def confidence_intervals(scores: Scores, *, samples: int = 1000, seed: int = 0) -> dict[str, tuple[float, float]]:
    """The 95% percentile interval of each computed metric. CIDEr keeps the word weights of the whole set."""
    return {name: _interval(values) for name, values in _resample(scores.statistics, samples, seed).items()}


def compare(first: Scores, second: Scores, *, samples: int = 1000, seed: int = 0) -> dict[str, Comparison]:
    """First minus second, for each metric that both have. Both must score the same images in the same order."""
    if len(first.statistics) != len(second.statistics):
        raise TTLLCapError(
            f"A paired comparison needs the same images, but the scores cover {len(first.statistics)} "
            f"and {len(second.statistics)}."
        )
    # One seed draws the same images for both, which is what pairs them.
    first_samples, second_samples = (_resample(scores.statistics, samples, seed) for scores in (first, second))
    comparisons = {}
    for name, first_score in first.corpus.items():
        second_score = second.corpus[name]
        if first_score is None or second_score is None:
            continue
        differences = first_samples[name] - second_samples[name]
        comparisons[name] = Comparison(
            difference=first_score - second_score, interval=_interval(differences), p_value=_p_value(differences)
        )
    return comparisons


def ratio(counts: np.ndarray) -> float:
    """In percent, from a row per image: its part, and its whole."""
    return float(100 * counts[:, 0].sum() / counts[:, 1].sum())


def ratio_interval(counts: np.ndarray, *, samples: int = 1000, seed: int = 0) -> tuple[float, float]:
    return _interval(_resample_ratio(counts, samples, seed))


def compare_ratios(first: np.ndarray, second: np.ndarray, *, samples: int = 1000, seed: int = 0) -> Comparison:
    """First minus second, from the counts of the same images."""
    differences = _resample_ratio(first, samples, seed) - _resample_ratio(second, samples, seed)
    return Comparison(
        difference=ratio(first) - ratio(second), interval=_interval(differences), p_value=_p_value(differences)
    )


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval, in percent. The bootstrap would call a share of 0 certain."""
    spread = NORMAL_QUANTILE**2
    centre, reach = count + spread / 2, NORMAL_QUANTILE * (count * (total - count) / total + spread / 4) ** 0.5
    low, high = (100 * (centre + side * reach) / (total + spread) for side in (-1, 1))
    return (0.0 if count == 0 else low), (100.0 if count == total else high)


def _resample_ratio(counts: np.ndarray, samples: int, seed: int) -> np.ndarray:
    parts, wholes = np.concatenate([weights @ counts for weights in _draws(len(counts), samples, seed)]).T
    return 100 * parts / np.maximum(wholes, 1)


def _resample(statistics: ImageStatistics, samples: int, seed: int) -> dict[str, np.ndarray]:
    blocks = list(map(statistics.scores, _draws(len(statistics), samples, seed)))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _draws(images: int, samples: int, seed: int) -> Iterator[np.ndarray]:
    """How often each sample draws each image, in blocks of samples."""
    if samples < 1:
        raise TTLLCapError(f"The bootstrap needs at least one sample, not {samples}.")
    if seed < 0:
        raise TTLLCapError(f"The bootstrap's seed must be 0 or more, not {seed}.")
    generator = np.random.default_rng(seed)
    block_size = max(1, WEIGHTS_PER_BLOCK // images)
    for start in range(0, samples, block_size):
        weights = np.empty((min(block_size, samples - start), images))
        for row in weights:
            row[:] = np.bincount(generator.integers(images, size=images), minlength=images)
        yield weights


def _interval(values: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(values, PERCENTILES)
    return float(low), float(high)


def _p_value(differences: np.ndarray) -> float:
    """Twice the share of samples on the rarer side of zero. One is added because no finite run shows p to be 0."""
    rarer_side = min(np.sum(differences <= ROUNDING_ERROR), np.sum(differences >= -ROUNDING_ERROR))
    return min(1.0, 2 * (int(rarer_side) + 1) / (len(differences) + 1))
