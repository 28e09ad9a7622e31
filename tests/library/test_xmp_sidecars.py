import os
import shutil
import sys
from pathlib import Path

import pytest
from outputs import exiftool, write_sidecar, xmp_tags
from PIL import Image
from raw_files import red_and_blue, write_dng

from ttllcap_hf.library.xmp import read_sidecar


def sidecars():
    return {path.name: read_sidecar(path).description for path in Path("photos").glob("*.[xX][mM][pP]")}


def test_overwrite_replaces_only_what_is_the_models(add_photos, write, caplog):
    add_photos("a.jpg", "b.jpg", "c.jpg", "empty.jpg")
    exiftool("photos/a.jpg.xmp", "-Rating=5", "-Description=Mine")
    write_sidecar(Path("photos/b.jpg.XMP"), "Mine", ["Ann"])
    Path("photos/empty.jpg.xmp").touch()
    untouched = {path: path.read_bytes() for path in [*Path("photos").glob("*.jpg"), Path("photos/b.jpg.XMP")]}
    assert write("xmp") == ["a.jpg", "c.jpg", "empty.jpg"] and "got only keywords: 1." in caplog.text
    assert sidecars() == {"a.jpg.xmp": "Mine", "b.jpg.XMP": "Mine", "c.jpg.xmp": "new", "empty.jpg.xmp": "new"}
    assert write("xmp") == [] and untouched == {path: path.read_bytes() for path in untouched}
    write("xmp", text="again", overwrite=True, tags=["sand"])
    assert sidecars() == {"a.jpg.xmp": "Mine", "b.jpg.XMP": "Mine", "c.jpg.xmp": "again", "empty.jpg.xmp": "again"}
    assert xmp_tags("photos/b.jpg.XMP")["Subject"] == ["Ann", "sand"]
    assert xmp_tags("photos/a.jpg.xmp").items() >= {"Rating": 5, "Subject": ["sand"]}.items()


def test_the_sidecar_itself_tells_that_a_description_is_the_models(add_photos, write):
    add_photos("a.jpg")
    write("xmp")
    shutil.rmtree("photos/.ttllcap")
    write("xmp", text="again", overwrite=True)
    assert sidecars() == {"a.jpg.xmp": "again"}


def test_a_new_sidecar_hides_nothing_that_the_photo_holds(add_photos, write):
    add_photos("b.jpg")
    Image.new("RGB", (16, 16)).save("photos/a.jpg")
    held = ["-XMP:Description=Mine", "-XMP:Subject=Ann", "-HierarchicalSubject=People|Ann"]
    exiftool("photos/a.jpg", "-overwrite_original", *held)
    Image.new("RGB", (16, 16), "red").save("photos/b.jpg", xmp=b"<x:xmpmeta")
    write("xmp", overwrite=True)
    assert sidecars() == {"a.jpg.xmp": "Mine", "b.jpg.xmp": "new"}
    found = xmp_tags("photos/a.jpg.xmp")
    assert (found["Subject"], found["HierarchicalSubject"]) == (["Ann", "beach", "dog"], ["People|Ann", "beach", "dog"])


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_damaged_sidecar_is_named_and_kept_and_the_rest_are_done(add_photos, write, caplog, overwrite):
    add_photos("a.jpg", "b.jpg")
    Path("photos/a.jpg.xmp").write_text("<x:xmpmeta")
    assert write("xmp", overwrite=overwrite, status=1) == ["b.jpg"]
    assert Path("photos/a.jpg.xmp").read_text() == "<x:xmpmeta" and "a.jpg.xmp (it is damaged" in caplog.text


def test_an_edit_made_during_an_overwrite_is_kept(add_photos, write):
    add_photos("a.jpg")
    write("xmp", overwrite=True, meanwhile=lambda: write_sidecar(Path("photos/a.jpg.xmp"), "Mine"))
    assert sidecars() == {"a.jpg.xmp": "Mine"}


@pytest.fixture
def pair(add_photos):
    add_photos("a.jpg")
    write_dng(Path("photos/a.DNG"), red_and_blue())
    Path("photos/b.dng").write_bytes(Path("photos/a.DNG").read_bytes() + b"no copy")


