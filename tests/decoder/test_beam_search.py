import itertools

import numpy as np
import pytest
import torch
from transformers import GenerationConfig, LogitsProcessorList
from world import SEED

from ttllcap_hf.decoder import beam_search
from ttllcap_hf.decoder.heads import Shortlist
from ttllcap_hf.decoder.ngrams import NgramWeights
from ttllcap_hf.decoder.votes import Votes
from ttllcap_hf.stages.guide import Guide

PAD = 0


def prompts(count=7):
    generator = torch.Generator().manual_seed(SEED)
    mask = torch.arange(12) >= torch.randint(0, 11, (count, 1), generator=generator)
    ids = torch.randint(1, 250, (count, 12), generator=generator) * mask
    vectors = torch.nn.functional.normalize(torch.randn(count, 16, generator=generator))
    return {"input_ids": ids, "attention_mask": mask.long(), "encoder_vectors": vectors}


def unpadded(sequences, end_ids):
    rows = sequences.tolist()
    return [row[: next((at + 1 for at, token in enumerate(row) if token in end_ids), len(row))] for row in rows]


@pytest.mark.parametrize(
    "options",
    [
        {"num_beams": 1},
        {"num_beams": 3},
        {"num_beams": 3, "min_new_tokens": 4, "length_penalty": 0.5},
        {"num_beams": 4, "num_return_sequences": 4, "early_stopping": True},
        {"num_beams": 5, "num_return_sequences": 2, "guided": True},
    ],
)
def test_captions_equal_those_of_stock_beam_search(model, options):
    options, inputs = dict(options), prompts()
    if options.pop("guided", False):
        neighbours = np.random.default_rng(SEED).integers(1, 9, (7, 5, 6)).tolist()
        inputs["guide"] = Guide(Votes(neighbours, NgramWeights.of([row for rows in neighbours for row in rows])), 100.0)
    # The captions must end at different lengths, so end tokens are tried until the random decoder's do.
    for stride, first in itertools.product((12, 6, 24, 3), (1, 2, 3)):
        end_ids = list(range(first, 250, stride))
        model.generation_config = GenerationConfig(max_new_tokens=24, eos_token_id=end_ids, pad_token_id=PAD, **options)
        # Any argument that the fast search does not know sends the call to transformers' own.
        stock = unpadded(model.generate(**inputs, logits_processor=LogitsProcessorList()), end_ids)
        if lengths_vary := len(set(map(len, stock))) > 1:
            break
    assert lengths_vary and beam_search.supports(model.generation_config)
    assert unpadded(model.generate(**inputs), end_ids) == stock


def test_prompts_too_many_to_run_at_once_give_the_same_captions(model):
    model.generation_config = GenerationConfig(num_beams=2, max_new_tokens=4, eos_token_id=1, pad_token_id=PAD)
    inputs = prompts(120)
    stock = model.generate(**inputs, logits_processor=LogitsProcessorList())
    assert unpadded(model.generate(**inputs), [1]) == unpadded(stock, [1])


def test_settings_that_the_fast_search_lacks_are_honoured(model):
    model.generation_config = GenerationConfig(num_beams=3, max_new_tokens=10, eos_token_id=1, pad_token_id=PAD)
    first = model.generate(**prompts(1))[0, 0].item()
    assert first not in model.generate(**prompts(1), suppress_tokens=[first])


def guided(shortlisted):
    neighbours = np.random.default_rng(SEED).integers(2, 40, (7, 5, 6)).tolist()
    weights = NgramWeights.of([row for rows in neighbours for row in rows])
    return Guide(
        Votes(neighbours, weights), 100.0, shortlist=shortlisted and Shortlist(neighbours, shortlisted)
    ), neighbours


def test_a_shortlist_of_every_token_changes_nothing(model):
    model.generation_config = GenerationConfig(num_beams=4, max_new_tokens=12, eos_token_id=1, pad_token_id=PAD)
    everything = list(range(model.decoder.config.vocab_size))
    whole, short = (model.search(**prompts(), guide=guided(tokens)[0]) for tokens in (None, everything))
    assert whole.tolist() == short.tolist()


@pytest.mark.parametrize("int8", [False, True])
def test_each_image_writes_only_the_tokens_of_its_shortlist(model, int8):
    model.generation_config = GenerationConfig(num_beams=4, max_new_tokens=12, eos_token_id=1, pad_token_id=PAD)
    guide, neighbours = guided([1, 77])
    rows = unpadded((model.use_int8() if int8 else model).search(**prompts(), guide=guide, min_new_tokens=3), [1])
    for row, texts in zip(rows, neighbours, strict=True):
        assert len(row) > 3 and set(row) <= {1, 77, *itertools.chain(*texts)}


@pytest.mark.parametrize("decoder", ["gpt2"], indirect=True)
def test_a_shortlist_that_cannot_fill_the_beams_is_left_out(model):
    model.generation_config = GenerationConfig(num_beams=30, max_new_tokens=3, eos_token_id=1, pad_token_id=PAD)
    whole, short = (model.search(**prompts(), guide=guided(tokens)[0]) for tokens in (None, [1]))
    assert whole.tolist() == short.tolist()


@pytest.mark.parametrize("decoder", ["gpt2"], indirect=True)
def test_a_full_stop_is_the_last_token_unless_the_images_neighbours_go_on_after_one(model):
    model.generation_config = GenerationConfig(num_beams=3, max_new_tokens=12, eos_token_id=1, pad_token_id=PAD)
    neighbours, stop = [[[4, 5, 7]] * 3, [[4, 5, 7, 8, 9, 7]] * 3], 7
    guide = Guide(Votes(neighbours, NgramWeights.of([[2]] * 9)), 1000.0, stop_and_end=(stop, 1))
    short, long = model.search(**prompts(2), guide=guide).tolist()
    assert set(short[short.index(stop) + 1 :]) == {PAD} and long[long.index(stop) + 1] == 8


def test_in_8_bits_an_images_states_do_not_depend_on_its_batch(model):
    """To the last bit, since the next layer's rounding would magnify any difference."""
    inputs, decoder = prompts(), model.use_int8()._inference_decoder()
    config = GenerationConfig(num_beams=4, max_new_tokens=12, min_new_tokens=12, eos_token_id=1, pad_token_id=PAD)
    terms = model.cross_terms(inputs["encoder_vectors"]).detach()

    @torch.no_grad()
    def last_logits(rows, start=0):
        steps = []
        with decoder.get_output_embeddings().register_forward_hook(lambda _, __, logits: steps.append(logits)):
            ids, mask = inputs["input_ids"][rows, start:], inputs["attention_mask"][rows, start:]
            beam_search.beam_search(decoder, ids, mask, terms[:, rows], config)
        return steps[-1].view(len(ids), -1)

    for row, together in enumerate(last_logits(slice(None))):
        assert last_logits([row], int(inputs["attention_mask"][row].argmax()))[0].equal(together)
