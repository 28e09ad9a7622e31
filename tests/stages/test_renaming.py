import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttllcap_hf.language.renaming import may_name_a_person, reworded
from ttllcap_hf.library.personal_store import Correction
from ttllcap_hf.stages.correct import Suggester, suggest

pytestmark = pytest.mark.usefixtures("english_things")
SOFA, PIXEL = "A dog lying on a sofa.", "Our beagle Pixel lying on a sofa."
FABRIC, FARM = "A close up of a black fabric.", "There is a piece of farmland."


@pytest.mark.parametrize(
    ("original", "corrected", "caption", "expected"),
    [
        (SOFA, PIXEL, "A brown and white dog running on grass.", "Our beagle Pixel running on grass."),
        (SOFA, PIXEL, "A man walks a basset hound on a beach.", "A man walks our beagle Pixel on a beach."),
        (SOFA, PIXEL, "A close up of a beagle.", "A close up of our beagle Pixel."),
        (SOFA, PIXEL, "TOK, a puppy runs in snow", "TOK, our beagle Pixel runs in snow"),
        (SOFA, "Pixel asleep on the porch", "A man walking a dog.", "A man walking Pixel."),
        ("", PIXEL, "A black dog in a park.", "Our beagle Pixel in a park."),
        ("TOK, a dog on a sofa.", "TOK, Pixel asleep on the porch", "TOK, a dog in snow.", "TOK, Pixel in snow."),
        ("A dog on a sofa.", "sks dog on a sofa.", "A dog in the snow.", "sks dog in the snow."),
        ("A valve on a table.", "XK-200 valve, side view.", "A valve by a wrench.", "XK-200 valve by a wrench."),
        ("A brown dog in a field.", "A brown otter in a field.", "A dog swimming.", "An otter swimming."),
        (
            "A dog on a bed.",
            "A Labrador retriever on a bed.",
            "A big dog outside.",
            "A big Labrador retriever outside.",
        ),
    ],
)
def test_a_name_is_carried_over_and_the_scene_is_not(original, corrected, caption, expected):
    assert reworded(caption, original, corrected) == expected
    assert reworded(expected, original, corrected) == expected


@pytest.mark.parametrize(
    ("original", "corrected", "caption"),
    [
        (SOFA, PIXEL, "A cat lying on a sofa."),
        (SOFA, PIXEL, "Two dogs in a park."),
        (SOFA, PIXEL, "A dog bed in a room."),
        (SOFA, PIXEL, "Our beagle Max in a park."),
        ("A red car on a street.", "A blue car on a street.", "A red car in a garage."),
        ("Two zebras in a field.", "Three zebras in a field.", "Two zebras by a tree."),
        ("A pizza on a table.", "A man is taking a picture of a pizza.", "A pizza on a tray."),
        ("A pizza on a table.", "Uncle Bob taking a picture of a pizza.", "A pizza on a tray."),
    ],
)
def test_what_belongs_to_one_photo_stays_there(original, corrected, caption):
    assert reworded(caption, original, corrected) == caption


MAN, TIE = "A man in a suit.", "A close up of a tie."
PERSONAL = [
    "Uncle Bob",
    "Bob in a suit",
    "Our daughter in the bath",
    "Grandma",
    "my wife",
    "bob in a suit",
    "rose in a suit",
]
PERSONAL += [
    "Anna Rose",
    "A portrait of bob.",
    "A tie on Bob.",
    "A man named jack.",
    "Bob's tie",
    "Me at work",
    "James",
]
PERSONAL += [
    "Onkel Bob im Anzug",
    "mi hermano con corbata",
    "鲍勃叔叔",
    "Bob with our beagle Pixel",
    "sks man",
    "a tie for ahmed",
    "Alfred in a suit",
    "a tie for little bob",
    "Bob cuts cake",
]


@pytest.mark.parametrize("original", [MAN, TIE, ""])
def test_whatever_may_name_a_person_is_known(original):
    assert [text for text in PERSONAL if not may_name_a_person(original, text)] == []


@pytest.mark.parametrize(
    ("original", "corrected"),
    [
        (SOFA, PIXEL),
        (SOFA, "Pixel asleep on the porch"),
        (SOFA, "sks dog on a sofa."),
        ("A valve on a table.", "XK-200 valve, side view."),
        (FABRIC, FARM),
        (FABRIC, "Lots of cars parked neatly in lines."),
        (MAN, "A surfer riding a wave."),
    ],
)
def test_pets_products_and_plain_words_name_no_person(original, corrected):
    assert not may_name_a_person(original, corrected)


