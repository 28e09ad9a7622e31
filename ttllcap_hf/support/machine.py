"""What this process may use: in a container, less memory and fewer processors than the host has."""

import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_ROOT = Path("/")


def memory_bytes(root: Path = _ROOT) -> int:
    limits = [*_limits(root, "", "memory.max"), *_limits(root, "memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for limit, *_ in limits)])


def usable_cpus(root: Path = _ROOT) -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits(root, "", "cpu.max"), *_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([allowed, *(math.ceil(quota / period) for quota, period in quotas)])


def maps_files() -> bool:
    """Whether a store's files are mapped or read. Windows can't delete or replace a mapped file, nor its folder."""
    return platform.system() != "Windows"


def _limits(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in the files `names`, for each control group that sets them. Version 2 names no controller."""
    for folder in _groups(root, controller):
        with suppress(OSError, ValueError):  # No limit is written as "max" or as -1.
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and those above it, which bind it too. Only Linux has any."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controller / group for group in (own, *own.parents))
