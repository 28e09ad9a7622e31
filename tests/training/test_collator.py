import re

import numpy as np
import pytest
import torch
from world import SEED

from ttllcap_hf import TTLLCapProcessor
from ttllcap_hf.corpora.captions import CaptionRow, read_captions
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.training.arguments import parse_configuration
from ttllcap_hf.training.collator import lay_out
from ttllcap_hf.training.corpus import TrainingRows, group_captions, in_even_style
from ttllcap_hf.training.run import build_collator


@pytest.fixture
def prepare(train_flags, checkpoint, captions, tmp_path):
    """The collator and rows of a run."""

    def run(configuration="ttllcap.yaml", texts=None, **changes):
        path, *flags = train_flags(tmp_path, configuration, **changes)
        arguments, settings = parse_configuration(tmp_path / path, flags)
        texts = texts or list(read_captions([str(captions)]))
        collator = build_collator(
            arguments, texts, TTLLCapProcessor.from_pretrained(checkpoint, **vars(settings)).captioner()
        )
        return collator, TrainingRows(group_captions(texts), arguments.captions_per_prompt, seed=SEED)

    return run


def prompts_and_targets(collator, rows):
    batch, decode = collator(rows), collator.writer.tokenizer.decode
    for ids, labels in zip(batch["input_ids"], batch["labels"], strict=True):
        yield decode(ids[: (labels != -100).nonzero()[0]]), decode(labels[labels != -100])


def test_the_layout_of_a_packed_row():
    assert lay_out([1, 2, 3], [[4, 0], [5, 6, 0]]) == {
        "input_ids": [1, 2, 3, 4, 0, 3, 5, 6, 0],
        "attention_mask": [1, 1, 1, 1, 0, 1, 1, 1, 0],
        "position_ids": [0, 1, 2, 3, 4, 2, 3, 4, 5],
        "segment_ids": [0, 0, 1, 1, 1, 2, 2, 2, 2],
        "labels": [-100, -100, -100, 4, 0, -100, 5, 6, 0],
    }


@pytest.mark.parametrize(
    "changes", [{}, {"paper_noise": 0}, {"mmr_lambda": -0.5, "k": 8}, {"query": "siblings", "captions_per_prompt": 5}]
)
def test_no_prompt_holds_its_target_or_its_group_and_only_targets_are_labelled(prepare, changes):
    collator, dataset = prepare(**changes)
    rows = [dataset[at] for at in range(len(dataset))]
    for row, (prompt, labelled) in zip(rows, prompts_and_targets(collator, rows), strict=True):
        assert labelled == "".join(f" {collator.captions[at].text}<|endoftext|>" for at in row.targets)
        assert prompt.startswith("Similar images show") and prompt.endswith(". This image shows")
        assert not any(f" {collator.captions[at].text}" in prompt.replace(". This", " .") for at in row.group)
    assert sorted(at for row in rows for at in row.targets) == list(range(240))


def test_no_caption_votes_for_itself_and_the_one_least_like_its_siblings_is_no_target(prepare):
    texts = ["a red square .", "the red square at night .", "a red square at night .", "zebras graze quietly"]
    own = [CaptionRow(text, "own") for text in texts]
    collator, rows = prepare(texts=own, configuration="best.yaml", retrieval_noise=0, holdout=0)
    ((prompt, labelled),) = prompts_and_targets(collator, [rows[0]])
    assert sorted(labelled.split("<|endoftext|>")) == ["", *sorted(f" {text}" for text in texts[:3])]
    assert re.fullmatch(r"\d[\w ]+ Caption:", prompt) and "zebras" not in prompt


def test_a_copy_of_the_target_under_another_id_or_spelling_is_not_retrieved(prepare):
    collator, rows = prepare(texts=[CaptionRow("A red square, on black", None)], paper_noise=0, k=240)
    ((prompt, _),) = prompts_and_targets(collator, [rows[0]])
    assert "a red square on black" not in prompt


def test_noise_is_fresh_at_each_use_and_comes_before_retrieval(prepare):
    collator, rows = prepare()
    first = collator([rows[0], rows[1]])
    torch.testing.assert_close(collator([rows[1]])["encoder_vectors"][0], first["encoder_vectors"][1])
    rows.begin_epoch(1)
    assert not torch.allclose(collator([rows[0]])["encoder_vectors"][0], first["encoder_vectors"][0])

    def prompts_of_one_target(**changes):
        collator, rows = prepare(**changes)
        uses = [rows[0]._replace(seed=(use,)) for use in range(8)]
        return {prompt for prompt, _ in prompts_and_targets(collator, uses)}

    assert len(prompts_of_one_target(paper_noise=0)) == 1
    assert len(prompts_of_one_target()) > 1 and len(prompts_of_one_target(paper_noise=0, retrieval_noise=0.1)) > 1


def test_each_noise_touches_its_own_side(prepare):
    def batch(**changes):
        collator, rows = prepare(paper_noise=0, **changes)
        return collator([rows[at] for at in range(8)])

    clean, retrieval, cross = batch(), batch(retrieval_noise=0.3), batch(cross_attention_noise=0.3)
    assert torch.allclose(retrieval["encoder_vectors"], clean["encoder_vectors"], atol=1e-6)
    assert not torch.equal(retrieval["input_ids"], clean["input_ids"])
    assert torch.equal(cross["input_ids"], clean["input_ids"])
    assert not torch.allclose(cross["encoder_vectors"], clean["encoder_vectors"], atol=1e-2)


def test_a_query_from_siblings_leaves_out_the_target(prepare):
    collator, rows = prepare(paper_noise=0, query="siblings")
    others = [at for at in rows[0].group if at not in rows[0].targets]
    expected = unit(collator.queries.vectors[others].mean(0))
    assert len(others) == 4
    np.testing.assert_allclose(collator([rows[0]])["encoder_vectors"][0], expected, atol=1e-6)


def test_targets_take_the_capital_and_the_full_stop_that_most_have():
    mixed = ["A dog.", "A cat.", "A cow.", "a hen", "An owl .", "Is it a fox?", "An ant."]
    assert in_even_style(mixed) == ["A dog.", "A cat.", "A cow.", "A hen.", "An owl.", "Is it a fox?", "An ant."]
    for other in (["red hair, smile", "1girl, solo", "A dog."], ["一只狗。", "一只猫"], ["a dog .", "a cat ."]):
        assert in_even_style(other) == other
