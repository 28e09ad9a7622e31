"""Searching an index on a GPU, and a compressed one, whose vectors have lost their unit length."""

import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import faiss
import numpy as np
import torch

from ..encoders.base import unit
from ..support.devices import free_bytes
from .layout import faiss_reason, inverted_lists

DeviceSearch = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
_MOST_ON_GPU = 2048  # Results of one query, and lists to probe, in FAISS.
# The sub-quantizers that its IVFPQ takes. Above 48, their tables fit a GPU's shared memory only in 16 bits.
_GPU_SUBQUANTIZERS = (1, 2, 3, 4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 96)
_EXTRA_CANDIDATES = 12
_SMALL = 1e9  # Bytes. Up to here the vectors keep their 32 bits.
_SHARE_OF_FREE_MEMORY = 0.5  # The decoder and its cache need the rest.


class ExactSearch:
    """Compares each query with every vector. In half precision, a few more than are wanted are ranked again."""

    def __init__(
        self, index: Any, device: torch.device, rows_per_block: int = 1 << 18, dtype: torch.dtype = torch.float32
    ) -> None:
        """Blocks bound both the copy on the host and the matrix of similarities."""
        self._blocks = {}
        for start in range(0, index.ntotal, rows_per_block):
            block = torch.from_numpy(index.reconstruct_n(start, min(rows_per_block, index.ntotal - start))).to(device)
            self._blocks[start] = torch.nn.functional.normalize(block).to(dtype)
        self._total, self._is_rounded = index.ntotal, dtype != torch.float32
        # On a stream of its own, a search does not queue behind the training step.
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else nullcontext()
        if device.type == "cuda":
            torch.cuda.synchronize(device)  # Or the first search could overtake the last block.

    def __call__(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        with self._stream:
            return self._search(queries, count)

    def _search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        exact = torch.from_numpy(queries).to(self._blocks[0].device)
        wanted = min(count + _EXTRA_CANDIDATES * self._is_rounded, self._total)
        values, rows = [], []
        for start, block in self._blocks.items():
            top = (exact.to(block.dtype) @ block.T).topk(min(wanted, len(block)))
            values.append(_products(exact, block, top.indices) if self._is_rounded else top.values)
            rows.append(top.indices + start)
        similarities, best = torch.cat(values, dim=1).topk(count)
        return similarities.cpu().numpy(), torch.cat(rows, dim=1).gather(1, best).cpu().numpy()


def _products(queries: torch.Tensor, block: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Of each query with its own `rows`, in 32 bits."""
    pairs = zip(queries.split(64), rows.split(64), strict=True)
    return torch.cat([(block[chosen].float() @ some[:, :, None])[:, :, 0] for some, chosen in pairs])


def _stay_on_cpu(reason: str) -> None:
    warnings.warn(f"The search stays on the CPU ({reason}).", stacklevel=3)


def device_search(index: Any, device: torch.device) -> DeviceSearch | None:
    """Exactly if the vectors fit, or else through a FAISS that was built for a GPU. None to stay on the CPU."""
    if device.type != "cuda":
        return None
    room, half = _SHARE_OF_FREE_MEMORY * free_bytes(device), 2 * index.d * index.ntotal
    if half <= room:
        return ExactSearch(index, device, dtype=torch.float32 if 2 * half <= min(room, _SMALL) else torch.float16)
    lists = faiss.try_extract_index_ivf(index)
    if lists is None or lists.code_size * index.ntotal > room or not hasattr(faiss, "StandardGpuResources"):
        _stay_on_cpu(f"the store needs {half / 1e9:.1f} GB in half precision, and the GPU can spare {room / 1e9:.1f}")
        return None
    if fault := faiss_gpu_fault(index):
        _stay_on_cpu(fault)
        return None
    number, options = torch.cuda.current_device() if device.index is None else device.index, faiss.GpuClonerOptions()
    options.useFloat16 = isinstance(inverted_lists(index), faiss.IndexIVFPQ)
    try:
        on_gpu = faiss.index_cpu_to_gpu(faiss.StandardGpuResources(), number, index, options)
    except RuntimeError as error:  # Not every kind of index has a GPU version.
        _stay_on_cpu(faiss_reason(error))
        return None
    return lambda queries, count: (on_gpu if count <= _MOST_ON_GPU else index).search(queries, count)


def faiss_gpu_fault(index: Any) -> str | None:
    """Why faiss-gpu could not search an IVF index. It would raise for too many probes only at the first query."""
    lists = inverted_lists(index)
    if lists.nprobe > _MOST_ON_GPU:
        return f"faiss-gpu probes at most {_MOST_ON_GPU:,} lists, not {lists.nprobe:,}"
    if isinstance(lists, faiss.IndexIVFPQ) and (lists.pq.M not in _GPU_SUBQUANTIZERS or lists.pq.nbits != 8):
        return f"faiss-gpu has no PQ{lists.pq.M}x{lists.pq.nbits}"
    return None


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
