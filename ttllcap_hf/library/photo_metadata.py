"""What a photo itself holds."""

from contextlib import suppress

from PIL import Image


def embedded_xmp(path: str) -> bytes:
    """The XMP inside a photo, or nothing if that can't be read."""
    with suppress(Exception), Image.open(path) as image:
        return bytes(image.info.get("xmp") or b"").rstrip(b"\0")
    return b""
