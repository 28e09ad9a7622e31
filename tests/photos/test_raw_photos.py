import os
import sys

import numpy as np
import pytest
from raw_files import red_and_blue, write_dng

from ttllcap_hf.photos.images import load_image
from ttllcap_hf.photos.search import find_images
from ttllcap_hf.support.errors import TTLLCapError

RED, GREEN, BLUE = range(3)


def colours(image):
    """At the top left and the bottom right."""
    return np.asarray(image)[[4, -4], [4, -4]].argmax(1).tolist()


@pytest.mark.parametrize("name", ["a.DNG", "写真.dng", os.fsdecode(b"\xff.dng")], ids=range(3))
@pytest.mark.parametrize(
    ("orientation", "size", "expected"),
    [(1, (120, 80), [RED, BLUE]), (6, (80, 120), [RED, BLUE]), (8, (80, 120), [BLUE, RED])],
)
def test_the_preview_is_read_small_and_upright(tmp_path, name, orientation, size, expected):
    image = load_image(write_dng(tmp_path / name, red_and_blue(), orientation), shortest_side=80)
    assert (image.size, colours(image)) == (size, expected)


@pytest.mark.parametrize("preview", [None, red_and_blue().resize((160, 120))], ids=["none", "thumbnail"])
def test_a_file_without_a_fair_preview_is_developed(tmp_path, preview):
    image = load_image(write_dng(tmp_path / "a.dng", preview, orientation=6))
    assert (image.size, colours(image)) == ((32, 48), [GREEN, GREEN])


@pytest.mark.parametrize(("preview", "size"), [(None, (48, 32)), (red_and_blue(), (480, 320))], ids=range(2))
def test_a_sidecar_replaces_the_cameras_orientation(tmp_path, preview, size):
    (tmp_path / "a.xmp").write_text('<a xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="1"/>')
    (tmp_path / "a.jpg").touch()
    assert load_image(write_dng(tmp_path / "a.dng", preview, orientation=6)).size == size


@pytest.mark.parametrize("content", [b"", b"II*\0" + bytes(5000)], ids=["empty", "zeros"])
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "a.nef").write_bytes(content)
    with pytest.raises(TTLLCapError, match="a.nef is damaged"):
        load_image(tmp_path / "a.nef")


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    path = write_dng(tmp_path / "a.dng", red_and_blue())
    assert list(find_images([tmp_path])) == [(path, "a.dng")]
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(TTLLCapError, match=r"no images \(passed over: 1 camera RAW.*\[raw\]"):
        find_images([tmp_path])
    (tmp_path / "a.cr3").write_bytes(b"\0\0\0\x18ftypcrx ")
    with pytest.raises(TTLLCapError, match=r"a.cr3 is a camera's RAW file.*\[raw\]"):
        load_image(tmp_path / "a.cr3")
