"""transformers 5's names for the task."""

import json
import shutil

import pytest
from PIL import Image
from transformers import AutoModelForImageTextToText, pipeline
from transformers.pipelines import check_task

from ttllcap_hf import TTLLCapError, TTLLCapModel, TTLLCapPipeline


def chat(*parts):
    return [{"role": "user", "content": [*parts, {"type": "text", "text": "Describe it."}]}]


def test_the_names_load_a_checkpoint_that_does_not_list_them(checkpoint, captioner, photo_paths, tmp_path):
    folder = shutil.copytree(checkpoint, tmp_path / "released")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"].pop("AutoModelForImageTextToText")
    assert list(config["custom_pipelines"]) == ["image-to-text"]
    (folder / "config.json").write_text(json.dumps(config))
    assert isinstance(AutoModelForImageTextToText.from_pretrained(folder), TTLLCapModel)
    for task in ("image-text-to-text", None):
        loaded = pipeline(task, model=str(folder), trust_remote_code=True, device="cpu")
        assert loaded(images=photo_paths[0], text="A photo of") == captioner(photo_paths[0])
    assert check_task("image-text-to-text")[1]["impl"] is not TTLLCapPipeline


def test_a_chat_comes_back_with_the_caption_as_its_answer(captioner, photo_paths):
    first, second = (rows[0]["generated_text"] for rows in captioner(photo_paths[:2]))
    messages = chat({"type": "image", "url": photo_paths[0]})
    answered = [{"input_text": messages, "generated_text": [*messages, {"role": "assistant", "content": first}]}]
    assert captioner(messages) == captioner(text=messages) == answered
    chats = [
        chat({"type": "image_url", "image_url": {"url": photo_paths[0]}}),
        [*answered[0]["generated_text"], *chat({"type": "image", "image": Image.open(photo_paths[1])})],
    ]
    assert [rows[0]["generated_text"] for rows in captioner(text=chats, return_full_text=False)] == [first, second]


def test_a_chat_needs_one_image(captioner, photo_paths):
    image = {"type": "image", "path": photo_paths[0]}
    for arguments in ({"text": chat()}, {"text": chat(image, image)}):
        with pytest.raises(TTLLCapError, match="needs one image"):
            captioner(**arguments)
    for arguments in ({"text": "A photo of"}, {"text": chat(image), "images": photo_paths[0]}):
        with pytest.raises(TTLLCapError, match="images once"):
            captioner(**arguments)
