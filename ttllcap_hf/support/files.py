"""Writing files and folders so that a failure or a kill never leaves half of one, and naming a full disk."""

import errno
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError
from xxhash import xxh3_64

from .errors import FileError, TTLLCapError, causes, first_line

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNRESOLVABLE_ON_WINDOWS = 1921


class DiskError(TTLLCapError, OSError):
    """The disk is full, so every later write would fail too."""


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


def refuse_loop(path: Path) -> None:
    with suppress(OSError), writing(path):
        path.stat()


@contextmanager
def writing(destination: Path | None = None) -> Iterator[None]:
    """Names a full disk or a loop of links. Enter it within whatever removes a failed draft, and so makes room."""
    try:
        yield
    except TTLLCapError:
        raise
    except Exception as error:
        failures = [cause for cause in causes(error) if isinstance(cause, OSError) and cause.errno]
        if not failures and destination:  # torch, FAISS and tokenizers drop the system's error, so it is asked again.
            failures = _try_writing(destination)
        for failure in failures:
            place = failure.filename if failure.filename and Path(failure.filename).exists() else None
            if failure.errno == errno.ELOOP or getattr(failure, "winerror", None) == _UNRESOLVABLE_ON_WINDOWS:
                loop = failure.filename or destination
                raise FileError(loop, "leads into a loop of symbolic links", "mend them") from error
            if failure.errno in _NO_ROOM:
                raise DiskError(
                    f"{place or destination or 'A file'} can't be written ({os.strerror(failure.errno)}); "
                    "make room on the disk, and repeat the command."
                ) from error
        if destination and isinstance(error, SafetensorError):  # It removes its draft, so the disk has room again.
            raise FileError(destination, f"can't be written ({first_line(error)})") from error
        raise


def _try_writing(destination: Path) -> list[OSError]:
    """What keeps a new file there from growing past the largest, which shows a limit on size too."""
    size = 0
    with suppress(OSError):
        size = max((path.stat().st_size for path in destination.rglob("*")), default=0)
    try:
        with tempfile.TemporaryFile(dir=destination if destination.is_dir() else destination.parent) as file:
            file.seek(size)
            file.write(bytes(1 << 20))
    except OSError as error:
        return [error]
    return []


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yields a path to create a file or folder at, which takes `destination`'s place if the block succeeds."""
    refuse_loop(destination)
    destination = destination.resolve()
    with _scratch(destination.parent, destination) as scratch:
        yield scratch / "new"
        replace(scratch / "new", destination)


@contextmanager
def staged_files(directory: Path, last: str) -> Iterator[Path]:
    """Yields a folder whose files each replace their like in `directory`. `last` makes the set usable, so it waits."""
    refuse_loop(directory)
    with _scratch(directory, directory) as draft:
        yield draft
        for path in sorted(draft.iterdir(), key=lambda path: path.name == last):
            replace(path, directory / path.name)


@contextmanager
def _scratch(parent: Path, destination: Path) -> Iterator[Path]:
    """A plain folder. On Windows, tempfile's is its owner's alone, and so is all that is ever moved out of it."""
    folder = parent / f".ttllcap-{secrets.token_hex(6)}"
    try:
        with writing(destination):
            folder.mkdir(parents=True)
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def replace(draft: Path, destination: Path) -> None:
    """A rename cannot replace a folder that holds files, so the old one steps aside, where `surviving` finds it."""
    with suppress(OSError):  # There may be nothing to replace, and some file systems have no modes.
        shutil.copymode(destination, draft)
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


@contextmanager
def locked(path: Path, refusal: str) -> Iterator[None]:
    """Keeps other processes out. Afterwards the lock's file is gone, and so are the empty folders made for it."""
    made, lock = [folder for folder in path.parents if not folder.exists()], FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise TTLLCapError(refusal) from None
    try:
        yield
    finally:
        try:
            path.unlink(missing_ok=True)  # While it is held, or it could be the next process's by now.
        except OSError:  # Windows deletes no open file, which protects the next process there.
            lock.release()
            with suppress(OSError):
                path.unlink()
        lock.release()
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def seal(path: Path) -> None:
    """Keeps a checksum beside a cached file or folder, in which damage would otherwise pass for data."""
    write_text(path.with_suffix(".checksum"), _checksum(path))


def is_intact(path: Path) -> bool:
    """Whether `path` is there, and every byte of it is as it was sealed."""
    with suppress(OSError):
        return path.with_suffix(".checksum").read_bytes() == _checksum(path).encode()
    return False


def _checksum(path: Path) -> str:
    if path.is_dir():
        return " ".join(map(_checksum, sorted(path.iterdir())))
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxh3_64).hexdigest()  # type: ignore[arg-type]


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
