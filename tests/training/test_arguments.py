from pathlib import Path

import pytest
import torch

from ttllcap_hf.support.devices import choose_device
from ttllcap_hf.support.errors import TTLLCapError
from ttllcap_hf.training.arguments import context_defaults, parse_configuration

FILE = """
train_data: a.txt
learning_rate: 1e-3
save_strategy: no
train_k: 6
k: 8
separator: ""
images:
cross_attention: false
ban: [man, woman]
lr_scheduler_kwargs: {num_cycles: 2}
"""


@pytest.fixture
def parse(tmp_path):
    def run(text, *flags, **values):
        (tmp_path / "run.yaml").write_text(text)
        return parse_configuration(tmp_path / "run.yaml", [f"--output_dir={tmp_path}", *flags], values)

    return run


def test_a_file_is_typed_as_flags_are(parse):
    args, settings = parse(FILE)
    assert (args.train_data, args.learning_rate, args.save_strategy, args.images) == (["a.txt"], 1e-3, "no", None)
    assert (args.cross_attention, args.lr_scheduler_kwargs) == (False, {"num_cycles": 2})
    assert (settings.k, settings.separator, settings.banned) == (8, "", ("man", "woman"))


def test_flags_and_python_replace_the_files_values_and_null_the_default(parse):
    flags = ["--train_data", "b", "c", "--train-k", "null", "--k=null", "--cross_attention", "--mmr_lambda", "-0.5"]
    values = {"train_data": [Path("b"), "c"], "train_k": None, "k": None, "cross_attention": True, "mmr_lambda": -0.5}
    for args, settings in (parse(FILE, *flags), parse(FILE, **values)):
        assert (args.train_data, args.train_k, args.cross_attention) == (["b", "c"], None, True)
        assert (settings.k, settings.mmr_lambda) == (4, -0.5)


@pytest.mark.parametrize(
    ("line", "flags", "message"),
    [
        ("seed: [1, 2]", [], "invalid int value"),
        ("log_level: loud", [], "'loud' is none of"),
        ("", ["--train-kk=3"], "did you mean 'train_k'"),
        ("", ["--k", "3", "seed"], "seed stands where a flag should"),
        ("", ["--train_data", "null"], "'train_data' is missing"),
        ("encoder_follows_store: true", [], "Remove encoder_follows_store from"),
    ],
)
def test_bad_settings_are_named(parse, line, flags, message):
    with pytest.raises(TTLLCapError, match=message):
        parse(FILE + line, *flags)


@pytest.mark.parametrize("name", ["best", "best.yaml", "configuration/best.yaml"])
def test_a_shipped_file_is_found_from_any_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    args, _ = parse_configuration(Path(name), ["--output_dir=run", "--datastore=store"])
    assert args.query == "siblings" and args.encoder is None


def test_a_mac_trains_where_it_captions(parse, monkeypatch):
    monkeypatch.setattr("transformers.training_args.is_torch_mps_available", lambda: True)
    assert parse(FILE)[0].device.type == choose_device().type != "mps"


def test_a_gpu_gets_its_defaults():
    on_gpu = context_defaults({}, torch.bfloat16)
    assert on_gpu["bf16"] and on_gpu["torch_compile"] and on_gpu["optim"] == "adamw_torch_fused"
    assert not on_gpu["logging_nan_inf_filter"]
    assert context_defaults({}, torch.float16)["fp16"]
    assert "bf16" not in context_defaults({"fp16": True}, torch.bfloat16)
    assert not {"bf16", "fp16", "torch_compile"} & context_defaults({}, None).keys()


@pytest.mark.parametrize(
    ("given", "expected"),
    [({"save_strategy": "no", "eval_steps": 9}, "steps"), ({"save_strategy": "best"}, "epoch"), ({}, "epoch")],
)
def test_when_validation_runs(given, expected):
    assert context_defaults({"validation_data": "photos"} | given, None)["eval_strategy"] == expected
