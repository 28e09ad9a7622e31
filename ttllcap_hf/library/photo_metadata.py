"""What a photo itself holds in its XMP, IPTC and EXIF, read without decoding its pixels."""

import io
import mmap
import re
import struct
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import pillow_heif
from PIL import Image, JpegImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Exif

from ..support.errors import FileError
from .xmp_packet import Packet, writable

MAX_XMP_BYTES = 64_000_000  # Lightroom's masks take a few MB.
_MAX_PROPERTY_BYTES = 64_000  # More is a depth map or a second picture, unless it is in one of these namespaces:
_WORDS = ("dc:", "lr:", "digiKam:")
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PANASONIC_PREVIEW = 0x2E
_IPTC_KEYWORDS, _IPTC_CREATOR, _IPTC_CAPTION = 25, 80, 120
_IPTC_TEXTS = {
    5: "dc:title",
    40: "photoshop:Instructions",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    122: "photoshop:CaptionWriter",
}
_EXIF_TEXTS = {Exif.XPTitle: "dc:title", Exif.Copyright: "dc:rights", Exif.Rating: "xmp:Rating"}
# The last letter of the escape sequence that declares a part of ISO 8859.
_ISO_8859 = {b"B": 2, b"C": 3, b"D": 4, b"L": 5, b"G": 6, b"F": 7, b"H": 8, b"M": 9, b"b": 15}
# In the photo EXIF outranks these, but from a sidecar they would turn it or change its date and time zone.
_OUTRANKED = {
    Exif.Orientation: ["tiff:Orientation"],
    Exif.DateTimeOriginal: ["exif:DateTimeOriginal", "exif:DateTimeDigitized", "exif:GPSTimeStamp", "xmp:CreateDate"],
}
_EXIF_DESCRIPTIONS = (Exif.ImageDescription, Exif.UserComment, Exif.XPComment, Exif.XPSubject)
_TAGS: set[int] = {*_EXIF_TEXTS, *_EXIF_DESCRIPTIONS, *_OUTRANKED, Exif.Artist, Exif.XPAuthor, Exif.XPKeywords}
_TAGS |= {Exif.Make, Exif.Model, IFD.Exif, Exif.XMLPacket, Exif.IPTCNAA, Exif.ImageResources, _PANASONIC_PREVIEW}
_TYPE_SIZES = {3: 2, 4: 4, 8: 2, 9: 4, 13: 4, 16: 8, 18: 8}


class PhotoMetadata(NamedTuple):
    packet: Packet  # Its XMP as a sidecar should hold it, filled up with all of IPTC and EXIF but the next two.
    descriptions: list[str]  # The likeliest first.
    keywords: list[str]
    camera: tuple[str, str]  # Make and model.
    has_image_description: bool  # Even a blank one.


@dataclass
class _Blocks:
    xmp: list[bytes] = field(default_factory=list)
    exif: dict[int, bytes] = field(default_factory=dict)
    iptc: bytes = b""
    byte_order: str = "<"


def read_metadata(photo: Path) -> PhotoMetadata:
    """A damaged photo gives what can be read of it, and a missing one nothing."""
    blocks = _Blocks()
    try:
        if photo.is_file() and photo.stat().st_size:
            with photo.open("rb") as file:
                _read_blocks(file, blocks)
    except OSError as error:
        raise FileError(photo, f"can't be read ({error.strerror})") from None
    packet, iptc = _sidecar_packet(blocks), _iptc_texts(blocks.iptc)

    def exif(*tags: int) -> list[str]:
        return [text for tag in tags if (text := _exif_text(blocks, tag))]

    def split(texts: list[str]) -> list[str]:
        return [part.strip() for text in texts for part in text.split(";") if part.strip()]

    singles = [(name, iptc[number]) for number, name in _IPTC_TEXTS.items()]
    for name, texts in singles + [(name, exif(tag)) for tag, name in _EXIF_TEXTS.items()]:
        if texts and not packet.texts(name):
            packet.set_text(name, texts[0])
    creators = iptc[_IPTC_CREATOR] or split(exif(Exif.Artist, Exif.XPAuthor)[:1])
    if creators and not packet.texts("dc:creator"):
        packet.remove("dc:creator")
        packet.add("dc:creator", creators)
    return PhotoMetadata(
        packet,
        iptc[_IPTC_CAPTION] + exif(*_EXIF_DESCRIPTIONS),
        iptc[_IPTC_KEYWORDS] + split(exif(Exif.XPKeywords)),
        (_exif_text(blocks, Exif.Make), _exif_text(blocks, Exif.Model)),
        Exif.ImageDescription in blocks.exif or "tiff:ImageDescription" in packet,
    )


