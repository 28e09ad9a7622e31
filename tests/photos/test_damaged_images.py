"""A JPEG or PNG whose pixels are all there loads, whatever is wrong around them."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile, PngImagePlugin
from world import SEED

from ttllcap_hf.photos.images import load_image
from ttllcap_hf.support.errors import TTLLCapError

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")
PHOTO = Image.fromarray(np.random.default_rng(SEED).integers(0, 256, (32, 48, 3), dtype=np.uint8))
XMP = b"<x:xmpmeta xmlns:x='adobe:ns:meta/'>" + b" " * 50 + b"</x:xmpmeta>"


def encoded(format, **options):
    PHOTO.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pixels(data, turn=None):
    image = load_image(data)
    return np.asarray(image if turn is None else image.transpose(turn)).tolist()


def exif(*entries):
    """Sideways, with further entries of a tag, a type, a count and four bytes."""
    entries = [(274, 3, 1, b"\6"), *entries]
    return b"Exif\0\0II*\0\10\0\0\0" + struct.pack("<H", len(entries)) + directory(entries) + bytes(4)


def directory(entries):
    return b"".join(struct.pack("<HHI4s", *entry) for entry in entries)


def with_segment(data, marker, content):
    return data[:2] + struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content + data[2:]


def with_chunk(data, kind, content, at=33, checksum=None):
    checksum = zlib.crc32(kind + content) if checksum is None else checksum
    return data[:at] + struct.pack(">I", len(content)) + kind + content + struct.pack(">I", checksum) + data[at:]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("entry", [(282, 2, 3, b"72"), (282, 2, 1, b""), (34665, 2, 2, b"x"), (305, 2, 999, b"\xff")])
def test_odd_exif_still_turns_the_photo(format, entry):
    data = encoded(format, exif=exif(entry, (296, 3, 1, b"\3")))
    assert pixels(data) == pixels(encoded(format), Image.Transpose.ROTATE_270)


def test_a_callers_image_with_odd_exif_is_turned_once_and_left_alone():
    opened = Image.open(io.BytesIO(encoded("PNG", exif=exif((282, 2, 3, b"72")))))
    assert load_image(load_image(opened)).size == (32, 48) == load_image(opened).size and opened.size == (48, 32)


@pytest.mark.parametrize(
    ("marker", "content"),
    [(0xE0, b"JFIF\0"), (0xEE, b"Adobe"), (0xE2, b"ICC_PROFILE\0"), (0xED, b"Photoshop 3.0\08BIM\0\0"), (0xF3, b"?")],
)
def test_a_jpegs_broken_segments_are_passed_over(marker, content):
    data = encoded("JPEG", exif=exif())
    assert pixels(with_segment(data, marker, content)) == pixels(data)


@pytest.mark.parametrize("at", [33, -12])
@pytest.mark.parametrize(
    ("kind", "content", "checksum"),
    [
        (b"iCCP", b"big\0\0" + zlib.compress(bytes(2**21)), None),
        (b"zTXt", b"workflow\0\0" + zlib.compress(bytes(2**21)), None),
        (b"zTXt", b"note\0\7", None),
        (b"tEXt", b"note\0text", 0),
        (b"pHYs", b"\1", None),
        (b"gAMA", b"", None),
        (b"tRNS", b"\1", None),
        (b"acTL", b"\1", None),
        (b"t\0\0t", b"", None),
    ],
    ids=range(9),
)
def test_a_pngs_broken_or_huge_chunks_are_passed_over(kind, content, checksum, at):
    data = encoded("PNG", exif=exif())
    assert pixels(with_chunk(data, kind, content, at, checksum)) == pixels(data)
    assert (PngImagePlugin.MAX_TEXT_CHUNK, ImageFile.LOAD_TRUNCATED_IMAGES) == (2**20, False)


def test_a_mended_png_keeps_its_transparency():
    Image.new("P", (8, 8)).save(file := io.BytesIO(), "PNG", transparency=0)
    assert pixels(with_chunk(file.getvalue(), b"pHYs", b"\1"))[0][0] == [255, 255, 255]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_any_bytes_in_the_place_of_the_metadata_leave_the_pixels(format):
    metadata = Image.Exif()
    metadata[305] = "An editor with a long name"
    data = encoded(format, exif=metadata.tobytes(), xmp=XMP)
    block, expected = metadata.tobytes()[6:], np.sort(pixels(data), None).tolist()
    assert block in data

    @given(st.integers(0, len(block) - 1), st.binary(min_size=1, max_size=len(block)))
    def check(start, damage):
        damaged = (block[:start] + damage + block[start + len(damage) :])[: len(block)]
        assert np.sort(load_image(data.replace(block, damaged)), None).tolist() == expected  # It may be turned.

    check()


@pytest.mark.parametrize(
    ("format", "options", "tail"),
    [
        ("JPEG", {}, 2),
        ("JPEG", {"progressive": True}, 2),
        ("JPEG", {"restart_marker_blocks": 1}, 2),
        ("PNG", {}, 20),
        ("GIF", {}, 2),
    ],
)
def test_what_follows_the_last_pixel_may_be_missing_and_no_more(format, options, tail):
    data = encoded(format, **options)
    for missing in range(1, tail + 1):
        assert pixels(data[:-missing]) == pixels(data), missing
    for missing in range(tail + 8, tail + 60):
        with pytest.raises(TTLLCapError, match="can't be read|not an image"):
            load_image(data[:-missing])


def test_a_jpeg_that_is_cut_at_a_restart_marker_is_refused():
    data = encoded("JPEG", restart_marker_blocks=1)
    for end in range(3):
        with pytest.raises(TTLLCapError, match="truncated"):
            load_image(data[: data.rindex(b"\xff\xd3") + end])


@pytest.mark.parametrize("ending", [bytes(100), b"\xff\x02junk", b"\xff\xd8\xff\xe0", b"\xff\xe1\x7f\xff"])
def test_a_jpeg_may_end_in_anything(ending):
    data = encoded("JPEG")
    assert pixels(data[:-2] + ending) == pixels(data)
