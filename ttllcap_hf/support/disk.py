"""A full disk or a loop of links, which each library reports in its own way, as one sentence with the cause."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import TTLLCapError, causes

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# FAISS, safetensors and tokenizers give the system's words without its number. The last are Windows'.
_WORDS = (*map(os.strerror, _NO_ROOM), "There is not enough space on the disk")
_TORCH_WORDS = ("PytorchStreamWriter failed writing", "unexpected pos", "iostream error")  # These name no cause.
_UNRESOLVABLE_ON_WINDOWS = 1921


class DiskError(TTLLCapError, OSError):
    """Those who catch the system's errors get it too."""


def refuse_loop(path: Path) -> None:
    try:
        path.stat()
    except OSError as error:
        if _is_loop(error):
            raise _loop(path) from error


@contextmanager
def writing(destination: Path | None = None) -> Iterator[None]:
    """Enter it within whatever removes a failed draft, since the disk has room again after that."""
    try:
        yield
    except TTLLCapError:
        raise
    except Exception as error:
        if (fault := disk_fault(error, destination)) is None:
            raise
        raise fault from error


def disk_fault(error: BaseException, destination: Path | None = None) -> DiskError | None:
    for cause in causes(error):
        place = getattr(cause, "filename", None)
        if _is_loop(cause):  # `Path.resolve` wraps it in a RuntimeError.
            return _loop(place or destination)
        if reason := _lack_of_room(cause, destination):
            target = place if place and Path(place).exists() else destination or place
            failure = f"{target} can't be written" if target else "A write failed"
            return DiskError(f"{failure} ({reason}); make room on the disk, and repeat the command.")
    return None


def _is_loop(error: BaseException) -> bool:
    return getattr(error, "errno", None) == errno.ELOOP or getattr(error, "winerror", None) == _UNRESOLVABLE_ON_WINDOWS


def _loop(path: object) -> DiskError:
    return DiskError(f"{path} leads into a loop of symbolic links; mend them, or choose another path.")


def _lack_of_room(error: BaseException, destination: Path | None) -> str | None:
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno in _NO_ROOM else None
    if isinstance(error, RuntimeError) and any(words in str(error) for words in _TORCH_WORDS):
        return (destination and _try_writing(destination)) or "torch's write failed, as it does on a full disk"
    return next((words for words in _WORDS if words in str(error)), None)


def _try_writing(folder: Path) -> str | None:
    """Why a file in `folder` can't be larger than the largest there, which tells a limit on size too."""
    size = 0
    with suppress(OSError):
        size = max((path.stat().st_size for path in folder.rglob("*")), default=0)
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.seek(size)
            file.write(bytes(1 << 20))
    except OSError as error:
        return error.strerror if error.errno in _NO_ROOM else None
    return None
