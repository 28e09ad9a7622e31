"""From the command's flags to a review."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ...library.log import STATE_FOLDER
from ...library.personal_store import PersonalStore
from ...support.errors import FileError, TTLLCapError
from ...support.files import refuse_unwritable
from .details import given_details
from .places.choice import choose_place, photos_of
from .places.output_file import OutputFile
from .session import Review


@contextmanager
def open_review(
    folder: Path,
    *,
    format: str | None = None,
    lightroom: bool = False,
    captions: Path | None = None,
    details: Path | None = None,
    corrections: Path | None = None,
    exclude: Sequence[str] = (),
    model: str | None = None,
) -> Iterator[Review]:
    """`model` is any text that tells the model and its settings from others, or None to do without one."""
    place, photos = choose_place(folder, photos_of(folder, exclude), format, captions, lightroom)
    paths = {photo.name: photo.path for photo in photos}
    detailed = place if details is None else OutputFile(details, folder, list(paths))
    given = given_details(detailed.details()) if isinstance(detailed, OutputFile) else {}
    if details is not None and not given:
        raise FileError(details, "holds no details", "write it with `ttllcap caption --details`")
    store = PersonalStore(corrections or folder)
    with _only_review_of(folder):
        refuse_unwritable(store.path)
        yield Review(folder, paths, place, given, store, model)


@contextmanager
def _only_review_of(folder: Path) -> Iterator[None]:
    """Two would each keep their own idea of what is accepted. The system frees the lock after a kill."""
    try:
        (folder / STATE_FOLDER).mkdir(exist_ok=True)
        lock = FileLock(folder / STATE_FOLDER / "lock").acquire(timeout=0)
    except Timeout:
        raise TTLLCapError(f"{folder} is already open in another review; use that one's page, or stop it.") from None
    except OSError as error:
        raise TTLLCapError(f"{folder} can't be written to ({error.strerror}), so no edit could be kept.") from None
    with lock:
        yield
