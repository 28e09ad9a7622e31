"""Names from the vocabulary, tags and confidence."""

import json
from pathlib import Path

import numpy as np
import pytest
import world
from PIL import Image

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.language.things import Thing
from ttllcap_hf.stages.judge import confidences
from ttllcap_hf.stages.vocabulary import Matcher
from ttllcap_hf.training.naming import NamingDrill

GENERAL = {"finch": "bird", "siskin": "bird", "bird": "bird", "clock": "clock", "barometer": "barometer"}
GENERAL["TV static"] = "TV static"
THINGS = [Thing(name, general, True) for name, general in GENERAL.items()]
THINGS += [Thing(f"thing{number}", f"thing{number}", True) for number in range(200)]
MATCHER = Matcher(THINGS, np.eye(len(THINGS), dtype=np.float32))


def matches(**similarities):
    query = np.random.default_rng(0).normal(0, 0.02, len(THINGS))
    query[: len(GENERAL)] = [similarities.get(name, -0.1) for name in GENERAL]
    return MATCHER.match(query[None])[0]


def test_a_name_in_doubt_gives_way_to_its_general_word():
    assert matches(finch=0.2, siskin=0.12).subject().name == "finch"
    assert matches(finch=0.2, siskin=0.199, bird=0.195).subject().name == "bird"
    assert matches(finch=0.2, siskin=0.199).tags[:2] == ["finch", "siskin"]


def test_a_neighbour_is_reworded_only_where_it_mentions_something_alike():
    found = matches(barometer=0.2, clock=0.15)
    subject = found.subject()
    assert found.about(subject, "A bird by a clock.") == "A bird by a barometer."
    assert found.about(subject, "A clock maker.") == "A clock maker."
    assert found.about(subject, "A bird on a wall.") == "A bird on a wall."
    assert found.about(subject, "A clock by a barometer.") == "A clock by a barometer."


def test_confidence_needs_a_clear_match_and_a_caption_that_names_it():
    clear, vague = matches(finch=0.25), matches(finch=0.05)
    right, general, wrong = confidences(["A finch.", "A bird.", "A clock."], clear, 0.08)
    assert 1 > right == general > 0.9 and right > wrong > 0
    assert confidences(["A finch."], vague, 0.05)[0] < 0.4
    assert confidences(["A finch."], clear, None) == [right]
    assert confidences(["TV static."], matches(**{"TV static": 0.25}), 0.2)[0] < 0.01


def test_the_drill_keeps_the_prompts_name_and_the_targets_in_step():
    targets = ["A bird on a wall.", "Two birds by a clock.", "A bird in flight.", "Nothing at all."]
    drawn = [NamingDrill(MATCHER)(targets, np.random.default_rng(seed)) for seed in range(60)]
    assert (None, targets) in drawn and ("a bird", targets[:3]) in drawn
    renamed = [(subject, texts) for subject, texts in drawn if subject not in (None, "a bird")]
    assert len(renamed) > 10
    for subject, texts in renamed:
        assert texts[0] == f"{subject.capitalize()} on a wall." and len(texts) == 3
        assert texts[1].endswith(" by a clock.") and "birds" not in texts[1]


def test_a_thing_that_the_store_lacks_is_named(train, photos, tmp_path):
    run = train(tmp_path, "starter.yaml", max_steps=80, save_trained_only=False)
    captioner = load_captioner(run, datastore=[text for text in world.CAPTIONS if "square" not in text])
    photo = str(photos / "red_square.png")
    assert "square" not in captioner(photo, naming=0.0, consensus_share=1.0, consensus=1)[0]["generated_text"]
    (best,) = captioner(photo, naming=1.5, return_details=True)
    assert "square" in best["generated_text"] and best["named"] == 0


def test_any_model_gives_tags_and_confidence(captioner, photo_paths):
    for path, (best,) in zip(photo_paths, captioner(photo_paths, return_details=True), strict=True):
        assert Path(path).stem.replace("_", " ") in best["tags"] and len(best["tags"]) == 5
        assert 0 < best["confidence"] < 1
    assert 0 < captioner(Image.new("RGB", (16, 16)), return_details=True, k=0)[0]["confidence"] < 1


def test_photos_below_min_confidence_get_no_text_and_keep_their_candidates(captioner, photo_paths):
    plain = [best for (best,) in captioner(photo_paths, return_details=True)]
    least = sorted(best["confidence"] for best in plain)[6]
    expected = [best | ({"generated_text": ""} if best["confidence"] < least else {}) for best in plain]
    assert [best for (best,) in captioner(photo_paths, return_details=True, min_confidence=least)] == expected
    (captions,) = captioner.captioner.configured(min_confidence=least).caption_photos(photo_paths)
    assert [caption.text for caption in captions] == [best["generated_text"] for best in plain]
    assert [caption.is_unsure for caption in captions] == [not best["generated_text"] for best in expected]
    assert captioner(photo_paths[0], min_confidence=1) == [{"generated_text": ""}]
    with pytest.raises(TTLLCapError, match="use the pipeline"):
        captioner.processor(photo_paths[0], min_confidence=0.5)


def test_details_are_written_and_a_stopped_output_is_continued(starter, ttllcap, photo_paths, tmp_path):
    output = tmp_path / "captions.jsonl"
    for count in (2, 3):
        assert ttllcap("caption", *photo_paths[:count], "--details", "--output", output)[0] == 0
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    expected = load_captioner()(photo_paths[:3], return_details=True)
    for row, (best,) in zip(rows, expected, strict=True):
        assert list(row) == ["file_name", "caption", "confidence", "claims", "tags", "alternatives", "retrieved"]
        assert (row["caption"], row["tags"]) == (best["generated_text"], best["tags"])
        assert row["confidence"] == pytest.approx(best["confidence"], abs=1e-4)
        assert row["alternatives"] and row["caption"] not in [other["caption"] for other in row["alternatives"]]
    status, _, err = ttllcap("caption", photo_paths[0], "--details", "--format", "csv")
    assert status == 1 and "--details is for --format jsonl" in err
