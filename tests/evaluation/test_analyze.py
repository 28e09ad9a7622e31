import base64
import io
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoModelForCausalLM
from world import SEED

from ttllcap_hf import load_captioner
from ttllcap_hf.corpora.captions import CaptionRow
from ttllcap_hf.datastore.indexing import write_datastore
from ttllcap_hf.encoders.base import relative_noise, spread, unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.evaluation.analysis import attention_on_captions
from ttllcap_hf.evaluation.noise_study import STRENGTHS, NoiseStudy, Pairs

MARKUP = "<script>alert(1)</script> {{ 7 * 7 }} a red square"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            scheme, _, content = dict(attributes)["src"].partition(",")
            assert scheme.startswith("data:image/")
            self.images.append(Image.open(io.BytesIO(base64.b64decode(content))))

    def handle_data(self, data):
        self.text += data


def rows(table):
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines() if line.startswith("|")]
    return {row[0]: row[1:] for row in cells}


def test_the_sweep_and_the_report(ttllcap, checkpoint, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "photos")
    lines = (data / "metadata.jsonl").read_text().replace('"a red square ."', json.dumps(MARKUP))
    (data / "metadata.jsonl").write_text(lines)
    flags = ["--data", data, "--model", checkpoint, "--num_beams", 1]
    status, out, _ = ttllcap("analyze", *flags, "--sweep", "k=0,6", "order=random", "--output", tmp_path / "r.html")
    assert status == 0 and {"num_beams=1", "k=0", "k=6", "order=random", "the real photo"} <= rows(out).keys()
    alone = json.loads(ttllcap("evaluate", *flags, "--k", 0, "--no_meteor")[1])
    assert rows(out)["k=0"][3] == f"{alone['cider']:.1f}"

    page = Page(tmp_path / "r.html")
    assert all(f"Figure {number}." in page.text for number in (2, 3, 4, 5))
    assert [image.format for image in page.images] == ["PNG"] * 3 + ["JPEG"] * 12
    assert MARKUP in page.text and not page.tags & {"script", "link"}


def test_a_model_without_retrieval_has_a_report(ttllcap, train, photos, tmp_path):
    model = train(tmp_path / "model", "paper/table1_embedding_only.yaml")
    assert ttllcap("analyze", "--data", photos, "--model", model, "--limit", 3, "--output", tmp_path / "r.html")[0] == 0
    assert [image.format for image in Page(tmp_path / "r.html").images] == ["PNG"] + ["JPEG"] * 3


def test_the_table_of_noise_needs_no_model(ttllcap, datastore, photos):
    status, out, _ = ttllcap("analyze", "--data", photos, "--datastore", datastore)
    table = rows(out)
    assert status == 0 and table["the real photo"][2] == "100%" and "matches the photos" in out
    assert float(table["caption, retrieval_noise 0.0"][0]) > float(table["caption, retrieval_noise 0.5"][0])


def test_the_study_finds_the_noise_that_made_the_photos(clip, tmp_path):
    rng = np.random.default_rng(SEED)
    stored, targets = unit(rng.standard_normal((2, 1000, 64)))
    targets = targets[:400]
    captions = [CaptionRow(f"caption {row}", None) for row in range(1000)]
    store = write_datastore(captions, stored, load_encoder(clip, torch.device("cpu")), tmp_path)
    photos = relative_noise(targets, 0.11, spread(stored), rng)
    study = NoiseStudy(store, Pairs(photos, targets[:, None], [["target"]] * 400), k=4)
    assert list(study.curves) == ["caption"] and len(study.curves["caption"]) == len(STRENGTHS)
    assert study.matching_noise("caption") == pytest.approx(0.11, abs=0.015)


def test_attention_equals_the_stock_decoders_on_each_captions_tokens(train, gpt2, photo_paths, tmp_path):
    captioner = load_captioner(train(tmp_path, "paper/table1_no_training.yaml"), k=2)
    processor, tokenizer = captioner.processor, captioner.processor.tokenizer
    first, second = (found["caption"] for found in captioner(photo_paths[0], return_details=True)[0]["retrieved"])
    parts = ["Similar images show", f" {first}", f" {second[:-2]}", ". This image shows", " a red"]
    tokens = tokenizer(parts)["input_ids"]
    ends = np.cumsum(list(map(len, tokens)))
    stock = AutoModelForCausalLM.from_pretrained(gpt2, attn_implementation="eager")
    layers = stock(torch.tensor([sum(tokens, [])]), output_attentions=True).attentions
    expected = [[layer[0, :, ends[3] - 1 :, ends[c] : ends[c + 1]].mean().item() for c in (0, 1)] for layer in layers]

    vectors = processor.encode_images(photo_paths[0])
    weights = attention_on_captions(captioner.captioner.configured(k=2), vectors, ["a red square"])
    np.testing.assert_allclose(weights[0], expected, rtol=1e-4)
