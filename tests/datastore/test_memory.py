import psutil
import pytest

from ttllcap_hf.datastore.indexes import machine_gigabytes

GB = 10**9


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (None, {}, 512),
        ("0::/", {"memory.max": 4 * GB}, 4),
        ("0::/", {"memory.max": "max"}, 512),
        ("0::/job/step", {"job/memory.max": 8 * GB, "job/step/memory.max": "max"}, 8),  # A batch job.
        # Version 1 in Docker, which shows the host's path and mounts only the container's own group.
        ("5:cpu,cpuacct:/docker/7\n4:memory:/docker/7", {"memory/memory.limit_in_bytes": 2 * GB}, 2),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 512),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, membership, files, expected):
    memory = psutil.virtual_memory()._replace(total=512 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership} if membership else {}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert machine_gigabytes(tmp_path) == expected
