"""JPEG and PNG files with some of their parts left out: those that Pillow stumbles over, or that only cost time.

Pillow's LOAD_TRUNCATED_IMAGES would spare the first, but it holds for every thread, and paints over missing pixels.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

JPEG_START, PNG_START = b"\xff\xd8\xff", b"\x89PNG"
_END, _SCAN = b"\xff\xd9", 0xDA
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # The others belong to a scan's data.
_COLOUR_SPACE = re.compile(rb"(JFIF\0|Adobe|ICC_PROFILE\0).{7}", re.DOTALL)
_TABLES = {*range(0xC0, 0xD0), 0xDB, 0xDC, 0xDD} - {0xC8}
# For a decoder that still wants data, whichever restart marker it expects next. At the end of a file it reads zeros.
_FILLER = b"".join(b"\xaa" * 64 + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)) + b"\xaa" * 64
_TRANSPARENCY_SIZES = {0: [2], 2: [6], 3: range(1, 257)}  # By a PNG's type of colour.


class Bare(NamedTuple):
    """A file less its metadata, and with its ending put right."""

    data: bytes
    exif: bytes  # For the orientation, if it can be read.
    # A JPEG decoder paints grey for what an ended file lacks. This copy gives other pixels if anything was lacking.
    control: bytes | None = None


def bare_png(data: bytes) -> Bare:
    kept, exif, position = bytearray(data[:8]), b"", 8
    while position + 8 <= len(data) and not data.startswith(b"IEND", position + 4):
        size, kind = struct.unpack_from(">I4s", data, position)
        content = data[position + 8 : position + 8 + size]
        position += size + 12
        if kind in (b"IHDR", b"PLTE", b"IDAT") or (kind == b"tRNS" and size in _TRANSPARENCY_SIZES.get(data[25], ())):
            kept += len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
        elif kind == b"eXIf":
            exif = content
    return Bare(bytes(kept) + b"\0\0\0\0IEND\xaeB`\x82", exif)


def bare_jpeg(data: bytes) -> Bare:
    kept, exif, has_scan = bytearray(data[:2]), b"", False
    for marker, segment, scan in _segments(data):
        if marker == _SCAN or marker in _TABLES:
            kept += segment + scan.rstrip(b"\xff")
            has_scan |= marker == _SCAN
        elif has_scan:
            break
        elif _COLOUR_SPACE.match(segment, 4):
            kept += segment
        elif segment.startswith(b"Exif\0\0", 4):
            exif = exif or segment[4:]
    return Bare(bytes(kept) + _END, exif, bytes(kept) + _FILLER + _END)


def coarse_scans(data: bytes) -> bytes:
    """A progressive JPEG less the scans of fine detail, which take most of the time and don't show at 1/8."""
    kept = bytearray(data[:2])
    for marker, segment, scan in _segments(data):
        # A scan's header ends in its lowest frequency, its highest, and a byte that is under 16 on a first pass.
        if marker != _SCAN or segment[-3] == 0 or (segment[-3] == 1 and segment[-1] < 16):
            kept += segment + scan
    return bytes(kept)


def _segments(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each marker, its segment, and the data that follows if it starts a scan."""
    position = 2
    while found := _MARKER.search(data, position):
        if found[0] == _END:
            yield _END[1], _END, b""
            return
        position = end = found.end() + max(int.from_bytes(data[found.end() : found.end() + 2]), 2)
        if found[0][1] == _SCAN:
            position = following.start() if (following := _MARKER.search(data, end)) else len(data)
        yield found[0][1], data[found.start() : end], data[end:position]
