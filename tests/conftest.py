from environment import HUB

# isort: split
from pathlib import Path

import pytest
import stand_in_hub
import torch
import world
from hypothesis import settings
from transformers import AutoModelForCausalLM, set_seed

from ttllcap_hf import TTLLCapConfig, TTLLCapModel, load_captioner
from ttllcap_hf.cli import main
from ttllcap_hf.decoder.attention import MODEL_TYPES
from ttllcap_hf.starter.build import build

ROOT = Path(__file__).parents[1]

settings.register_profile("seeded", derandomize=not world.SEED, database=None, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    """Otherwise a test's draws would depend on which tests its worker ran before it."""
    set_seed(world.SEED)


@pytest.fixture(scope="session", autouse=True)
def things(tmp_path_factory):
    """The world's vocabulary, in place of the shipped one."""
    path = world.write_things(tmp_path_factory.mktemp("things") / "things.txt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ttllcap_hf.language.things.THINGS_FILE", path)
        yield path


@pytest.fixture
def english_things(monkeypatch):
    """The shipped vocabulary again, for tests that need no vectors of it."""
    path = ROOT / "ttllcap_hf" / "language" / "things.txt"
    monkeypatch.setattr("ttllcap_hf.language.things.THINGS_FILE", path)
    return path


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def hub(monkeypatch):
    """An empty stand-in Hub, and a token for it."""
    HUB.reset()
    monkeypatch.setenv("HF_TOKEN", stand_in_hub.TOKEN)
    return HUB


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return world.write_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def other_clip(tmp_path_factory):
    return world.write_clip(tmp_path_factory.mktemp("other_clip"), seed=1, steps=0)


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    return world.write_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return world.write_decoder(tmp_path_factory.mktemp("gpt2"), steps=100)


@pytest.fixture(scope="session", params=MODEL_TYPES)
def decoder(request, tmp_path_factory):
    return world.write_decoder(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture
def model(decoder):
    """Its trained parts have random weights, so that each of them changes the output."""
    language_model = AutoModelForCausalLM.from_pretrained(decoder)
    config = TTLLCapConfig(text_config=language_model.config, encoder_dim=16, lora_rank=4)
    model = TTLLCapModel(config, language_model).eval()
    torch.manual_seed(world.SEED)
    for parameter in model.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, std=0.05)
    return model


@pytest.fixture(scope="session")
def captions(tmp_path_factory):
    return world.write_captions(tmp_path_factory.mktemp("captions") / "train.jsonl")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return world.write_photos(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def photo_paths(photos):
    return sorted(map(str, photos.glob("*.png")))


@pytest.fixture(scope="session")
def datastore(tmp_path_factory, captions, clip):
    folder = tmp_path_factory.mktemp("datastore")
    assert main(["index", str(captions), "--encoder", str(clip), "--output", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def train_flags(clip, gpt2, captions):
    """The arguments of `ttllcap train` for a short run of a file in configuration/ on the tiny models."""

    def flags(output_dir, configuration="ttllcap.yaml", **changes):
        values = {"encoder": clip, "decoder": gpt2, "train_data": captions, "output_dir": output_dir, "max_steps": 3}
        values |= {"per_device_train_batch_size": 8, "learning_rate": 5e-3, "max_new_tokens": 12, "use_cpu": True}
        values |= {"seed": 42 + world.SEED, "save_total_limit": 2}
        named = (f"--{name}={value}" for name, value in (values | changes).items())
        return [str(ROOT / "configuration" / configuration), *named]

    return flags


@pytest.fixture(scope="session")
def train(train_flags):
    def run(output_dir, configuration="ttllcap.yaml", **changes):
        assert main(["train", *train_flags(output_dir, configuration, **changes)]) == 0
        return output_dir

    return run


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory, train, photo_paths):
    """The paper's system, trained until it names every thing of the world. Copy it before changing it."""
    for steps in (200, 400, 800):
        folder = tmp_path_factory.mktemp("checkpoint")
        train(folder, max_steps=steps, per_device_train_batch_size=16, save_strategy="no")
        if world.count_named(load_captioner(folder, device="cpu"), photo_paths) == len(photo_paths):
            return folder
    pytest.fail("Training does not learn the world.")


@pytest.fixture(scope="session")
def tiny_starter(tmp_path_factory, train_flags, captions):
    folder = tmp_path_factory.mktemp("starter") / "checkpoint"
    flags = [flag for flag in train_flags(None, max_steps=160)[1:] if not flag.startswith("--output_dir")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ttllcap_hf.starter.CAPTION_FILES", [captions])
        assert build(folder, flags) == 0
    return folder


@pytest.fixture
def starter(monkeypatch, tiny_starter):
    """The starter's files, rebuilt by its own script from the tiny models and their captions."""
    monkeypatch.setattr("ttllcap_hf.starter.CHECKPOINT", tiny_starter)
    monkeypatch.setattr("ttllcap_hf.stages.vocabulary.SHIPPED", tiny_starter)


@pytest.fixture(scope="session")
def captioner(checkpoint):
    return load_captioner(checkpoint, device="cpu")


@pytest.fixture
def ttllcap(capsys):
    """Runs a command in this process, and gives its exit status, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return run
