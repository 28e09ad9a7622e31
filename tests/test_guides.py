"""Each guide's examples, run in order as they are written. The stand-in Hub has tiny models under the real names."""

import json
import re
import shlex
import shutil
from string import Template

import pytest
import world
from running import upload

# With what each page takes for granted.
PAGES = {
    "README.md": [],
    "docs/usage.md": ["runs/best", "store"],
    "docs/captioning.md": [],
    "docs/photographers.md": [],
    "docs/lora.md": [],
    "docs/reading.md": [],
    "docs/review.md": [],
    "docs/training.md": [],
    "docs/own_field.md": [],
    "docs/paper.md": [],
    "docs/publishing.md": ["runs/best", "store"],
    "docs/scaling.md": [],
    "ttllcap_hf/starter/README.md": [],
}


@pytest.fixture
def home(hub, starter, clip, siglip, gpt2, captions, photos, photo_paths, tmp_path, monkeypatch):
    upload(clip, "laion/CLIP-ViT-L-14-laion2B-s32B-b82K")
    upload(siglip, "google/siglip2-base-patch16-224")
    upload(gpt2, "openai-community/gpt2")
    upload(gpt2, "distilbert/distilgpt2")
    monkeypatch.chdir(tmp_path)
    shutil.copy(captions, "captions.jsonl")
    for name in ("more_captions", "cc3m", "cc12m", "sbu"):
        (tmp_path / f"{name}.txt").write_text(f"a red square by {name}\n")
    for name in ("photo.jpg", "other.jpg"):
        shutil.copy(photo_paths[0], name)
    for name in ("coco/val2014", "nocaps"):
        shutil.copytree(photos, name)
    write_benchmarks(tmp_path)
    return tmp_path


def write_benchmarks(folder):
    names = [f"{colour}_{shape}.png" for colour, shape in world.THINGS]
    texts = [world.describe(*thing)[:3] for thing in world.THINGS]
    karpathy = [
        {"filepath": "val2014", "filename": name, "split": ("train", "val", "test")[at % 3], "sentences": texts[at]}
        for at, name in enumerate(names)
    ]
    nocaps = {
        "images": [{"id": at, "file_name": name} for at, name in enumerate(names)],
        "annotations": [{"image_id": at, "caption": group[0]} for at, group in enumerate(texts)],
    }
    (folder / "dataset_coco.json").write_text(json.dumps({"images": karpathy}))
    (folder / "nocaps_val.json").write_text(json.dumps(nocaps))
    (folder / "other.json").write_text(json.dumps([{"image_id": name, "caption": "a square"} for name in names]))


def commands(script):
    """The arguments of each `ttllcap` command. Installing, launching and the servers have tests of their own."""
    variables = dict(re.findall(r"^(\w+)=(\S+)$", script, re.MULTILINE))
    for line in re.split(r"\n|&&", Template(script).substitute(variables).replace("\\\n", "")):
        words = shlex.split(re.sub(r"accelerate launch .*-m ttllcap_hf", "ttllcap", line), comments=True)
        if words[:1] == ["ttllcap"] and words[1] not in ("demo", "review", "serve"):
            yield words[1:] + {"train": ["--max_steps=2"], "evaluate": ["--no_meteor"]}.get(words[1], [])


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(root, home, ttllcap, photos, page):
    text = (root / page).read_text(encoding="utf-8")
    shutil.copytree(photos, "photos", ignore=shutil.ignore_patterns("metadata.jsonl"))
    for name in re.findall(r"\b(?:benchmark|aerial|coco)/(?:val|test)\b", text):
        shutil.copytree(photos, name, dirs_exist_ok=True)
    if "aerial/train.jsonl" in text:
        shutil.copy("captions.jsonl", "aerial/train.jsonl")
    if PAGES[page]:
        assert ttllcap("index", "captions.jsonl", "--output", "store")[0] == 0
        assert (
            ttllcap("train", "best", "--train_data=captions.jsonl", "--output_dir=runs/best", "--max_steps=2")[0] == 0
        )
    names, ran = {}, 0
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, names)
            continue
        for command in commands(code):
            status, _, err = ttllcap(*command)
            assert status == 0, (command, err[-500:])
            ran += 1
    assert ran
