"""A photo is loaded as a viewer shows it: turned by its sidecar, in true colours, and with something to see."""

import io
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageEnhance
from world import SEED

from ttllcap_hf.photos.images import load_image, thumbnail
from ttllcap_hf.photos.search import find_images
from ttllcap_hf.support.errors import TTLLCapError

PHOTO = Image.fromarray(np.random.default_rng(SEED).integers(0, 256, (4, 6, 3), dtype=np.uint8)).resize((96, 64), 0)
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:tiff="http://ns.adobe.com/tiff/1.0/" {}</rdf:Description></rdf:RDF></x:xmpmeta>"""
D50 = (0.9642, 1, 0.8249)


def encoded(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def error(found, expected):
    assert found.size == expected.size
    return abs(np.asarray(found, int) - np.asarray(expected.convert("RGB"))).mean()


def save_sideways(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PHOTO.save(path, exif=exif.tobytes())
    return path


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "heic", "avif"])
@pytest.mark.parametrize(("orientation", "degrees"), [(1, 0), (3, 180), (6, 270), (8, 90)])
def test_a_sidecars_orientation_replaces_the_photos_own(tmp_path, suffix, orientation, degrees):
    (tmp_path / f"a.{suffix}.xmp").write_text(XMP.format(f"tiff:Orientation='{orientation}'>"))
    image = load_image(save_sideways(tmp_path / f"a.{suffix}"))
    assert error(image, PHOTO.rotate(degrees, expand=True)) < 10 and error(load_image(image), image) == 0


def test_which_sidecar_turns_a_photo(tmp_path):
    photo, sideways = save_sideways(tmp_path / "a.png"), PHOTO.rotate(270, expand=True)
    for says_nothing in (XMP.format(">"), XMP.format('tiff:Orientation="0">'), "<damaged", ""):
        (tmp_path / "a.png.xmp").write_text(says_nothing)
        assert error(load_image(photo), sideways) == 0
    (tmp_path / "a.XMP").write_text(XMP.format("><tiff:Orientation>3</tiff:Orientation>"))
    assert error(load_image(photo), PHOTO.rotate(180)) == 0
    (tmp_path / "a.NEF").touch()
    assert error(load_image(photo), sideways) == 0
    (tmp_path / "a.png.xmp").write_text(XMP.format('tiff:Orientation="1">'))
    assert error(load_image(photo), PHOTO) == 0


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_gives_a_frame_that_shows_something(format):
    def shown(first, *others):
        return load_image(encoded(first, format, save_all=True, append_images=others, duration=50, quality=95))

    fading_in = [ImageEnhance.Brightness(PHOTO).enhance(share) for share in (0, 0.05, 0.3, 1, 0)]
    assert error(shown(*fading_in), PHOTO) < 10
    assert error(shown(Image.new("RGB", PHOTO.size, "white"), PHOTO), PHOTO) < 10
    assert error(shown(PHOTO, ImageEnhance.Contrast(PHOTO.rotate(180)).enhance(3)), PHOTO) < 10


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(
    ("inks", "ground"),
    [
        (["white"], 0),
        (["yellow"], 0),
        (["white", "red"], 0),
        (["black"], 255),
        (["red"], 255),
        (["white", "black"], 128),
    ],
)
def test_transparency_gets_a_ground_that_contrasts(mode, inks, ground):
    drawing = Image.new("RGBA", (1200, 600))
    for at, ink in enumerate(inks):
        ImageDraw.Draw(drawing).ellipse((600 * at + 50, 50, 600 * at + 550, 550), outline=ink, width=2)
    assert load_image(encoded(drawing.convert(mode), "PNG")).getpixel((0, 0)) == (ground,) * 3


def numbers(*values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def profile(space, connection, **tags):
    tags["wtpt"] = b"XYZ \0\0\0\0" + numbers(*D50)
    start, table, body = 132 + 12 * len(tags), b"", b""
    for name, content in tags.items():
        table += struct.pack(">4sII", name.encode(), start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI4s4s4s12x4s28x", start + len(body), 0x02100000, b"mntr", space, connection, b"acsp")
    return (header + numbers(*D50)).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def curve(gamma):
    return b"curv" + struct.pack(">4xIH", 1, round(gamma * 256))


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PRIMARIES = {"r": (0.7977, 0.288, 0), "g": (0.1352, 0.7119, 0), "b": (0.0313, 0.0001, 0.8249)}
PROPHOTO = profile(
    b"RGB ",
    b"XYZ ",
    **{f"{name}XYZ": b"XYZ \0\0\0\0" + numbers(*primary) for name, primary in PRIMARIES.items()},
    **{f"{name}TRC": curve(1.8) for name in PRIMARIES},
)


@pytest.mark.parametrize(("format", "mode"), [("JPEG", "RGB"), ("PNG", "RGBA"), ("TIFF", "RGB"), ("WEBP", "RGB")])
def test_a_wide_profile_is_converted_once(format, mode):
    wide = ImageCms.profileToProfile(PHOTO, io.BytesIO(SRGB), io.BytesIO(PROPHOTO))
    options = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}.get(format, {})
    image = load_image(encoded(wide.convert(mode), format, icc_profile=PROPHOTO, **options))
    assert error(image, PHOTO) < 3 < 15 < error(wide, PHOTO) and error(load_image(image), image) == 0


def test_profiles_of_grey_and_of_inks_are_converted():
    linear = profile(b"GRAY", b"XYZ ", kTRC=curve(1))
    grey = load_image(encoded(Image.new("L", (8, 8), 55), "PNG", icc_profile=linear))
    assert grey.getpixel((0, 0)) == pytest.approx((128,) * 3, abs=2)
    # A press on which every mix of inks gives grey.
    table = b"mft1\0\0\0\0\4\3\2\0" + numbers(*np.eye(3).flat) + bytes(range(256)) * 4 + bytes([137, 128, 128]) * 16
    press = profile(b"CMYK", b"Lab ", A2B0=table + bytes(range(256)) * 3)
    printed = load_image(encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG", icc_profile=press))
    assert np.ptp(printed.getpixel((0, 0))) <= 3


@pytest.mark.parametrize("icc", [SRGB, b"damaged", profile(b"GRAY", b"XYZ ", kTRC=curve(1))], ids=range(3))
def test_srgb_and_unusable_profiles_change_no_pixel(icc):
    assert error(load_image(encoded(PHOTO, "PNG", icc_profile=icc)), PHOTO) == 0


def tiff(values):
    """Uncompressed, with the depth and the channels of `values`."""
    height, width, channels = values.shape
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 1, 262: 1 if channels == 1 else 2, 273: 8}
    tags |= {277: channels, 278: height, 279: values.nbytes, 339: 3 if values.dtype.kind == "f" else 1}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + values.nbytes) + values.tobytes() + b"\12\0" + entries + bytes(4)


@pytest.mark.parametrize(
    ("kind", "white", "channels"),
    [("<u2", 65535, 3), ("<u2", 65535, 1), ("<u2", 4095, 1), ("<u4", 2**32 - 1, 1), ("<f4", 1, 1), ("<f4", 2.5, 1)],
)
def test_deep_tiffs_keep_their_shades(kind, white, channels):
    ramp = np.broadcast_to(np.linspace(0, 1, 16)[:, None, None], (16, 16, channels))
    assert abs(np.asarray(load_image(tiff((ramp * white).astype(kind)))) - ramp * 255).max() <= 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tif", tiff(np.ones((8, 8, 3), "<f4")), "32-bit floating-point channels"),
        ("a.tif", tiff(np.ones((8, 8, 3), "<f2")), "16-bit floating-point channels"),
        ("a.tif", tiff(np.ones((8, 8, 3), "<u4")), "32-bit channels"),
        ("a.jxl", b"\xff\x0a" + bytes(50), "JPEG XL"),
        ("a.JXL", b"\0\0\0\x0cJXL \r\n\x87\n" + bytes(50), "JPEG XL"),
    ],
    ids=range(5),
)
def test_a_photo_of_a_kind_that_is_not_read_is_found_and_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    ((path, _),) = find_images([tmp_path])
    with pytest.raises(TTLLCapError, match=f"{name} is .*{message}.*export it"):
        load_image(path)


def test_a_thumbnail_is_upright_and_carries_no_metadata(tmp_path):
    small = Image.open(io.BytesIO(thumbnail(save_sideways(tmp_path / "a.png"), 48)))
    assert (small.format, small.size) == ("JPEG", (32, 48)) and not small.getexif()
    assert b"private" not in thumbnail(encoded(PHOTO, "JPEG", comment="private", xmp=b"private"), 48)
