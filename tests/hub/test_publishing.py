import json
import shutil

import pytest
from datasets import load_dataset
from huggingface_hub import DatasetCard, HfApi, ModelCard
from running import examples, python, refused, upload
from safetensors.torch import load

from ttllcap_hf import Datastore, TTLLCapError, load_captioner
from ttllcap_hf.support.uploading import as_text


def test_a_new_process_runs_the_cards_example_with_an_empty_cache_and_then_offline(
    hub, ttllcap, checkpoint, captioner, gpt2, photo_paths, tmp_path
):
    flags = ["--datastore_repo", "user/store", "--trained_only", "--decoder", upload(gpt2, "user/gpt2"), "--private"]
    status, out, _ = ttllcap("publish", checkpoint, "user/model", *flags)
    assert status == 0 and out.startswith(f"{hub.url}/user/model/commit/")
    assert hub.repositories["user/model"].private and hub.repositories["datasets/user/store"].private
    (example,) = examples(hub.repositories["user/model"].files()["README.md"].decode())
    shutil.copy(photo_paths[0], tmp_path / "photo.jpg")
    code = f"{example}import json; print(json.dumps(captioner({photo_paths!r})))"
    expected = captioner(photo_paths)
    for offline in "01":
        hub.requests.clear()
        first, rest = python("-c", code, cwd=tmp_path, HF_HOME=tmp_path / "cache", HF_HUB_OFFLINE=offline).splitlines()
        assert (first, json.loads(rest)) == (expected[0][0]["generated_text"], expected)
        assert bool(hub.requests) == (offline == "0")


def test_a_whole_model_holds_its_store_and_no_path_or_pickle(hub, ttllcap, train, photos, photo_paths, tmp_path):
    rows = [
        {"image_path": f"{'..' * (at % 2)}{tmp_path}/{at}.jpg", "caption": f"a red square {at}"} for at in range(20)
    ]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = train(tmp_path / "run", train_data=tmp_path / "own.jsonl", validation_data=photos, calibration_images=photos)
    for number, folder in enumerate((run, run / "checkpoint-3")):
        assert ttllcap("publish", folder, f"user/whole{number}")[0] == 0
        assert load_captioner(f"user/whole{number}")(photo_paths) == load_captioner(folder)(photo_paths)
    assert "others need a copy" in ttllcap("publish", run / "datastore", "user/store")[2]
    load_captioner(run).model.save_pretrained(tmp_path / "pushed", push_to_hub=True)
    assert "model.safetensors" in hub.repositories["user/pushed"].files()
    for repository in hub.repositories.values():
        for name, content in repository.files().items():
            assert str(tmp_path.parent).encode() not in content and not name.endswith((".bin", ".pt", ".pth")), name
    assert {"model.safetensors", "datastore/index.faiss"} <= hub.repositories["user/whole1"].files().keys()
    groups = load_dataset("user/store", split="train")["group"][:]
    assert len(set(groups)) == 20 and "/" not in "".join(groups)


def test_the_card_has_the_scores_and_settings(hub, ttllcap, train, gpt2, photos, tmp_path):
    run = train(tmp_path / "run", validation_data=photos, decoder=upload(gpt2, "user/gpt2"), prompt_ending="<b>|[x](y)")
    scores = tmp_path / "Shapes test.json"
    cider = json.loads(ttllcap("evaluate", "--model", run, "--data", photos, "--no_meteor", "--output", scores)[1])[
        "cider"
    ]
    assert ttllcap("publish", run, "user/model", "--scores", scores, "--license", "mit")[0] == 0
    card = ModelCard(hub.repositories["user/model"].files()["README.md"].decode())
    assert (card.data.pipeline_tag, card.data.base_model, card.data.license) == ("image-to-text", "user/gpt2", "mit")
    ciders = {
        result.dataset_name: result.metric_value for result in card.data.eval_results if result.metric_type == "cider"
    }
    assert ciders == dict.fromkeys([f"{photos.name} (validation)", "Shapes test"], round(cider, 1))
    for line in (
        "| learning_rate | 0.005 |",
        "| k | 4 |",
        r"| prompt_ending | &lt;b&gt;\|\[x\](y) |",
        '| separator | " " |',
        "## Limitations",
    ):
        assert line in card.text
    assert as_text("_a_ b_c\n*d*") == r"\_a\_ b_c \*d\*"
    assert as_text('"it\'s" &lt; <i>') == '"it\'s" &amp;lt; &lt;i&gt;' and "&#" not in card.text
    scores.write_text("[]")
    refused(ttllcap("publish", run, "user/model", "--scores", scores), "holds no scores")


