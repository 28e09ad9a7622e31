import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
import world
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from ttllcap_hf.decoder.ngrams import NgramWeights
from ttllcap_hf.decoder.votes import Votes
from ttllcap_hf.records import NO_NEIGHBOURS, Candidate, rank_weights
from ttllcap_hf.settings import Settings
from ttllcap_hf.stages.choose import choose, pairwise
from ttllcap_hf.stages.evidence import Evidence, Photo
from ttllcap_hf.stages.guide import Guide
from ttllcap_hf.stages.wording import Wording

TOKENS = st.integers(0, 4)
TEXTS = st.lists(st.lists(TOKENS, max_size=7), min_size=1, max_size=4)


def tf_idf(text, n, corpus):
    def grams(tokens):
        return Counter(tuple(tokens[at : at + n]) for at in range(len(tokens) - n + 1))

    return {
        gram: count * math.log((len(corpus) + 1) / max(sum(gram in grams(other) for other in corpus), 1))
        for gram, count in grams(text).items()
    }


def plain_bonus(neighbours, written, token, corpus):
    bonus = 0
    for n in range(1, min(4, len(written) + 1) + 1):
        gram = (*written, token)[-n:]
        for vote, text in zip(rank_weights(len(neighbours)), neighbours, strict=True):
            weights = tf_idf(text, n, corpus)
            if gram in weights and gram not in tf_idf(written, n, corpus):
                bonus += vote * tf_idf(gram, n, corpus)[gram] * weights[gram] / math.hypot(*weights.values()) ** 2 / 4
    return bonus


@given(st.lists(TEXTS, min_size=2, max_size=3), TEXTS, st.integers(0, 6), st.integers(0, 1000))
def test_guidance_equals_a_plain_loop(neighbours, corpus, length, seed):
    images = torch.arange(1, len(neighbours))  # The first has finished.
    written = torch.from_numpy(np.random.default_rng(seed).integers(0, 5, (len(images), 2, length)))
    scores = torch.zeros(len(images), 2, 5)
    Guide(Votes(neighbours, NgramWeights.of(corpus)), 3.0).add_bonus(scores, images, written)
    expected = [
        [[3 * plain_bonus(neighbours[image], beam, token, corpus) for token in range(5)] for beam in beams]
        for image, beams in zip(images, written.tolist(), strict=True)
    ]
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_agreement_equals_plain_cider_and_ignores_case_and_punctuation(gpt2):
    tokenizer, corpus = AutoTokenizer.from_pretrained(gpt2), [text.rstrip(" .") for text in world.CAPTIONS[::7]]
    candidates, neighbours = ["a red square on black", "red red red pillar", ""], corpus[:9]

    def tokens(text):
        return tokenizer(" " + text if text else "")["input_ids"]

    def cider(candidate, reference):
        total = 0
        for n in range(1, 5):
            ours, theirs = (tf_idf(text, n, list(map(tokens, corpus))) for text in (candidate, reference))
            overlap = sum(min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours.keys() & theirs.keys())
            total += overlap and overlap / math.hypot(*ours.values()) / math.hypot(*theirs.values())
        return total / 4 * math.exp(-((len(candidate) - len(reference)) ** 2) / 72)

    agreement = partial(pairwise, wording=Wording(tokenizer, " ", corpus))
    expected = [[cider(tokens(candidate), tokens(text)) for text in neighbours] for candidate in candidates]
    np.testing.assert_allclose(agreement(candidates, neighbours), expected, atol=1e-5)
    assert agreement(["A red, SQUARE on black."], candidates[:1]).item() == pytest.approx(1)


def test_guidance_raises_agreement(captioner, photo_paths):
    def agreement(**settings):
        outputs = captioner(photo_paths, consensus=3, num_beams=2, return_details=True, **settings)
        return np.mean([output[0]["agreement"] for output in outputs])

    assert agreement(guidance=50.0) > agreement()


def test_a_candidate_that_ends_where_the_stores_captions_go_on_loses(gpt2):
    tokenizer = AutoTokenizer.from_pretrained(gpt2)
    texts = ["a red square on", "a red square in the .", "", "a red square at night .", "one blue pillar"]
    photo = Photo(np.ones(4), NO_NEIGHBOURS, ["a red square on black .", "a red square in the dark ."])
    wording = Wording(tokenizer, " ", world.CAPTIONS)

    def ranked(**settings):
        evidence = Evidence(Settings(consensus=2, **settings), [photo], wording, ("", None), store_size=240)
        [chosen] = choose([list(map(Candidate, texts))], evidence, None, len(texts))
        return [(candidate.text, candidate.scores.get("finished")) for candidate in chosen]

    assert ranked()[0] in [(text, None) for text in texts[:2]]
    assert ranked(finished_weight=1.0)[:2] == [(texts[3], 0), (texts[4], 0)]
    assert {part for _, part in ranked(finished_weight=1.0)[2:]} == {-1}


def test_by_words_a_long_word_counts_once_and_a_script_without_spaces_keeps_its_tokens(gpt2):
    tokenizer = AutoTokenizer.from_pretrained(gpt2)
    by_words, unspaced = (Wording(tokenizer, " ", sample, "words") for sample in (world.CAPTIONS, ["一只狗"]))
    assert list(map(len, by_words.as_words(["A Xylophone!", "a red square ."]))) == [2, 3]
    assert by_words.as_words(["A Xylophone!"]) == by_words.as_words(["a xylophone"])
    assert len(unspaced.as_words(["一只狗"])[0]) > 3


def test_a_written_word_is_marked_down_and_short_words_are_not(gpt2):
    wording = Wording(AutoTokenizer.from_pretrained(gpt2), " ", world.CAPTIONS)
    (written,), voters = wording.as_written(["a red square in the"]), [wording.as_written(world.CAPTIONS[:3])]
    scores = torch.zeros(1, 1, len(wording.tokenizer))
    guide = Guide(Votes(voters, wording.written.weights), 0.0, wording.word_forms, 3.0)
    guide.add_bonus(scores, torch.zeros(1, dtype=torch.long), torch.tensor([[written]]))
    assert scores[0, 0, written].tolist() == [0, -3, -3, 0, 0] and scores.sum() == -6


def test_only_finalists_meet_the_encoder_and_they_come_first(captioner, photo_paths):
    options = {"consensus": 8, "num_beams": 4, "num_return_sequences": 4, "return_details": True}
    plain = captioner(photo_paths[0], **options)
    ranked = captioner(photo_paths[0], similarity_weight=-5.0, finalists=2, **options)
    assert [row["similarity"] is None for row in ranked] == [False, False, True, True]
    assert {row["generated_text"] for row in ranked[:2]} == {row["generated_text"] for row in plain[:2]}
    assert ranked[0]["score"] == pytest.approx(ranked[0]["agreement"] - 5 * ranked[0]["similarity"])


def test_a_full_stop_ends_a_caption_unless_a_neighbour_goes_on_after_one():
    guide = Guide(Votes([[[1, 2, 7]], [[1, 7, 2, 7]]], NgramWeights.of([[1]])), 0.0, stop_and_end=(7, 0))
    scores = torch.zeros(2, 2, 9)
    guide.add_bonus(scores, torch.arange(2), torch.tensor([[[1, 7], [1, 2]]] * 2))
    assert scores[0, 0].tolist() == [0] + [-100] * 8 and scores.count_nonzero() == 8