@pytest.mark.parametrize(("format", "flags"), [("xmp", {"lightroom": True}), ("txt", {})])
def test_a_raw_file_and_its_jpeg_share_a_short_sidecar(pair, write, accept, caplog, format, flags):
    assert write(format, **flags) == ["a.jpg", "b.dng"] and write(format, **flags) == []
    assert sorted(path.name for path in Path("photos").glob(f"*.{format}")) == [f"a.{format}", f"b.{format}"]
    assert "photo of the same name: 1." in caplog.text
    accept("a.DNG", "Mine")
    write(format, overwrite=True, **flags)
    assert "Mine" in Path(f"photos/a.{format}").read_text()


def test_a_short_sidecar_is_written_into_and_never_hidden(pair, add_photos, write):
    add_photos("c.jpg", "d.jpg", "d.png")
    for name in ("b.xmp", "c.xmp", "d.xmp"):
        exiftool(f"photos/{name}", "-Rating=4")
    write("xmp")
    written = ["a.jpg.xmp", "a.DNG.xmp", "b.xmp", "c.xmp", "d.jpg.xmp", "d.png.xmp"]
    assert sidecars() == dict.fromkeys(written, "new") | {"d.xmp": None}
    assert {xmp_tags(f"photos/{name}")["Rating"] for name in written[2:]} == {4} and write("xmp") == []


def test_other_twins_leave_the_short_name_to_the_raw_file(pair, add_photos, write):
    add_photos("a.tif")
    with pytest.warns(UserWarning, match="'a.jpg', 'a.tif' would share"):
        write("xmp", lightroom=True)
    assert sidecars().keys() == {"a.xmp", "a.jpg.xmp", "a.tif.xmp", "b.xmp"}


def test_what_is_passed_over_is_counted_in_one_line(pair, add_photos, write, caplog, monkeypatch):
    add_photos("@eaDir/a.jpg/SYNOPHOTO_THUMB_XL.jpg", "private/c.jpg", "clip.mov")
    assert write("metadata", exclude=["private"]) == ["a.jpg"] and "2 camera RAW files (not for this" in caplog.text
    os.remove("photos/metadata.jsonl")
    monkeypatch.setitem(sys.modules, "rawpy", None)
    caplog.clear()
    with pytest.warns(UserWarning, match="--exclude 'typo' matches nothing"):
        assert write("txt", exclude=["private", "typo"]) == ["a.jpg"]
    assert set(caplog.messages) == {
        'Passed over: 2 camera RAW files (needs `pip install ".[raw]"` in a clone), '
        "1 thumbnail or bin folder, 1 by --exclude, 1 .mov."
    }


def test_a_photo_that_has_no_tags_is_not_captioned_again(add_photos, write):
    add_photos("a.jpg")
    assert write("xmp", tags=[]) == ["a.jpg"] and write("xmp") == []


def test_an_empty_caption_does_not_hide_the_photos_own(add_photos, write):
    add_photos("a.jpg", format="JPEG")
    exiftool("photos/a.jpg", "-overwrite_original", "-XMP:Description=Mine")
    write("xmp", text="", tags=[])
    assert sidecars() == {"a.jpg.xmp": "Mine"}


@pytest.mark.parametrize("holder", ["a.jpg", "a.jpg.xmp"])
def test_the_owners_description_gives_way_only_to_their_own_words_with_overwrite(add_photos, write, accept, holder):
    add_photos("a.jpg", format="JPEG")
    write_sidecar(Path("photos", holder), "Mine")
    write("txt", text="ohwx, a dog")
    accept("a.jpg", "ohwx, a dog", "txt")
    write("xmp"), write("xmp", overwrite=True)
    assert sidecars() == {"a.jpg.xmp": "Mine"}
    accept("a.jpg", "Pixel", "txt")
    write("xmp")
    assert sidecars() == {"a.jpg.xmp": "Mine"}
    write("xmp", overwrite=True)
    assert sidecars() == {"a.jpg.xmp": "Pixel"}
