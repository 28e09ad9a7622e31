"""An image of any mode, depth or colour profile as opaque 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFilter

_GROUNDS = (255, 0, 128)  # White, black and grey, in order of preference.
_LEAST_CONTRAST = 40  # Of 255. An edge that differs less from its ground is lost in it.
_MOST_LOST = 0.25
_SRGB_TOLERANCE = 4  # Of 255. The many sRGB profiles differ this much among themselves.


def to_rgb(image: Image.Image) -> Image.Image:
    """The same image, if it is such already."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if not image.has_transparency_data:
        return _to_srgb(image, mode, profile)
    layer = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    ground = Image.new("RGB", image.size, (_ground_for(layer),) * 3)
    ground.paste(_to_srgb(layer, mode, profile), mask=layer)
    return ground


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit photo white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    peak = float(values.max())
    # These modes state no range. They get the smallest usual one that holds their values, unless all would be black.
    ranges = (1, 255, 65535) if image.mode == "F" else (255, 65535)
    white = next((limit for limit in ranges if limit / 16 < peak <= limit), peak if peak > 0 else 1)
    if "transparency" in image.info:
        values[values == image.info["transparency"]] = white
    return Image.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))


def _to_srgb(image: Image.Image, mode: str, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _transform(profile, mode)):
        return transform.apply(image if image.mode == mode else image.convert(mode))
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB, which is told by its effect since names vary, and for a profile that a viewer would ignore."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    colours = Image.fromarray((np.indices((6, 6, 6)).reshape(3, 1, -1).T * 51).astype(np.uint8)).convert(mode)
    change = np.asarray(transform.apply(colours), int) - np.asarray(colours.convert("RGB"))
    return transform if abs(change).max() > _SRGB_TOLERANCE else None


def _ground_for(layer: Image.Image) -> int:
    """The first shade against which most of the figure's outline shows."""
    small = layer.reduce(max(layer.size) // 512 + 1)
    alpha = small.getchannel("A")
    half = np.asarray(alpha).max() / 2
    is_outline = (np.asarray(alpha) > half) & (np.asarray(alpha.filter(ImageFilter.MinFilter(3))) <= half)
    outline = np.asarray(small.convert("L"), int)[is_outline]
    lost = {ground: np.sum(abs(outline - ground) < _LEAST_CONTRAST) for ground in _GROUNDS}
    return next((ground for ground in _GROUNDS if lost[ground] <= _MOST_LOST * len(outline)), _GROUNDS[0])
