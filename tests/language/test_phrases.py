import pytest

from ttllcap_hf.language.phrases import is_english, renamed, terms_of, whole_ends, without_gender, without_identity
from ttllcap_hf.language.things import lexicon
from ttllcap_hf.language.words import plural_of

pytestmark = pytest.mark.usefixtures("english_things")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "A black and white cat sleeps on top of a couch.",
            "colour:black colour:white thing:cat action:sleep thing:sofa",
        ),
        ("Two men fly kites at the beach.", "person:man action:fly thing:kite setting:beach"),
        ("An orange cat by an orange.", "colour:orange thing:cat thing:orange"),
        ("A baby elephant bends to eat a hot dog.", "thing:baby elephant action:bend action:eat thing:hot dog"),
        ("A close up of a woman's sprocketron.", "thing:sprocketron"),
    ],
)
def test_the_words_that_claim_something(text, expected):
    assert " ".join(f"{term.kind}:{term.name}" for term in terms_of(text)) == expected


def test_a_text_ends_whole_after_a_noun_that_no_of_follows():
    text = "A black and white cat on top of a table riding a"
    assert [text[:end].split()[-1] for end in whole_ends(text)] == ["cat", "table"]


@pytest.mark.parametrize(
    "pair", ["foot feet", "fireman firemen", "human humans", "ox oxen", "box boxes", "wolf wolves"]
)
def test_plurals(pair):
    assert plural_of(pair.split()[0]) == pair.split()[1]


def test_english_is_told_from_other_languages():
    texts = ["A batter sprints for first base.", "Un perro corre a la playa.", "Ein Hund in der Küche.", "一只狗"]
    assert [is_english([text]) for text in texts] == [True, False, False, False]


@pytest.mark.parametrize(
    ("text", "last_words"),
    [
        ("A snow covered bench in a park.", "bench park"),
        ("A woman smiles while a man cuts a cake.", "woman cake"),
        ("A freshly baked pie on a plate.", "pie plate"),
        ("A dog between a cat and a tree.", "dog tree"),
    ],
)
def test_a_text_is_not_cut_where_it_must_go_on(text, last_words):
    assert [text[:end].split()[-1] for end in whole_ends(text)] == last_words.split()


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("A smiling woman waves a flag.", "person", "A smiling person waves a flag."),
        ("An old street vendor.", "person", "An old person."),
        ("Someone holding a phone.", "person", "A person holding a phone."),
        ("A crowd gathers.", "person", "A group gathers."),
        ("A herd of sheep.", "lamb", "A herd of lambs."),
        ("A pile of food.", "sandwich", "A pile of sandwiches."),
        ("A pile of food.", "pizza", "A pile of pizza."),
        ("A piece of food.", "sandwich", "A piece of sandwich."),
        ("A white sheep.", "lamb", "A white lamb."),
        ("A red tool on a desk.", "scissors", "Red scissors on a desk."),
    ],
)
def test_a_new_noun_suits_its_phrase(text, name, expected):
    noun = next(term for term in terms_of(text) if term.is_head)
    assert renamed(text, noun, lexicon().thing(name)) == expected


def test_only_peoples_pronouns_and_descent_go():
    assert without_gender("A cat licks her paw.") == "A cat licks her paw."
    assert without_identity("A white haired man and a black and white clown.") == "A man and a clown."
