"""All that a Python program may give as images. The commands take paths alone, and the server base64 alone."""

import base64
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from huggingface_hub.utils import httpx
from PIL import Image
from torch.utils.data import Dataset

from ..support.errors import TTLLCapError
from .images import decoding, load_image, read_now

_KINDS = "Accepted: a path, URL, base64, bytes, binary file, PIL image, array, tensor or {'bytes', 'path'} row."
_BYTES = bytes | bytearray | memoryview
_LONGEST_NAME = 255
MAX_DOWNLOAD_BYTES = 100_000_000
DOWNLOAD_SECONDS = 60.0
_DATA_URI = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
# Shorter text holds no photo, and is more likely a mistyped path.
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{32,}+[=\r\n]*")
Array = np.ndarray | torch.Tensor
_CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3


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
                source = _download(source.address, self.name, source.timeout)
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
        return _array_to_image(value, name), name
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
    if text[:8].lower().startswith(("http://", "https://")):
        return _Url(text, timeout), _shown(_without_secrets(text), "The URL")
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


def _array_to_image(array: Array, name: str) -> Image.Image:
    """It shares no memory with `array`, which a reader of video may fill again."""
    if isinstance(array, torch.Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    return Image.fromarray(_eight_bits(_channels_last(array, name), name))


def _channels_last(array: np.ndarray, name: str) -> np.ndarray:
    shaped = f"{name} has the shape {array.shape}"
    if array.ndim == 2 and array.size:
        return array
    if array.ndim != 3 or not array.size or not {array.shape[0], array.shape[2]} & set(_CHANNELS):
        raise TTLLCapError(f"{shaped}; give (H, W), (H, W, C) or (C, H, W), with 1, 3 or 4 channels.")
    if array.shape[0] in _CHANNELS:
        if array.shape[2] in _CHANNELS:
            raise TTLLCapError(f"{shaped}, so its channels could be first or last; give it as a PIL image.")
        array = array.transpose(1, 2, 0)
    return array[:, :, 0] if array.shape[2] == 1 else array


def _eight_bits(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype == np.uint8:
        return array.copy()
    if array.dtype.kind not in "buif":
        raise TTLLCapError(f"{name} does not hold real numbers; give uint8, or floats from 0 to 1.")
    low, high = float(array.min()), float(array.max())  # NaN fails every comparison below.
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        white = 65535
    elif array.dtype.kind in "bf" and low >= -_ROUNDING and high <= 1 + _ROUNDING:
        white = 1
    elif low >= 0 and high <= 255 and not (array % 1).any():
        white = 255
    else:
        raise TTLLCapError(
            f"{name} has values from {low:.3g} to {high:.3g}; give whole numbers from 0 to 255 or floats from 0 to 1, "
            "not normalised ones."
        )
    return (array.astype(np.float32) * (255 / white)).round().astype(np.uint8)


def is_base64(text: str) -> bool:
    return bool(_DATA_URI.match(text) or _BASE64.fullmatch(text))


def decode_base64(text: str, name: str) -> bytes:
    """Bare or in a data URI, in one line or several, and with or without its padding."""
    header = _DATA_URI.match(text)
    digits = text[header.end() if header else 0 :].replace("\n", "").replace("\r", "").rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise TTLLCapError(f"{name} is not valid base64; encode the whole file again.") from None


def _without_secrets(url: str) -> str:
    """For messages: a password or a signed query stays out of logs."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", url, maxsplit=1)[0], count=1)


def _download(url: str, name: str, timeout: float | None = None) -> bytes:
    seconds = DOWNLOAD_SECONDS if timeout is None else timeout
    deadline, content = time.monotonic() + seconds, bytearray()
    late = TTLLCapError(f"{name} did not arrive in {seconds:g} seconds; try again, or raise `timeout`.")
    large = TTLLCapError(f"{name} is over the limit of {MAX_DOWNLOAD_BYTES // 10**6} MB; download it yourself.")
    try:
        # Not the Hub's session, which would stop at offline mode and is meant for the Hub.
        with httpx.stream("GET", url, timeout=seconds, follow_redirects=True) as answer:
            if not answer.is_success:
                raise TTLLCapError(f"{name} answered with the status {answer.status_code}; check the address.")
            if int(answer.headers.get("content-length", 0)) > MAX_DOWNLOAD_BYTES:
                raise large
            for chunk in answer.iter_bytes():
                content += chunk
                if len(content) > MAX_DOWNLOAD_BYTES:
                    raise large
                if time.monotonic() > deadline:
                    raise late
    except httpx.TimeoutException:
        raise late from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:  # Their text may quote the whole URL.
        raise TTLLCapError(f"{name} can't be fetched ({type(error).__name__}); check the address.") from None
    return bytes(content)
