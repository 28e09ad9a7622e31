"""What holds in whichever format the captions are written."""

import json
from pathlib import Path

import pytest
from outputs import OUTPUTS, read_captions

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


def test_a_caption_accepted_during_the_run_counts(write, accept):
    write("csv", "out", meanwhile=lambda: accept("b.jpg", "mine"))
    assert read_captions("csv") == {"a.jpg": "new", "b.jpg": "mine", "c.jpg": "new"}


def test_a_photo_that_is_named_alone_keeps_its_accepted_caption_in_details(write, accept):
    accept("a.jpg", "mine")
    assert write(None, "out", paths=["photos/a.jpg"], details=True) == []
    assert json.loads(Path("out").read_text()).items() >= {"caption": "mine", "confidence": 1, "tags": []}.items()
