"""Loading FAISS beside torch on macOS, where the wheel of each brings its own copy of LLVM's OpenMP.

The copy that starts second aborts the process, unless KMP_DUPLICATE_LIB_OK allows it. And the loader binds the copy
that is loaded second to the first one's functions for suspending threads, so it crashes if it ever starts a thread.
Therefore torch comes first and keeps its threads, and FAISS gets none.
"""

import os
import sys
import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def separate_runtimes() -> None:
    """Call it before anything imports FAISS. It does nothing for a FAISS that shares OpenMP, as conda's does."""
    spec = find_spec("faiss")
    if spec is None or not Path(spec.origin or "").with_name(".dylibs").joinpath("libomp.dylib").exists():
        return
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
    first = next((name for name in list(sys.modules) if name in ("faiss", "torch")), "torch")
    import torch

    torch.get_num_threads()  # Starts its runtime, which reads the environment only then.
    if first == "faiss":
        torch.set_num_threads(1)
        warnings.warn("faiss was imported before torch, so torch keeps to one thread; swap them.", stacklevel=2)
    _start_faiss_with_one_thread()


def _start_faiss_with_one_thread() -> None:
    """`omp_set_num_threads` binds only the thread that calls it. The variable also binds those of a server."""
    before = os.environ.get("OMP_NUM_THREADS")
    os.environ["OMP_NUM_THREADS"] = "1"
    try:
        import faiss

        faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
    finally:
        del os.environ["OMP_NUM_THREADS"]
        os.environ.update({} if before is None else {"OMP_NUM_THREADS": before})
