"""Sharing work among the processes that `accelerate launch` starts, and keeping libraries' threads apart."""

import atexit
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar, cast

from .errors import TTLLCapError, require

Item = TypeVar("Item")
Value = TypeVar("Value")
_PATIENCE = timedelta(days=1)  # The others wait while the main process reads or indexes millions of captions.


@dataclass(frozen=True)
class Processes:
    index: int = 0
    count: int = 1
    device: str | None = None

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def from_each(self, work: Callable[[], Value]) -> list[Value]:
        """Every process's result. If one meets a fault that a user can mend, all raise it and none is left waiting."""
        outcome: tuple[Any, Exception | None]
        try:
            outcome = work(), None
        except (TTLLCapError, OSError) as error:
            outcome = None, error
        outcomes: list[tuple[Any, Exception | None]] = [outcome] * self.count
        if self.count > 1:
            from torch import distributed

            distributed.all_gather_object(outcomes, outcome, _group())
        for _, fault in outcomes:
            if fault is not None:
                raise fault
        return [value for value, _ in outcomes]

    def from_main(self, work: Callable[[], Value]) -> Value:
        """Runs `work` on the main process alone, and gives all of them its result."""
        return cast(Value, self.from_each(work if self.is_main else lambda: None)[0])

    def share(self, items: Sequence[Item], work: Callable[[Sequence[Item]], Iterable[Value]]) -> Iterator[Value]:
        """Deals `items` out in turn. `work` yields a result for each of its own, and all get all of them, in order."""
        own = iter(work(items[self.index :: self.count]))
        for start in range(0, len(items), self.count):
            yield from cast(list[Value], self.from_each(lambda: next(own, None))[: len(items) - start])


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    require(size >= 1, "batch_size", size, "1 or more")
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@cache
def _group() -> Any:
    """Our own, since training's would not wait as long. Gloo serves GPUs too, as only Python objects are exchanged."""
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    return distributed.new_group(backend="gloo", timeout=_PATIENCE)


ALONE = Processes()


def join_processes(device: str | None) -> Processes:
    """This process's place among those launched with it. Unless `device` names one, each takes a GPU of its own."""
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Processes(device=device)
    import torch

    _group()
    if device in (None, "cuda") and torch.cuda.is_available():
        device = f"cuda:{int(os.environ['LOCAL_RANK']) % torch.cuda.device_count()}"
    return Processes(torch.distributed.get_rank(), torch.distributed.get_world_size(), device)


@cache
def separate_runtimes() -> None:
    """Call it before anything imports FAISS on macOS, where its wheel and torch's each bring a copy of OpenMP.

    The copy that starts second aborts the process, unless KMP_DUPLICATE_LIB_OK allows it. It is also bound to the
    first one's functions for suspending threads, so it crashes if it ever starts one. So torch comes first and keeps
    its threads, and FAISS gets none. A FAISS that shares OpenMP, as conda's does, is left alone.
    """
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
