"""Loading any photo as a viewer would show it, at no more cost than its use calls for."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from lxml import etree
from PIL import ExifTags, Image, ImageSequence, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from ..support.errors import TTLLCapError, first_line
from .colours import to_rgb
from .search import PHOTO_FORMATS, RAW_EXTRA, can_read_raw, has_raw_suffix, photo_suffixes
from .segments import JPEG_START, PNG_START, bare_jpeg, bare_png, coarse_scans

MAX_PIXELS = 250_000_000
MAX_ASPECT_RATIO = 100
MAX_REWRITTEN_BYTES = 256 * 2**20  # A file is mended or thinned in memory.
MAX_SIDECAR_BYTES = 64_000_000
MAX_FRAMES = 300
_FAINT_CONTRAST = 25  # The standard deviation of brightness, of 255. A photo's is about 60.
_SMALLEST_PREVIEW = 224  # The side that encoders see.
_JPEG_XL_STARTS = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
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
_TIFF_NAMESPACE = {"tiff": "http://ns.adobe.com/tiff/1.0/"}

Source = str | Path | bytes | Image.Image  # Text is always a path.


def load_image(
    source: Source, *, shortest_side: int | None = None, name: str | None = None, max_pixels: int = MAX_PIXELS
) -> Image.Image:
    """A new, upright 8-bit sRGB image. `name` is what an error calls it.

    With `shortest_side`, a large JPEG or HEIC may come out smaller, but not below that.
    """
    name = name or (str(source) if isinstance(source, str | os.PathLike) else getattr(source, "filename", ""))
    name = name or "The image"
    with decoding(name):
        if isinstance(source, Image.Image):
            _check_size(source, name, max_pixels)
            with _CALLERS_IMAGES:
                source.load()
                upright = _turned(source, _orientation(source))
                return to_rgb(source.copy() if upright is source else upright)
        if isinstance(source, bytes):
            return _Decoder(name, shortest_side, max_pixels).read(io.BytesIO(source))
        if not os.path.isfile(source):
            fault = "is not a file" if os.path.exists(source) else "does not exist"
            raise TTLLCapError(f"{name} {fault}; name a photo on this computer.")
        decoder = _Decoder(name, shortest_side, max_pixels, _sidecar_orientation(path := os.fspath(source)))
        # Given a name, Pillow maps an uncompressed TIFF into memory and then rotates it wrongly.
        with open(path, "rb") as file:
            return decoder.read_raw(path, file) if has_raw_suffix(path) and can_read_raw() else decoder.read(file)


def thumbnail(source: Source, side: int, *, name: str | None = None) -> bytes:
    """A JPEG of at most `side` pixels each way, which any browser shows. It carries none of the photo's metadata."""
    image, file = load_image(source, shortest_side=side * 3 // 4, name=name), io.BytesIO()
    image.thumbnail((side, side))
    image.info.clear()
    image.save(file, "JPEG", quality=80)
    return file.getvalue()


def read_now(image: Image.Image, name: str) -> Image.Image:
    """Makes a lazily opened image independent of its file, and of the frame that the caller seeks next."""
    _check_size(image, name, MAX_PIXELS)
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


def open_image(file: BinaryIO) -> Image.Image:
    start = _start(file)
    # Image.open refuses a 200-megapixel phone photo unless a global is changed. These two classes leave that to us.
    if start.startswith(JPEG_START):
        return JpegImagePlugin.JpegImageFile(file)
    if start.startswith(PNG_START):
        return PngImagePlugin.PngImageFile(file)
    Image.init()
    return Image.open(file, formats=[name for name in PHOTO_FORMATS if name in Image.OPEN])


@dataclass(frozen=True)
class _Decoder:
    name: str
    shortest_side: int | None
    max_pixels: int
    orientation: int | None = None  # A sidecar's, which takes the place of the photo's own.

    def read(self, file: BinaryIO) -> Image.Image:
        """A JPEG or PNG that Pillow refuses gets a second try, with nothing but its pixels. They must all be there."""
        start = _start(file)
        try:
            return self._decode(file)
        except UnidentifiedImageError:
            if (kind := _unread_kind(file)) is None:
                raise
        except (TTLLCapError, Image.DecompressionBombError, MemoryError):
            raise
        except Exception:
            with suppress(Exception):  # The first fault is the one to report.
                if start.startswith((JPEG_START, PNG_START)):
                    data, exif, control = (bare_jpeg if start.startswith(JPEG_START) else bare_png)(_whole(file))
                    image = self._decode(io.BytesIO(data), exif)
                    if control is None or self._decode(io.BytesIO(control), exif).tobytes() == image.tobytes():
                        return image
            raise
        raise TTLLCapError(f"{self.name} is {kind}, which Pillow does not read; export it as an 8-bit JPEG or PNG.")

    def read_raw(self, path: str, file: BinaryIO) -> Image.Image:
        """The JPEG that the camera put in it, to which LibRaw gives the orientation. Failing that, it is developed."""
        import rawpy

        try:
            # By its name only the preview is read, but a name that is not valid Unicode can't be given.
            with rawpy.imread(path if path.isprintable() else file) as raw:
                with suppress(rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
                    preview = raw.extract_thumb().data  # A bitmap is a mere thumbnail.
                    if isinstance(preview, bytes) and min(open_image(io.BytesIO(preview)).size) >= _SMALLEST_PREVIEW:
                        return self.read(io.BytesIO(preview))
                flip = 0 if self.orientation else None
                developed = raw.postprocess(half_size=True, use_camera_wb=True, user_flip=flip)
        except rawpy.LibRawError as error:
            fault = "is damaged, or a RAW file that LibRaw can't read"
            raise TTLLCapError(f"{self.name} {fault}; export it as JPEG.") from error
        return to_rgb(_turned(Image.fromarray(developed.squeeze()), self.orientation))

    def _decode(self, file: BinaryIO, exif: bytes | None = None) -> Image.Image:
        with open_image(file) as opened:
            _check_size(opened, self.name, self.max_pixels)
            # The decoders of TIFF and HEIC turn a photo themselves.
            applied = _orientation(opened) if opened.format == "TIFF" else opened.info.get("original_orientation")
            image = self._pixels(opened, file)
        if exif is not None:
            image = image.copy()  # A copy forgets that it found no EXIF.
            image.info["exif"] = exif
        if self.orientation:
            image = _turned(image, {6: 8, 8: 6}.get(applied or 1, applied)).copy()
            image.info = _without_orientation(image)
        return to_rgb(_turned(image, self.orientation or _orientation(image)))

    def _pixels(self, image: Image.Image, file: BinaryIO) -> Image.Image:
        if image.format in ("GIF", "PNG", "WEBP", "AVIF") and getattr(image, "is_animated", False):
            return self._telling_frame(image)
        if self.shortest_side:
            # A JPEG is decoded at 1/2, 1/4 or 1/8. A HEIC gives a preview, whose quality is lower than the photo's.
            side, eighth = self.shortest_side * (1 if image.format == "JPEG" else 2), math.ceil(image.width / 8)
            image.draft(None, (side, side))
            if image.info.get("progressive") and image.width == eighth and (data := _whole(file)):
                image = open_image(io.BytesIO(coarse_scans(data)))
                image.draft(None, (side, side))
        image.load()
        if isinstance(image, TiffImagePlugin.TiffImageFile) and image.mode == "I" and not _sample_kind(image.tag_v2):
            return Image.fromarray(np.asarray(image).view(np.uint32).astype(np.float32))  # Pillow takes them as signed.
        return image if image.format in ("JPEG", "PNG") else image.copy()  # The others hold on to their file.

    def _telling_frame(self, animation: Image.Image) -> Image.Image:
        """The first, unless it is blank or faint, as when fading in. Then it is one with nearly the most contrast."""
        best, pixels_left = animation.copy(), self.max_pixels
        if (most := _contrast(best)) < _FAINT_CONTRAST:
            with suppress(Exception):  # A later frame may be damaged.
                for frame in islice(ImageSequence.Iterator(animation), 1, MAX_FRAMES):
                    if (pixels_left := pixels_left - frame.width * frame.height) < 0:
                        break
                    if (contrast := _contrast(frame)) > 1.1 * most:
                        best, most = frame.copy(), contrast
        return best


def _contrast(frame: Image.Image) -> float:
    return float(np.asarray(to_rgb(frame.resize((128, 128), Image.Resampling.NEAREST)).convert("L")).std())


def _start(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(16)
    file.seek(0)
    return start


def _whole(file: BinaryIO) -> bytes:
    """Nothing, if it is too large."""
    is_small = file.seek(0, os.SEEK_END) <= MAX_REWRITTEN_BYTES
    file.seek(0)
    return file.read() if is_small else b""


def _unread_kind(file: BinaryIO) -> str | None:
    """What a sound photo is that Pillow does not know."""
    if (start := _start(file)).startswith(_JPEG_XL_STARTS):
        return "a JPEG XL file"
    with suppress(Exception):  # It is no TIFF.
        tags = TiffImagePlugin.ImageFileDirectory_v2(start if b"+" in start[2:4] else start[:8])
        file.seek(tags.next)
        tags.load(file)
        if (bits := tags[TiffImagePlugin.BITSPERSAMPLE][0]) > 8:
            return f"a TIFF file with {bits}-bit {_sample_kind(tags)}channels"
    return None


def _sample_kind(tags: TiffImagePlugin.ImageFileDirectory_v2) -> str:
    return {2: "signed ", 3: "floating-point "}.get(tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0], "")


def _check_size(image: Image.Image, name: str, max_pixels: int) -> None:
    size = f"{name} is {image.width} x {image.height} pixels"
    if image.width * image.height > max_pixels:
        raise TTLLCapError(f"{size}, over the limit of {max_pixels / 10**6:g} megapixels; scale it down.")
    if min(image.size) == 0 or max(image.size) > MAX_ASPECT_RATIO * min(image.size):
        raise TTLLCapError(f"{size}, beyond the aspect ratio limit of {MAX_ASPECT_RATIO}:1; crop it.")


def _orientation(image: Image.Image) -> int | None:
    with suppress(Exception):  # As in a viewer, EXIF that can't be read turns nothing.
        return int(image.getexif()[ExifTags.Base.Orientation])
    return None


def _sidecar_orientation(path: str) -> int | None:
    """Photo managers note a turn in a.jpg.xmp or a.xmp. The second may be meant for a namesake, such as a.nef."""
    stem = os.path.splitext(path)[0]
    for sidecar in (f"{path}.xmp", f"{path}.XMP", f"{stem}.xmp", f"{stem}.XMP"):
        with suppress(OSError, ValueError, etree.XMLSyntaxError):  # Missing, damaged, or with no orientation.
            if os.path.isfile(sidecar) and os.path.getsize(sidecar) <= MAX_SIDECAR_BYTES:
                root = etree.fromstring(Path(sidecar).read_bytes(), etree.XMLParser(resolve_entities=False))
                found = int(root.xpath("string(//@tiff:Orientation | //tiff:Orientation)", namespaces=_TIFF_NAMESPACE))
                if 1 <= found <= 8 and (sidecar[:-4] == path or has_raw_suffix(path) or not _has_namesake(path)):
                    return found
    return None


def _has_namesake(path: str) -> bool:
    stem, own = os.path.splitext(path)
    others = photo_suffixes() - {own.lower()}
    return any(os.path.exists(stem + spelling) for suffix in others for spelling in (suffix, suffix.upper()))


def _turned(image: Image.Image, orientation: int | None) -> Image.Image:
    """The same image if it needs no turn. Pillow's `exif_transpose` writes the EXIF anew, and fails on any odd tag."""
    if orientation not in _TURNS:
        return image
    turned = image.transpose(_TURNS[orientation])
    turned.info = _without_orientation(image)
    return turned


def _without_orientation(image: Image.Image) -> dict[Any, Any]:
    """Or an image that is loaded a second time would be turned again."""
    return {key: value for key, value in image.info.items() if key not in _ORIENTATION_HOLDERS}
