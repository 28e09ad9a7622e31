"""Shaping as functions of any text."""

import hypothesis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttllcap_hf import TTLLCapError
from ttllcap_hf.language.ban import ban_of
from ttllcap_hf.language.words import count_words
from ttllcap_hf.records import Candidate, Caption
from ttllcap_hf.settings import Settings
from ttllcap_hf.stages.shape import shape


@pytest.fixture
def fitted(english_things, english_wording):
    def run(text, most_tokens=None, **settings):
        [candidate] = shape([text], Settings(**settings), english_wording, most_tokens)
        return candidate.text, candidate.is_flawed

    return run


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("A dog.", {"prefix": "ohwx"}, "ohwx, a dog."),
        ("A dog.", {"prefix": "ohwx,"}, "ohwx, a dog."),
        ("A dog.", {"prefix": "[V]"}, "[V], a dog."),
        ("A dog.", {"prefix": "ohwx "}, "ohwx a dog."),
        ("A dog.", {"prefix": "A photo of"}, "A photo of a dog."),
        ("A dog.", {"prefix": "Lot 12."}, "Lot 12. A dog."),
        ("Pixel on a sofa.", {"prefix": "ohwx"}, "ohwx, Pixel on a sofa."),
        ("A dog.", {"suffix": "Shot on film."}, "A dog. Shot on film."),
        ("A dog.", {"suffix": ", ohwx style"}, "A dog, ohwx style"),
        ("a dog", {"suffix": "ohwx"}, "a dog, ohwx"),
        ("", {"prefix": "ohwx", "suffix": "ohwx"}, ""),
    ],
)
def test_affixes_are_joined_as_a_person_would(text, settings, expected):
    assert Caption([Candidate(text)], **settings).text == expected


@pytest.mark.parametrize(
    ("text", "most", "expected"),
    [
        ("A dog on a beach.", 5, "A dog on a beach."),
        ("A dog on a beach.", 4, "A dog."),
        ("A dog on a beach with a", 9, "A dog on a beach"),
        ("A man riding a wave.", 4, "A man."),
        ("A cat on top of a table.", 5, "A cat."),
        ("A black and white photo of a dog.", 4, "A dog."),
        ("A large old bus on a street.", 3, "An old bus."),
        ("A large old bus on a street.", 1, "Bus."),
    ],
)
def test_a_long_caption_is_cut_back_to_a_whole_phrase(fitted, text, most, expected):
    assert fitted(text, max_words=most)[0] == expected


def test_a_banned_word_is_replaced_or_cut_off_and_only_at_last_struck_out(fitted):
    text = "A man on a beach with a ladder."
    assert fitted(text, ban="men") == ("A person on a beach with a ladder.", False)
    assert fitted(text, ban="ladder") == ("A man on a beach.", False)
    assert fitted("Ladders on a beach.", ban="ladder") == ("On a beach.", True)


WORDS = st.sampled_from(["A", "a", "red", "hot", "dog", "men", "on", "of", "and", "photo", "beach,", ".", "狗", "-"])


@hypothesis.settings(suppress_health_check=[hypothesis.HealthCheck.function_scoped_fixture])
@given(st.lists(WORDS, max_size=12), st.integers(1, 8))
def test_the_ban_and_max_words_hold_for_any_text(fitted, words, most):
    settings = Settings(ban="man, hot dog, a red, 狗", max_words=most)
    text, _ = fitted(" ".join(words), ban=settings.ban, max_words=most)
    assert count_words(text) <= most and not ban_of(settings.banned).is_in(text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_words": 9, "max_words": 8}, "at most max_words, which is 8"),
        ({"min_confidence": 50}, "from 0 to 1"),
        ({"ban": "man, ???"}, "words or short phrases"),
        ({"ban": ["man", 3]}, "'ban' must be text"),
        ({"ban": "a," * 2001}, "at most 2000 entries"),
        ({"prefix": "\udcff"}, "valid Unicode"),
    ],
)
def test_bad_shaping_is_named(settings, message):
    with pytest.raises(TTLLCapError, match=message):
        Settings(**settings)


@pytest.mark.parametrize(
    ("limit", "expected"), [(9, "a red square at night."), (5, "a red square at night"), (4, "a red square.")]
)
def test_a_caption_of_too_many_tokens_is_cut_where_a_phrase_ends(fitted, limit, expected):
    assert fitted("a red square at night.", limit) == (expected, False)


def test_a_store_of_one_caption_still_knows_where_english_goes_on(english_wording):
    assert [english_wording.is_finished(text) for text in ("a pillar on", "a pillar")] == [False, True]
