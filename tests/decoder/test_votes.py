import math

import numpy as np
import pytest
import torch
import world
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoProcessor, AutoTokenizer

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.decoder.ngrams import NgramWeights
from ttllcap_hf.decoder.votes import Gated, Gates, Votes
from ttllcap_hf.records import rank_weights
from ttllcap_hf.stages.wording import Wording

TEXTS = st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=7), min_size=1, max_size=4)
PLAIN = {"consensus": 0, "fact_threshold": 0.0, "finished_weight": 0.0, "similarity_weight": 0.0}


def holds(text, gram):
    return any(tuple(text[at : at + len(gram)]) == gram for at in range(len(text)))


def plain_gain(nearest, written, token):
    grams = {(*written, token)[-n:] for n in range(1, 5)}
    votes = (rank_weights(len(nearest)) @ [holds(text, gram) for text in nearest] for gram in grams)
    return sum(0.25 * math.log1p(vote / 0.01) for vote in votes)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3))
def test_new_gates_raise_each_logit_by_the_votes_of_the_ngrams_that_it_completes(images):
    neighbours, targets = map(list, zip(*images, strict=True))
    expected = [
        [plain_gain(nearest, target[:length], token) for token in range(5)]
        for nearest, own in images
        for target in own
        for length in range(len(target))
    ]
    votes = Votes(neighbours, NgramWeights.of(neighbours[0])).for_targets(targets)
    np.testing.assert_allclose(Gates().add_to(torch.zeros(len(expected), 5), **votes).detach(), expected, atol=1e-4)


@given(st.lists(TEXTS, min_size=2, max_size=2), st.lists(st.integers(0, 4), min_size=1, max_size=7))
@torch.no_grad()
def test_a_search_meets_the_probabilities_that_training_does(neighbours, target):
    torch.manual_seed(world.SEED)
    gates, votes, logits = Gates(), Votes(neighbours, NgramWeights.of(neighbours[0])), torch.randn(len(target), 5)
    torch.nn.init.normal_(gates.output.weight, std=0.1)
    expected = gates.add_to(logits, **votes.for_targets([[], [target]])).log_softmax(1)
    for length, row in enumerate(logits.log_softmax(1)):
        written = torch.tensor([[target[:length]]], dtype=torch.long)
        Gated(gates, votes, None).add_bonus(row[None, None], torch.tensor([1]), written)
        torch.testing.assert_close(row, expected[length], atol=1e-4, rtol=0)


def test_the_most_voted_words_ignore_case_and_count_once_a_caption(gpt2):
    tokenizer, (first, second) = AutoTokenizer.from_pretrained(gpt2), rank_weights(2)
    spaced, unspaced = ["A dog, a cat.", "The DOG"], ["一只狗。", "狗跑"]
    assert Wording(tokenizer, " ", spaced).most_voted(spaced, 2) == [("dog", first + second), ("a", first)]
    assert Wording(tokenizer, "", unspaced).most_voted(unspaced, 2) == [("狗", first + second), ("一", first)]


@pytest.fixture(scope="module")
def reader(tmp_path_factory, train):
    changes = {"max_steps": 120, "holdout": 0, "save_strategy": "no", "consensus_share": 1.0}
    return train(tmp_path_factory.mktemp("reader"), "best.yaml", **changes)


def test_a_decoder_learns_to_name_things_from_votes_alone_with_plain_beams(reader, photo_paths):
    captioner = load_captioner(reader, device="cpu")
    assert captioner.processor.settings.k == 0 and captioner.model.gates.output.weight.any()
    named = world.count_named(lambda paths: captioner(paths, num_beams=3, **PLAIN), photo_paths)
    assert named >= 0.9 * len(photo_paths)
    assert len(captioner(photo_paths[0], return_details=True)[0]["retrieved"]) == 4


def test_transformers_own_loop_reads_the_votes_too(reader, photo_paths):
    model, processor = AutoModel.from_pretrained(reader), AutoProcessor.from_pretrained(reader)
    inputs = processor(images=photo_paths, **PLAIN)
    ours, stock = model.generate(**inputs), model.generate(**inputs, return_dict_in_generate=True).sequences
    assert processor.batch_decode(ours, skip_special_tokens=True) == processor.batch_decode(
        stock, skip_special_tokens=True
    )
    with pytest.raises(TTLLCapError, match="reads votes"):
        model.generate(inputs["input_ids"], inputs["attention_mask"])
