import os
import re
from pathlib import Path

import pytest
from outputs import figures, read_captions, write_sidecar

from ttllcap_hf import TTLLCapError
from ttllcap_hf.library.gallery import Gallery


def said():
    return {name: [part.text_content() for part in caption][:-1] for name, caption in figures().items()}


def thumbnails():
    return dict(pair[::-1] for pair in re.findall('base64,(.*?)" alt="(.*?)"', Path("out").read_text()))


@pytest.fixture(autouse=True)
def photos(add_photos):
    add_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg")


def test_it_shows_sidecars_marks_the_unsure_and_says_what_made_each(write, accept):
    flags = {"confidences": {"b.jpg": 0.499}, "model": "someone/<best>"}
    write("txt", paths=["photos/b.jpg"], **flags | {"confidences": {"photos/b.jpg": 0.499}})
    Path("photos/a.txt").write_text("\ufeffCorrected <b>\r\n")
    write_sidecar(Path("photos/c.xmp"), "Earlier")
    accept("c.jpg", "Pixel")
    Path("photos/d.txt").touch()
    assert write("html", "out", **flags) == ["d.jpg"]
    assert said() == {
        "a.jpg": ["Corrected <b>", "From the .txt sidecar."],
        "b.jpg": [
            "new",
            "Unsure Written by the model someone/<best>, with a confidence of 49%. From the .txt sidecar.",
        ],
        "c.jpg": ["Pixel", "Checked by a person.", "Earlier", "From the .xmp sidecar."],
        "d.jpg": ["new", "Written by the model someone/<best>, with a confidence of 90%."],
    }
    assert dict(Gallery.captions(Path("out"))) == read_captions("html")


def test_it_names_a_model_without_its_folders(write, tmp_path):
    write("html", "out", add_captions=str(tmp_path / "photos"))
    assert "the starter model with photos," in said()["a.jpg"][1] and str(tmp_path) not in Path("out").read_text()


def test_each_run_shows_what_is_there_and_captions_only_what_is_new(write, add_photos, accept, windows_rules):
    write("html", "out", text="was {name}")
    before = thumbnails()
    os.remove("photos/a.jpg")
    add_photos("c.jpg")
    Path("photos/d.txt").write_text("Typed")
    assert write("html", "out", exclude=["b.jpg"]) == ["c.jpg"]
    assert read_captions("html") == {"c.jpg": "new", "d.jpg": "Typed"}
    assert set(thumbnails().values()) & set(before.values()) == {before["d.jpg"]}
    assert "b.jpg" not in Path("out").read_text() + Path(".ttllcap.out.log").read_text()
    os.remove("photos/d.txt")
    assert write("html", "out") == ["b.jpg"] and read_captions("html")["d.jpg"] == "was d.jpg"


def test_it_shows_no_sidecar_that_was_written_for_another_photo(write, add_photos, accept):
    accept("a.jpg", "Our daughter", "txt")
    add_photos("a.jpg")
    write("html", "out")
    assert "daughter" not in Path("out").read_text() and Path("photos/a.txt").exists()


def test_a_caption_that_was_typed_into_the_page_is_saved(write):
    write("html", "out", text="first")
    Path("out").write_text(Path("out").read_text().replace("first", "typed here", 1))
    write("html", "out")
    assert Path(".ttllcap.out.replaced.txt").read_text() == "a.jpg\ttyped here\n"


def test_an_uncaptioned_photo_has_one_figure_until_it_gets_a_caption(write):
    for _ in range(2):
        write("html", "out", confidences={"a.jpg": 0.1}, min_confidence=0.5)
        assert said()["a.jpg"] == ["Unsure No caption from the starter model."]
    assert write("html", "out") == ["a.jpg"] and Path("out").read_text().count("<figure") == 4
    assert not Path(".ttllcap.out.replaced.txt").exists()


def test_a_sidecar_that_cannot_be_read_is_named_and_the_model_speaks(write, caplog):
    Path("photos/a.txt").write_bytes(b"caf\xe9")
    Path("photos/b.jpg.xmp").write_text("<x:xmpmeta")
    Path("photos/c.txt").write_text("word " * 9999)
    write("html", "out")
    assert set(read_captions("html").values()) == {"new"}
    assert all(cause in caplog.text for cause in ("not UTF-8", "damaged or not XMP", "10,000 characters"))


def test_another_page_and_half_of_one_are_not_read(write):
    write("html", "out")
    page = Path("out").read_text()
    for text, message in ((page[:-50], "is cut off"), ("<!DOCTYPE html><p>A dog</p>", "is not a gallery")):
        Path("out").write_text(text)
        with pytest.raises(TTLLCapError, match=message):
            list(Gallery.captions(Path("out")))


def test_its_log_keeps_no_caption_of_a_replaced_photo_or_from_earlier_corrections(write, add_photos):
    write("html", "out", text="Uncle Bob", corrections="photos")
    write("txt"), write("html", "out")
    assert "Bob" not in Path(".ttllcap.out.log").read_text()
    os.remove("photos/a.txt")
    write("html", "out", text="Aunt {name}")
    add_photos("a.jpg")
    write("txt"), write("html", "out")
    assert "Aunt a.jpg" not in Path(".ttllcap.out.log").read_text()
    write("html", "out", exclude=["b.jpg"])
    assert "b.jpg" not in Path(".ttllcap.out.log").read_text()
