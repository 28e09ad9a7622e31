import json

import pytest
import torch
import world
from PIL import Image
from running import refused
from transformers import CLIPModel, CLIPProcessor

from ttllcap_hf import __version__
from ttllcap_hf.corpora.examples import Example
from ttllcap_hf.evaluation.report import Benchmark

CAPTIONS = {
    "red_square.png": "A red square.",
    "blue_square.png": "a red square",
    "red_stripe.png": "a dog on a red stripe",
    "green_pillar.png": "a green pillar on a",
}


def write(path, captions):
    path.write_text(json.dumps([{"image_id": name, "caption": text} for name, text in captions.items()]))
    return path


@pytest.fixture
def data(tmp_path):
    rows = [{"file_name": name, "captions": world.describe(*name[:-4].split("_"))} for name in CAPTIONS]
    (tmp_path / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "data.jsonl"


@pytest.fixture
def evaluate(ttllcap, data, photos):
    def run(*flags, data=data):
        flags = ["--data", data, "--images", photos, "--no_meteor", "--device", "cpu", *flags]
        status, out, err = ttllcap("evaluate", *flags)
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def predictions(tmp_path):
    return write(tmp_path / "predictions.json", CAPTIONS)


def test_the_shares(evaluate, predictions, datastore, captions):
    scores = evaluate("--predictions", predictions)
    expected = {"absent_objects": 25, "unfinished": 25, "distinct": 75, "copied": None, "image_text_score": None}
    assert {name: scores[name] for name in expected} == expected
    assert scores["intervals"]["unfinished"][0] < 25 < scores["intervals"]["unfinished"][1]
    for store in (datastore, captions):
        assert evaluate("--predictions", predictions, "--datastore", store)["copied"] == 50


def test_the_image_text_score_is_clipscore_and_needs_no_references(evaluate, predictions, clip, photos, tmp_path):
    texts = [f"A photo depicts {text}" for text in CAPTIONS.values()]
    images = [Image.open(photos / name) for name in CAPTIONS]
    inputs = CLIPProcessor.from_pretrained(clip)(
        text=texts, images=images, padding=True, truncation=True, max_length=24, return_tensors="pt"
    )
    output = CLIPModel.from_pretrained(clip)(**inputs)
    expected = 250 * torch.cosine_similarity(output.text_embeds, output.image_embeds).clamp(min=0).mean().item()
    flags = ["--predictions", predictions, "--score_encoder", clip]
    assert evaluate(*flags)["image_text_score"] == pytest.approx(expected, abs=1e-2)

    (tmp_path / "bare.jsonl").write_text("".join(json.dumps({"file_name": name}) + "\n" for name in CAPTIONS))
    bare = evaluate(*flags, data=tmp_path / "bare.jsonl")
    assert bare["image_text_score"] == pytest.approx(expected, abs=1e-2)
    assert "cider" not in bare and (bare["absent_objects"], bare["unfinished"]) == (None, 25)


def test_a_comparison_has_them_too(evaluate, predictions, clip, tmp_path):
    rival = write(tmp_path / "rival.json", CAPTIONS | {"red_stripe.png": "a stripe"})
    paired = evaluate("--predictions", predictions, "--compare", rival, "--score_encoder", clip)["comparison"]
    assert (paired["absent_objects"]["difference"], paired["unfinished"]["difference"]) == (25, 0)
    assert {"cider", "image_text_score"} <= paired.keys()


def test_images_without_a_caption_are_left_out():
    examples = [Example(at, None, ("a cat",)) for at in range(4)]
    summary = Benchmark(examples).summarize([None, "a dog", "a dog", "a cat"], ["a cat", None, "a cat", "a cat"])
    assert summary["absent_objects"] == pytest.approx(200 / 3)
    assert summary["comparison"]["absent_objects"]["difference"] == pytest.approx(50)


def test_bad_flags_are_refused(ttllcap, predictions, data, photos, tmp_path):
    flags = ["evaluate", "--data", data, "--images", photos, "--no_meteor", "--predictions", predictions]
    refused(ttllcap(*flags, "--score_encoder", tmp_path / "absent"), "does not exist")
    refused(ttllcap(*flags, "--datastore", tmp_path / "absent"), "not a datastore")
    refused(ttllcap(*flags, "--prompt", "a"), "--predictions runs none")


def test_a_score_file_says_what_made_it_and_a_card_does_not(hub, ttllcap, checkpoint, clip, photos, tmp_path):
    file = tmp_path / "shapes.json"
    flags = ["--model", checkpoint, "--k", 2, "--num_beams", 2, "--score_encoder", clip, "--output", file]
    status, _, err = ttllcap("evaluate", "--data", photos, "--no_meteor", *flags)
    assert status == 0 and "flatters" in err
    made = json.loads(file.read_text())["made_with"]
    assert (made["model"], made["data"], made["score_encoder"]) == (str(checkpoint), str(photos), str(clip))
    assert (made["settings"]["k"], made["settings"]["num_beams"]) == (2, 2)
    assert made["settings"]["int8"] is False
    assert (made["datastore_captions"], made["versions"]["ttllcap-hf"]) == (len(world.CAPTIONS), __version__)

    assert ttllcap("publish", checkpoint, "user/model", "--scores", file)[0] == 0
    published = hub.repositories["user/model"].files()
    assert b"shapes" in published["README.md"]
    assert not any(str(tmp_path.parent).encode() in content for content in published.values())
