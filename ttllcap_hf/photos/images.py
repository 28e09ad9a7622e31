"""Loading any photo as upright 8-bit RGB."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import ExifTags, Image, UnidentifiedImageError

from ..support.errors import TTLLCapError, first_line
from .image_files import check_size, decode
from .image_modes import to_rgb
from .photo_kinds import RAW_EXTRA, can_read_raw, has_photo_suffix, has_raw_suffix
from .photo_search import find_images
from .raw_photos import read_raw

__all__ = ["MAX_PIXELS", "decoding", "find_images", "has_photo_suffix", "load_image", "read_now"]

MAX_PIXELS = 250_000_000
# An image that the caller opened reads its file on first use, which two threads must not do at once.
_CALLERS_IMAGES = threading.Lock()
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_ORIENTATION_HOLDERS = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")


def load_image(
    source: str | Path | bytes | Image.Image,
    *,
    shortest_side: int | None = None,
    name: str | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Image.Image:
    """A new RGB image. Text is always a path, and `name` is what an error calls the image.

    With `shortest_side`, a large JPEG or HEIC may come out smaller, but not below that.
    """
    name = name or (str(source) if isinstance(source, str | os.PathLike) else getattr(source, "filename", ""))
    name = name or "The image"
    with decoding(name):
        if isinstance(source, Image.Image):
            check_size(source, name, max_pixels)
            with _CALLERS_IMAGES:
                source.load()
                upright = _upright(source)
                return to_rgb(source.copy() if upright is source else upright)
        if isinstance(source, bytes):
            return to_rgb(_upright(decode(io.BytesIO(source), shortest_side, name, max_pixels)))
        if not os.path.isfile(source):
            fault = "is not a file" if os.path.exists(source) else "does not exist"
            raise TTLLCapError(f"{name} {fault}; name a photo on this computer.")
        # Given a name, Pillow maps an uncompressed TIFF into memory and then rotates it wrongly.
        with open(source, "rb") as file:
            if has_raw_suffix(path := os.fspath(source)) and can_read_raw():
                preview = read_raw(path, file, name)
                return load_image(preview, shortest_side=shortest_side, name=name, max_pixels=max_pixels)
            return to_rgb(_upright(decode(file, shortest_side, name, max_pixels)))


def thumbnail(source: str | Path | bytes | Image.Image, side: int, *, name: str | None = None) -> bytes:
    """A JPEG of at most `side` pixels each way, which any browser shows. It carries none of the photo's metadata."""
    image, file = load_image(source, shortest_side=side * 3 // 4, name=name), io.BytesIO()
    image.thumbnail((side, side))
    image.info.clear()
    image.save(file, "JPEG", quality=80)
    return file.getvalue()


def read_now(image: Image.Image, name: str) -> Image.Image:
    """Makes a lazily opened image independent of its file, and of the frame that the caller seeks next."""
    check_size(image, name, MAX_PIXELS)
    with decoding(name), _CALLERS_IMAGES:
        image.load()
        return image.copy() if getattr(image, "is_animated", False) else image


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turns whatever goes wrong in reading an image into one sentence about `name`."""
    try:
        yield
    except TTLLCapError:
        raise
    except UnidentifiedImageError:
        if has_raw_suffix(name) and not can_read_raw():
            raise TTLLCapError(f"{name} is a camera's RAW file, which needs {RAW_EXTRA}.") from None
        raise TTLLCapError(f"{name} is empty or not an image that Pillow reads; save it as JPEG or PNG.") from None
    except Image.DecompressionBombError as error:
        raise TTLLCapError(f"{name} has too many pixels ({first_line(error)}); scale it down.") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise TTLLCapError(f"{name} can't be read as an image ({first_line(error)}); replace or remove it.") from error


def _upright(image: Image.Image) -> Image.Image:
    """The same image if it needs no turn. Pillow's `exif_transpose` writes the EXIF anew, and fails on any odd tag."""
    turn = None
    with suppress(Exception):  # As in a viewer, EXIF that can't be read turns nothing.
        turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if turn is None:
        return image
    turned = image.transpose(turn)
    turned.info = {key: value for key, value in image.info.items() if key not in _ORIENTATION_HOLDERS}
    return turned
