"""What the demo answers, without a browser."""

import json
import shutil

import lxml.html
import pytest
import world
from PIL import Image

from ttllcap_hf import TTLLCapPipeline, TTLLCapProcessor, load_captioner
from ttllcap_hf.records import Candidate, Caption, Claim
from ttllcap_hf.web.demo.answers import Answers, shown

OWN = world.describe("blue", "square")[:3]  # Naming would put "red square" in the place of their subject.


def send(answers, file, method="read_photo"):
    answers.uploads.mkdir(exist_ok=True)
    return answers.replying(getattr(answers, method))({"path": shutil.copy(file, answers.uploads), "name": file.name})


def ask(answers, key, **chosen):
    return answers.replying(answers.caption)({"key": key, "read_text": False, **chosen})


def caption_in(reply):
    return lxml.html.fromstring(reply["answer"]).get_element_by_id("caption").text_content()


def test_pasted_captions_give_what_the_same_datastore_gives(checkpoint, photos, tmp_path, monkeypatch):
    """That is, with naming off for the starter alone, and there only if it is not asked for."""
    model, photo = shutil.copytree(checkpoint, tmp_path / "model"), photos / "red_square.png"
    config = json.loads((model / "processor_config.json").read_text())
    config["settings"] |= {"naming": 100.0, "fact_threshold": 0.6, "consensus": 3, "guidance": 1000.0}
    (model / "processor_config.json").write_text(json.dumps(config))

    def agreed(name, **options):
        options["num_beams"] = 4
        answers = Answers(load_captioner(name, device="cpu"), options, tmp_path)
        text = caption_in(ask(answers, send(answers, photo)["key"], pasted="\n".join(OWN)))
        assert text == load_captioner(name, datastore=OWN, device="cpu")(photo, **options)[0]["generated_text"]
        return text

    named = agreed(model)
    monkeypatch.setattr("ttllcap_hf.starter.CHECKPOINT", model)
    assert agreed(None) != named == agreed(None, naming=100.0)


@pytest.mark.parametrize(("confidence", "words"), [(0.49, "Unsure"), (0.5, "Fairly sure"), (0.75, "Sure")])
def test_confidence_is_in_words_doubts_are_marked_and_all_stays_text(confidence, words):
    claims = [Claim("<b>", 0, 0.1), Claim("=1+1", 3, 0.9), Claim("&amp;", 12, 0.4), Claim("amp", 13, 0.3)]
    best = Candidate("<b>=1+1</b>\n&amp;", confidence=confidence, claims=claims)
    caption = Caption([best], tags=["<b>tag"], prefix="sks,")
    reply = shown(caption, 0, is_starter=True, is_pasted=False)
    page = lxml.html.fromstring(reply["answer"] + reply["details"])
    assert page.xpath("//strong/text()") == [words] and "untested" not in reply["answer"]
    assert caption_in(reply) == caption.text and page.xpath("//mark/text()") == ["<b>", "&amp;"]
    assert page.xpath("//*[@id='tags']/li/text()") == ["<b>tag"] and not page.xpath("//b")


def test_refusals_are_in_plain_words(captioner, photos, tmp_path):
    answers, photo = Answers(captioner, {}, tmp_path), photos / "red_square.png"
    (tmp_path / "cut.png").write_bytes(photo.read_bytes()[:60])
    Image.new("RGB", (500, 1)).save(tmp_path / "line.png")
    (tmp_path / "many.txt").write_text("A red square.\n" * 1001)
    assert send(answers, tmp_path / "cut.png")["fault"].startswith("cut.png can't be read as an image")
    assert send(answers, tmp_path / "line.png")["fault"].startswith("line.png is 500 x 1 pixels")
    assert send(answers, tmp_path / "many.txt", "read_captions")["fault"].startswith("many.txt has over 1,000")
    for method in (answers.read_photo, answers.read_captions):
        reply = answers.replying(method)({"path": str(photo), "name": "a.png"})
        assert reply == {"fault": "a.png did not arrive. Choose it again."}
    key = send(answers, photo)["key"]
    (answers.uploads / photo.name).unlink()
    gone = {"fault": "The demo no longer has this photo. Choose it again."}
    assert ask(answers, "old") == ask(answers, key, read_text=True) == gone
    assert ask(answers, key, mmr_lambda=3) == {"fault": "λ must be a number from -1 to 1."}
    assert "This rating is untested with this model." in ask(answers, key)["answer"]
    strict = Answers(captioner, {"min_confidence": 1.0}, tmp_path)
    assert "too unsure" in ask(strict, send(strict, photo)["key"])["fault"]


def test_a_model_without_a_store_asks_for_captions(captioner, checkpoint, photos, tmp_path):
    processor = TTLLCapProcessor.from_pretrained(checkpoint, datastore=False)
    answers = Answers(TTLLCapPipeline(captioner.model, processor=processor, device="cpu"), {}, tmp_path)
    key = send(answers, photos / "red_square.png")["key"]
    assert ask(answers, key)["fault"].endswith("Paste some of yours.")
    assert "Closest of your 1 caption<" in ask(answers, key, pasted="a square")["details"]
    assert ask(answers, key)["fault"].endswith("Paste some of yours.")  # No other visitor meets them.
