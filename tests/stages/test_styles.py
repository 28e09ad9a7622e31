"""Facts, confidence and styles with real models, by every route."""

import json
import re
from pathlib import Path

import pytest
import world
from PIL import Image

from ttllcap_hf import TTLLCapError, TTLLCapProcessor, load_captioner

GROUNDED = {"fact_threshold": 0.5, "consensus": 5, "guidance": 30.0}


def texts(outputs):
    return [best["generated_text"] for best, *_ in outputs]


def test_any_model_gives_tags_and_claims_and_details_change_no_caption(captioner, photo_paths):
    outputs = captioner(photo_paths, return_details=True)
    assert texts(outputs) == texts(captioner(photo_paths))
    assert sum(not best["tags"] for (best,) in outputs) <= 1  # The tiny encoder is unsure of one photo.
    for path, (best,) in zip(photo_paths, outputs, strict=True):
        assert best["tags"][:1] in ([], [Path(path).stem.split("_")[1]])
        assert 0 < best["confidence"] == min(claim["probability"] for claim in best["claims"]) < 1
    assert 0 <= captioner(Image.new("RGB", (16, 16)), return_details=True, k=0)[0]["confidence"] < 1


def test_a_caption_that_is_there_is_rated_and_its_tags_keep_to_the_ban(captioner, photos):
    model = captioner.captioner
    vectors = model.encode([photos / "red_square.png"] * 3)
    right, prefixed, wrong = model.rate(vectors, ["a red square", "ohwx, a red square", "a blue pillar"])
    assert right.confidence == prefixed.confidence > 0.5 > wrong.confidence
    assert [wrong.text[start:end] for start, end in wrong.doubtful_spans()] == ["blue pillar"]
    assert model.configured(prefix="blue pillar").rate(vectors[:1], ["blue pillar, a red square"])[0].confidence > 0.5
    assert "square" in right.tags and not model.configured(ban="square").rate(vectors[:1], [""])[0].tags


def test_a_thing_that_the_store_lacks_is_named(checkpoint, photos):
    captioner = load_captioner(checkpoint, datastore=[text for text in world.CAPTIONS if "square" not in text])
    photo = str(photos / "red_square.png")
    assert "square" not in captioner(photo, **GROUNDED)[0]["generated_text"]
    assert "square" in captioner(photo, naming=1.15, **GROUNDED)[0]["generated_text"]


def test_a_small_stores_caption_is_cut_only_by_the_calls_own_limit(checkpoint, photos):
    long = "a red square at night " * 4 + "in the dark"
    captioner, photo = load_captioner(checkpoint, datastore=[long], **GROUNDED), str(photos / "red_square.png")
    assert captioner(photo)[0]["generated_text"] == long
    assert captioner(photo, max_new_tokens=5)[0]["generated_text"] == "a red square at night"


def test_what_a_search_cannot_give_is_refused(captioner, photo_paths):
    with pytest.raises(TTLLCapError, match="at most num_beams"):
        captioner(photo_paths[0], num_beams=1, num_return_sequences=2)
    assert captioner(photo_paths[0], num_return_sequences=7) == captioner(
        photo_paths[0], num_return_sequences=7, num_beams=7
    )
    with pytest.raises(TTLLCapError, match="can't be used with style"):
        captioner.model.generate(**captioner.processor(photo_paths[0], style="tags"), return_dict_in_generate=True)


def test_photos_below_min_confidence_get_no_text(captioner, photo_paths):
    plain = [best for (best,) in captioner(photo_paths, return_details=True)]
    least = sorted(best["confidence"] for best in plain)[6]
    expected = ["" if best["confidence"] < least else best["generated_text"] for best in plain]
    assert texts(captioner(photo_paths, min_confidence=least)) == expected
    with pytest.raises(TTLLCapError, match="use the pipeline"):
        captioner.processor(photo_paths[0], min_confidence=0.5)


@pytest.mark.parametrize("style", ["short", "detailed", "tags"])
def test_every_route_gives_the_same_in_each_style(captioner, checkpoint, photo_paths, ttllcap, style):
    settings = GROUNDED | {"style": style, "prefix": "ohwx"}
    expected = texts(captioner(photo_paths, **settings))
    missed = [
        text for path, text in zip(photo_paths, expected, strict=True) if Path(path).stem.split("_")[1] not in text
    ]
    assert not missed or (style, missed) == ("tags", [""])  # The tiny encoder is unsure of one photo.
    assert style != "tags" or all(re.fullmatch(r"ohwx(, [a-z ]+)+", text) for text in expected if text)
    assert style != "detailed" or all(text.count(".") >= 2 for text in expected)
    tokens = captioner.model.generate(**captioner.processor(photo_paths, **settings), num_return_sequences=3)
    assert captioner.processor.batch_decode(tokens[::3], skip_special_tokens=True) == expected
    flags = [f"--{name}={value}" for name, value in settings.items()]
    _, out, _ = ttllcap("caption", *photo_paths, "--model", checkpoint, "--details", *flags)
    rows = list(map(json.loads, out.splitlines()))
    assert [row["caption"] for row in rows] == expected
    assert list(rows[0]) == ["file_name", "caption", "confidence", "claims", "tags", "alternatives", "retrieved"]


def test_a_users_aspects_are_said_and_are_saved_as_text_and_not_as_a_path(checkpoint, photos, tmp_path):
    (file := tmp_path / "aspects.txt").write_text("paint: red one, green one, blue one, yellow one\n")
    load_captioner(checkpoint).save_pretrained(saved := tmp_path / "saved")
    TTLLCapProcessor.from_pretrained(checkpoint, aspects=str(file), style="detailed").save_pretrained(saved)
    file.unlink()
    assert "It is blue one." in load_captioner(saved)(str(photos / "blue_square.png"))[0]["generated_text"]
    config = json.loads((saved / "processor_config.json").read_text())
    config["settings"]["aspects"] = str(photos / "metadata.jsonl")
    (saved / "processor_config.json").write_text(json.dumps(config))
    with pytest.raises(TTLLCapError, match="'aspects' must be the lines"):
        load_captioner(saved)


@pytest.mark.parametrize("limit", [1, 4, 5, 6])
def test_every_route_keeps_to_max_new_tokens_and_ends_whole(captioner, photo_paths, limit):
    settings = {"consensus": 4, "finished_weight": 1.0}
    expected = texts(captioner(photo_paths, max_new_tokens=limit, **settings))
    ids = captioner.model.generate(**captioner.processor(photo_paths, **settings), max_new_tokens=limit)
    assert ids.shape[1] <= limit and captioner.processor.batch_decode(ids, skip_special_tokens=True) == expected
    last_words = {text.rstrip(" .").split()[-1] for text in expected}
    assert limit == 1 or last_words <= {*world.SHAPES, "black", "night", "dark"}
