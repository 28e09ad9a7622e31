import io
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from world import SEED

from ttllcap_hf.photos.images import load_image
from ttllcap_hf.photos.search import find_images
from ttllcap_hf.photos.segments import coarse_scans
from ttllcap_hf.support.errors import TTLLCapError

WHITE = (255, 255, 255)


def encoded(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def noise():
    return Image.fromarray(np.random.default_rng(SEED).integers(0, 256, (64, 64, 3), dtype=np.uint8))


def jpeg_claiming(width, height):
    """A small JPEG whose header states another size."""
    data = encoded(Image.new("L", (8, 8)), "JPEG")
    start = data.index(b"\xff\xc0") + 5
    return data[:start] + struct.pack(">HH", height, width) + data[start + 4 :]


def names(*paths):
    return [name for _, name in find_images(paths)]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/z.JPG", "a/b/c.webp", "a/1.png", "a/.x.jpg", "a/.git/y.jpg", "a/n.pdf", "b/1.png", "none/n.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_folder_is_walked_in_order(tree):
    Path("a/b/up").symlink_to("..")
    assert list(find_images(["a"])) == [(Path("a", name), name) for name in ("1.png", "b/c.webp", "z.JPG")]


def test_names_stay_distinct(tree):
    assert names("b", "a/", "a/b") == ["b/1.png", "a/1.png", "a/b/c.webp", "a/z.JPG"]
    assert names("./b/1.png") == ["./b/1.png"]


@pytest.mark.parametrize(("path", "message"), [("gone", "gone does not exist"), ("none", "none holds no images")])
def test_bad_path_fails_before_the_first_image(tree, path, message):
    with pytest.raises(TTLLCapError, match=message):
        find_images(["a", path])


@pytest.mark.parametrize(
    ("mode", "colour", "format", "options", "expected"),
    [
        ("L", 100, "PNG", {}, (100, 100, 100)),
        ("1", 1, "BMP", {}, WHITE),
        ("RGBA", (0, 0, 0, 0), "PNG", {}, WHITE),
        ("RGBA", (255, 0, 0, 128), "PNG", {}, (255, 127, 127)),
        ("LA", (0, 0), "PNG", {}, WHITE),
        ("P", (9, 9, 9), "GIF", {"transparency": 0}, WHITE),
        ("RGB", (1, 2, 3), "PNG", {"transparency": (1, 2, 3)}, WHITE),
        ("I;16", 257 * 100, "PNG", {}, (100, 100, 100)),
        ("I;16", 257 * 100, "PNG", {"transparency": 257 * 100}, WHITE),
        ("I;16B", 257 * 100, "TIFF", {}, (100, 100, 100)),
        ("I", 257 * 100, "TIFF", {}, (100, 100, 100)),
        ("F", 0.2, "TIFF", {}, (51, 51, 51)),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("CMYK", (0, 255, 255, 0), "TIFF", {}, (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "WEBP", {}, WHITE),
        ("RGBA", (0, 0, 0, 0), "AVIF", {}, WHITE),
        ("RGBA", (0, 0, 0, 0), "HEIF", {"quality": -1}, WHITE),
        ("L", 100, "HEIF", {"quality": -1}, (100, 100, 100)),
        ("I;16", 257 * 100, "HEIF", {"quality": -1}, (100, 100, 100)),
    ],
)
def test_modes_become_rgb(tmp_path, mode, colour, format, options, expected):
    path = tmp_path / "misnamed.jpg"
    path.write_bytes(encoded(Image.new(mode, (8, 8), colour), format, **options))
    with Image.open(path) as opened:
        for image in (load_image(path), load_image(opened)):
            assert (image.mode, image.getpixel((0, 0))) == ("RGB", expected)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_exif_rotation_is_applied_once(tmp_path, format):
    photo, exif = Image.new("L", (32, 16)), Image.Exif()
    photo.paste(255, (0, 0, 16, 16))
    exif[0x0112] = 6
    photo.save(tmp_path / "a", format, exif=exif.tobytes())
    with (tmp_path / "a").open("rb") as file, Image.open(file) as opened:
        for upright in (load_image(load_image(tmp_path / "a")), load_image(opened)):
            assert upright.size == (16, 32)
            assert upright.getpixel((8, 4)) + upright.getpixel((8, 28)) == pytest.approx(WHITE + (0, 0, 0), abs=5)


@pytest.mark.parametrize(
    ("side", "size"), [(None, (1200, 800)), (100, (150, 100)), (101, (300, 200)), (401, (1200, 800))]
)
def test_large_jpeg_is_decoded_at_the_smallest_scale_that_covers_the_side(tmp_path, side, size):
    Image.new("RGB", (1200, 800)).save(tmp_path / "a.jpg")
    assert load_image(tmp_path / "a.jpg", shortest_side=side).size == size


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_progressive_jpeg_looks_the_same_at_an_eighth_without_its_fine_scans(mode):
    photo, exif = noise().resize((640, 480), Image.Resampling.BICUBIC).convert(mode), Image.Exif()
    exif[0x0112] = 6
    plain, progressive = (encoded(photo, "JPEG", quality=92, progressive=flag, exif=exif) for flag in (False, True))
    expected, found = (np.asarray(load_image(data, shortest_side=60), int) for data in (plain, progressive))
    assert found.shape == (80, 60, 3) and abs(found - expected).mean() < 1.5
    assert coarse_scans(progressive).count(b"\xff\xda") < 0.7 * progressive.count(b"\xff\xda")
    with pytest.raises(TTLLCapError, match="truncated"):
        load_image(progressive[:2000], shortest_side=60)


def test_200_megapixels_are_allowed(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg_claiming(16320, 12240))
    assert load_image(tmp_path / "a.jpg", shortest_side=224).size == (2040, 1530)


def test_callers_image_is_shared_by_threads_and_left_alone():
    data = encoded(noise(), "JPEG")
    shared, expected = Image.open(io.BytesIO(data)), Image.open(io.BytesIO(data)).tobytes()
    with ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(lambda image: load_image(image, shortest_side=4), [shared] * 8))
    assert {image.tobytes() for image in loaded} == {expected}
    loaded[0].paste(0, (0, 0, 64, 64))
    assert shared.tobytes() == expected


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty or not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n", "empty or not an image"),
        (b"\xff\xd8\xff", "can't be read"),
        (encoded(noise(), "JPEG")[:-600], "truncated"),
        (encoded(noise(), "PNG")[:-600], "truncated"),
        (encoded(noise(), "HEIF")[:-600], "can't be read|not an image"),
        (jpeg_claiming(16000, 16000), "250 megapixels"),
        (b"P5 16000 16000 255\n", "too many pixels"),
        (encoded(Image.new("L", (1, 101)), "PNG"), "100:1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named(tmp_path, data, message):
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(TTLLCapError, match=f"a.jpg .*{message}"):
        load_image(tmp_path / "a.jpg")


def test_only_local_files_and_sane_images_load(tmp_path):
    for source, message in [
        ("http://127.0.0.1/a.jpg", "does not exist"),
        (tmp_path, "is not a file"),
        (Image.new("RGB", (0, 0)), "The image is 0 x 0"),
    ]:
        with pytest.raises(TTLLCapError, match=message):
            load_image(source)
