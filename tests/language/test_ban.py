import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttllcap_hf.language.ban import Ban


@pytest.fixture
def vocabulary(monkeypatch, tmp_path):
    (tmp_path / "things.txt").write_text("dog: beagle\nanimal: elk\nhot dog: corn dog\n")
    monkeypatch.setattr("ttllcap_hf.language.things.THINGS_FILE", tmp_path / "things.txt")


PAIRS = (
    "dog/dogs,man/men,woman/women,fireman/firemen,person/people,child/children,mouse/mice,foot/feet,knife/knives,"
    "shelf/shelves,puppy/puppies,bus/buses,glass/glasses,bench/benches,tomato/tomatoes,ski/skis,cactus/cacti,TV/TVs,"
    "cookie/cookies,horse/horses,ox/oxen,café/cafés,teddy bear/teddy-bears,slice of pizza/slices of pizza"
)


@pytest.mark.parametrize("pair", PAIRS.split(","))
def test_either_number_bans_both_in_any_case(pair):
    for entry in (forms := pair.split("/")):
        ban = Ban((entry.title(),))
        assert all(ban.is_in(f"See the {case(form)}, there.") for form in forms for case in (str.lower, str.upper))


@pytest.mark.parametrize(
    ("entry", "held", "free"),
    [
        ("man", "A man's man-made hat.", "A woman with many a mango."),
        ("hot dog", "Two hotdogs.", "A dog in the hot sun."),
        ("news", "The news.", "A new car."),
        ("it", "It is.", "Its paw is up."),
        ("canes", "A cane.", "A can."),
        ("狗", "一只狗在跑", "一只猫在跑"),
        ("कुत्ता", "एक कुत्ता है", "एक कुत्तागाड़ी है"),
    ],
)
def test_only_whole_words_are_found(entry, held, free):
    assert (Ban((entry,)).is_in(held), Ban((entry,)).is_in(free)) == (True, False)


@pytest.mark.parametrize(
    ("entries", "text", "expected"),
    [
        ("man,woman", "A man walks by two women.", "A person walks by two people."),
        ("elk,beagle", "An elk and a beagle.", "An animal and a dog."),
        ("red", "A red apple on a red plate.", "An apple on a plate."),
        ("riding", "A man riding a horse.", "A man riding a horse."),
        ("beagle,dog", "A beagle runs on grass.", "An animal runs on grass."),
        ("beagle,dog,animal", "A beagle runs on grass.", "A beagle runs on grass."),
    ],
)
def test_a_text_is_reworded_only_where_it_stays_a_sentence(vocabulary, entries, text, expected):
    assert Ban(tuple(entries.split(","))).reworded(text) == expected


WORDS = st.sampled_from(["A", "hot", "dog", "Dogs", "man's", "men", "-", ",", "on", "of", "and", "."])


@given(st.lists(WORDS, max_size=9), st.booleans())
def test_striking_out_leaves_nothing_banned(words, is_english):
    ban = Ban(("hot dog", "man"))
    assert not ban.is_in(ban.struck_out(" ".join(words), is_english))


@pytest.mark.parametrize(
    ("entries", "text", "expected"),
    [
        ("man,woman", "A man and a woman hold a baby.", "Two people hold a baby."),
        ("woman", "A woman's hair blows across her face.", "A person's hair blows across their face."),
        ("man", "A man drinks from a bottle.", "A person drinks from a bottle."),
        ("man", "A man smiles as he waves. He is wet.", "A person smiles as the person waves. The person is wet."),
        ("man", "A male surfer on his board.", "A surfer on their board."),
        ("man", "A surfer on his board.", "A surfer on their board."),
        ("man", "A man shows his dog to a woman and her son.", "A person shows his dog to a woman and her son."),
        ("man", "A man shows his dog to a woman and her cat.", "A person shows their dog to a woman and her cat."),
        ("women", "A female rides a horse with two females.", "A person rides a horse with two people."),
        ("woman", "A young female tennis player.", "A young tennis player."),
        ("man,woman", "Male and female skiers.", "Skiers."),
        ("man,woman", "A male and a female on a bench.", "Two people on a bench."),
        ("girl", "A girl smiles as she eats.", "A child smiles as the child eats."),
        ("woman", "She is on a lake.", "The person is on a lake."),
        ("luggage", "A pile of luggage.", "A pile of suitcases."),
        ("popcorn", "A box of popcorn.", "A box of snacks."),
        ("tiramisu", "A plate of tiramisu.", "A plate of dessert."),
        ("cow", "A cow tied to a tree.", "An animal tied to a tree."),
        ("sheep", "Two sheep in a field.", "Two animals in a field."),
        ("red", "A red, white and blue kite.", "A white and blue kite."),
        ("white", "A black-and-white cat by a stove and white cabinets.", "A cat by a stove and cabinets."),
        ("cheese", "A ham and cheese sandwich.", "A ham sandwich."),
        ("bowl", "A bowl of oatmeal.", "Oatmeal."),
        ("people", "A group of people on a street.", "A group on a street."),
        ("phone", "A phone, a laptop and a mug.", "A laptop and a mug."),
        ("ladder", "A ladder.", ""),
    ],
)
def test_what_is_left_is_english(english_things, entries, text, expected):
    ban = Ban(tuple(entries.split(",")))
    assert ban.struck_out(ban.reworded(text), is_english=True) == expected
