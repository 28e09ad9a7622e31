import pytest

from ttllcap_hf.language.phrases import is_english, terms_of, whole_ends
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
