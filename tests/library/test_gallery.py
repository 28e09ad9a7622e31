from pathlib import Path

import pytest
from outputs import figures, read_captions, write_sidecar


def said():
    return {name: [part.text_content() for part in caption][:-1] for name, caption in figures().items()}


@pytest.fixture(autouse=True)
def photos(add_photos):
    add_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg")


def test_it_shows_sidecars_marks_the_unsure_and_says_what_made_each(write, accept):
    Path("photos/a.txt").write_text("\ufeffCorrected <b>\r\n")
    Path("photos/b.txt").write_text("new\n")
    write_sidecar(Path("photos/c.xmp"), "Earlier")
    accept("c.jpg", "Pixel")
    Path("photos/d.txt").touch()
    write("html", "out", confidences={"a.jpg": 0.1, "b.jpg": 0.499}, model="someone/<best>")
    assert said() == {
        "a.jpg": ["Corrected <b>", "From the .txt sidecar."],
        "b.jpg": [
            "new",
            "Unsure Written by the model someone/<best>, with a confidence of 49%. From the .txt sidecar.",
        ],
        "c.jpg": ["Pixel", "Accepted by a person.", "Earlier", "From the .xmp sidecar."],
        "d.jpg": ["new", "Written by the model someone/<best>, with a confidence of 90%."],
    }


def test_it_names_a_model_without_its_folders(write, tmp_path):
    write("html", "out", add_captions=str(tmp_path / "photos"))
    assert "the starter model with photos," in said()["a.jpg"][1] and str(tmp_path) not in Path("out").read_text()


def test_a_rerun_brings_in_corrections_without_a_model(write, accept, windows_rules):
    write("html", "out", confidences=dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], 0.1))
    before = said()
    write("txt")
    write_sidecar(Path("photos/a.jpg.xmp"), "Pixel\nat home")
    Path("photos/a.txt").unlink()
    accept("b.jpg", "new")
    assert write("html", "out") == []
    corrected = {"a.jpg": ["Pixel\nat home", "From the .xmp sidecar."], "b.jpg": ["new", "Accepted by a person."]}
    assert said() == before | corrected
    inode = Path("out").stat().st_ino
    assert write("html", "out") == [] and Path("out").stat().st_ino == inode


def test_a_caption_that_was_edited_in_the_page_stays_with_a_warning(write):
    write("html", "out", text="first")
    Path("out").write_text(Path("out").read_text().replace("first", "typed here", 1))
    for name in "ab":
        Path(f"photos/{name}.txt").write_text("sidecar")
    with pytest.warns(UserWarning, match="lacks the corrections of 'a.jpg'; pass --overwrite"):
        write("html", "out")
    assert list(read_captions("html").values()) == ["typed here", "sidecar", "first", "first"]


def test_an_uncaptioned_photo_has_one_figure_until_it_gets_a_caption(write):
    for _ in range(2):
        write("html", "out", confidences={"a.jpg": 0.1}, min_confidence=0.5)
        assert said()["a.jpg"] == ["Unsure No caption from the starter model."]
    assert write("html", "out") == ["a.jpg"] and Path("out").read_text().count("<figure") == 4


def test_a_sidecar_that_cannot_be_read_is_named_and_the_model_speaks(write, caplog):
    Path("photos/a.txt").write_bytes(b"caf\xe9")
    Path("photos/b.jpg.xmp").write_text("<x:xmpmeta")
    Path("photos/c.txt").write_text("word " * 9999)
    write("html", "out")
    assert set(read_captions("html").values()) == {"new"}
    assert all(cause in caplog.text for cause in ("not UTF-8", "damaged or not XMP", "10,000 characters"))
