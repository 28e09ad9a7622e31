"""The ways in that need a process of their own."""

import json
import shutil
from pathlib import Path

from running import contents, python

from ttllcap_hf import __version__

# Each example gets a fork, which shares the slow imports and none of ours.
COLD_START = """
import json, multiprocessing, sys
from PIL import Image
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor, GPT2LMHeadModel, pipeline
import datasets, peft

folder, first, second = sys.argv[1:]

def with_the_pipeline():
    captioner = pipeline("image-to-text", model=folder, trust_remote_code=True)
    return [output[0]["generated_text"] for output in captioner([first, Image.open(second)], batch_size=16)]

def with_the_auto_classes():
    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    ids = model.generate(**processor(images=[Image.open(first), Image.open(second)], return_tensors="pt"))
    return processor.batch_decode(ids, skip_special_tokens=True)

def with_the_newer_task():
    assert type(pipeline("image-text-to-text", model=folder, trust_remote_code=True)).__name__ == "TTLLCapPipeline"
    return with_the_pipeline()

def with_the_newer_class():
    assert type(AutoModelForImageTextToText.from_pretrained(folder, trust_remote_code=True)).__name__ == "TTLLCapModel"
    return with_the_auto_classes()

def report(example):
    assert "ttllcap_hf" not in sys.modules
    print(json.dumps([example(), sys.modules["ttllcap_hf"].__file__]), flush=True)

for example in (with_the_pipeline, with_the_auto_classes, with_the_newer_task, with_the_newer_class):
    process = multiprocessing.get_context("fork").Process(target=report, args=[example])
    process.start()
    process.join()
    assert process.exitcode == 0
"""
# One interpreter with the repository's root first on its path, as each script has it.
SCRIPTS = """
import json, runpy, sys
for sys.argv in json.loads(sys.argv[1]):
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as end:
        assert end.code == 0
import evaluate
assert evaluate.load.__module__ == "evaluate.loading"
"""


def test_both_examples_run_from_a_wheel_on_a_moved_checkpoint(root, checkpoint, captioner, photo_paths, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("ttllcap_hf", "configuration", "hub_cards"):
        shutil.copytree(root / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    expected = contents(source / "ttllcap_hf") | {
        name: file for name, file in contents(source).items() if name[0] != "t"
    }
    for name in ("setup.cfg", "pyproject.toml", "README.md", "ttllcap_command.py"):
        shutil.copy(root / name, source)
    python("-m", "build", "--wheel", "--no-isolation", cwd=source)
    shutil.unpack_archive(next(source.glob(f"dist/ttllcap_hf-{__version__}-*.whl")), site, "zip")
    assert contents(site / "ttllcap_hf").keys() == expected.keys()
    assert python("-m", "ttllcap_hf", "--version", cwd=site) == f"ttllcap-hf {__version__}\n"

    moved = shutil.copytree(checkpoint, tmp_path / "moved")
    variables = {"PYTHONPATH": str(site), "HF_MODULES_CACHE": str(tmp_path / "modules"), "HF_HUB_OFFLINE": "1"}
    lines = python("-c", COLD_START, moved, *photo_paths[:2], cwd=tmp_path, **variables).splitlines()
    assert len(lines) == 4
    for captions, package in map(json.loads, lines):
        assert captions == [output[0]["generated_text"] for output in captioner(photo_paths[:2])]
        assert Path(package).is_relative_to(site)


def test_the_scripts_run_and_hide_no_library(root, train_flags, photos, tmp_path):
    commands = [
        ["train.py", *train_flags(tmp_path, validation_data=photos)],
        ["evaluate.py", "--model", str(tmp_path), "--data", str(photos), "--no_meteor"],
    ]
    assert json.loads(python("-c", SCRIPTS, json.dumps(commands), cwd=root))["cider"] > 0


def test_help_does_not_wait_for_torch(root):
    code = "import atexit, sys, ttllcap_command; atexit.register(lambda: print('torch' in sys.modules))"
    out = python("-c", f"{code}; ttllcap_command.main()", "caption", "--help", cwd=root)
    assert "--format" in out and out.endswith("False\n")


def test_the_command_captions_and_can_still_import_the_public_names(root, checkpoint, captioner, photo_paths):
    code = "import ttllcap_command; ttllcap_command.main(); from ttllcap_hf import Datastore; print(Datastore.__name__)"
    out = python("-c", code, "caption", photo_paths[0], "--model", checkpoint, cwd=root)
    assert out == f"{photo_paths[0]}\t{captioner(photo_paths[0])[0]['generated_text']}\nDatastore\n"
