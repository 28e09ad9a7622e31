"""Each page's examples, run in order as they are written. The stand-in Hub has tiny models under the real names.

Servers and benchmarks have tests of their own, so here their real parsers only check the flags.
"""

import json
import re
import runpy
import shlex
import shutil
import sys
from argparse import ArgumentParser
from pathlib import Path
from string import Template

import pytest
import world
from other_captioners import write_chat
from running import upload

from ttllcap_hf import load_captioner
from ttllcap_hf.library.personal_store import Correction, EncoderId, PersonalStore

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("ttllcap_hf/*/README.md")), *sorted(ROOT.glob("docs/*.md"))]
SERVERS = ("demo", "review", "serve")
SHORTER = {
    "train": ["--max_steps=1", "--max_new_tokens=8", "--num_beams=3", "--per_device_train_batch_size=2"],
    "evaluate": ["--no_meteor"],
    "analyze": ["--limit=2"],
}
PEER = "HuggingFaceTB/SmolVLM-256M-Instruct"
# What a page may take for granted, unless one of its own commands has made it.
GRANTED = {
    "store": "index captions.jsonl --output store",
    "runs/best": "train best --train_data captions.jsonl --output_dir runs/best",
}


def examples(text):
    """Each Python block as text, and each command of ours as a list of words."""
    variables = {}
    for language, code in re.findall(r"```(sh|console|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            yield code
            continue
        for line in re.split(r"\n|&&", code.replace("\\\n", "")):
            line = re.sub(r"accelerate launch .*-m ttllcap_hf", "ttllcap", line.strip().removeprefix("$ "))
            if command := re.match(r"(?:\w+=\S+ )*((?:ttllcap |python benchmarks/|mv ).*?)(?: [|>] .*| &)?$", line):
                yield shlex.split(Template(command[1]).safe_substitute(variables), comments=True)
            elif re.match(r"\w+=", line):
                name, _, variables[name] = shlex.split(line, comments=True)[0].partition("=")


def reads(example, path):
    if isinstance(example, str):
        return f'"{path}"' in re.sub(r'output\w*="[^"]*"', "", example)
    is_run = example[0] != "python" and example[1] not in SERVERS
    return is_run and path in example and not example[example.index(path) - 1].startswith("--output")


EXAMPLES = {page.relative_to(ROOT).as_posix(): list(examples(page.read_text(encoding="utf-8"))) for page in PAGES}


def write_inputs(text, captions, photos):
    """The files that the examples name."""
    things = world.THINGS[::2]
    names, texts = [f"{colour}_{shape}.png" for colour, shape in things], [world.describe(*each)[:3] for each in things]
    karpathy = [
        {"filepath": "val2014", "filename": name, "split": ("train", "val", "test")[at % 3], "sentences": texts[at]}
        for at, name in enumerate(names)
    ]
    images = [{"id": at, "file_name": name} for at, name in enumerate(names)]
    references = {
        "images": images,
        "annotations": [{"image_id": at, "caption": own[0]} for at, own in enumerate(texts)],
    }
    predictions = [{"file_name": name, "caption": "a square"} for name in names]

    def as_json(content):
        return lambda path: path.write_text(json.dumps(content))

    def copy_photos(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copy(photos / name, folder)

    def write_benchmark(folder):
        copy_photos(folder)
        rows = ({"file_name": name, "captions": own} for name, own in zip(names, texts, strict=True))
        (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    makers = {
        r"(?:new_)?photos": copy_photos,
        r"\w+/(?:val|test)|nocaps": write_benchmark,
        r"coco(?![/\w])": lambda path: copy_photos(path / "val2014"),
        r"(?:photo|other)\.jpg": lambda path: shutil.copy(photos / names[0], path),
        r"(?:captions|\w+/train|first_\d+)\.jsonl": lambda path: shutil.copy(captions, path),
        r"aspects\.txt": lambda path: path.write_text("light: at night, in the dark"),
        r"captions\.txt": lambda path: path.write_text("\n".join(world.CAPTIONS[::5])),
        r"(?:more_captions|cc\d+m|sbu)\.txt": lambda path: path.write_text(f"a red square by {path.stem}\n"),
        r"dataset_coco\.json": as_json({"images": karpathy}),
        r"(?:nocaps_val|\w+_references)\.json": as_json(references),
        r"(?:other|\w+_predictions)\.json": as_json(predictions),
        r"instances_\w+\.json": as_json({"images": images, "categories": [], "annotations": []}),
    }
    for pattern, make in makers.items():
        for name in set(re.findall(rf"(?<![\w/.])(?:{pattern})(?![\w.])", f"{text} captions.jsonl")):
            Path(name).parent.mkdir(exist_ok=True)
            make(Path(name))


def write_correction(path):
    """As a review leaves one."""
    encoder = load_captioner().captioner.encoder()
    correction = Correction("a.png", "a red square", "a square", [], encoder.encode_texts(["a red square"])[0])
    PersonalStore(path).add({"a": correction}, EncoderId.of(encoder))


class ParsedError(Exception):
    """Stops a program once it has accepted its flags."""


def check_flags(start):
    parse_args = ArgumentParser.parse_args

    def parse_and_stop(*arguments):
        raise ParsedError(parse_args(*arguments))

    with pytest.MonkeyPatch.context() as patch, pytest.raises(ParsedError):
        patch.setattr(ArgumentParser, "parse_args", parse_and_stop)
        start()


@pytest.fixture
def run(ttllcap, clip, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")

    def run_command(program, *words):
        if program == "mv":
            shutil.move(*words)
        elif program == "python":
            monkeypatch.setattr(sys, "argv", list(words))
            check_flags(lambda: runpy.run_path(str(ROOT / words[0]), run_name="__main__"))
        elif words[0] in SERVERS:
            check_flags(lambda: ttllcap(*words))
        else:
            if "--corrections" in words:
                write_correction(Path(words[words.index("--corrections") + 1]))
            # These two kinds of encoder do not come from the Hub.
            words = [clip if word == "compact" or word.startswith("open_clip:") else word for word in words]
            status, _, err = ttllcap(*words, *SHORTER.get(words[0], []))
            assert status == 0, (words, err[-500:])

    return run_command


@pytest.mark.parametrize("page", [page for page, steps in EXAMPLES.items() if steps])
def test_the_examples_run(page, run, hub, starter, clip, siglip, gpt2, captions, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = " ".join(step if isinstance(step, str) else " ".join(step) for step in EXAMPLES[page])
    write_inputs(text, captions, photos)
    upload(clip, "laion/CLIP-ViT-L-14-laion2B-s32B-b82K")
    upload(siglip, "google/siglip2-base-patch16-224")
    upload(gpt2, "openai-community/gpt2")
    upload(gpt2, "distilbert/distilgpt2")
    if PEER in text:
        upload(write_chat(tmp_path / "peer"), PEER)
    names = {}
    for step in EXAMPLES[page]:
        for path, command in GRANTED.items():
            if reads(step, path) and not Path(path).exists():
                run("ttllcap", *command.split())
        if isinstance(step, list):
            run(*step)
        elif "http://" in step:  # A server's client.
            compile(step, page, "exec")
        else:
            exec(step, names)


def test_every_kind_of_example_is_found():
    script = """$ RUN="--k 2"  # Two.
    pip install . && A=1 ttllcap caption photos/ $RUN \\
      --details > out.txt
    ttllcap: It's done.
    accelerate launch -m ttllcap_hf index a.txt  # It's long.
    """
    assert list(examples(f"```console\n{script}```\n```python\n1\n```")) == [
        ["ttllcap", "caption", "photos/", "--k", "2", "--details"],
        ["ttllcap", "index", "a.txt"],
        "1\n",
    ]


@pytest.mark.parametrize("command", ["ttllcap serve --prot 1", "python benchmarks/noise.py --pears a.npy"])
def test_a_wrong_flag_is_noticed_without_running(run, command):
    with pytest.raises(SystemExit):
        run(*command.split())
