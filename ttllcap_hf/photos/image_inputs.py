"""All that a Python program may give as images. The commands and the server never read their input this way."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from PIL import Image
from torch.utils.data import Dataset

from ..support.errors import TTLLCapError
from .image_arrays import Array, array_to_image
from .image_text import decode_base64, download, is_base64, is_url, without_secrets
from .images import decoding, load_image, read_now

_KINDS = "Accepted: a path, URL, base64, bytes, binary file, PIL image, array, tensor or {'bytes', 'path'} row."
_BYTES = bytes | bytearray | memoryview
_LONGEST_NAME = 255


@dataclass(frozen=True)
class _Url:
    address: str
    timeout: float | None


@dataclass(frozen=True)
class TakenImage:
    """Needs nothing more of the caller's. The slow part, `load`, is left for a worker thread."""

    source: str | bytes | Image.Image | _Url
    name: str
    position: int | None

    def load(self, shortest_side: int) -> Image.Image:
        with _reporting(self.position):
            source = self.source
            if isinstance(source, _Url):
                source = download(source.address, self.name, source.timeout)
            return load_image(source, shortest_side=shortest_side, name=self.name)


@dataclass(frozen=True)
class ImageInput:
    value: Any
    position: int | None = None

    def take(self, timeout: float | None = None) -> TakenImage:
        """Call it before asking for the next input: a generator may then close the file or refill the array."""
        with _reporting(self.position):
            return TakenImage(*_source_and_name(self.value, timeout), self.position)


class IndexedInputs(Dataset):
    """A torch dataset stays one, so that a loader's workers can share it."""

    def __init__(self, images: Any) -> None:
        self._images = images

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, position: int) -> ImageInput:
        return ImageInput(self._images[position], position)


def is_one_image(value: Any) -> bool:
    """Also true of what is neither an image nor several, which `take` refuses."""
    if isinstance(value, Array):  # A flat one is several only if it holds no numbers, like a column of paths.
        return value.ndim != 4 and not (value.ndim == 1 and getattr(value.dtype, "kind", "f") in "OUT")
    if isinstance(value, str | _BYTES | Mapping | Image.Image) or hasattr(value, "read"):
        return True
    is_table = getattr(value, "ndim", 1) != 1  # A DataFrame would give the names of its columns.
    return is_table or not isinstance(value, Iterable | Dataset)


def image_inputs(images: Any) -> Iterator[ImageInput]:
    if is_one_image(images):
        yield ImageInput(images)
    elif isinstance(images, Dataset) and not isinstance(images, Iterable) and hasattr(images, "__len__"):
        yield from (ImageInput(images[position], position) for position in range(len(images)))
    else:
        yield from (ImageInput(value, position) for position, value in enumerate(images))


def _source_and_name(value: Any, timeout: float | None) -> tuple[str | bytes | Image.Image | _Url, str]:
    name = f"The {type(value).__name__} object"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value), _shown(value, name)
    if isinstance(value, str):
        return _read_text(value, timeout)
    if isinstance(value, _BYTES):
        return bytes(value), name
    if isinstance(value, Image.Image):
        name = _shown(getattr(value, "filename", None), "The image")
        return read_now(value, name), name
    if isinstance(value, Array):
        return array_to_image(value, name), name
    if isinstance(value, Mapping):
        if value.keys() <= {"bytes", "path"} and isinstance(value.get("bytes"), _BYTES):
            return bytes(value["bytes"]), _shown(value.get("path"), "The row")
        if value.keys() <= {"bytes", "path"} and isinstance(value.get("path"), str | os.PathLike):
            return _source_and_name(value["path"], timeout)
        raise TTLLCapError(f"{name} is not an image; of a data set, give the column that holds the images.")
    if hasattr(value, "read"):
        name = _shown(getattr(value, "name", None), name)
        return _read_file(value, name), name
    raise TTLLCapError(f"{name} is not an image.")


def _read_text(text: str, timeout: float | None) -> tuple[str | bytes | _Url, str]:
    name = f"The text of {len(text):,} characters"
    if is_url(text):
        return _Url(text, timeout), _shown(without_secrets(text), "The URL")
    if os.path.exists(text):
        return text, text
    if is_base64(text) or text.startswith("data:"):
        name += ", which names no file and was read as base64,"
        return decode_base64(text, name), name
    return text, _shown(text, name)


def _read_file(file: Any, name: str) -> bytes:
    with decoding(name):
        if hasattr(file, "seekable") and file.seekable():
            file.seek(0)  # As Pillow does, so that a buffer that was just written can be given.
        if not isinstance(file.read(0), _BYTES):
            raise TTLLCapError(f"{name} is open as text; open it with the mode 'rb'.")
        return bytes(file.read())


def _shown(path: Any, otherwise: str) -> str:
    """Only what looks like a path is quoted, since other text may be the image itself."""
    text = os.fsdecode(path) if isinstance(path, str | os.PathLike) else ""
    return text if 0 < len(text) <= _LONGEST_NAME and text.isprintable() else otherwise


@contextmanager
def _reporting(position: int | None) -> Iterator[None]:
    try:
        yield
    except TTLLCapError as error:
        place = "" if position is None else f"images[{position}]: "
        raise TTLLCapError(f"{place}{error} {_KINDS}") from error.__cause__
