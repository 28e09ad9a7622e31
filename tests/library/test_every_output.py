"""What holds in whichever format the captions are written."""

import json
from pathlib import Path

import pytest
from outputs import OUTPUTS, read_captions

from ttllcap_hf import TTLLCapError

AWKWARD = "=cmd|' /C x'!A0, <script>\"é\"</script> &amp; ]]></rdf:li>\r\nc.jpg\t\u2028@second line"
UNSURE = {"confidences": {"a.jpg": 0.25, "c.jpg": 0.45}, "min_confidence": 0.5}

every_format = pytest.mark.parametrize("format", OUTPUTS)


@pytest.fixture(autouse=True)
def three_photos(add_photos):
    add_photos("a.jpg", "b.jpg", "c.jpg")


@every_format
def test_markup_a_formula_and_line_breaks_stay_text(write, accept, format):
    accept("b.jpg", AWKWARD)
    write(*OUTPUTS[format], text=AWKWARD)
    one_line = " ".join(AWKWARD.split())
    flat = {"text": one_line, "txt": one_line, "csv": f"'{one_line}", "tsv": f"'{one_line}"}
    typed = "\n".join(AWKWARD.splitlines())
    expected = {"a.jpg": AWKWARD, "b.jpg": typed, "c.jpg": AWKWARD}
    assert read_captions(format) == {name: flat.get(format, text) for name, text in expected.items()}
    assert write(*OUTPUTS[format]) == []


@every_format
def test_unsure_photos_are_listed_and_tried_again(write, caplog, format):
    write(*OUTPUTS[format], **UNSURE)
    assert read_captions(format) == {"b.jpg": "new"}
    assert caplog.messages[-1].split() == ["0.450", "photos/c.jpg"] and "2 of 3 images are below" in caplog.text
    assert write(*OUTPUTS[format], text="later", **UNSURE | {"min_confidence": 0.4}) == ["a.jpg", "c.jpg"]
    assert read_captions(format) == {"b.jpg": "new", "c.jpg": "later"}


@pytest.mark.parametrize("format", ["csv", "html", "txt"])
def test_a_continued_run_remembers_the_unsure(write, caplog, format):
    with pytest.raises(KeyboardInterrupt):
        write(*OUTPUTS[format], stop_after=2, overwrite=True, **UNSURE)
    assert write(*OUTPUTS[format], overwrite=True, **UNSURE) == ["c.jpg"] and read_captions(format) == {"b.jpg": "new"}
    assert {"  0.250  photos/a.jpg", "  0.450  photos/c.jpg"} < set(caplog.messages)
    assert "1 of 3 images already have" in caplog.text


def test_if_all_are_unsure_no_file_is_written_and_stdout_is_whole(write, caplog, capsys):
    write("text", "out", min_confidence=1)
    assert "out is not written" in caplog.text and not list(Path().glob("out*"))
    write("coco", min_confidence=1)
    assert json.loads(capsys.readouterr().out) == []


@every_format
def test_accepted_captions_survive_overwrite_and_min_confidence(write, accept, caplog, format):
    write(*OUTPUTS[format], text="old")
    accept("a.jpg", "Our beagle Pixel.")
    write(*OUTPUTS[format], overwrite=True, confidences={"a.jpg": 0.1}, min_confidence=0.5)
    assert read_captions(format) == {"a.jpg": "Our beagle Pixel.", "b.jpg": "new", "c.jpg": "new"}
    assert "`ttllcap review`, and are kept: 1." in caplog.text and "below" not in caplog.text
    assert write(*OUTPUTS[format], overwrite=True) == ["a.jpg"] * (format == "xmp") + ["b.jpg", "c.jpg"]


EDITABLE = dict.fromkeys(("text", "jsonl", "csv", "coco"), "out")
EDITABLE |= {"metadata": "photos/metadata.jsonl", "txt": "photos/a.txt", "xmp": "photos/a.jpg.xmp"}


@pytest.mark.parametrize("format", EDITABLE)
@pytest.mark.parametrize("is_accepted_there", [True, False])
def test_an_edit_made_after_the_acceptance_survives_overwrite(write, accept, format, is_accepted_there):
    write(*OUTPUTS[format], text="old")
    accept("a.jpg", "Pixel", format if is_accepted_there else None)
    write(*OUTPUTS[format])
    for old, new in (("Pixel", "Pixel in Oslo"), ("Oslo", "Bergen")):
        file = Path(EDITABLE[format])
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
        write(*OUTPUTS[format], overwrite=True)
    assert read_captions(format) == {"a.jpg": "Pixel in Bergen", "b.jpg": "new", "c.jpg": "new"}


