"""What the speed benchmarks share: a process for each system, a stopwatch and peak memory."""

import os
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from typing import Any

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """No cache is warm there, and the peak memory is the function's own. BENCHMARK_IN_PROCESS=1 is for a quick try."""
    if os.environ.get("BENCHMARK_IN_PROCESS"):
        return function(*arguments)
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_megabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * BYTES_PER_RSS_UNIT / 1e6


def peak_memory() -> str:
    import torch

    on_gpu = f" + {torch.cuda.max_memory_allocated() / 1e6:,.0f} on the GPU" if torch.cuda.is_initialized() else ""
    return f"{peak_megabytes():,.0f}{on_gpu}"


def now() -> float:
    """The time at which the device has done all that it was asked."""
    import torch

    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


class Stopwatch:
    """A stage within another counts for itself alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start, before = now(), sum(self.seconds.values())
        yield
        inner = sum(self.seconds.values()) - before
        self.seconds[stage] += now() - start - inner
