import json
import re

import pytest
import world

from ttllcap_hf import load_captioner

CHINESE = dict(zip((*world.COLOURS, *world.SHAPES), "红绿蓝黄方条柱", strict=True))
SETTINGS = {"retrieval_template": "相似：{captions}。", "prompt_ending": "图中是", "separator": ""}


def describe(colour, shape):
    return [f"{opening}{CHINESE[colour]}{CHINESE[shape]}。" for opening in "一这"]


@pytest.fixture(scope="module")
def chinese_photos(tmp_path_factory):
    folder = world.write_photos(tmp_path_factory.mktemp("chinese"))
    rows = [
        {"file_name": f"{colour}_{shape}.png", "captions": describe(colour, shape)} for colour, shape in world.THINGS
    ]
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def test_a_language_without_spaces_trains_captions_and_scores(ttllcap, train, chinese_photos, photo_paths, tmp_path):
    changes = {"train_data": chinese_photos, "max_steps": 80, "k": 2, "save_strategy": "no", "max_new_tokens": 16}
    changes["encoder"] = world.write_clip(tmp_path / "clip", describe=describe)
    changes["decoder"] = world.write_decoder(tmp_path / "decoder", steps=100, describe=describe)
    captioner = load_captioner(train(tmp_path / "run", "best.yaml", **changes, **SETTINGS))
    (output,) = captioner(photo_paths[0], return_details=True)
    prompt = captioner.processor.tokenizer.decode(captioner.processor(images=photo_paths[0])["input_ids"][0])
    retrieved = "".join(found["caption"] for found in output["retrieved"])
    assert re.fullmatch(rf"相似：{retrieved}\d( \w)+图中是", prompt)
    assert " " not in output["generated_text"] and output["agreement"] > 0

    flags = ["evaluate", "--model", tmp_path / "run", "--data", chinese_photos, "--no_meteor"]
    assert "characters" in ttllcap(*flags)[2]
    _, out, err = ttllcap(*flags, "--tokenizer", "characters")
    assert "warning" not in err and json.loads(out)["bleu1"] > 40
