import json
import shutil

import pytest
import torch
import transformers
import world
from other_captioners import VISION, save, word_tokenizer, write_chat
from running import refused, upload
from safetensors.torch import load_file, save_file
from stand_in_hub import TOKEN

from ttllcap_hf.evaluation.systems import CHAT_PROMPT, ForeignCaptioner


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    return write_chat(tmp_path_factory.mktemp("chat"))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    torch.manual_seed(0)
    images = transformers.BlipImageProcessor(size={"height": 16, "width": 16})
    processor = transformers.BlipProcessor(images, word_tokenizer())
    text = {"vocab_size": len(processor.tokenizer), "bos_token_id": 2, "sep_token_id": 3, "initializer_range": 0.5}
    config = transformers.BlipConfig(text_config=world.TINY_TOWER | text, vision_config=VISION)
    return save(tmp_path_factory.mktemp("plain"), transformers.BlipForConditionalGeneration(config), processor)


def stock_answer(model, *inputs, num_beams=1, **options):
    pipeline = transformers.pipeline("image-text-to-text", model, device="cpu")
    generation = {"max_new_tokens": 5, "do_sample": False, "num_beams": num_beams}
    return pipeline(*inputs, return_full_text=False, generate_kwargs=generation, **options)[0]["generated_text"].strip()


@pytest.mark.parametrize("splits", [False, True])
def test_a_chat_model_answers_as_in_the_stock_pipeline(chat, photo_paths, splits):
    paths, expected = photo_paths[::4], []
    for path in paths:
        content = [{"type": "image", "image": path}, {"type": "text", "text": CHAT_PROMPT}]
        messages = [{"role": "user", "content": content}]
        expected.append(stock_answer(chat, messages, processor_kwargs={"do_image_splitting": splits}))
    captioner = ForeignCaptioner(chat, device="cpu", batch_size=2, max_new_tokens=5, image_splitting=splits)
    assert captioner(paths) == expected and any(expected)


@pytest.mark.parametrize("prompt", [None, "a red"])
def test_a_plain_model_answers_as_in_the_stock_pipeline(plain, photo_paths, prompt):
    expected = [stock_answer(plain, path, prompt or "", num_beams=2) for path in photo_paths[::4]]
    captioner = ForeignCaptioner(plain, prompt=prompt, device="cpu", batch_size=2, max_new_tokens=5, num_beams=2)
    assert captioner(photo_paths[::4]) == expected and any(expected)


def test_the_command_scores_one_from_the_hub(hub, ttllcap, chat, photos, photo_paths, tmp_path):
    flags = ["--prompt", "a red", "--max_new_tokens", 4, "--batch_size", 5, "--device", "cpu", "--no_meteor"]
    flags += ["--model", upload(chat, "user/chat") + "@main", "--save_predictions", tmp_path / "out.json"]
    status, out, err = ttllcap("evaluate", "--data", photos, *flags)
    assert status == 0, err
    saved = {row["image_id"]: row["caption"] for row in json.loads((tmp_path / "out.json").read_text())}
    expected = ForeignCaptioner(chat, prompt="a red", device="cpu", max_new_tokens=4)(photo_paths)
    assert [saved[name] for name in sorted(saved)] == expected and json.loads(out)["images"] == 12
    made = json.loads(out)["made_with"]
    assert (made["model"], len(made["model_commit"])) == ("user/chat@main", 40) and TOKEN not in out
    assert (made["settings"]["prompt"], made["settings"]["image_splitting"]) == ("a red", False)


def test_what_does_not_suit_a_model_is_refused(ttllcap, plain, photos, tmp_path):
    evaluate = ["evaluate", "--data", photos, "--model"]
    for flags in (["--k", 0], ["--int8"], ["--encoder", "compact"], ["--datastore", "store"]):
        refused(ttllcap(*evaluate, plain, *flags), f"{flags[0]} is for ttllcap checkpoints")
    refused(ttllcap(*evaluate, plain, "--image_splitting"), "no setting for splitting")
    refused(ttllcap(*evaluate, "starter", "--prompt", "a"), "--prompt is for other captioners")
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    refused(ttllcap(*evaluate, tmp_path), "without remote code")


def test_missing_and_pickled_weights_are_refused(hub, ttllcap, plain, photos, tmp_path):
    copy = shutil.copytree(plain, tmp_path / "copy")
    weights = load_file(plain / "model.safetensors")
    save_file({name: value for name, value in weights.items() if "vision" not in name}, copy / "model.safetensors")
    refused(ttllcap("evaluate", "--data", photos, "--model", copy), "lacks weights")
    (copy / "model.safetensors").unlink()
    torch.save(weights, copy / "pytorch_model.bin")
    refused(ttllcap("evaluate", "--data", photos, "--model", copy), "model.safetensors")
    refused(ttllcap("evaluate", "--data", photos, "--model", upload(copy, "user/pickled")), "never loaded")
