import pytest
import torch
from running import upload
from safetensors.torch import load, load_file

from ttllcap_hf import load_captioner

SCHEDULE = {"max_steps": 4, "save_steps": 2, "decoder_dropout": True}


@pytest.mark.parametrize(
    ("strategy", "copies"),
    [
        ("every_save", {}),
        ("checkpoint", {"last-checkpoint": 4}),
        ("all_checkpoints", {"checkpoint-2": 2, "checkpoint-4": 4}),
    ],
)
def test_each_save_is_published_without_pickles_or_paths(hub, train, photo_paths, tmp_path, strategy, copies):
    run, name = train(tmp_path / strategy, push_to_hub=True, hub_strategy=strategy, **SCHEDULE), f"user/{strategy}"
    _, *commits = hub.repositories[name].commits.items()
    for step, (_, files) in zip((2, 2, 4, 4) if copies else (2, 4), commits, strict=False):
        saved = load_file(run / f"checkpoint-{step}" / "model.safetensors")
        torch.testing.assert_close(load(files["model.safetensors"]), saved, atol=0, rtol=0)
    for _, files in commits:
        assert "datastore/index.faiss" in files
        for path, content in files.items():
            assert not path.endswith((".bin", ".pt", ".pth")) and str(tmp_path.parent).encode() not in content, path
    assert {path.partition("/")[0] for path in files if "/" in path} == {"datastore", "encoder", *copies}
    assert hub.offered.count("datastore/index.faiss") == 2  # At the first save, and at the end.
    assert len(sent := [path for method, path in hub.requests if method == "PUT"]) == len(set(sent))

    assert load_captioner(name, revision=commits[0][0])(photo_paths[0])
    for folder, step in copies.items():
        loaded, saved = load_captioner(name, subfolder=folder), load_captioner(run / f"checkpoint-{step}")
        torch.testing.assert_close(loaded.model.state_dict(), saved.model.state_dict(), atol=0, rtol=0)
        assert loaded(photo_paths[0]) == saved(photo_paths[0])


def test_a_failed_upload_changes_nothing_in_the_run_and_the_next_makes_up_for_it(
    hub, ttllcap, train, train_flags, gpt2, photo_paths, tmp_path
):
    options = SCHEDULE | {"decoder": upload(gpt2, "user/gpt2"), "save_trained_only": True}
    plain = train(tmp_path / "plain", **options)
    hub.failing, hub.failures_left = "/commit/", 1
    flags = train_flags(tmp_path / "run", push_to_hub=True, hub_strategy="all_checkpoints", **options)
    status, _, err = ttllcap("train", *flags)
    assert status == 0 and "Step 2 is saved but not published" in err and "Step 4" not in err
    assert (tmp_path / "run/trained.safetensors").read_bytes() == (plain / "trained.safetensors").read_bytes()
    before_the_end = list(hub.repositories["user/run"].commits)[2]
    loaded = load_captioner("user/run", revision=before_the_end, subfolder="checkpoint-4")
    assert loaded(photo_paths[0]) == load_captioner(plain)(photo_paths[0])
