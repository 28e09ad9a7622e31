"""The ways in that need a process of their own."""

import json
import shutil
from pathlib import Path

from running import contents, python

from ttllcap_hf import __version__, load_captioner

COLD_START = """
import json, sys
from PIL import Image
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor, pipeline

folder, first, second = sys.argv[1:]
assert "ttllcap_hf" not in sys.modules
{example}
print(json.dumps([captions, sys.modules["ttllcap_hf"].__file__]))
"""
PIPELINE = """
assert type(pipeline("image-text-to-text", model=folder, trust_remote_code=True)).__name__ == "TTLLCapPipeline"
captioner = pipeline("image-to-text", model=folder, trust_remote_code=True)
captions = [output[0]["generated_text"] for output in captioner([first, Image.open(second)], batch_size=16)]
"""
AUTO_CLASSES = """
assert type(AutoModelForImageTextToText.from_pretrained(folder, trust_remote_code=True)).__name__ == "TTLLCapModel"
processor = AutoProcessor.from_pretrained(folder, trust_remote_code=True)
model = AutoModel.from_pretrained(folder, trust_remote_code=True)
ids = model.generate(**processor(images=[Image.open(first), Image.open(second)], return_tensors="pt"))
captions = processor.batch_decode(ids, skip_special_tokens=True)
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
    for example in (PIPELINE, AUTO_CLASSES):
        out = python("-c", COLD_START.format(example=example), moved, *photo_paths[:2], cwd=tmp_path, **variables)
        captions, package = json.loads(out)
        assert captions == [output[0]["generated_text"] for output in captioner(photo_paths[:2])]
        assert Path(package).is_relative_to(site)


def test_the_scripts_run_from_the_repositorys_root(root, train_flags, photos, photo_paths, tmp_path):
    flags = train_flags(tmp_path, validation_data=photos)
    python("-m", "accelerate.commands.accelerate_cli", "launch", "--cpu", "train.py", *flags, cwd=root)
    assert load_captioner(tmp_path)(photo_paths[0])[0]["generated_text"]
    assert (
        json.loads(python("evaluate.py", "--model", tmp_path, "--data", photos, "--no_meteor", cwd=root))["cider"] > 0
    )


def test_the_evaluate_library_can_be_imported_beside_the_script(root):
    assert python("-c", "import evaluate; print(evaluate.load.__module__)", cwd=root) == "evaluate.loading\n"


def test_help_does_not_wait_for_torch(root):
    code = "import atexit, sys, ttllcap_command; atexit.register(lambda: print('torch' in sys.modules))"
    out = python("-c", f"{code}; ttllcap_command.main()", "caption", "--help", cwd=root)
    assert "--format" in out and out.endswith("False\n")


def test_the_command_captions_and_can_still_import_the_public_names(root, checkpoint, captioner, photo_paths):
    code = "import ttllcap_command; ttllcap_command.main(); from ttllcap_hf import Datastore; print(Datastore.__name__)"
    out = python("-c", code, "caption", photo_paths[0], "--model", checkpoint, cwd=root)
    assert out == f"{photo_paths[0]}\t{captioner(photo_paths[0])[0]['generated_text']}\nDatastore\n"