def _sidecar_packet(blocks: _Blocks) -> Packet:
    packet, seen = Packet(), {"xmp:Thumbnails", "xmpNote:HasExtendedXMP"}
    seen.update(name for tag, names in _OUTRANKED.items() if tag in blocks.exif for name in names)
    for content in blocks.xmp:
        with suppress(ValueError):
            source = Packet(content[:MAX_XMP_BYTES], salvage=True)
            # An export lists the edits that are in its pixels. From a sidecar they would be applied once more.
            applied = ("darktable:", "crs:") if source.text("crs:AlreadyApplied").lower() == "true" else "darktable:"
            for name, xml in source.properties():
                is_edit = name.startswith(applied) and name != "darktable:colorlabels"
                if name not in seen and not is_edit and (len(xml) <= _MAX_PROPERTY_BYTES or name.startswith(_WORDS)):
                    seen.add(name)
                    packet.paste(xml)
    return packet


def _read_blocks(file: BinaryIO, blocks: _Blocks) -> None:
    head = file.read(96)
    file.seek(0)
    try:
        if head.startswith(b"\xff\xd8"):
            _read_jpeg(file, blocks)
        elif head.startswith(b"\x89PNG"):
            _read_png(file, blocks)
        elif head.startswith((b"II", b"MM")) and head[6:10] != b"HEAP":  # Canon's CRW only begins like a TIFF.
            _read_tiff(file, blocks)
        elif head.startswith(b"FUJIFILM"):
            start, length = struct.unpack_from(">II", head, 84)
            file.seek(start)
            _read_jpeg(io.BytesIO(file.read(min(length, MAX_XMP_BYTES))), blocks)
        elif head.startswith(b"\0MRM"):  # Minolta's.
            _read_tiff(io.BytesIO(file.read(2**20).partition(b"\0TTW")[2][4:]), blocks)
        elif head[4:11] == b"ftypcrx":  # Canon's CR3 has EXIF's two directories in boxes near its start.
            boxes = file.read(2**20)
            for name in (b"CMT1", b"CMT2"):
                _read_tiff(io.BytesIO(boxes.partition(name)[2]), blocks)
            _scan(file, blocks)
        elif head.startswith(b"RIFF") or head[4:11] == b"ftypavi":
            _read_info(Image.open(file, formats=["WEBP", "AVIF"]).info, blocks)
        elif head[4:8] == b"ftyp":
            blocks.exif[Exif.Orientation] = b""  # A HEIC is turned by its container alone.
            _read_info(pillow_heif.open_heif(file).info, blocks)
        else:
            _scan(file, blocks)
    except Exception:  # Pillow raises many types on damaged files.
        _scan(file, blocks)


