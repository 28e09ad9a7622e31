import pytest
from huggingface_hub import constants
from running import refused

from ttllcap_hf import TTLLCapError, load_captioner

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
