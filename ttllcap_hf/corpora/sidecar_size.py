"""The limit on a sidecar's size, which is checked before it is read."""

from pathlib import Path

from ..support.errors import FileError


def refuse_large_sidecar(sidecar: Path, most_bytes: int) -> None:
    if sidecar.stat().st_size > most_bytes:
        raise FileError(sidecar, f"is over the limit of {most_bytes // 10**6} MB for a sidecar", "shorten or remove it")
