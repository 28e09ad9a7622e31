"""Where a datastore may be written, and the folder beside it that keeps a build's progress."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...support.errors import TTLLCapError
from ...support.files import locked, refuse_unwritable, replace, surviving, writing
from ..layout import CAPTIONS_FILE, INDEX_FILE, INFO_FILE


def check_destination(directory: Path, overwrite: bool = False) -> None:
    refuse_unwritable(directory)
    if os.path.ismount(directory) or directory.resolve() == Path.cwd():
        raise TTLLCapError(f"A new datastore cannot take the place of {directory.resolve()}; name a folder inside it.")
    held = surviving(directory.resolve())
    if not held.exists() or (held.is_dir() and not any(held.iterdir())):
        return
    if not held.is_dir() or {path.name for path in held.iterdir()} - {INFO_FILE, CAPTIONS_FILE, INDEX_FILE}:
        raise TTLLCapError(f"{directory} already exists and holds more than a datastore; choose another name.")
    if not overwrite and not Workspace(directory).made(held):
        raise TTLLCapError(
            f"{directory} already holds a datastore; choose another name, or pass --append or --overwrite."
        )


class Workspace:
    def __init__(self, destination: Path) -> None:
        self.destination = destination.resolve()
        self.folder = self.destination.with_name(f".{self.destination.name}.partial")
        self.captions, self.shards, self.draft = (self.folder / name for name in ("captions", "shards", "draft"))
        self._receipt = self.folder / "delivered.json"
        self._claim = ExitStack()

    def claim(self) -> None:
        """Within `tidied`, by the one process that writes."""
        refusal = f"Another process is building {self.destination}; wait for it to finish."
        self._claim.callback(self._remove_if_empty)
        self._claim.enter_context(locked(self.folder / "lock", refusal))
        self._claim.push(lambda failure, *_: self._tidy(failure is None))

    @contextmanager
    def tidied(self) -> Iterator[None]:
        with self._claim, writing(self.destination):
            yield

    def _tidy(self, finished: bool) -> None:
        """A failure keeps the folder only if it holds encoded captions."""
        shutil.rmtree(self.draft, ignore_errors=True)
        if finished or not any(self.shards.glob("*.npy")):
            shutil.rmtree(self.shards, ignore_errors=True)  # The slow part goes while the receipt is there.
            shutil.rmtree(self.folder, ignore_errors=True)

    def _remove_if_empty(self) -> None:
        with suppress(OSError):  # On Windows, the lock's file has kept it until now.
            self.folder.rmdir()

    @contextmanager
    def delivery(self) -> Iterator[Path]:
        """Yields an empty folder, which takes the destination's place if the block succeeds."""
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()
        with writing(self.destination):  # Here too, so that FAISS's error reaches the other processes as ours.
            yield self.draft
        check_destination(self.destination, overwrite=True)  # Hours may have passed since the first look.
        shutil.copyfile(self.draft / INFO_FILE, self._receipt)
        replace(self.draft, self.destination)

    def made(self, store: Path) -> bool:
        """Whether `store` came from a run that was killed while it tidied up."""
        files = (self._receipt, store / INFO_FILE)
        return all(path.is_file() for path in files) and len({path.read_bytes() for path in files}) == 1
