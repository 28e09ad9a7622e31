"""Shaping in the search, by every route."""

import re

import pytest
import world
from transformers import AutoTokenizer

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.language.ban import Ban
from ttllcap_hf.language.words import count_words
from ttllcap_hf.stages.avoid import Avoidance, Paths

SEARCHES = [
    {},
    {"num_beams": 1},
    {"do_sample": True, "num_return_sequences": 3},
    {"consensus": 20, "guidance": 50.0, "finished_weight": 1.0, "num_return_sequences": 3},
]
LAST_WORDS = {*world.SHAPES, "black", "night", "dark"}


def texts(outputs):
    return [row["generated_text"] for rows in outputs for row in rows]


def is_stopped(tokenizer, ban, text, near_texts=()):
    """At which token of `text` the search is first turned away, if at any."""
    avoidance, tokens = Avoidance(Paths(Ban((ban,)), tokenizer), list(near_texts)), tokenizer(text)["input_ids"]
    for at, token in enumerate(tokens):
        if any(token in group for group in avoidance.forbidden(tokenizer.decode(tokens[:at]))):
            return tokenizer.decode(tokens[: at + 1])
    return None


def test_a_word_of_several_tokens_is_left_at_its_beginning_unless_the_image_needs_that(gpt2):
    tokenizer = AutoTokenizer.from_pretrained(gpt2)
    assert is_stopped(tokenizer, "redwood", " a redwood .") == " a red"
    assert is_stopped(tokenizer, "redwood", " a redwood .", ["a red square"]) not in (None, " a red")
    assert is_stopped(tokenizer, "redwood", " a red square .", ["a red square"]) is None
    assert is_stopped(tokenizer, "red", " a redwood .", ["a redwood"]) is None
    assert is_stopped(tokenizer, "red", " a red square .", ["a redwood"]) == " a red square"
    assert is_stopped(tokenizer, "red square", " a red pillar by a blue square .") is None
    assert is_stopped(tokenizer, "red square", " a red square .") == " a red square"
    assert is_stopped(tokenizer, "red", ' a "RED" square .') is not None


@pytest.mark.parametrize("search", SEARCHES)
def test_banned_words_are_never_written_and_the_search_finds_others(captioner, photo_paths, search):
    outputs = captioner(photo_paths, ban=["Squares", "blue pillar"], return_details=True, **search)
    shown = texts(outputs) + [tag for rows in outputs for tag in rows[0]["tags"]]
    assert not re.search(r"\bsquares?\b|blue pillar", "\n".join(shown))
    best = [rows[0]["generated_text"] for rows in outputs]
    assert sum(count_words(text) >= 3 for text in best) >= 10, best


@pytest.mark.parametrize("search", SEARCHES)
def test_captions_keep_to_the_limits_on_words(captioner, photo_paths, search):
    short = [rows[0]["generated_text"] for rows in captioner(photo_paths, max_words=4, **search)]
    assert max(map(count_words, short)) <= 4
    assert sum(text.rstrip(" .").split()[-1] in LAST_WORDS for text in short) >= 11, short
    long = [rows[0]["generated_text"] for rows in captioner(photo_paths, min_words=5, **search)]
    assert min(map(count_words, long)) >= 5, long


def test_affixes_change_neither_the_caption_nor_its_confidence(captioner, photo_paths):
    plain = captioner(photo_paths, return_details=True)
    shaped = captioner(photo_paths, return_details=True, prefix="red square", suffix="blue pillar")
    for (before,), (after,) in zip(plain, shaped, strict=True):
        pattern = f"red square, {re.escape(before.pop('generated_text'))},? blue pillar"
        assert re.fullmatch(pattern, after.pop("generated_text")) and before == after


@pytest.mark.parametrize("settings", [{"prefix": "ohwx"}, {"ban": "square", "max_words": 4, "suffix": ", a square"}])
def test_every_route_gives_the_same(captioner, checkpoint, photo_paths, ttllcap, settings):
    expected = texts(captioner(photo_paths, **settings))
    assert expected != texts(captioner(photo_paths))
    assert texts(load_captioner(checkpoint, **settings)(photo_paths)) == expected
    inputs = captioner.processor(photo_paths, **settings)
    assert captioner.processor.batch_decode(captioner.model.generate(**inputs), skip_special_tokens=True) == expected
    with pytest.raises(TTLLCapError, match="return_dict_in_generate"):
        captioner.model.generate(**inputs, return_dict_in_generate=True)
    flags = [f"--{name}={value}" for name, value in settings.items()]
    _, out, _ = ttllcap("caption", *photo_paths, "--model", checkpoint, *flags)
    assert [line.split("\t")[1] for line in out.splitlines()] == expected


def test_shaping_is_saved_and_a_call_can_turn_it_off(captioner, checkpoint, photo_paths, tmp_path):
    captioner.save_pretrained(tmp_path)
    type(captioner.processor).from_pretrained(checkpoint, prefix="ohwx", ban=["red"]).save_pretrained(tmp_path)
    saved = load_captioner(tmp_path)
    assert saved(photo_paths) == captioner(photo_paths, prefix="ohwx", ban="red")
    assert saved(photo_paths, prefix="", ban=[]) == captioner(photo_paths)


def test_more_words_than_tokens_are_refused(captioner, photo_paths):
    with pytest.raises(TTLLCapError, match="at most max_new_tokens, which is 6"):
        captioner(photo_paths[0], min_words=7, max_new_tokens=6)
