"""A JPEG file as its segments, and leaner files that are made of some of them."""

import re
from collections.abc import Iterator

END = b"\xff\xd9"
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # The others belong to a scan's data.
_TABLES = {*range(0xC0, 0xD0), 0xDB, 0xDC, 0xDD} - {0xC8}
_SCAN = 0xDA
# For a decoder that still wants data, whichever restart marker it expects next. At the end of a file it reads zeros.
FILLER = b"".join(b"\xaa" * 64 + bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)) + b"\xaa" * 64


def pixels_and_exif(data: bytes) -> tuple[bytes, bytes]:
    """The file less its metadata and its END, and the EXIF."""
    kept, exif, has_scan = bytearray(data[:2]), b"", False
    for marker, segment, scan in _segments(data):
        if marker == _SCAN or marker in _TABLES:
            kept += segment + scan.rstrip(b"\xff")
            has_scan |= marker == _SCAN
        elif has_scan:
            break
        elif segment.startswith((b"JFIF\0", b"Adobe"), 4) and len(segment) >= 16:  # They name the colour space.
            kept += segment
        elif segment.startswith(b"Exif\0\0", 4):
            exif = exif or segment[4:]
    return bytes(kept), exif


def coarse_scans(data: bytes) -> bytes:
    """A progressive file less the scans of fine detail, which take most of the time and don't show at 1/8."""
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
        if found[0] == END:
            yield END[1], END, b""
            return
        position = end = found.end() + max(int.from_bytes(data[found.end() : found.end() + 2]), 2)
        if found[0][1] == _SCAN:
            position = following.start() if (following := _MARKER.search(data, end)) else len(data)
        yield found[0][1], data[found.start() : end], data[end:position]
