import json
import shutil
import sys

import numpy as np
import pytest
import torch
from running import refused
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

from ttllcap_hf import load_captioner
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.training.assembly import sentence_end_ids

OPENED = []
sys.addaudithook(lambda event, arguments: event == "open" and OPENED and OPENED.append(str(arguments[0])))


def test_only_cross_attention_and_lora_change(checkpoint, gpt2):
    before, after = load_file(gpt2 / "model.safetensors"), load_file(checkpoint / "model.safetensors")
    added = {name for name in after if "lora_" in name or name.startswith("cross_attention.")}
    frozen = {name.removeprefix("decoder.").replace(".base_layer", ""): after[name] for name in after.keys() - added}
    torch.testing.assert_close(frozen, before, atol=0, rtol=0)
    assert len(added) == 2 * (2 + 4) and all(after[name].abs().sum() > 0 for name in added)


def test_training_opens_no_image_but_for_validation(train, photos, tmp_path):
    def images_opened(name, **changes):
        OPENED.append("listening")
        train(tmp_path / name, train_data=photos, **changes)
        opened, OPENED[:] = {path for path in OPENED if path.endswith(".png")}, []
        return len(opened)

    assert images_opened("plain") == 0
    assert images_opened("validated", validation_data=photos, validation_size=5) == 5


@pytest.mark.parametrize(
    "changes", [{"per_device_train_batch_size": 50}, {"configuration": "best.yaml", "per_device_train_batch_size": 10}]
)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(train, tmp_path, changes):
    changes |= {"max_steps": 12, "save_steps": 3, "save_total_limit": 9}  # Five steps make an epoch.
    whole, broken = train(tmp_path / "whole", **changes), tmp_path / "broken"
    for name in ("datastore", "checkpoint-6", "checkpoint-9"):
        shutil.copytree(whole / name, broken / name)
    (broken / "checkpoint-9" / "trainer_state.json").unlink()  # As after a kill while saving.
    train(broken, resume_from_checkpoint=True, **changes)
    assert not (broken / "checkpoint-3").exists()
    assert (broken / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()


def test_a_finished_run_keeps_its_checkpoints_only_if_asked(train, train_flags, ttllcap, photo_paths, tmp_path):
    changes = {"max_steps": 2, "save_steps": 1, "resume_from_checkpoint": True}
    train(tmp_path, save_total_limit=0, **changes)
    assert sorted(path.name for path in tmp_path.glob("checkpoint-*")) == ["checkpoint-1", "checkpoint-2"]
    (tmp_path / "checkpoint-notes").mkdir()
    changes |= {"max_steps": 3, "save_total_limit": "null"}
    train(tmp_path, **changes)
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-notes"]
    assert load_captioner(tmp_path)(photo_paths[0], max_new_tokens=2)
    refused(ttllcap("train", *train_flags(tmp_path, **changes)), "it holds a finished model")


def test_a_store_brings_its_encoder_unless_one_is_named(train, train_flags, ttllcap, datastore, clip, siglip, tmp_path):
    changes = {"datastore": datastore, "lora_rank": 0}
    run = train(tmp_path / "unnamed", "best.yaml", encoder="null", **changes)
    assert load_captioner(run).captioner.encoder().name == str(clip)
    (tmp_path / "own.yaml").write_text(f"encoder: {siglip}")
    flags = train_flags(tmp_path / "named", tmp_path / "own.yaml", **changes)
    refused(ttllcap("train", *(flag for flag in flags if not flag.startswith("--encoder"))), "another encoder")


def test_the_checkpoint_with_the_best_cider_is_kept(train, ttllcap, photos, photo_paths, tmp_path):
    schedule = {"max_steps": 20, "eval_steps": 4, "save_steps": 20, "save_total_limit": 9}
    train(tmp_path, validation_data=photos, learning_rate=0.05, **schedule)
    log = json.loads((tmp_path / "checkpoint-20" / "trainer_state.json").read_text())["log_history"]
    ciders = {entry["step"]: entry["eval_cider"] for entry in log if "eval_cider" in entry}
    best = tmp_path / f"checkpoint-{max(ciders, key=ciders.get)}"
    assert len(set(ciders.values())) > 1
    assert (tmp_path / "model.safetensors").read_bytes() == (best / "model.safetensors").read_bytes()
    scores = json.loads(ttllcap("evaluate", "--model", tmp_path, "--data", photos, "--no_meteor")[1])
    assert scores["cider"] == pytest.approx(max(ciders.values()))
    assert not (best / "datastore").exists()
    assert load_captioner(best)(photo_paths) == load_captioner(tmp_path)(photo_paths)


def test_accumulation_and_workers_do_not_change_the_result(train, tmp_path):
    options = {"optim": "sgd", "learning_rate": 0.1}
    plain = train(tmp_path / "plain", **options)
    options |= {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 2, "dataloader_num_workers": 1}
    split = train(tmp_path / "split", **options)
    torch.testing.assert_close(load_file(split / "model.safetensors"), load_file(plain / "model.safetensors"))


def test_calibration_is_saved_and_moves_the_photos_mean_to_the_captions(
    train, captioner, photos, photo_paths, tmp_path
):
    processor = load_captioner(train(tmp_path, calibration_images=photos)).processor
    vectors = unit(processor.encode_images(photo_paths))
    captions = processor.captioner().store.vectors(np.arange(240))
    expected = unit(vectors - vectors.mean(0) + captions.mean(0))
    np.testing.assert_allclose(processor(images=photo_paths)["encoder_vectors"], expected, atol=1e-5)
    np.testing.assert_allclose(captioner.processor(images=photo_paths)["encoder_vectors"], vectors, atol=1e-5)


def test_the_compiled_model_trains_like_the_plain_one(train, gpt2, photos, tmp_path):
    decoder = shutil.copytree(gpt2, tmp_path / "decoder")  # Each layer is traced anew, which takes long.
    AutoModelForCausalLM.from_pretrained(gpt2, n_layer=1).save_pretrained(decoder)
    options = {"decoder": decoder, "optim": "sgd", "learning_rate": 0.1}
    options |= {"validation_data": photos, "validation_size": 2}
    plain = train(tmp_path / "plain", **options)
    compiled = train(tmp_path / "compiled", torch_compile=True, torch_compile_backend="aot_eager", **options)
    torch.testing.assert_close(load_file(compiled / "model.safetensors"), load_file(plain / "model.safetensors"))


def test_a_sentence_ends_with_the_full_stop_that_follows_a_word():
    pieces = ["<unk>", "▁dog", "▁.", ".", "\n", "▁"]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>")
    assert {pieces[at] for at in sentence_end_ids(tokenizer)} == {".", "▁.", "\n"}


def test_a_retrieval_only_checkpoint_keeps_no_vector_of_its_encoder(train, tmp_path):
    assert load_captioner(train(tmp_path, "best.yaml", cross_attention=False)).captioner.retriever.text_mean is None
