import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import HfApi, constants
from running import refused, upload
from safetensors.torch import load

from ttllcap_hf import Datastore, TTLLCapError, TTLLCapModel, load_captioner

GATED = (403, "GatedRepo", "Access to this model is restricted.")
QUOTA = (403, "Forbidden", "Private repository storage limit reached.")


@pytest.fixture
def downloads(ttllcap, train_flags, captions, photos, clip, checkpoint, tmp_path):
    """Commands that fetch a checkpoint, a datastore, an encoder and a decoder, each by a route of its own."""

    def all_are_refused(*fragments):
        for command in (
            ["caption", photos, "--model", "some/model"],
            ["evaluate", "--data", photos, "--model", "some/model"],
            ["caption", photos, "--model", checkpoint, "--datastore", "some/store"],
            ["index", captions, "--encoder", "some/encoder", "--output", tmp_path / "store"],
            ["train", *train_flags(tmp_path / "run", decoder="some/decoder")],
        ):
            result = ttllcap(*command)
            for fragment in fragments:
                refused(result, fragment)

    return all_are_refused


def test_a_gated_repository(hub, downloads, monkeypatch):
    hub.failing, hub.failure = "some/", GATED
    downloads("it is gated", "Access to this model is restricted", "ask for access on its page on the Hub.")
    monkeypatch.delenv("HF_TOKEN")
    hub.failure = (401, *GATED[1:])
    downloads("it is gated", "hf auth login")


def test_a_private_repository_without_a_token_or_with_a_bad_one(hub, downloads, monkeypatch):
    hub.failing, hub.failure = "some/", (401, "Unauthorized", "Invalid credentials in Authorization header")
    downloads("Invalid credentials", "check that your token is valid")
    monkeypatch.delenv("HF_TOKEN")
    hub.failure = (401, "Unauthorized", "Invalid username or password.")
    downloads("no token was sent", "if it is private, run `hf auth login`")


def test_a_quota(hub, downloads, ttllcap, datastore):
    hub.failing, hub.failure = "some/", (403, "Forbidden", "The monthly download quota is used up.")
    downloads("403: The monthly download quota is used up")
    hub.failure = QUOTA
    for hub.failing in ("/repos/create", "/objects/batch", "/commit/"):
        refused(ttllcap("publish", datastore, "user/full"), "403: Private repository storage limit reached")


def test_offline(hub, downloads, ttllcap, datastore, monkeypatch):
    with pytest.raises(TTLLCapError, match="not in the cache, and local_files_only is set"):
        load_captioner("some/model", local_files_only=True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    downloads("offline mode is on", "unset HF_HUB_OFFLINE")
    refused(ttllcap("publish", datastore, "user/store"), "offline mode is on")
    assert hub.requests == []


def test_a_hub_that_does_not_answer(hub, ttllcap, datastore, photos):
    hub.failing, hub.failure = "/api/", None
    refused(ttllcap("publish", datastore, "user/store"), "the Hub can't be reached")
    refused(ttllcap("caption", photos, "--model", "some/model"), "the Hub can't be reached")


def test_a_data_set_of_captions(hub, ttllcap, clip, tmp_path):
    hub.failing, hub.failure = "some/", (403, "Forbidden", "The monthly download quota is used up.")
    refused(ttllcap("index", "some/captions", "--encoder", clip, "--output", tmp_path), "download quota is used up")


def test_no_pickle_on_the_hub_is_loaded_or_converted(
    hub, ttllcap, train_flags, checkpoint, clip, gpt2, photos, tmp_path
):
    def pickled(folder):
        copy = shutil.copytree(folder, tmp_path / folder.name)
        torch.save(load((copy / "model.safetensors").read_bytes()), copy / "pytorch_model.bin")
        (copy / "model.safetensors").unlink()
        return upload(copy, f"pickles/{folder.name}")

    encoder, decoder, model = map(pickled, (clip, gpt2, checkpoint))
    hub.requests.clear()
    for command in (
        ["caption", photos, "--model", checkpoint, "--encoder", encoder],
        ["caption", photos, "--model", model],
        ["train", *train_flags(tmp_path / "run", decoder=decoder)],
    ):
        refused(ttllcap(*command), "a pickle from the Hub is never loaded")
    assert not [path for _, path in hub.requests if "discussions" in path or path.endswith(".bin")]
    with pytest.raises(OSError, match="safetensors"):
        TTLLCapModel.from_pretrained(tmp_path / checkpoint.name)

    hub.repositories[encoder].commits["7" * 40] = {path.name: path.read_bytes() for path in clip.iterdir()}
    hub.repositories[encoder].branches["refs/pr/7"] = "7" * 40
    store = Datastore.from_captions(["a red square"], encoder=f"{encoder}@refs/pr/7", output=tmp_path / "store")
    assert store.encoder_name == f"{encoder}@{'7' * 40}"


def test_a_checkpoint_loads_the_commits_that_it_was_trained_on(
    hub, train, clip, other_clip, gpt2, photo_paths, tmp_path, monkeypatch
):
    parts = {"encoder": upload(clip, "moving/clip"), "decoder": upload(gpt2, "moving/gpt2")}
    run = train(tmp_path / "run", save_trained_only=True, max_steps=1, **parts)
    expected = load_captioner(run)(photo_paths[:2])
    commit = hub.repositories["moving/clip"].branches["main"]
    assert json.loads((run / "processor_config.json").read_bytes())["encoder_revision"] == commit
    for name in parts.values():
        HfApi().upload_folder(repo_id=name, folder_path=other_clip)
    for is_offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", is_offline)
        assert load_captioner(run, cache_dir=tmp_path / "cache")(photo_paths[:2]) == expected


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_a_truncated_file_in_the_cache_is_named_and_deleting_it_mends_it(hub, clip, tmp_path, file):
    options = {"encoder": upload(clip, "user/clip"), "output": tmp_path / "store", "cache_dir": tmp_path / "cache"}
    blob = Path(HfApi().hf_hub_download("user/clip", file, cache_dir=tmp_path / "cache")).resolve()
    blob.chmod(0o644)
    blob.write_bytes(blob.read_bytes()[:-100])
    with pytest.raises(TTLLCapError, match=f"has a damaged {file} in the cache; delete {blob},"):
        Datastore.from_captions(["a red square"], **options)
    blob.unlink()
    assert len(Datastore.from_captions(["a red square"], **options)) == 1
