"""Encoding the next photos while the decoder writes. A small decoder's steps are too short to keep all threads busy."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Made = TypeVar("Made")
Result = TypeVar("Result")


def overlapped(
    batches: Sequence[Sequence[Item]], made: Iterator[Made], use: Callable[[Sequence[Item], list[Made]], Result]
) -> Iterator[Result]:
    """The result of `use` for each batch and its part of `made`, which yields once for each item.

    During each use, half of torch's threads make the next batch's part. What they leave is made with all of them.
    """
    threads, ahead = torch.get_num_threads(), list[Future[Made]]()
    with ThreadPoolExecutor(1, initializer=_take_threads, initargs=(threads // 2, threads)) as pool:
        for batch, following in zip(batches, [*batches[1:], ()], strict=False):
            own = [future.result() for future in ahead]
            own += islice(made, len(batch) - len(own))
            ahead = [pool.submit(next, made) for _ in following] if threads > 1 else []
            try:
                if ahead:
                    _take_threads(threads - threads // 2, threads)
                result = use(batch, own)
            finally:
                # From the last, so that those which ran are the first.
                ahead = [future for future in reversed(ahead) if not future.cancel()][::-1]
                torch.set_num_threads(threads)
            yield result


def _take_threads(count: int, usual: int) -> None:
    """With OpenMP each thread has its own count, and adopts the one that was set last when it first asks."""
    torch.get_num_threads()
    torch.set_num_threads(count)
    with ThreadPoolExecutor(1) as another:
        another.submit(torch.set_num_threads, usual)
