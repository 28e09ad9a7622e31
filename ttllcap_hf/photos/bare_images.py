"""A photo's file less its metadata and with its ending put right, for when Pillow stumbles over those."""

import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from . import jpeg_parts

_TRANSPARENCY_SIZES = {0: [2], 2: [6], 3: range(1, 257)}  # By a PNG's type of colour.
_WEBP_PIXELS = (b"VP8X", b"ALPH", b"VP8 ", b"VP8L", b"ANIM", b"ANMF")
_TIFF_PIXELS = {*range(256, 260), 262, 266, 273, 274, 277, 278, 279, 284, 292, 293, 317, 320, *range(322, 326)}
_TIFF_PIXELS |= {332, 338, 339, 347, *range(512, 522), *range(529, 533)}
_HEIF_METADATA = re.compile(rb"(infe(?:\x02.{5}|\x03.{7})\0\0)(?:Exif|mime)", re.DOTALL)


class Bare(NamedTuple):
    data: bytes
    exif: bytes = b""  # For the orientation, if it can be read.
    # A JPEG decoder paints grey for what an ended file lacks. This copy gives other pixels if anything was lacking.
    control: bytes | None = None


def bare(data: bytes) -> Bare | None:
    """None for a format that has no such parts."""
    if data.startswith(b"\xff\xd8\xff"):
        pixels, exif = jpeg_parts.pixels_and_exif(data)
        return Bare(pixels + jpeg_parts.END, exif, pixels + jpeg_parts.FILLER + jpeg_parts.END)
    if data.startswith(b"\x89PNG"):
        return _png(data)
    if data.startswith(b"RIFF"):
        return _webp(data)
    if data.startswith((b"II*\0", b"MM\0*")):
        return _tiff(data)
    if data.startswith(b"ftyp", 4):  # HEIC and AVIF, whose decoders pass over items of an unknown type.
        return Bare(_HEIF_METADATA.sub(rb"\1none", data))
    if data.startswith((b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51")):  # JPEG 2000.
        return Bare(data.removesuffix(b"\xff") + b"\xff\xd9")
    return None


def _png(data: bytes) -> Bare:
    kept, exif, position = bytearray(data[:8]), b"", 8
    while position + 8 <= len(data) and not data.startswith(b"IEND", position + 4):
        size, kind = struct.unpack_from(">I4s", data, position)
        content = data[position + 8 : position + 8 + size]
        position += size + 12
        if kind in (b"IHDR", b"PLTE", b"IDAT") or (kind == b"tRNS" and size in _TRANSPARENCY_SIZES.get(data[25], ())):
            kept += _png_chunk(kind, content)
        elif kind == b"eXIf":
            exif = content
    return Bare(bytes(kept + _png_chunk(b"IEND", b"")), exif)


def _png_chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def _webp(data: bytes) -> Bare:
    kept, exif = bytearray(b"WEBP"), b""
    for kind, size, content in _riff_chunks(data):
        if kind in _WEBP_PIXELS and len(content) == size:
            kept += struct.pack("<4sI", kind, size) + content + bytes(size % 2)
        elif kind == b"EXIF":
            exif = content
    return Bare(struct.pack("<4sI", b"RIFF", len(kept)) + kept, exif)


def _riff_chunks(data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    position = 12
    while position + 8 <= len(data):
        kind, size = struct.unpack_from("<4sI", data, position)
        yield kind, size, data[position + 8 : position + 8 + size]
        position += 8 + size + size % 2


def _tiff(data: bytes) -> Bare:
    """A new directory of tags goes at the end, so that every offset stays right."""
    order = "<" if data.startswith(b"II") else ">"
    (start,) = struct.unpack_from(f"{order}I", data, 4)
    (count,) = struct.unpack_from(f"{order}H", data, start)
    entries = (data[at : at + 12] for at in range(start + 2, min(start + 2 + 12 * count, len(data) - 11), 12))
    kept = [entry for entry in entries if struct.unpack_from(f"{order}H", entry)[0] in _TIFF_PIXELS]
    directory = struct.pack(f"{order}H", len(kept)) + b"".join(kept) + bytes(4)
    return Bare(data[:4] + struct.pack(f"{order}I", len(data)) + data[8:] + directory)
