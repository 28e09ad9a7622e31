import os
import shutil

import pytest
from running import refused
from tqdm.auto import tqdm


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train_data": "nowhere.txt"}, "nowhere.txt"),
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"k": "four"}, "invalid int value"),
        ({"train_order": "up"}, "must be descending"),
        ({"lr_scheduler_type": "steep"}, "Bad setting"),
        ({"encoder": "./no/such/encoder"}, "does not exist"),
        ({"decoder": "not a name"}, "could not be downloaded"),
        ({"datastore": "nowhere"}, "not a datastore"),
        ({"oracle_vectors": "photos.npy"}, "only `query: oracle`"),
        ({"captions_per_prompt": 5}, "query: siblings"),
        ({"max_new_tokens": 512}, "leave room"),
        ({"eval_strategy": "epoch"}, "'validation_data' is missing"),
        ({"train_sampling_strategy": "group_by_length"}, "random or sequential"),
        ({"push_to_hub": True, "hub_strategy": "always"}, "every_save"),
        ({"report_to": "tensorboard"}, "requires tensorboard to be installed"),
        ({"report_to": "wandb"}, "pip install wandb"),
        ({"report_to": "tensorbored"}, "'report_to' can't be tensorbored"),
        ({"optim": "adamw_bnb_8bit"}, "bitsandbytes"),
        ({"configuration": "absent.yaml"}, "does not exist"),
    ],
)
def test_train_names_a_bad_setting_and_writes_nothing(ttllcap, train_flags, tmp_path, changes, message):
    refused(ttllcap("train", *train_flags(tmp_path / "run", **changes)), message)
    assert not list(tmp_path.glob("run/*"))


@pytest.mark.parametrize(
    ("text", "message"), [("kk: 4", "Unknown setting 'kk'"), ("k: [", "not valid YAML"), ("- k", "key: value")]
)
def test_a_bad_configuration_file(ttllcap, train_flags, tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    refused(ttllcap("train", *train_flags(tmp_path / "run", tmp_path / "bad.yaml")), message)


def test_an_empty_corpus(ttllcap, clip, tmp_path):
    (tmp_path / "empty.txt").write_text("\n \n")
    refused(ttllcap("index", tmp_path / "empty.txt", "--encoder", clip, "--output", tmp_path / "store"), "no captions")


def test_a_datastore_or_checkpoint_of_another_encoder(
    ttllcap, train_flags, datastore, other_clip, checkpoint, photos, tmp_path
):
    refused(ttllcap("train", *train_flags(tmp_path, encoder=other_clip, datastore=datastore)), "another encoder")
    refused(ttllcap("caption", photos, "--model", checkpoint, "--encoder", other_clip), "was trained with")


def test_missing_and_unreadable_images(ttllcap, checkpoint, photos, tmp_path):
    refused(ttllcap("caption", tmp_path / "absent.jpg", "--model", checkpoint), "absent.jpg")
    copy = shutil.copytree(photos, tmp_path / "photos")
    (copy / "red_square.png").write_bytes(b"not an image")
    refused(ttllcap("evaluate", "--data", copy, "--model", checkpoint), "red_square.png")
    status, out, err = ttllcap("caption", copy, "--model", checkpoint)
    assert (status, len(out.splitlines())) == (1, 11) and "red_square.png" in err and "Skipped 1 of 12" in err


def test_a_folder_that_is_no_checkpoint(ttllcap, gpt2, photos):
    refused(ttllcap("caption", photos, "--model", gpt2), "it is no checkpoint")


def test_nothing_is_overwritten_unasked(ttllcap, train_flags, checkpoint, captions, clip, datastore, photos, tmp_path):
    work = tmp_path / "work.txt"
    work.write_text("mine")
    refused(ttllcap("train", *train_flags(tmp_path)), "not empty")
    refused(ttllcap("index", captions, "--encoder", clip, "--output", tmp_path, "--overwrite"), "more than a datastore")
    refused(ttllcap("index", captions, "--encoder", clip, "--output", datastore), "--overwrite")
    refused(ttllcap("caption", photos, "--model", checkpoint, "--output", work), "--overwrite")
    refused(ttllcap("evaluate", "--data", photos, "--model", checkpoint, "--save_predictions", work), "--overwrite")
    refused(ttllcap("analyze", "--data", photos, "--model", checkpoint, "--output", work), "--overwrite")
    assert os.listdir(tmp_path) == ["work.txt"] and work.read_text() == "mine"


@pytest.mark.parametrize(
    ("sweep", "message"),
    [("k", "as in k=2"), ("kk=2", "Unknown setting"), ("k=2,x", "cannot take"), ("order=up", "must be descending")],
)
def test_a_bad_sweep(ttllcap, checkpoint, photos, sweep, message):
    refused(ttllcap("analyze", "--data", photos, "--model", checkpoint, "--sweep", sweep), message)


def test_an_output_that_cannot_be_written_is_refused_before_the_work(ttllcap, captions, photos, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    os.mkfifo(tmp_path / "pipe")
    caption = ["caption", photos, "--model", "absent", "--overwrite", "--output"]
    index = ["index", captions, "--encoder", "./absent", "--output"]
    for command in (caption, index):
        refused(ttllcap(*command, tmp_path / "file" / "below"), "not a writable folder")
    refused(ttllcap(*caption, tmp_path / "pipe"), "not a regular file")
    monkeypatch.chdir(tmp_path)
    refused(ttllcap(*index, "."), "name a folder inside it")


@pytest.mark.parametrize("name", ["loop", "loop/below"])
def test_an_output_in_a_loop_of_links(ttllcap, train_flags, checkpoint, captions, clip, photos, tmp_path, name):
    (tmp_path / "loop").symlink_to("pool")
    (tmp_path / "pool").symlink_to("loop")
    output, model = tmp_path / name, ["--model", checkpoint]
    for command in (
        ["index", captions, "--encoder", clip, "--output", output],
        ["train", *train_flags(output)],
        *(["caption", photos, *model, "--format", kind, "--output", output] for kind in ("text", "coco", "html")),
        ["evaluate", "--data", photos, *model, "--output", output],
        ["evaluate", "--data", photos, *model, "--save_predictions", output],
        ["analyze", "--data", photos, *model, "--output", output],
    ):
        refused(ttllcap(*command), f"{output} leads into a loop of symbolic links")
    assert sorted(os.listdir(tmp_path)) == ["loop", "pool"]


def test_a_run_does_not_resume_with_other_settings(ttllcap, train, train_flags, tmp_path):
    before = (train(tmp_path, "best.yaml") / "processor_config.json").read_bytes()
    refused(ttllcap("train", *train_flags(tmp_path, resume_from_checkpoint=True)), "resume with the run's settings")
    assert (tmp_path / "processor_config.json").read_bytes() == before


def test_a_message_survives_a_progress_bar_that_appears_meanwhile(ttllcap, checkpoint, photos, tmp_path):
    class Spawning(tqdm):
        def clear(self, nolock=False):
            bars.append(tqdm(total=1))

    bars = [Spawning(total=1)]
    status, _, err = ttllcap("caption", photos, "--model", checkpoint, "--output", tmp_path / "out")
    for bar in bars:
        bar.close()
    assert status == 0 and len(bars) > 1 and "Passed over" in err
