"""Searching a compressed index, whose vectors have lost their unit length."""

from typing import Any

import faiss
import numpy as np

from ..encoders.base import unit
from .device_search import DeviceSearch

_EXTRA_CANDIDATES = 12


def is_compressed(index: Any) -> bool:
    return not isinstance(index, faiss.IndexFlat | faiss.IndexIVFFlat | faiss.IndexHNSWFlat)


def rescored(search: DeviceSearch, index: Any, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Ranks a few more candidates than `count` by cosine. For close neighbours, a wrong length is most of the error."""
    if not is_compressed(index):
        return search(queries, count)
    similarities, rows = search(queries, min(count + _EXTRA_CANDIDATES, index.ntotal))
    similarities[rows < 0] = -np.inf
    for line, (query, found) in enumerate(zip(queries, rows, strict=True)):
        if (real := found >= 0).any():
            similarities[line, real] = unit(index.reconstruct_batch(found[real])) @ query
    best = np.argsort(-similarities, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(similarities, best, 1), np.take_along_axis(rows, best, 1)
