"""A folder that one process at a time may work in. The system holds the lock, so a kill leaves none behind."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import TTLLCapError


class FolderLock:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, FileLock(path, timeout=0)
        self._made: list[Path] = []

    @property
    def is_held(self) -> bool:
        return self._lock.is_locked

    def acquire(self, refusal: str) -> None:
        self._made = [folder for folder in self._path.parents if not folder.exists()]
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise TTLLCapError(refusal) from None

    def release(self) -> None:
        """Removes the lock's file, and the folders that were made for it if nothing else went into them."""
        if not self.is_held:
            return
        try:
            self._path.unlink(missing_ok=True)  # While it is held, or it could be the next process's by now.
        except OSError:  # Windows deletes no open file, which protects the next process there.
            self._lock.release()
            with suppress(OSError):
                self._path.unlink()
        self._lock.release()
        with suppress(OSError):
            for folder in self._made:
                folder.rmdir()
