import re
import shutil
from dataclasses import fields

from huggingface_hub import ModelCard, ModelCardData
from transformers import TrainingArguments

from ttllcap_hf.settings import SETTING_NAMES
from ttllcap_hf.training.arguments import TTLLCapTrainingArguments


def run_examples(text, **replacements):
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        for old, new in replacements.items():
            code = code.replace(old, str(new))
        exec(code, namespace)
    return namespace


def test_the_reference_lists_each_setting(root):
    own = {entry.name for entry in fields(TTLLCapTrainingArguments)} - {
        entry.name for entry in fields(TrainingArguments)
    }
    rows = re.findall(r"^\| ([^|]+) \|", (root / "docs" / "settings.md").read_text(encoding="utf-8"), re.MULTILINE)
    listed = set(re.findall(r"`(\w+)`", " ".join(rows)))
    assert (
        own | set(SETTING_NAMES)
        <= listed
        <= {entry.name for entry in fields(TTLLCapTrainingArguments)} | {*SETTING_NAMES}
    )


def test_links_and_named_files_exist(root):
    for page in [root / "README.md", *root.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        targets = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
        targets += [root / name for name in re.findall(r"\b(?:configuration|benchmarks)/[\w./]+\.(?:yaml|py)", text)]
        assert [target for target in targets if not target.exists()] == []


def test_the_python_examples_run(root, train, photo_paths, tmp_path, monkeypatch):
    train(tmp_path / "runs" / "best", "best.yaml")
    shutil.copytree(root / "hub_cards", tmp_path / "hub_cards")
    for name in ("photo.jpg", "other.jpg"):
        shutil.copy(photo_paths[0], tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert run_examples((root / "README.md").read_text(encoding="utf-8"))["captioner"].task == "image-to-text"
    names = run_examples((root / "docs" / "usage.md").read_text(encoding="utf-8"))
    assert len(names["alternatives"]) == 3 and len(names["captions"]) == 2
    assert ModelCard.load("runs/best/README.md").data.pipeline_tag == "image-to-text"


def test_the_cards_example_runs_and_its_text_stays_text(root, checkpoint, captioner, photo_paths, capsys):
    card = ModelCard.from_template(
        ModelCardData(), root / "hub_cards" / "model.md", repo_id=str(checkpoint), training_data="<b>{{ 7 * 7 }}"
    )
    assert "&lt;b&gt;{{ 7 * 7 }}" in card.text
    run_examples(card.text, **{"photo.jpg": photo_paths[0]})
    assert capsys.readouterr().out == captioner(photo_paths[0])[0]["generated_text"] + "\n"
