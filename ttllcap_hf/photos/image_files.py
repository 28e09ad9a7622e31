"""Decoding a photo's file, at no more cost than its use calls for, and in spite of damage around its pixels."""

import io
import math
import os
from contextlib import suppress
from typing import BinaryIO

from PIL import Image, JpegImagePlugin, PngImagePlugin

from ..support.errors import TTLLCapError
from .bare_images import bare
from .jpeg_parts import coarse_scans
from .photo_kinds import PHOTO_FORMATS

MAX_ASPECT_RATIO = 100
MAX_REWRITTEN_BYTES = 256 * 2**20  # A file is mended or thinned in memory.


def decode(file: BinaryIO, shortest_side: int | None, name: str, max_pixels: int) -> Image.Image:
    """A file that Pillow refuses gets a second try, with nothing but its pixels. They must all be there."""

    def load(source: BinaryIO) -> Image.Image:
        with open_image(source) as image:
            check_size(image, name, max_pixels)
            return _load(image, source, shortest_side)

    try:
        return load(file)
    except (TTLLCapError, Image.DecompressionBombError, MemoryError):
        raise
    except Exception:
        with suppress(Exception):  # The first fault is the one to report.
            if mended := bare(_whole(file)):
                image = load(io.BytesIO(mended.data)).copy()  # A copy forgets that it found no EXIF.
                image.info["exif"] = mended.exif
                if mended.control is None or load(io.BytesIO(mended.control)).tobytes() == image.tobytes():
                    return image
        raise


def _load(image: Image.Image, file: BinaryIO, shortest_side: int | None) -> Image.Image:
    if shortest_side:
        # A JPEG is decoded at 1/2, 1/4 or 1/8. A HEIC gives a preview, whose quality is lower than the photo's.
        side, eighth = shortest_side if image.format == "JPEG" else 2 * shortest_side, math.ceil(image.width / 8)
        image.draft(None, (side, side))
        if image.info.get("progressive") and image.width == eighth and (data := _whole(file)):
            image = open_image(io.BytesIO(coarse_scans(data)))
            image.draft(None, (side, side))
    image.load()
    # The others hold on to their decoder or to their file.
    return image if image.format in ("JPEG", "PNG") and not getattr(image, "is_animated", False) else image.copy()


def _whole(file: BinaryIO) -> bytes:
    """Nothing, if it is too large."""
    is_small = file.seek(0, os.SEEK_END) <= MAX_REWRITTEN_BYTES
    file.seek(0)
    return file.read() if is_small else b""


def open_image(file: BinaryIO) -> Image.Image:
    signature = file.read(4)
    file.seek(0)
    # Image.open refuses a 200-megapixel phone photo unless a global is changed. These two classes leave that to us.
    if signature.startswith(b"\xff\xd8\xff"):
        return JpegImagePlugin.JpegImageFile(file)
    if signature == b"\x89PNG":
        return PngImagePlugin.PngImageFile(file)
    Image.init()
    return Image.open(file, formats=[name for name in PHOTO_FORMATS if name in Image.OPEN])


def check_size(image: Image.Image, name: str, max_pixels: int) -> None:
    size = f"{name} is {image.width} x {image.height} pixels"
    if image.width * image.height > max_pixels:
        raise TTLLCapError(f"{size}, over the limit of {max_pixels / 10**6:g} megapixels; scale it down.")
    if min(image.size) == 0 or max(image.size) > MAX_ASPECT_RATIO * min(image.size):
        raise TTLLCapError(f"{size}, beyond the aspect ratio limit of {MAX_ASPECT_RATIO}:1; crop it.")
