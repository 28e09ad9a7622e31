"""Choosing a FAISS index, filling it in little more memory than it takes, and measuring its recall."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import psutil
import torch
from faiss.contrib.ivf_tools import add_preassigned
from tqdm.auto import tqdm

from ..encoders.base import unit
from ..support.errors import TTLLCapError
from .layout import faiss_reason
from .search import device_search, rescored
from .vectors import Vectors

AUTO, PAPER = "auto", "paper"
LARGEST_EXACT = 100_000
_PAPER_LISTS = 256
_POINTS_PER_CENTROID = 39  # The fewest with which FAISS trains one without complaint.
_ROW_BYTES = 16  # An IVF index keeps each vector's row, and the way back from it.
_TRAINING_POINTS, _POINTS_PER_LIST = 65_536, 40
_GRAPH_SEARCH_WIDTH = 128  # HNSW's own 16 misses a good part of the neighbours.
TOP, QUERIES = 4, 256
_FIRST_PROBES, _GOOD_RECALL, _WORTHWHILE_GAIN = 32, 0.98, 0.005


def machine_gigabytes(root: Path = Path("/")) -> float:
    """In a container or a batch job, the lowest limit of this process's control group and of those above it."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
            _, controller, path = line.split(":", 2)  # Version 2 names no controller.
            own, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controller else "memory.max"
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # No limit is written as "max".
                    limits.append(int((root / "sys/fs/cgroup" / controller / group / name).read_text()))
    return min(limits) / 1e9


