"""A small DNG, laid out as a camera's: a JPEG preview first, and the sensor's values below it."""

import io
import struct

import numpy as np
from PIL import Image

_CODES = {1: "B", 3: "H", 4: "I"}


def _directory(tags):
    entries = (
        struct.pack("<HHI4s", tag, kind, len(values), struct.pack(f"<{len(values)}{_CODES[kind]}", *values))
        for tag, (kind, *values) in sorted(tags.items())
    )
    return struct.pack("<H", len(tags)) + b"".join(entries) + bytes(4)


def _plane(size, offset, data):
    return {256: (4, size[0]), 257: (4, size[1]), 273: (4, offset), 278: (4, size[1]), 279: (4, len(data))}


def write_dng(path, preview=None, orientation=1):
    """The sensor has 96 x 64 cells, and sees green."""
    cells = np.zeros((64, 96), "<u2")
    cells[::2, 1::2] = cells[1::2, ::2] = 30000
    data = cells.tobytes()
    sensor = _plane((96, 64), 8, data) | {254: (4, 0), 258: (3, 16), 259: (3, 1), 262: (3, 32803), 277: (3, 1)}
    first = sensor = sensor | {33421: (3, 2, 2), 33422: (1, 0, 1, 1, 2)}
    if preview is not None:
        preview.save(file := io.BytesIO(), "JPEG")
        first = {254: (4, 1), 258: (3, 8), 259: (3, 7), 262: (3, 6), 277: (3, 3), 330: (4, 8 + len(data))}
        data += _directory(sensor)
        first |= _plane(preview.size, 8 + len(data), file.getvalue())
        data += file.getvalue()
    first = first | {274: (3, orientation), 50706: (1, 1, 4, 0, 0)}
    path.write_bytes(b"II*\0" + struct.pack("<I", 8 + len(data)) + data + _directory(first))
    return path


def red_and_blue():
    preview = Image.new("RGB", (480, 320), "blue")
    preview.paste("red", (0, 0, 240, 320))
    return preview
