import shutil

import pytest
import world
from killing import kill, run_apart
from running import contents, refused
from transformers import TrainerCallback

import ttllcap_hf
from ttllcap_hf import Datastore, load_captioner
from ttllcap_hf.cli import main


@pytest.fixture(scope="module")
def many(tmp_path_factory, clip):
    """A command that indexes three shards of captions, and the store that it makes when it is left alone."""
    folder = tmp_path_factory.mktemp("many")
    command = ["index", str(world.write_many_captions(folder / "many.txt")), "--encoder", str(clip), "--overwrite"]
    assert main([*command, "--output", str(folder / "store")]) == 0
    return command, contents(folder / "store")


@pytest.mark.parametrize(
    ("point", "encoded", "replaced"),
    [
        (("os.remove", "captions.all"), 0, False),
        (("os.rename", ".npy", 2), 2, False),
        (("open", "draft/datastore.json"), 3, False),
        (("os.rename", ".partial/draft"), 3, False),  # The old store has stepped aside.
        (("shutil.rmtree", ".previous", 1), 3, True),
    ],
)
def test_a_killed_index_resumes_and_spares_the_old_store(ttllcap, many, datastore, tmp_path, point, encoded, replaced):
    command, expected = many
    store = shutil.copytree(datastore, tmp_path / "store")
    kill([*command, "--output", store], *point)
    assert contents(Datastore(store).directory) == (expected if replaced else contents(datastore))
    status, _, err = ttllcap(*command, "--output", store)
    assert status == 0 and contents(store) == expected and list(tmp_path.iterdir()) == [store]
    left = max(5000 - 2048 * encoded, 0)
    assert f"{left}/{left}" in err if left else "3 of 3 shards" in err


def test_a_first_index_that_is_killed_as_it_tidies_up_is_finished_by_the_same_command(ttllcap, many, tmp_path):
    command = [*many[0][:-1], "--output", tmp_path / "store"]
    kill(command, "shutil.rmtree", "shards ", 1)
    assert ttllcap(*command)[0] == 0 and contents(tmp_path / "store") == many[1]
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


SCHEDULE = {"max_steps": 6, "save_steps": 2, "save_total_limit": 1, "resume_from_checkpoint": True}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, train):
    return (train(tmp_path_factory.mktemp("unbroken"), **SCHEDULE) / "model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("point", "whole"),
    [
        (("os.rename", ".partial/draft"), None),
        (("open", "checkpoint-2/config.json"), None),
        (("open", "checkpoint-4/trainer_state.json"), "checkpoint-2"),
        (("os.rmdir", "checkpoint-2 "), "checkpoint-4"),
        (("os.rename", "run/model.safetensors"), "checkpoint-6"),
    ],
)
def test_a_killed_training_resumes_and_spares_its_last_checkpoint(
    train, train_flags, unbroken, photo_paths, tmp_path, point, whole
):
    run = tmp_path / "run"
    kill(["train", *train_flags(run, **SCHEDULE)], *point)
    assert not (run / "config.json").exists()
    if whole:
        assert load_captioner(run / whole)(photo_paths[0])[0]["generated_text"]
    assert (train(run, **SCHEDULE) / "model.safetensors").read_bytes() == unbroken
    assert not list(run.glob(".*"))


def test_a_second_run_in_a_folder_is_refused(train_flags, unbroken, tmp_path):
    run, answers = tmp_path / "run", []

    class SecondRun(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            if state.global_step in (1, 3):  # Before the folder holds a checkpoint, and after.
                answers.append(run_apart(["train", *train_flags(run, **SCHEDULE)]))

    configuration, *flags = train_flags(run, **SCHEDULE)
    ttllcap_hf.train(configuration, callbacks=[SecondRun()], **dict(flag[2:].split("=", 1) for flag in flags))
    assert len(answers) == 2
    for answer in answers:
        refused(answer, f"Another run is training in {run}")
    assert (run / "model.safetensors").read_bytes() == unbroken and not list(run.glob(".*"))


def test_a_run_without_checkpoints_that_is_killed_at_the_end_can_be_repeated(train, train_flags, unbroken, tmp_path):
    schedule = {"max_steps": 6, "save_strategy": "no"}
    kill(["train", *train_flags(tmp_path / "run", **schedule)], "os.rename", "run/config.json")
    assert (train(tmp_path / "run", **schedule) / "model.safetensors").read_bytes() == unbroken