def test_a_datastore_is_a_dataset_and_a_checkpoint_pins_it(
    hub, ttllcap, train, datastore, clip, photo_paths, tmp_path, capsys
):
    store = Datastore(datastore)
    store.push_to_hub("user/shapes")
    card = DatasetCard(hub.repositories["datasets/user/shapes"].files()["README.md"].decode())
    names = {}
    exec(examples(card.text)[0], names)
    assert names["captions"].to_dict() == store.dataset.to_dict()

    run = train(tmp_path / "run", datastore="user/shapes")
    before = load_captioner(run)(photo_paths, return_details=True)
    assert not list(run.rglob("index.faiss")) and ttllcap("publish", run, "user/pinned")[0] == 0
    (tmp_path / "two.txt").write_text("a red square\na blue pillar\n")
    assert ttllcap("index", tmp_path / "two.txt", "--encoder", clip, "--output", tmp_path / "two")[0] == 0
    assert ttllcap("publish", tmp_path / "two", "user/shapes")[0] == 0
    assert len(Datastore("user/shapes")) == 2
    for name in (run, run / "checkpoint-3", "user/pinned"):
        assert load_captioner(name)(photo_paths, return_details=True) == before
    load_captioner("user/pinned").save_pretrained(tmp_path / "copy")
    copy = load_captioner((tmp_path / "copy").rename(tmp_path / "moved")).processor
    assert (copy.captioner().store.directory, copy.captioner().lazy_encoder.name) == (
        tmp_path / "moved/datastore",
        str(tmp_path / "moved/encoder"),
    )


def test_the_model_and_the_processor_push_to_a_branch(hub, captioner, photo_paths):
    captioner.model.push_to_hub("user/parts", revision="draft", commit_message="Weights")
    captioner.processor.push_to_hub("user/parts", revision="draft")
    assert hub.repositories["user/parts"].files("main") == {}
    assert 'revision="draft"' in hub.repositories["user/parts"].files("draft")["README.md"].decode()
    assert load_captioner("user/parts", revision="draft")(photo_paths) == captioner(photo_paths)


def test_saving_a_pipeline_pushes_all_of_it_in_one_commit(hub, captioner, photo_paths, tmp_path):
    captioner.save_pretrained(tmp_path / "saved", push_to_hub=True, private=True, revision="draft")
    assert hub.repositories["user/saved"].private and len(hub.repositories["user/saved"].commits) == 2
    for loaded in (load_captioner("user/saved", revision="draft"), load_captioner(tmp_path / "saved")):
        assert loaded(photo_paths) == captioner(photo_paths)


def test_the_trainer_pushes_the_trained_weights(hub, train, gpt2, clip, photo_paths, tmp_path):
    parts = {"decoder": upload(gpt2, "user/gpt2"), "encoder": upload(clip, "user/clip")}
    run = train(tmp_path / "mine", push_to_hub=True, save_trained_only=True, **parts)
    files = hub.repositories["user/mine"].files()
    assert hub.repositories["user/mine"].private and not [name for name in files if name.startswith(("model", "enc"))]
    assert all(
        "lora_" in name or name.startswith(("cross_", "decoder_sample")) for name in load(files["trained.safetensors"])
    )
    assert load_captioner("user/mine")(photo_paths) == load_captioner(run)(photo_paths)


def test_a_missing_token_and_a_failed_upload_are_explained_and_a_retry_succeeds(
    hub, ttllcap, train_flags, checkpoint, captioner, photo_paths, monkeypatch, tmp_path
):
    command = ["publish", checkpoint, "user/retried"]
    with monkeypatch.context() as patch:
        patch.delenv("HF_TOKEN")
        refused(ttllcap(*command), "hf auth login")
        refused(ttllcap("train", *train_flags(tmp_path, push_to_hub=True)), "hf auth login")
        assert hub.repositories == {} and not list(tmp_path.iterdir())
        patch.setenv("HF_TOKEN", "hf_expired")
        refused(ttllcap(*command), "check that your token")
    for hub.failing in ("/large/", "/commit/"):
        refused(ttllcap(*command), "The upload to user/retried failed")
        assert hub.repositories["user/retried"].files() == {}
    refused(ttllcap("train", *train_flags(tmp_path, push_to_hub=True)), "The checkpoint is saved")
    hub.failing, hub.requests = None, []
    assert ttllcap(*command)[0] == 0 and "PUT" not in dict(hub.requests)
    assert load_captioner("user/retried")(photo_paths) == captioner(photo_paths)


def test_publishing_again_keeps_an_edited_card_and_drops_outdated_weights(hub, ttllcap, checkpoint, gpt2):
    assert ttllcap("publish", checkpoint, "user/again")[0] == 0
    HfApi().upload_file(
        path_or_fileobj=b"---\nlicense: mit\n---\nMine\n\n---", path_in_repo="README.md", repo_id="user/again"
    )
    flags = ["--trained_only", "--decoder", upload(gpt2, "user/gpt2"), "--datastore_repo", "user/again"]
    assert ttllcap("publish", checkpoint, "user/again", *flags)[0] == 0
    files = hub.repositories["user/again"].files()
    assert b"Mine" in files["README.md"] and not {"model.safetensors", "datastore/index.faiss"} & files.keys()