def test_a_bare_name_is_a_pets_only_with_nobody_in_sight():
    assert may_name_a_person(SOFA, "Bob on a sofa.", shows_person=True)


def at(cosine, axis=1):
    """A vector at that cosine from the first axis."""
    return cosine * np.eye(8)[0] + (1 - cosine**2) ** 0.5 * np.eye(8)[axis]


def suggested(caption, tags, *corrections):
    """Each correction is its cosine to the photo, its original and its caption."""
    made = [
        Correction(str(axis), new, old, ["beagle", "sofa"], at(cosine, axis))
        for axis, (cosine, old, new) in enumerate(corrections, 1)
    ]
    found = suggest(caption, tags, Suggester(made).near(3 * at(1)[None])[0])
    return found and found.caption


@pytest.mark.parametrize(
    ("caption", "tags", "correction", "expected"),
    [
        ("A dog in a park.", ["cat"], (0.97, SOFA, PIXEL), PIXEL),
        ("A fox in a park.", ["cat"], (0.92, SOFA, PIXEL), "Our beagle Pixel in a park."),
        ("A dog in a park.", ["park", "beagle"], (0.77, SOFA, PIXEL), "Our beagle Pixel in a park."),
        ("A dog in a park.", ["cat", "sofa"], (0.88, SOFA, PIXEL), None),
        ("A cat on a sofa.", ["sofa", "cat"], (0.88, SOFA, PIXEL), None),
        ("A dog in a park.", ["beagle"], (0.73, SOFA, PIXEL), None),
        ("A striped rug.", ["beagle"], (0.82, FABRIC, FARM), FARM),
        ("A striped rug.", ["beagle"], (0.78, FABRIC, FARM), None),
        ("Farmland beside a river.", ["beagle"], (0.82, FABRIC, FARM), None),
        ("", [], (0.92, SOFA, PIXEL), PIXEL),
        (PIXEL, [], (0.99, SOFA, PIXEL), None),
    ],
)
def test_the_nearer_a_photo_the_more_it_takes(caption, tags, correction, expected):
    assert suggested(caption, tags, correction) == expected


def test_person_is_no_agreement_and_a_specific_name_agrees_with_its_general_word():
    def is_renamed(tags, stored):
        near = Suggester([Correction("a", PIXEL, SOFA, stored, at(0.85))]).near(at(1)[None])[0]
        return suggest("A dog in a park.", tags, near) is not None

    assert is_renamed(["person", "dog"], ["beagle", "basset hound", "sofa"]) and is_renamed([], [])
    assert not is_renamed(["person", "beach"], ["person", "dog"]) and not is_renamed([], ["dog"])


def test_a_short_caption_replaces_neither_tags_nor_a_description():
    more = " The scene is outdoors."
    assert suggested("dog, park", ["dog"], (0.97, SOFA, PIXEL)) is None
    assert suggested("A dog in a park." + more, ["dog"], (0.97, SOFA, PIXEL)) == "Our beagle Pixel in a park." + more
    assert suggested("dog, park", ["dog"], (0.97, "dog, sofa", "beagle, sofa")) == "beagle, sofa"


def test_of_equally_near_corrections_the_typical_one_is_taken_and_of_one_photos_the_latest():
    odd, usual = "Sand lies between hedges.", [(0.91, FABRIC, FARM), (0.905, FABRIC, "Here is a piece of farmland.")]
    assert suggested("A rug.", [], (0.92, FABRIC, odd), *usual) == FARM
    assert suggested("A rug.", [], (0.97, FABRIC, odd), *usual) == odd
    assert suggested("A rug.", [], (1, FABRIC, "first"), (1, FABRIC, "second")) == "second"


WORDS = ["A", "a", "Our", "Pixel", "dog", "dogs", "sofa", "on", "and", ",", ":", ".", "black", "lying", "named", "of"]
WORDS += ["photo", "XK-200", "#", "İ", "ß", "犬", "<b>", "\\1", "\n"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join) | st.text(max_size=20)


@given(TEXTS, TEXTS, TEXTS, st.floats(0.7, 1))
def test_any_texts_give_a_changed_caption_or_none(caption, original, corrected, cosine):
    assert suggested(caption, ["beagle"], (cosine, original, corrected)) != caption
    assert may_name_a_person(original, f"{corrected} uncle")
    assert reworded(caption, original, original) == caption
