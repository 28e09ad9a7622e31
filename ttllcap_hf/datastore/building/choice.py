"""Which FAISS index suits a number of captions and an amount of memory."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import faiss
import psutil

from ...support.errors import TTLLCapError, faiss_reason

AUTO, PAPER = "auto", "paper"
LARGEST_EXACT = 100_000
_PAPER_LISTS = 256
_POINTS_PER_CENTROID = 39  # The fewest with which FAISS trains one without complaint.
_ROW_BYTES = 16  # An IVF index keeps each vector's row, and the way back from it.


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
