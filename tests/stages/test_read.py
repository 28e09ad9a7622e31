import io
import json
import os
import runpy
import socket
import sys

import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFont
from running import refused

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.records import Candidate, Caption, Claim, Line, Reading
from ttllcap_hf.settings import Settings
from ttllcap_hf.stages import read
from ttllcap_hf.stages.read import quote, quoting, read_text

SALE = Reading([Line("SUMMER SALE", 1.0), Line("30% off all shoes", 1.0)], "SUMMER SALE 30% off all shoes")


def drawn(*lines, size=(320, 192)):
    """Each line is its text, its top and its size."""
    image = Image.new("RGB", size, "gold")
    for text, top, height in lines:
        ImageDraw.Draw(image).text((12, top), text, "black", ImageFont.load_default(height))
    return image


@pytest.fixture(scope="module")
def banner(tmp_path_factory):
    path = tmp_path_factory.mktemp("banner") / "banner.png"
    drawn(("Ask at the desk", 8, 16), ("SUMMER", 60, 44), ("SALE", 108, 44)).save(path)
    return path


def test_the_largest_lines_are_the_headline_and_all_are_kept(banner):
    reading = read_text(banner)
    assert reading.headline == "SUMMER SALE"
    assert [line.text for line in reading.lines] == ["Ask at the desk", "SUMMER", "SALE"]


def test_a_large_turned_photo_is_read_upright_and_not_at_the_encoders_size():
    file, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    drawn(("Road closed ahead", 100, 50), size=(4000, 300)).rotate(180).save(file, "JPEG", exif=exif)
    assert read_text(file.getvalue()).headline == "Road closed ahead"


def test_pictures_without_text_gain_none_and_nothing_is_fetched_or_logged(banner, photo_paths, monkeypatch, capfd):
    monkeypatch.setattr(socket, "socket", None)
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    read._engine.cache_clear()
    shapes = [Image.new("RGB", size) for size in ((1, 1), (3, 300), (300, 3))]
    assert [read_text(image) for image in (*photo_paths, *shapes)] == [Reading()] * (len(photo_paths) + 3)
    assert read_text(banner).headline and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("caption", "headline", "expected"),
    [
        ("A yellow banner.", "SALE 30% off", 'A yellow banner that reads "SALE 30% off".'),
        ("A man holding a sign.", "We are hiring!", 'A man holding a sign that reads "We are hiring!"'),
        ("A sign beside a dog.", "NO PARKING", 'A sign beside a dog. The text reads "NO PARKING".'),
        ("two signs", 'The "best" <b>', "two signs. The text reads \"The 'best' <b>\"."),
        ('A sign that says "stop".', "YIELD", 'A sign that reads "YIELD".'),
        ("A shirt that says hello. It is red.", "Leeds", 'A shirt. It is red. The text reads "Leeds".'),
        ("A woman that reads a book.", "Emma", 'A woman that reads a book. The text reads "Emma".'),
        ("A page.", "word " * 99, f'A page. The text reads "{"word " * 19}word…"'),
        ("A dog.", "", "A dog."),
        ("", "SALE", ""),
    ],
)
def test_a_quotation_is_good_english(caption, headline, expected):
    assert quoting(caption, Reading([], headline)) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"ban": "shoe"}, 'A banner that reads "SUMMER SALE 30% off all…"'),
        ({"ban": "summer"}, "A banner."),
        ({"max_words": 6}, 'A banner that reads "SUMMER SALE…"'),
        ({"max_words": 4}, "A banner."),
        ({"style": "tags"}, "A banner."),
    ],
)
def test_a_quotation_keeps_to_the_settings(settings, expected):
    assert quote(Caption([Candidate("A banner.")]), SALE, Settings(**settings)).text == expected


def test_a_persons_caption_stays_and_a_dropped_guess_takes_its_claim_along():
    assert quote(Caption([Candidate("Our banner.", is_persons=True)]), SALE, Settings()).text == "Our banner."
    claims = [Claim("sign", 2, 0.9), Claim("stop", 17, 0.1)]
    assert quote(Caption([Candidate("A sign that says stop.", claims=claims)]), SALE, Settings()).claims == claims[:1]


def test_the_pipeline_and_the_command_quote_and_give_all_lines(
    captioner, ttllcap, checkpoint, banner, photo_paths, tmp_path
):
    images = [photo_paths[0], str(banner)]
    [plain], [row] = captioner(images, read_text=True, return_details=True)
    assert plain["text"] == [] and plain["generated_text"] == captioner(images[0])[0]["generated_text"]
    assert row["generated_text"].endswith('. The text reads "SUMMER SALE".') and len(row["text"]) == 3
    assert "text" not in captioner(banner, return_details=True)[0]
    (broken := tmp_path / "broken.jpg").write_bytes(b"no photo")
    output = tmp_path / "captions.jsonl"
    ttllcap("caption", broken, *images, "--model", checkpoint, "--read_text", "--details", "--output", output)
    rows = {each["caption"]: each["text"] for each in map(json.loads, output.read_text().splitlines())}
    assert rows == {each["generated_text"]: each["text"] for each in (plain, row)}


def test_vectors_alone_are_captioned_without_words_and_the_processor_refuses(captioner, banner):
    reader = captioner.captioner.configured(read_text=True)
    assert reader.caption_batch(reader.encode([banner]))[0].text == captioner(banner)[0]["generated_text"]
    with pytest.raises(TTLLCapError, match="use the pipeline"):
        captioner.processor(banner, read_text=True)


def test_a_missing_extra_is_named_before_any_model_loads(ttllcap, banner, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    refused(ttllcap("caption", banner, "--read_text", "--model", "no/model"), 'pip install ".[ocr]"')
    with pytest.raises(TTLLCapError, match=r"\.\[ocr\]"):
        load_captioner("no/model", read_text=True)


def test_the_benchmark_runs(root, photos, capsys):
    runpy.run_path(root / "benchmarks" / "reading.py")["main"](["--graphics=2", f"--photos={photos}", "--count=2"])
    assert capsys.readouterr().out == f"2 of 2 headlines are exact\n0 of 2 in {photos} gain a quotation\n"
