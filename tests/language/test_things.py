from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttllcap_hf import language
from ttllcap_hf.language.phrases import renamed
from ttllcap_hf.language.things import Lexicon, Thing, read_things

SHIPPED = read_things(Path(language.__file__).with_name("things.txt"))


@pytest.fixture
def known(tmp_path):
    path = tmp_path / "things.txt"
    path.write_text("dog: beagle, Afghan hound\nhot dog:\nbird: goose, owl, *poultry\nowl: barn owl\n*pasta: *penne\n")
    return {thing.name: thing for thing in read_things(path)}


def test_a_line_gives_its_names_and_its_general_word(known):
    assert known["beagle"] == Thing("beagle", "dog", True) and known["dog"] == Thing("dog", "dog", True)
    assert known["penne"] == Thing("penne", "pasta", False)
    assert (known["owl"].general, known["barn owl"].general) == ("bird", "owl")


@pytest.mark.parametrize(
    ("name", "phrase", "plural"),
    [
        ("owl", "an owl", "owls"),
        ("unicycle", "a unicycle", "unicycles"),
        ("hourglass", "an hourglass", "hourglasses"),
        ("snow goose", "a snow goose", "snow geese"),
        ("butterfly", "a butterfly", "butterflies"),
        ("monkey", "a monkey", "monkeys"),
        ("bird of prey", "a bird of prey", "birds of prey"),
        ("ottoman", "an ottoman", "ottomans"),
        ("HDMI cable", "an HDMI cable", "HDMI cables"),
        ("wolf", "a wolf", "wolves"),
        ("goldfish", "a goldfish", "goldfish"),
    ],
)
def test_articles_and_plurals(name, phrase, plural):
    thing = Thing(name, name, True)
    assert (thing.phrase, thing.plural) == (phrase, plural)


def test_the_longest_name_is_the_one_mentioned(known):
    found = Lexicon(list(known.values())).mentions("A Hot dog, two geese and an afghan hound by the doghouse")
    assert [(each.thing.name, each.is_plural) for each in found] == [
        ("hot dog", False),
        ("goose", True),
        ("Afghan hound", False),
    ]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("A bird on a branch.", "owl", "An owl on a branch."),
        ("Birds on a branch.", "goose", "Geese on a branch."),
        ("next to an owl", "beagle", "next to a beagle"),
        ("A small dog asleep.", "Afghan hound", "A small Afghan hound asleep."),
        ("A hot dog on a plate.", "penne", "Penne on a plate."),
    ],
)
def test_a_name_takes_the_number_and_the_article_of_its_place(known, text, name, expected):
    assert renamed(text, next(Lexicon(list(known.values())).mentions(text)), known[name]) == expected


def test_the_shipped_vocabulary_is_large_plain_and_closed():
    names = {thing.name.lower() for thing in SHIPPED}
    assert len(names) == len(SHIPPED) >= 10_000
    assert {thing.general.lower() for thing in SHIPPED} <= names
    assert all(name.isascii() and not set(name) & set("*():;") for name in names)


LEXICON = Lexicon(SHIPPED)


@given(st.sampled_from(SHIPPED))
def test_any_shipped_name_is_found_again(thing):
    assert [found.thing for found in LEXICON.mentions(f"See {thing.phrase}, there")] == [LEXICON.thing(thing.name)]
