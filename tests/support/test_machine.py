import os

import psutil
import pytest

from ttllcap_hf.support.machine import memory_bytes, usable_cpus

GB = 10**9


def system(root, membership, files):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.fixture(autouse=True)
def large_host(monkeypatch):
    memory = psutil.virtual_memory()._replace(total=512 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": 4 * GB, "cpu.max": "150000 100000"}, (4 * GB, 2)),
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, (512 * GB, 64)),
        ("0::/", {"memory.max": 900 * GB, "cpu.max": "9000000 100000"}, (512 * GB, 64)),
        (  # A batch job, whose limits are set on a group above its own.
            "0::/job/step",
            {"job/memory.max": 8 * GB, "job/step/memory.max": "max", "job/cpu.max": "5000 100000"},
            (8 * GB, 1),
        ),
        (  # Version 1 in Docker, which shows the host's path and mounts only the container's own group.
            "5:cpu,cpuacct:/docker/7\n4:memory:/docker/7\n3:cpuset:/",
            {"memory/memory.limit_in_bytes": 2 * GB, "cpu/cpu.cfs_quota_us": 300000, "cpu/cpu.cfs_period_us": 100000},
            (2 * GB, 3),
        ),
        (
            "5:cpu,cpuacct:/\n4:memory:/",
            {"memory/memory.limit_in_bytes": 2**63 - 4096, "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000},
            (512 * GB, 64),
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, membership, files, expected):
    root = system(tmp_path, membership, files)
    assert (memory_bytes(root), usable_cpus(root)) == expected


def test_a_system_without_linuxs_calls_and_files(tmp_path, monkeypatch):
    for name in ("sysconf", "sched_getaffinity"):
        monkeypatch.delattr(os, name, raising=False)
    assert (memory_bytes(tmp_path), usable_cpus(tmp_path)) == (512 * GB, os.cpu_count())
