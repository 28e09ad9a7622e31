import re
import runpy
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from ttllcap_hf import TTLLCapError
from ttllcap_hf.library.personal_store import Correction, EncoderId, PersonalStore, open_corrections
from ttllcap_hf.photos.copies import are_copies, sketch_of

MINE = "Our flag in the hall."


@pytest.fixture(scope="module")
def model(captioner):
    return captioner.captioner


@pytest.fixture(scope="module")
def vectors(model, photo_paths):
    return model.encode(photo_paths)


@pytest.fixture
def correct(model, vectors, tmp_path):
    """Corrects the first photo, and gives the captioner that knows of it."""

    def run(caption, original="a thing", encoder=None, sketch=""):
        correction = Correction("a.png", caption, original, [], vectors[0], sketch)
        PersonalStore(tmp_path).add({"a": correction}, encoder or EncoderId.of(model.encoder()))
        return replace(model, corrections=open_corrections(tmp_path))

    return run


def moved(vector, cosine, away):
    unit = vector / np.linalg.norm(vector)
    aside = away - (away @ unit) * unit
    return (cosine * unit + (1 - cosine**2) ** 0.5 * aside / np.linalg.norm(aside)).astype(np.float32)


def test_only_photos_near_a_correction_change(model, vectors, correct):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    batch = np.stack([vectors[0], moved(vectors[0], 0.99, vectors[5]), *vectors[unit @ unit[0] < 0.75]])
    options = {"num_return_sequences": 2, "num_beams": 3}
    before, after = (each.configured(**options).caption_vectors(batch, details=True) for each in (model, correct(MINE)))
    assert [caption.text for caption in after[:2]] == [MINE, MINE] and len(after) > 5
    assert [caption.candidates for caption in after[2:]] == [caption.candidates for caption in before[2:]]
    assert after[0].candidates[1:] == before[0].candidates[:1] and after[0].tags == before[0].tags


@pytest.mark.parametrize(
    ("corrected", "settings", "expected"),
    [
        (MINE, {"prefix": "TOK"}, f"TOK, {MINE}"),
        (f"TOK, {MINE} film", {"prefix": "TOK", "suffix": "film"}, f"TOK, {MINE} film"),
        ("TOKYO at night, film", {"prefix": "TOK", "suffix": "film"}, "TOK, TOKYO at night, film"),
        ("a red square in the dark .", {"max_words": 3}, "a red square"),
        ("a red square in the dark .", {"ban": "RED"}, "a square in the dark"),
        (
            "TOK, a red square, red film",
            {"prefix": "TOK", "suffix": "red film", "max_words": 2, "ban": "red"},
            "TOK, a square, red film",
        ),
        (MINE, {"min_confidence": 1.0}, MINE),
    ],
)
def test_a_correction_is_shaped_once(vectors, correct, corrected, settings, expected):
    [caption] = correct(corrected).configured(**settings).caption_batch(vectors[:1])
    assert caption.text.rstrip(" .") == expected.rstrip(" .") and not caption.is_unsure


def test_a_neighbour_keeps_to_the_rules_or_to_its_own_caption(model, vectors, correct):
    near = moved(vectors[0], 0.93, np.ones(vectors.shape[1]))[None]
    corrected = correct("A flag.")
    assert corrected.caption_batch(near)[0].text == "A flag."
    assert corrected.configured(min_confidence=1.0).caption_batch(near)[0].is_unsure
    assert (
        corrected.configured(min_words=3).caption_batch(near)[0].text
        == model.configured(min_words=3).caption_batch(near)[0].text
    )
    assert replace(corrected, max_prompt_tokens=100).caption_batch(near)[0].text == "A flag."


def blotches(seed):
    cells = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), np.uint8)
    return Image.fromarray(cells).resize((400, 300), Image.Resampling.BICUBIC)


def test_a_resized_or_cropped_photo_is_a_copy_and_another_is_not():
    photo, blank = blotches(0), sketch_of(Image.new("RGB", (40, 40), "grey"))
    for copy in (photo.resize((280, 210)), photo.crop((20, 15, 380, 285)), photo.crop((45, 0, 400, 280))):
        assert are_copies(sketch_of(photo), sketch_of(copy)) and are_copies(sketch_of(copy), sketch_of(photo))
    assert not any(are_copies(sketch_of(photo), sketch_of(blotches(seed))) for seed in range(1, 9))
    assert not are_copies(blank, blank)


def test_a_persons_name_goes_to_a_copy_and_to_no_look_alike(model, vectors, correct):
    batch = np.stack([moved(vectors[0], cosine, vectors[5]) for cosine in (0.85, 0.99)])
    corrected = correct("Uncle Bob", "A man in a tie.", sketch=sketch_of(blotches(0)))
    copy, stranger = corrected.caption_batch(batch, images=[blotches(0).resize((280, 210)), blotches(1)])
    assert (copy.text, stranger.text) == ("Uncle Bob", model.caption_batch(batch)[1].text)


def test_the_pipeline_compares_pixels_too(captioner, photo_paths, correct, monkeypatch):
    monkeypatch.setattr(captioner, "corrections", correct("Uncle Bob", sketch=sketch_of(blotches(0))).corrections)
    assert captioner(str(photo_paths[0]))[0]["generated_text"] != "Uncle Bob"
    monkeypatch.setattr(captioner, "corrections", correct("Uncle Bob", sketch=sketch_of(photo_paths[0])).corrections)
    assert captioner(str(photo_paths[0]))[0]["generated_text"] == "Uncle Bob"


def test_a_missing_store_and_another_encoders_are_refused(model, vectors, correct, tmp_path):
    with pytest.raises(TTLLCapError, match="holds no corrections"):
        replace(model, corrections=open_corrections(tmp_path))
    with pytest.raises(TTLLCapError, match=r"made with another encoder \(other\)"):
        correct(MINE, encoder=EncoderId("other", "0", [1.0, 0.0])).caption_batch(vectors[:1])


def test_a_store_that_is_cut_anywhere_keeps_its_whole_corrections(tmp_path):
    encoder, path = EncoderId("e", "0", [1.0]), tmp_path / "mine.jsonl"

    def add(key):
        PersonalStore(path).add({key: Correction(key, f"<{key}>\n", "", ["tag"], np.array([3.0, 4.0]))}, encoder)

    add("a")
    start = path.stat().st_size
    add("b")
    whole = path.read_bytes()
    for end in range(start, len(whole), 9):
        path.write_bytes(whole[:end])
        add("c")
        assert list(PersonalStore(path).corrections) == ["a", "c"]
    PersonalStore(path).remove(["a", "absent"])
    [kept] = PersonalStore(path).corrections.values()
    assert kept[:4] == ("c", "<c>\n", "", ["tag"]) and kept.vector == pytest.approx([0.6, 0.8], abs=1e-3)


def test_the_benchmark(root, checkpoint, photos, monkeypatch, capsys):
    monkeypatch.syspath_prepend(root / "benchmarks")
    flags = ["--data", photos, "--unlike", photos, "--corrections", 3, "--model", checkpoint]
    monkeypatch.setattr(sys, "argv", ["corrections", *map(str, flags)])
    runpy.run_path(str(root / "benchmarks" / "corrections.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "the other 9 photos" in out and "| 3 corrections" in out
    # The same photos stand in for unlike ones, so the corrected three change there on top of any others.
    others, all_photos = map(int, re.findall(r"(\d+) of (?:9|12) captions changed", out))
    assert others <= all_photos <= others + 3 and re.search(r"costs -?\d+\.\d\d CIDEr", out)