def test_publishing_again_removes_what_was_made_for_inference_endpoints(hub, ttllcap, checkpoint):
    assert ttllcap("publish", checkpoint, "user/model")[0] == 0
    files, own = hub.repositories["user/model"].files(), {"requirements.txt": b"pillow"}
    before = set(files)
    files |= own | {"handler.py": b"from ttllcap_hf.web.endpoint import EndpointHandler"}
    files["wheels/ttllcap_hf-0.3.0+endpoint.h1-py3-none-any.whl"] = b"PK"
    assert ttllcap("publish", checkpoint, "user/model")[0] == 0
    assert set(hub.repositories["user/model"].files()) == before | set(own)


@pytest.mark.parametrize("options", [{}, {"private": None}, {"private": False}])
def test_a_new_repository_is_private_unless_python_opens_it(hub, captioner, datastore, tmp_path, options):
    captioner.push_to_hub("user/pipeline", datastore_repo="user/apart", **options)
    captioner.processor.push_to_hub("user/processor", **options)
    captioner.model.push_to_hub("user/model", **options)
    captioner.save_pretrained(tmp_path / "saved", push_to_hub=True, **options)
    captioner.model.save_pretrained(tmp_path / "weights", push_to_hub=True, **options)
    with pytest.warns(UserWarning, match="encoder is a folder"):
        Datastore(datastore).push_to_hub("user/store", **options)
    assert [each.private for each in hub.repositories.values()] == [options.get("private") is not False] * 7


def test_the_command_says_who_can_read_and_writes_to_a_public_repository_only_if_told(hub, ttllcap, datastore):
    def published(name, *flags):
        status, _, err = ttllcap("publish", datastore, name, *flags)
        is_private = hub.repositories[f"datasets/{name}"].private
        assert status == 0 and (f"{name} is private" in err, f"{name} is public" in err) == (is_private, not is_private)
        return is_private

    assert published("user/default") and published("user/asked", "--private") and published("user/asked", "--public")
    assert not published("user/open", "--public") and not published("user/open", "--public")
    hub.offered.clear()
    for flags in ([], ["--private"]):
        refused(ttllcap("publish", datastore, "user/open", *flags), "exists and is public")
    assert not hub.offered


def test_what_cannot_be_published_is_refused(hub, ttllcap, checkpoint, datastore, other_clip, tmp_path):
    refused(ttllcap("publish", tmp_path, "user/model"), "neither a checkpoint nor a datastore")
    refused(ttllcap("publish", checkpoint, "not a name"), "owner/name")
    refused(ttllcap("publish", checkpoint, "user/model", "--trained_only"), "--decoder")
    refused(ttllcap("publish", checkpoint, "user/model", "--encoder", other_clip), "was trained with")
    refused(ttllcap("publish", datastore, "user/model", "--trained_only"), "is for a checkpoint")
    assert hub.repositories == {}


def test_a_refusal_makes_no_repository(hub, ttllcap, checkpoint, captioner, datastore):
    assert ttllcap("publish", datastore, "user/store", "--public")[0] == 0
    for name in ("user/store", "store"):
        refused(ttllcap("publish", checkpoint, "user/model", "--datastore_repo", name), "is public")
    with pytest.raises(TTLLCapError, match="holds no scores"):
        captioner.push_to_hub("user/model", datastore_repo="user/other", scores={"test": {}})
    assert list(hub.repositories) == ["datasets/user/store"]


def test_the_cards_say_where_a_part_from_a_folder_is(hub, ttllcap, checkpoint, datastore, clip, gpt2):
    def card(name):
        return hub.repositories[name].files()["README.md"].decode()

    status, _, err = ttllcap("publish", checkpoint, "user/model", "--datastore_repo", "user/store")
    assert status == 0 and "is a folder here" not in err
    assert all(f"| {part.name} (in this repository) |" in card("user/model") for part in (clip, gpt2))
    assert f"{clip.name} (in user/model)" in card("datasets/user/store")
    ttllcap("publish", datastore, "user/alone")
    assert f"{clip.name} (a folder of the publisher's)" in card("datasets/user/alone")


def test_a_store_is_as_private_as_its_model_and_replaces_no_other_work(hub, ttllcap, checkpoint, clip, datastore):
    HfApi().create_repo("user/secret", private=True)
    flags = ["--encoder", upload(clip, "user/clip"), "--public", "--revision", "draft", "--datastore_repo"]
    assert ttllcap("publish", checkpoint, "user/secret", *flags, "user/captions")[0] == 0
    store = hub.repositories["datasets/user/captions"]
    assert store.private and not store.files("main")
    assert json.loads(store.files("draft")["datastore.json"])["encoder"] == "user/clip"

    HfApi().create_repo("user/mine", repo_type="dataset")
    HfApi().upload_file(
        path_or_fileobj=b"x", path_in_repo="data/train.parquet", repo_id="user/mine", repo_type="dataset"
    )
    refused(ttllcap("publish", datastore, "user/mine", "--public"), "would be lost")
    refused(ttllcap("publish", checkpoint, "user/clip", "--public"), "would be lost")


def test_a_missing_store_is_not_looked_for_on_the_hub(hub, checkpoint, tmp_path, monkeypatch):
    shutil.copytree(checkpoint, tmp_path / "run", ignore=shutil.ignore_patterns("datastore"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(TTLLCapError, match="not a datastore"):
        load_captioner("run")
    assert not hub.requests
