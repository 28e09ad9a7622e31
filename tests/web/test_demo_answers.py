"""What the demo answers, without a browser."""

import html
import json
import re
import shutil

import pytest
import world
from PIL import Image

from ttllcap_hf import TTLLCapPipeline, TTLLCapProcessor, load_captioner
from ttllcap_hf.web.demo.answers import Answers
from ttllcap_hf.web.demo.views import render

OWN = world.describe("blue", "square")[:3]  # Naming would put "red square" in the place of their subject.


def send(answers, photo):
    answers.uploads.mkdir(exist_ok=True)
    return answers.read_photo({"path": shutil.copy(photo, answers.uploads), "name": photo.name})


def caption_in(reply):
    return html.unescape(re.search(r'id="caption">(.*?)</p>', reply["answer"], re.DOTALL)[1])


def test_pasted_captions_give_what_the_same_datastore_gives(checkpoint, photos, tmp_path, monkeypatch):
    """That is, with naming off for the starter alone, and there only if it is not asked for."""
    model, photo = shutil.copytree(checkpoint, tmp_path / "model"), photos / "red_square.png"
    config = json.loads((model / "processor_config.json").read_text())
    config["settings"] |= {"naming": 100.0, "consensus": 3, "guidance": 1000.0}
    (model / "processor_config.json").write_text(json.dumps(config))

    def agreed(name, **options):
        options["num_beams"] = 4
        answers = Answers(load_captioner(name, device="cpu"), options, tmp_path)
        shown = caption_in(answers.caption({"key": send(answers, photo)["key"], "pasted": "\n".join(OWN)}))
        assert shown == load_captioner(name, datastore=OWN, device="cpu")(photo, **options)[0]["generated_text"]
        return shown

    named = agreed(model)
    monkeypatch.setattr("ttllcap_hf.starter.CHECKPOINT", model)
    assert agreed(None) != named == agreed(None, naming=100.0)


@pytest.mark.parametrize(
    ("confidence", "words"), [(0.49, "Unsure"), (0.5, "Fairly sure"), (0.75, "Fairly sure"), (0.76, "Confident")]
)
def test_confidence_is_in_words_and_the_caption_stays_text(confidence, words):
    shown = render("answer.html", caption="<b>=1+1</b>\n&amp;", confidence=confidence, is_starter=True)
    assert re.findall(r">([^<]+)</strong>", shown) == [words] and "untested" not in shown
    assert "<b>" not in shown and caption_in({"answer": shown}) == "<b>=1+1</b>\n&amp;"


def test_refusals_are_in_plain_words(captioner, photos, tmp_path):
    answers, photo = Answers(captioner, {}, tmp_path), photos / "red_square.png"
    (tmp_path / "cut.png").write_bytes(photo.read_bytes()[:60])
    Image.new("RGB", (500, 1)).save(tmp_path / "line.png")
    assert send(answers, tmp_path / "cut.png")["fault"].startswith("cut.png can't be opened: it is damaged")
    assert send(answers, tmp_path / "line.png")["fault"].startswith("line.png is 500 x 1 pixels")
    not_uploaded = {"path": str(photo), "name": photo.name}
    assert answers.read_photo(not_uploaded) == {"fault": "The photo did not arrive. Choose it again."}
    assert answers.caption({"key": "old"}) == {"fault": "The demo no longer has this photo. Choose it again."}
    key = send(answers, photo)["key"]
    assert answers.caption({"key": key, "mmr_lambda": 3}) == {"fault": "λ must be a number from -1 to 1."}
    assert "This rating is untested with this model." in answers.caption({"key": key})["answer"]
    strict = Answers(captioner, {"min_confidence": 1.0}, tmp_path)
    assert "too unsure" in strict.caption({"key": send(strict, photo)["key"]})["fault"]


def test_a_model_without_a_store_asks_for_captions(captioner, checkpoint, photos, tmp_path):
    processor = TTLLCapProcessor.from_pretrained(checkpoint, datastore=False)
    answers = Answers(TTLLCapPipeline(captioner.model, processor=processor, device="cpu"), {}, tmp_path)
    key = send(answers, photos / "red_square.png")["key"]
    assert answers.caption({"key": key})["fault"].endswith("Paste some of yours.")
    assert "Closest of your 1 caption<" in answers.caption({"key": key, "pasted": "a square"})["details"]
