"""Whether one photo is a copy of another: resized, compressed anew or lightly cropped."""

import base64
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from ..support.errors import TTLLCapError
from .images import load_image

_SIDE, _SAMPLES = 32, 24
_TRIMS = np.arange(14) / 64  # What a crop may take from each edge, as a share of the side.
_MOST_TRIMMED = 0.26  # From two opposite edges together.
_PROMISING = 0.75  # Below this correlation of brightness, the search for a crop is given up.
_ALIKE = 0.95  # The correlation of two sketches' edges. docs/review.md says what it was chosen on.


def sketch_of(photo: Any) -> str:
    """It in grey and 32 pixels a side, as text. Empty if it can't be read."""
    try:
        image = load_image(photo, shortest_side=8 * _SIDE)
    except TTLLCapError:
        return ""
    return base64.b64encode(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR).tobytes()).decode()


@lru_cache(maxsize=2**14)  # A review asks again at each step.
def are_copies(sketch: str, other: str) -> bool:
    one, two = (np.frombuffer(base64.b64decode(each), np.uint8).reshape(_SIDE, _SIDE) for each in (sketch, other))
    return _likeness(one, two) >= _ALIKE or _likeness(two, one) >= _ALIKE


def _sampler(start: float, end: float) -> np.ndarray:
    """The matrix that takes a row of a sketch to even samples between those shares of it."""
    places = (start + (end - start) * (np.arange(_SAMPLES) + 0.5) / _SAMPLES) * _SIDE - 0.5
    weights = np.exp(-(((places[:, None] - np.arange(_SIDE)) / (1.3 * (end - start))) ** 2))
    return (weights / weights.sum(axis=1, keepdims=True)).round(6)  # Tiny numbers are slow to multiply.


_CROPS = np.array(
    [_sampler(first, 1 - last) for first in _TRIMS for last in _TRIMS if first + last <= _MOST_TRIMMED], np.float32
)


def _likeness(whole: np.ndarray, part: np.ndarray) -> float:
    """Of `part` to the crop of `whole` that fits it best, which is sought across and down in turn."""
    target, kept = _CROPS[0] @ part @ _CROPS[0].T, _CROPS[0]
    for turn in range(6):
        crops = kept @ whole @ _CROPS.transpose(0, 2, 1)
        fits = _unit(crops) @ _unit(target[None])[0]
        if fits[best := int(np.argmax(fits))] < _PROMISING and turn:
            return 0.0
        kept, whole, target, crop = _CROPS[best], whole.T, target.T, crops[best].T
    # Brightness alone is alike in any two photos with a sky.
    edges = _unit(np.array([np.gradient(crop), np.gradient(target)]))
    return float(edges[0] @ edges[1])


def _unit(pictures: np.ndarray) -> np.ndarray:
    rows = pictures.reshape(len(pictures), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1.0)  # A blank picture is like no other.
