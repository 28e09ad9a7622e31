import os

import pytest

from ttllcap_hf import Datastore


@pytest.fixture(autouse=True)
def no_links(monkeypatch):
    """As on Windows without the privilege, and with the temporary folder on another drive."""

    def refuse(*_, **__):
        raise PermissionError("A required privilege is not held by the client")

    for name in ("link", "symlink"):
        monkeypatch.setattr(os, name, refuse)


def test_a_store_and_a_run_are_published(hub, train, datastore, tmp_path):
    with pytest.warns(UserWarning, match="encoder is a folder"):
        Datastore(datastore).push_to_hub("user/store")
    index = (datastore / "index.faiss").read_bytes()
    assert hub.repositories["datasets/user/store"].files()["index.faiss"] == index
    train(tmp_path / "run", datastore=datastore, push_to_hub=True, hub_strategy="checkpoint", max_steps=1)
    files = hub.repositories["user/run"].files()
    assert files["datastore/index.faiss"] == index
    assert files["last-checkpoint/model.safetensors"] == files["model.safetensors"]