def choose_factory(wish: str, count: int, dimension: int, gigabytes: float | None = None) -> str:
    """A FAISS factory string. `gigabytes` bounds an automatic index, and is by default a third of the machine's."""
    if wish == PAPER:
        return f"IVF{_PAPER_LISTS},Flat" if count >= _POINTS_PER_CENTROID * _PAPER_LISTS else "Flat"
    if wish != AUTO:
        return wish
    gigabytes = gigabytes or machine_gigabytes() / 3
    room = gigabytes * 1e9 / count
    if count <= LARGEST_EXACT and 4 * dimension <= room:
        return "Flat"
    lists = min(2 ** round(math.log2(count) / 2), max(count // _POINTS_PER_CENTROID, 1))
    # Most faithful first, with the bytes of a vector.
    codes = {"Flat": 4 * dimension, **{f"SQ{bits}": math.ceil(dimension * bits / 8) for bits in (8, 6, 4)}}
    if count >= _POINTS_PER_CENTROID * 256:
        codes |= {f"PQ{dimension // width}np": dimension // width for width in (4, 8, 16) if dimension % width == 0}
    for code, size in codes.items():
        if size + _ROW_BYTES <= room:
            return f"IVF{lists},{code}"
    needed = count * (min(codes.values()) + _ROW_BYTES) / 1e9
    raise TTLLCapError(
        f"The smallest index of {count:,} captions takes {needed:.2g} GB; raise --memory in `ttllcap index`."
    )


def empty_index(factory: str, count: int, dimension: int) -> Any:
    """Refuses what can be seen to fail before any caption is encoded."""
    try:
        index = faiss.index_factory(dimension, factory, faiss.METRIC_INNER_PRODUCT)
    except RuntimeError as error:
        raise unusable(factory, error) from error
    if (lists := faiss.try_extract_index_ivf(index)) is not None:
        if lists.nlist < 1:
            raise TTLLCapError(f"The index {factory} has no lists; use --index auto.")
        if lists.nlist > count:
            raise TTLLCapError(f"The index {factory} has more lists than the {count:,} captions; use --index auto.")
        if (needed := count * (lists.code_size + _ROW_BYTES) / 1e9) > machine_gigabytes():
            raise TTLLCapError(
                f"The index {factory} takes {needed:.0f} GB, more than this machine's memory; "
                "build the store with `ttllcap index --index auto`."
            )
    return index


def unusable(factory: str, error: RuntimeError) -> TTLLCapError:
    return TTLLCapError(f"FAISS cannot build the index '{factory}' here ({faiss_reason(error)}); use --index auto.")


def with_progress(vectors: Vectors, label: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    with tqdm(desc=label, total=len(vectors), unit="caption", delay=2) as bar:
        for block, lengths in vectors:
            yield block, lengths
            bar.update(len(block))


def fill(index: Any, vectors: Vectors, device: torch.device, balanced: bool = False) -> None:
    lists = faiss.try_extract_index_ivf(index)
    if not index.is_trained:
        _, sample = vectors.sample(max(_TRAINING_POINTS, 0 if lists is None else _POINTS_PER_LIST * lists.nlist))
        if balanced:
            index.quantizer.add(balanced_centroids(sample, index.nlist))
        index.train(sample)
        del sample
    if lists is not None:
        lists.make_direct_map(False)
    if type(index) in (faiss.IndexIVFFlat, faiss.IndexIVFScalarQuantizer, faiss.IndexIVFPQ):
        _fill_lists(index, vectors, device)
    else:
        for block, _ in with_progress(vectors, "Indexing"):
            index.add(block)
    if lists is not None:
        lists.make_direct_map()  # MMR and projection read vectors back by row.
    if isinstance(index, faiss.IndexHNSW):
        index.hnsw.efSearch = _GRAPH_SEARCH_WIDTH
    index.reconstruct_batch(np.zeros(1, np.int64))  # Fails now, and not at the first MMR, if the index cannot.


def balanced_centroids(sample: np.ndarray, count: int) -> np.ndarray:
    """k-means on the vectors less the direction that they all share.

    With that direction left in, the centroids nearest to it collect huge lists, which every query then probes.
    """
    common = unit(sample.mean(0))
    rest = unit(sample - np.outer(sample @ common, common))
    clustering = faiss.Kmeans(sample.shape[1], count, niter=10, spherical=True, min_points_per_centroid=1)
    clustering.train(rest)
    # One length for all, which leaves small residuals to compress and changes no vector's list.
    return clustering.centroids * clustering.assign(sample[:: 1 + len(sample) // 1024])[0].mean().clip(0.01)


def _fill_lists(index: Any, vectors: Vectors, device: torch.device) -> None:
    """Each list gets its final size first. Lists that grow by doubling would take half as much memory again."""
    search = device_search(index.quantizer, device) or index.quantizer.search
    homes = [search(block, 1)[1].ravel() for block, _ in with_progress(vectors, "Clustering")]
    for number, added in enumerate(np.bincount(np.concatenate(homes), minlength=index.nlist).tolist()):
        held = index.invlists.list_size(number)
        index.invlists.resize(number, held + added)
        index.invlists.resize(number, held)  # It keeps the room.
    for (block, _), home in zip(with_progress(vectors, "Indexing"), homes, strict=True):
        add_preassigned(index, block, home)


@dataclass
class Survey:
    """What one pass over the vectors tells. Some of them serve as queries, each leaving itself out."""

    vectors: Vectors
    lengths: np.ndarray
    rows: np.ndarray
    queries: np.ndarray
    best: np.ndarray  # (queries, TOP) exact similarities

    @classmethod
    def of(cls, vectors: Vectors) -> "Survey":
        rows, queries = vectors.sample(QUERIES)
        best, all_lengths = torch.empty(len(rows), 0), []
        for block, lengths in with_progress(vectors, "Searching exactly"):
            if not (np.isfinite(lengths) & (lengths > 0)).all():
                raise TTLLCapError(
                    "Some of the captions' vectors are zero, infinite or not numbers; encode them again."
                )
            all_lengths.append(lengths)
            candidates = torch.cat([best, torch.from_numpy(queries) @ torch.from_numpy(block).T], dim=1)
            best = candidates.topk(min(TOP + 1, candidates.shape[1])).values
        return cls(vectors, np.concatenate(all_lengths), rows, queries, best[:, 1:].numpy())

    def recall(self, index: Any) -> float:
        """Judged by true similarity, so that either of two equal neighbours counts."""
        if not self.best.size:
            return 1.0
        found = rescored(index.search, index, self.queries, self.best.shape[1] + 1)[1]
        others = found != self.rows[:, None]
        query, rank = np.nonzero(others & (others.cumsum(1) <= self.best.shape[1]) & (found >= 0))
        if not len(query):
            return 0.0
        rows, places = np.unique(found[query, rank], return_inverse=True)
        similarities = np.einsum("nd,nd->n", self.queries[query], self.vectors.take(rows)[places])
        return float((similarities >= self.best[query, -1] - 1e-6).sum() / self.best.size)


def tune(index: Any, survey: Survey, probes: int | None) -> dict[str, Any]:
    """Sets the probes, unless they are given, to where more stop paying. Returns them with the recall."""
    lists = faiss.try_extract_index_ivf(index)
    if lists is None:
        return {"recall": survey.recall(index)}
    lists.nprobe = min(probes or _FIRST_PROBES, lists.nlist)
    recall = survey.recall(index)
    while not probes and recall < _GOOD_RECALL and 2 * lists.nprobe <= lists.nlist // 8:
        lists.nprobe *= 2
        if (wider := survey.recall(index)) < recall + _WORTHWHILE_GAIN:
            lists.nprobe //= 2
            break
        recall = wider
    return {"probes": lists.nprobe, "recall": recall}