@every_format
def test_what_is_changed_in_a_review_reaches_another_format_and_leaves_it_when_undone(write, accept, format):
    write(*OUTPUTS[format], text="old")
    for text in ("first", "second"):
        accept("a.jpg", text, is_accepted=False)
        assert write(*OUTPUTS[format]) == [] and read_captions(format)["a.jpg"] == text
    accept(None, None), accept(None, None)
    write(*OUTPUTS[format], text="old")
    assert set(read_captions(format).values()) == {"old"}


@pytest.mark.parametrize("format", ["csv", "txt", "xmp"])
def test_overwrite_keeps_what_was_changed_but_not_accepted(write, accept, format):
    write(*OUTPUTS[format], text="old")
    accept("a.jpg", "replaced", format, is_accepted=False)
    write(*OUTPUTS[format], overwrite=True)
    assert read_captions(format) == {"a.jpg": "replaced", "b.jpg": "new", "c.jpg": "new"}


def test_a_step_on_the_xmp_leaves_the_acceptance_of_the_txt(write, accept):
    write("txt", text="old"), write("xmp", text="other")
    accept("a.jpg", "Pixel", "txt")
    accept("a.jpg", "other", "xmp")
    write("txt", overwrite=True)
    accept(None, None, "xmp")
    write("txt", overwrite=True), write("csv", "out")
    assert read_captions("txt")["a.jpg"] == read_captions("csv")["a.jpg"] == "Pixel"


@pytest.mark.parametrize("format", ["csv", "txt"])
def test_overwrite_saves_what_was_typed_by_hand(write, caplog, format):
    write(*OUTPUTS[format], text="old")
    file = Path(EDITABLE[format])
    file.write_text(file.read_text().replace("old", "By hand", 1))
    write(*OUTPUTS[format], overwrite=True)
    [saved] = Path().rglob("*.replaced.txt")
    assert saved.read_text() == "a.jpg\tBy hand\n" and saved.name in caplog.text
    assert set(read_captions(format).values()) == {"new"}


def test_an_accepted_sidecar_that_was_saved_in_another_encoding_is_left_alone(write, accept):
    accept("a.jpg", "cafe", "txt")
    Path("photos/a.txt").write_bytes(b"caf\xe9")
    write("txt", overwrite=True)
    assert Path("photos/a.txt").read_bytes() == b"caf\xe9"


def test_a_caption_accepted_during_a_first_run_counts(write, accept):
    write("csv", "out", meanwhile=lambda: accept("b.jpg", "mine"))
    assert read_captions("csv") == {"a.jpg": "new", "b.jpg": "mine", "c.jpg": "new"}


@pytest.mark.parametrize("format", EDITABLE)
def test_a_caption_accepted_during_the_run_counts(write, accept, format):
    write(*OUTPUTS[format], text="old")
    write(*OUTPUTS[format], overwrite=True, meanwhile=lambda: accept("b.jpg", "old", format))
    assert read_captions(format) == {"a.jpg": "new", "b.jpg": "old", "c.jpg": "new"}


def test_fast_is_refused_with_corrections(write):
    with pytest.raises(TTLLCapError, match="--fast.*--corrections"):
        write("txt", fast=True, corrections="photos")


def test_a_photo_that_is_named_alone_keeps_its_accepted_caption_in_details(write, accept):
    accept("a.jpg", "mine")
    assert write(None, "out", paths=["photos/a.jpg"], details=True) == []
    assert json.loads(Path("out").read_text()).items() >= {"caption": "mine", "confidence": 1, "tags": []}.items()


@pytest.mark.parametrize(
    ("reviewed", "name", "path"), [("shoot", "d.jpg", "photos"), ("photos", "link/d.jpg", "photos/link")]
)
def test_an_acceptance_counts_through_a_linked_folder(add_photos, write, accept, reviewed, name, path):
    add_photos("../shoot/d.jpg")
    Path("photos/link").symlink_to("../shoot")
    Path("shoot/d.txt").write_text("Pixel\n")
    accept(name, "Pixel", "txt", folder=reviewed)
    write("txt", paths=[path], overwrite=True)
    assert Path("shoot/d.txt").read_text() == "Pixel\n"


def test_a_reviewed_file_that_a_spreadsheet_saved_in_another_encoding_is_left_alone(write, accept):
    write("csv", "out")
    accept("a.jpg", "cafe", "csv")
    Path("out").write_bytes(content := b"file_name,caption\na.jpg,caf\xe9 in Oslo\n")
    Path("other").write_bytes(content)
    with pytest.raises(TTLLCapError, match="out may hold edits of accepted captions.*not UTF-8"):
        write("csv", "out", overwrite=True)
    assert Path("out").read_bytes() == content and write("csv", "other", overwrite=True) == ["b.jpg", "c.jpg"]