def _scan(file: BinaryIO, blocks: _Blocks) -> None:
    """XMP is made to be found without knowing the format around it."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if (start := content.find(b"<x:xmpmeta")) >= 0:
            end = content.find(b"</x:xmpmeta>", start, start + MAX_XMP_BYTES)
            blocks.xmp.append(content[start : max(start, end)] + b"</x:xmpmeta>")


def _read_info(info: dict[Any, Any], blocks: _Blocks) -> None:
    if xmp := info.get("xmp"):
        blocks.xmp.append(xmp.encode() if isinstance(xmp, str) else xmp)
    with suppress(Exception):
        _read_tiff(io.BytesIO(info["exif"].removeprefix(b"Exif\0\0")), blocks)


def _read_jpeg(file: BinaryIO, blocks: _Blocks) -> None:
    image = JpegImagePlugin.JpegImageFile(file)  # Image.open refuses a 200-megapixel photo.
    _read_info(image.info, blocks)
    extensions = defaultdict(list)
    for _, segment in image.applist:
        if segment.startswith(_EXTENDED_XMP):  # A digest of 32 bytes, the whole length, the offset, and a piece.
            body = segment.removeprefix(_EXTENDED_XMP)
            extensions[body[:32]].append(body[36:])
    for digest, pieces in extensions.items():
        if any(digest in packet for packet in blocks.xmp[:1]):
            blocks.xmp.append(b"".join(piece[4:] for piece in sorted(pieces)))
    resources = (segment.removeprefix(b"Photoshop 3.0\0") for marker, segment in image.applist if marker == "APP13")
    blocks.iptc = b"".join(resources) or blocks.iptc


def _read_png(file: BinaryIO, blocks: _Blocks) -> None:
    """Pillow reaches the chunks behind the pixels only by decoding those, so it is given a file without them."""
    kept = [file.read(8)]
    while len(header := file.read(8)) == 8 and header[4:] != b"IEND":
        length = int.from_bytes(header[:4]) + 4
        if header[4:] in (b"IHDR", b"tEXt", b"zTXt", b"iTXt", b"eXIf") and length <= MAX_XMP_BYTES:
            kept.append(header + file.read(length))
        else:
            file.seek(length, io.SEEK_CUR)
    info = PngImagePlugin.PngImageFile(io.BytesIO(b"".join(kept) + b"\0\0\0\0IDAT")).info
    for kind in ("xmp", "exif", "iptc"):
        if profile := info.get(f"Raw profile type {kind}"):  # ImageMagick's form: a name, a length, and hex digits.
            info.setdefault(kind, bytes.fromhex(profile.split("\n", 3)[3]))
    _read_info(info, blocks)
    blocks.iptc = info.get("iptc", b"")


def _read_tiff(file: BinaryIO, blocks: _Blocks) -> None:
    """Pillow refuses most RAW files, and cuts IPTC short where it is stored as numbers, as Photoshop does."""
    header = file.read(16)
    order = blocks.byte_order = "<" if header.startswith(b"II") else ">"
    is_big = 43 in header[2:4]  # BigTIFF.
    word, first = (f"{order}Q", header[8:]) if is_big else (f"{order}I", header[4:8])

    def read(layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, file.read(struct.calcsize(layout)))

    def directory(offset: bytes) -> dict[int, bytes]:
        file.seek(*struct.unpack(word, offset))
        [count], values = read(word if is_big else f"{order}H"), {}
        entries = [read(order + ("HHQ8s" if is_big else "HHI4s")) for _ in range(min(count, 1000))]
        for tag, kind, items, value in entries:
            if tag in _TAGS and tag not in values and (size := items * _TYPE_SIZES.get(kind, 1)) <= MAX_XMP_BYTES:
                if size > len(value):
                    file.seek(*struct.unpack(word, value))
                    value = file.read(size)
                is_rating = tag == Exif.Rating and size == 2
                values[tag] = b"%d" % struct.unpack_from(f"{order}h", value)[0] if is_rating else value[:size]
        return values

    tags = directory(first)
    with suppress(KeyError, struct.error):
        tags = directory(tags[IFD.Exif]) | tags
    blocks.exif = tags | blocks.exif
    if xmp := tags.get(Exif.XMLPacket):
        blocks.xmp.append(xmp)
    blocks.iptc = tags.get(Exif.IPTCNAA) or tags.get(Exif.ImageResources) or blocks.iptc
    if header.startswith(b"IIU") and _PANASONIC_PREVIEW in tags:
        _read_jpeg(io.BytesIO(tags[_PANASONIC_PREVIEW]), blocks)


def _exif_text(blocks: _Blocks, tag: int) -> str:
    data, encoding = blocks.exif.get(tag, b""), "utf-16-le" if Exif.XPTitle <= tag <= Exif.XPSubject else None
    if tag == Exif.UserComment and data.startswith((b"ASCII", b"UNICODE", b"JIS", bytes(8))):
        code, data = data[:8], data[8:]
        if code.startswith(b"UNICODE"):  # Its byte order is often not the file's, but the zeros show it.
            balance = data[::2].count(0) - data[1::2].count(0)
            encoding = "utf-16-be" if (balance > 0 if balance else blocks.byte_order == ">") else "utf-16-le"
        elif code.startswith(b"JIS"):
            encoding = "iso2022_jp" if b"\x1b" in data else "shift_jis"
    return _decoded(data, encoding)


def _iptc_texts(data: bytes) -> defaultdict[int, list[str]]:
    """The texts of IPTC's second record by their numbers, from bare IPTC or from Photoshop's resources."""
    if resource := data.partition(b"8BIM\x04\x04")[2]:
        data = resource[resource[0] // 2 * 2 + 6 :]  # Past its padded name and its length.
    texts, encoding, at = defaultdict(list), None, 0
    while at + 5 <= len(data) and data[at] == 0x1C:
        record, number, length = struct.unpack_from(">BBH", data, at + 1)
        at += 5
        if (digits := length - 0x8000) > 0:
            length, at = int.from_bytes(data[at : at + digits]), at + digits
        value, at = data[at : at + length], at + length
        if (record, number) == (1, 90) and (declared := re.search(rb"\x1b[-./](.)", value)):
            encoding = f"iso8859-{_ISO_8859[declared[1]]}" if declared[1] in _ISO_8859 else None
        elif record == 2 and (text := _decoded(value, encoding)):
            texts[number].append(text)
    return texts


def _decoded(data: bytes, encoding: str | None) -> str:
    """Text of no stated encoding is UTF-8 if it can be, as the Metadata Working Group advises, or else Western."""
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        text = data.decode(encoding or "cp1252", "replace")
    return writable(text.removeprefix("\ufeff").partition("\0")[0]).strip()
