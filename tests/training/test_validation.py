"""Validation without photos."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttllcap_hf import load_captioner
from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.training.arguments import parse_configuration
from ttllcap_hf.training.corpus import group_captions
from ttllcap_hf.training.run import build_collator
from ttllcap_hf.training.trainer import from_held_out, hold_out


@given(st.integers(1, 20_000), st.floats(0, 0.5), st.none() | st.integers(2, 1000))
def test_each_image_is_trained_on_or_held_out(count, share, most):
    groups = [[number] for number in range(count)]
    kept, held = hold_out(groups, share, most)
    assert sorted(kept + held) == groups and len(held) <= min(share * count, most or 500)
    assert len(held) != 1 and (held or share * count < 20)


def test_no_held_out_caption_is_retrieved_for_its_own_image(train_flags, checkpoint, captions, tmp_path):
    path, *flags = train_flags(tmp_path, "best.yaml", retrieval_noise=0)
    texts, captioner = list(read_captions([captions])), load_captioner(checkpoint).captioner
    collator = build_collator(parse_configuration(tmp_path / path, flags)[0], texts, captioner)
    validation = from_held_out(group_captions(texts)[:8], collator)
    results = captioner.configured(k=20, max_new_tokens=1).caption_vectors(
        validation.vectors, 3, exclusions=validation.exclusions
    )
    for result, references in zip(results, validation.references, strict=True):
        assert len(references) == 5 and len(result.neighbours) == 20
        assert not set(result.neighbours.texts) & set(references)


def test_the_checkpoint_that_captions_held_out_text_best_is_kept(train, tmp_path):
    schedule = {"max_steps": 12, "eval_steps": 3, "save_total_limit": 9, "per_device_train_batch_size": 6}
    train(tmp_path, "best.yaml", holdout=0.5, learning_rate=0.05, guidance=0, num_beams=2, **schedule)
    state = json.loads((tmp_path / "checkpoint-12" / "trainer_state.json").read_text())
    assert state["epoch"] == 3  # Of 24 images, since the other 24 are held out.
    ciders = {entry["step"]: entry["eval_cider"] for entry in state["log_history"] if "eval_cider" in entry}
    best = tmp_path / f"checkpoint-{max(ciders, key=ciders.get)}"
    assert list(ciders) == [3, 6, 9, 12]
    assert (tmp_path / "model.safetensors").read_bytes() == (best / "model.safetensors").read_bytes()
    record = json.loads((tmp_path / "config.json").read_text())["training_record"]
    assert record["scores"]["held-out captions (validation)"]["cider"] == pytest.approx(max(ciders.values()))


def test_too_few_captions_train_without_validation(train_flags, ttllcap, tmp_path):
    status, _, err = ttllcap("train", *train_flags(tmp_path, "best.yaml", holdout=0.1))
    assert status == 0 and "too few captions to hold some out" in err
