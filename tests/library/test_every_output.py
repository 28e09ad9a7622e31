"""What holds in whichever format the captions are written."""

import gzip
import json
import os
import time
from pathlib import Path

import pytest
from outputs import OUTPUTS, read_captions

from ttllcap_hf import TTLLCapError
from ttllcap_hf.library.history import TEXT_PLACE, XMP_PLACE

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
    expected = {"text": one_line, "txt": one_line, "csv": f"'{one_line}"}.get(format, AWKWARD)
    assert read_captions(format) == dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], expected)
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
    assert "1 of 3 images already have" in caplog.text and not list(Path().rglob("*.partial"))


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
    assert write(*OUTPUTS[format], overwrite=True) == ["b.jpg", "c.jpg"]


EDITABLE = dict.fromkeys(("text", "jsonl", "csv", "coco"), ("out", "out")) | {
    "metadata": ("photos/metadata.jsonl", "metadata.jsonl"),
    "txt": ("photos/a.txt", TEXT_PLACE),
    "xmp": ("photos/a.jpg.xmp", XMP_PLACE),
}


def touch(file, seconds):
    os.utime(file, (time.time() + seconds,) * 2)


@pytest.mark.parametrize("format", EDITABLE)
@pytest.mark.parametrize("is_accepted_there", [True, False])
def test_an_edit_made_after_the_acceptance_survives_overwrite(write, accept, format, is_accepted_there):
    file, place = EDITABLE[format]
    accept("a.jpg", "Pixel", place if is_accepted_there else "elsewhere")
    write(*OUTPUTS[format], text="old")
    Path(file).write_text(Path(file).read_text("utf-8").replace("Pixel", "Pixel in Oslo"), "utf-8")
    touch(file, -60 if is_accepted_there else 60)  # A NAS's clock may be behind.
    with pytest.warns(UserWarning, match="'a.jpg' were edited after their acceptance"):
        assert write(*OUTPUTS[format], overwrite=True) == ["b.jpg", "c.jpg"]
    assert read_captions(format) == {"a.jpg": "Pixel in Oslo", "b.jpg": "new", "c.jpg": "new"}


@pytest.mark.parametrize("format", ["csv", "xmp"])
def test_an_outdated_copy_gives_way_though_its_file_was_touched(write, accept, format):
    accept("a.jpg", "first")
    write(*OUTPUTS[format])
    accept("a.jpg", "second")
    touch(EDITABLE[format][0], 60)
    write(*OUTPUTS[format], overwrite=True)
    assert read_captions(format)["a.jpg"] == "second"


def test_an_accepted_sidecar_that_was_saved_in_another_encoding_is_left_alone(write, accept, caplog):
    accept("a.jpg", "cafe", TEXT_PLACE)
    Path("photos/a.txt").write_bytes(b"caf\xe9")
    write("txt", overwrite=True, status=1)
    assert Path("photos/a.txt").read_bytes() == b"caf\xe9" and "is not UTF-8" in caplog.text


@pytest.mark.parametrize("format", ["csv", "txt"])
def test_overwrite_names_and_replaces_what_was_changed_but_not_accepted(write, accept, recwarn, format):
    write(*OUTPUTS[format], text="replaced")
    accept("a.jpg", "replaced", is_accepted=False)
    for _ in range(2):
        write(*OUTPUTS[format], overwrite=True)
        assert read_captions(format)["a.jpg"] == "new" and len(recwarn) == 1
    assert "'a.jpg' were changed in `ttllcap review` but not accepted" in str(recwarn[0].message)


def test_a_caption_accepted_during_a_first_run_counts(write, accept):
    write("csv", "out", meanwhile=lambda: accept("b.jpg", "mine"))
    assert read_captions("csv") == {"a.jpg": "new", "b.jpg": "mine", "c.jpg": "new"}


@pytest.mark.parametrize("format", EDITABLE)
def test_a_caption_accepted_during_the_run_counts(write, accept, format):
    write(*OUTPUTS[format], text="old")
    write(*OUTPUTS[format], overwrite=True, meanwhile=lambda: accept("b.jpg", "old", EDITABLE[format][1]))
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
    accept(name, "Pixel", TEXT_PLACE, folder=reviewed)
    write("txt", paths=[path], overwrite=True)
    assert Path("shoot/d.txt").read_text() == "Pixel\n"


def test_a_reviewed_file_that_a_spreadsheet_saved_in_another_encoding_is_left_alone(write, accept):
    Path("out").write_bytes(content := b"file_name,caption\na.jpg,caf\xe9 in Oslo\n")
    Path("other").write_bytes(content)
    accept("a.jpg", "cafe", "out")
    with pytest.raises(TTLLCapError, match="out may hold edits of accepted captions.*not UTF-8"):
        write("csv", "out", overwrite=True)
    assert Path("out").read_bytes() == content and write("csv", "other", overwrite=True) == ["b.jpg", "c.jpg"]


def test_a_compressed_output_is_refused_and_left_whole(write):
    Path("out.gz").write_bytes(content := gzip.compress(b"a.jpg\tmine\n"))
    with pytest.raises(TTLLCapError, match="out.gz has a compressed file's name"):
        write("text", "out.gz")
    assert Path("out.gz").read_bytes() == content
    write("text", "new.gz")
    assert Path("new.gz").read_text().startswith("a.jpg\tnew")
