"""Finding photos on disk."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..corpora.lines import missing_file
from ..support.errors import TTLLCapError
from .photo_filter import PhotoFilter

OnError = Callable[[TTLLCapError], None] | None


def find_images(
    paths: Sequence[str | Path], on_error: OnError = None, photo_filter: PhotoFilter | None = None
) -> Iterator[tuple[Path, str]]:
    """Each photo with its name: as typed, or relative to its folder, which leads the name if `paths` are several.

    With `on_error`, a subfolder that cannot be listed is reported to it and passed over.
    """
    if isinstance(paths, str | Path):
        paths = [paths]
    photo_filter = photo_filter or PhotoFilter()
    for path in paths:
        if not os.path.exists(path):
            raise missing_file(path)
    paths_taken = [path for path in paths if not photo_filter.excludes(os.fspath(Path(path)), os.fspath(path))]
    for path in paths_taken:
        trial = PhotoFilter()
        if os.path.isdir(path) and next(_walk(Path(path), "", trial, lambda error: None), None) is None:
            held = f" (passed over: {counts})" if (counts := trial.passed_over()) else ""
            raise TTLLCapError(f"{path} holds no images{held}; name a folder of photos, such as JPEG or PNG files.")
    return _named(paths_taken, len(paths) > 1, photo_filter, on_error)


def _named(
    paths: Sequence[str | Path], folder_leads: bool, photo_filter: PhotoFilter, on_error: OnError
) -> Iterator[tuple[Path, str]]:
    seen = set()
    for typed in paths:
        root = Path(typed)
        found = _walk(root, "", photo_filter, on_error) if (is_folder := root.is_dir()) else [(root, str(typed))]
        for file, relative in found:
            name = file.as_posix() if is_folder and folder_leads else relative
            if name not in seen:
                seen.add(name)
                yield file, name


def _walk(
    folder: Path, prefix: str, photo_filter: PhotoFilter, on_error: OnError, ancestors: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str]]:
    real = folder.resolve()
    if real in ancestors:  # A link back up.
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.path, os.path.isdir(entry)) for entry in listing)
    except OSError as error:
        fault = TTLLCapError(f"{folder} can't be listed ({error.strerror}); check its permissions.")
        if on_error is None or not ancestors:
            raise fault from None
        on_error(fault)
        return
    for name, path, is_folder in entries:
        if not photo_filter.takes(path, prefix + name, is_folder):
            continue
        if is_folder:
            yield from _walk(folder / name, f"{prefix}{name}/", photo_filter, on_error, (*ancestors, real))
        else:
            yield folder / name, prefix + name
