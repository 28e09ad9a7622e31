"""Writing files and folders so that a failure or a kill never leaves half of one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .disk import refuse_loop, writing
from .errors import FileError


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    """Fails unless `path` is free, or is a file that may be replaced. Call it before long work."""
    if path.is_dir():
        raise FileError(path, "is a folder", "name a file to write")
    if path.exists() and not path.is_file():
        raise FileError(path, "is not a regular file", "name one, or redirect stdout")
    if path.exists() and not overwrite:
        raise FileError(path, "already exists", "choose another name or pass --overwrite")
    refuse_unwritable(path)


def refuse_unwritable(path: Path) -> None:
    """Fails unless a file or folder can be staged beside `path`."""
    refuse_loop(path)
    folder = next((parent for parent in path.resolve().parents if parent.exists()), path)
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(path, f"can't be written, because {folder} is not a writable folder")


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yields a path to create a file or folder at, which takes `destination`'s place if the block succeeds."""
    refuse_loop(destination)
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=".ttllcap-") as scratch, writing(destination):
        draft = Path(scratch, "new")
        yield draft
        replace(draft, destination)


@contextmanager
def staged_files(directory: Path, last: str) -> Iterator[Path]:
    """Yields a folder whose files each replace their like in `directory`. `last` makes the set usable, so it waits."""
    refuse_loop(directory)
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory, prefix=".ttllcap-") as draft, writing(directory):
        yield Path(draft)
        for path in sorted(Path(draft).iterdir(), key=lambda path: path.name == last):
            replace(path, directory / path.name)


def replace(draft: Path, destination: Path) -> None:
    """A rename cannot replace a folder that holds files, so the old one steps aside, where `surviving` finds it."""
    if not draft.is_dir():
        os.replace(draft, destination)
        return
    if destination.is_dir():
        shutil.rmtree(_aside(destination), ignore_errors=True)
        os.replace(destination, _aside(destination))
    os.replace(draft, destination)
    shutil.rmtree(_aside(destination), ignore_errors=True)


def surviving(folder: Path) -> Path:
    """`folder`, or its previous self if a kill came just as it was being replaced."""
    return _aside(folder) if not folder.exists() and _aside(folder).is_dir() else folder


def _aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.previous")


def write_text(destination: Path, text: str) -> None:
    with staged(destination) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def link_or_copy(source: Path, destination: Path) -> None:
    """For a large file that is only read. A hard link can't leave its disk, and Windows seldom allows the other."""
    for link in (os.link, os.symlink):
        with suppress(OSError):
            link(source.resolve(), destination)
            return
    shutil.copyfile(source, destination)


def shipped_folder(name: str) -> Path:
    """A folder at the top of the repository, which a wheel carries inside the package."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
