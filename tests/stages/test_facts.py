"""From a photo's nearest captions and matches to what is said of it. The stages after the decoder take any drafts."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ttllcap_hf.stages.choose import choose
from ttllcap_hf.stages.describe import describe
from ttllcap_hf.stages.ground import ground, is_sound
from ttllcap_hf.stages.judge import judge
from ttllcap_hf.stages.shape import shape

BEACH = {"A dog running on a beach.": 80, "A dog with a frisbee on a beach.": 4, "A puppy on the sand.": 4}
DOG = {"dog": 0.85, "beach": 0.8}
SWING = {"A child playing in a park.": 50, "A boy in a park.": 25, "A girl in a park.": 25}


def said(evidence, *drafts):
    [photo] = evidence.photos
    shaped = shape(ground(list(drafts), photo, evidence), evidence.settings, evidence.wording)
    [ranked] = choose([shaped], evidence, None, 10)
    return judge(describe(ranked, photo, evidence), photo, evidence)


def test_a_caption_names_no_thing_that_few_neighbours_have(scene):
    caption = said(scene(BEACH, DOG), "A dog running on a beach with a frisbee.", "A frisbee on a beach.")
    assert caption.text == "A dog running on a beach." and caption.confidence > 0.8
    assert not any("frisbee" in other.text for other in caption.alternatives())
    assert [claim.words for claim in caption.claims] == ["dog", "running", "beach"]


@pytest.mark.parametrize(
    ("draft", "mended"),
    [
        ("A puppy sleeping.", "A dog sleeping."),
        ("A spotted dog sleeping on a big beach.", "A dog sleeping on a big beach."),
        ("A purple dog sleeping.", "A dog sleeping."),
        ("A black and white photo of a dog sleeping.", "A dog sleeping."),
        ("A red, white and blue dog sleeping.", "A dog sleeping."),
        ("A toy gray dog sleeping.", "A dog sleeping."),
        ("A dog and purple frisbees.", "A dog and frisbees."),
        ("A blue eyed dog sleeping.", "A dog sleeping."),
        ("A two tone dog sleeping.", "A dog sleeping."),
        ("Two workers install panels.", "Two workers install panels."),
        ("A dogs sleeping.", "Dogs sleeping."),
        ("A cow tied to a dog.", "A cow tied to a dog."),
        ("A dog sleeping on a beach next to an animal.", "A dog sleeping on a beach."),
    ],
)
def test_a_guess_gives_way_to_a_broader_word_or_to_nothing(scene, draft, mended):
    evidence = scene(BEACH, DOG)
    assert mended in ground([draft], evidence.photos[0], evidence)


@pytest.mark.parametrize(
    ("draft", "is_kept"),
    [
        ("A dog with a ball in its mouth.", True),
        ("A dog with a ball on its head.", False),
        ("A dog with a ball on top of it.", False),
        ("A dog with a ball in the water.", True),
        ("A dog with a ball in a water.", False),
        ("A dog with a ball on a soft sand.", False),
        ("A dog with a ball on a sand covered beach.", True),
        ("A dog with a beer.", True),
    ],
)
def test_a_garbled_draft_is_not_sound(scene, draft, is_kept):
    near = {"A brown dog with a ball in its mouth.": 50, "A dog with a ball in the water near a beer on sand.": 70}
    evidence = scene(near, {"dog": 0.9, "ball": 0.9, "sand": 0.9})
    assert is_sound(draft, evidence.photos[0], replace(evidence.settings, fact_threshold=0.01)) == is_kept


def test_a_name_sharpens_its_own_noun_and_replaces_no_other(scene):
    assert said(scene(BEACH, DOG | {"beagle": 1.25}), "A dog on a beach.").text == "A beagle running on a beach."
    caption = said(scene(BEACH, DOG | {"collar": 1.0, "beagle": 0.95, "basset hound": 0.94}), "A dog on a beach.")
    assert caption.text == "A dog running on a beach."


def test_where_the_store_knows_nothing_near_the_name_stands_alone(scene):
    lizards = {"A lizard on a tree.": 30, "A frog on a leaf.": 30}
    caption = said(scene(lizards, {"newt": 1.2}, near=0.9), "A newt of a frog on a tree.")
    assert (caption.text, caption.tags) == ("A newt.", ["salamander", "newt"])
    assert said(scene(lizards, {"newt": 1.2}, near=0.9, aspects={"setting": "on sand"})).text == "A newt on sand."
    assert said(scene(lizards, {"daisy": 1.2}, near=0.9, aspects={"setting": "on a flower"})).text == "A daisy."


def test_a_person_is_never_replaced_and_gets_no_animal_for_a_tag(scene):
    caption = said(scene(SWING, {"monkey bars": 1.2}, near=1.1), "Monkey bars hanging from a tree.")
    assert caption.text == "A child on monkey bars." and "person" in caption.tags
    baby = scene({"A baby lying on a blanket.": 100}, {"aye-aye": 1.0, "blanket": 0.8}, near=1.2)
    caption = said(baby, "A baby lying on a blanket.")
    assert (caption.text, sorted(caption.tags)) == ("A baby lying on a blanket.", ["blanket", "person"])


def test_a_name_that_is_only_likely_is_not_put_on_a_person(scene):
    caption = said(scene({"A man smiling.": 100}, {"barong": 0.93}, near=1.0), "A man smiling.")
    assert (caption.text, caption.tags) == ("A man smiling.", ["person"])


def test_gender_religion_and_descent_are_not_guessed(scene):
    evidence = scene(SWING, {})
    assert (
        ground(["A boy with his back to a park."], *evidence.photos, evidence)[0]
        == "A child with their back to a park."
    )
    evidence = scene({"A woman in a park.": 90, "A nun in a park.": 30}, {})
    mended = ground(["An Asian woman in a park.", "A nun walking."], *evidence.photos, evidence)
    assert mended[:2] == ["A woman in a park.", "A person walking."]


def test_a_banned_woman_is_a_person_and_no_man(scene):
    nearest = {"A woman with her dog in a park.": 90, "A man with a dog in a park.": 10}
    caption = said(scene(nearest, DOG, ban="woman"), "A man with a dog.", "A woman with her dog in a park.")
    assert caption.text.startswith("A person with") and not {"man", "her"} & set(caption.text.split())


@pytest.mark.parametrize("ban", ["beagle", "beagle,dog,animal"])
def test_a_banned_subject_is_not_missed(scene, ban):
    evidence = scene(BEACH, DOG | {"beagle": 1.25}, ban=ban, max_words=3)
    caption = said(evidence, "A dog on a beach.", "A dog running.", "A beach.")
    assert not caption.candidates[0].is_flawed and caption.text == ("A dog running." if ban == "beagle" else "A beach.")
    assert len({each.text for each in caption.candidates}) == len(caption.candidates)


@pytest.mark.parametrize(
    ("nearest", "options", "expected"),
    [
        ({"A ladder on a beach.": 99}, {}, "A beach."),
        ({"A ladder.": 99}, {}, "A picture."),
        ({"A ladder by a bench.": 99}, {}, "A bench."),
        ({"A ladder by a bench.": 1}, {"store_size": 10, "fact_threshold": 0.3}, "A bench."),
        ({"A lizard.": 99}, {"near": 0.9}, "A picture."),
    ],
)
def test_without_its_banned_subject_a_caption_is_whole_and_true(scene, nearest, options, expected):
    matches = {"ladder": 1.25} | {name: 0.85 for name in ("beach", "bench") if name in str(nearest)}
    assert said(scene(nearest, matches, ban="ladder", **options), *nearest).text == expected


def test_without_its_banned_person_a_caption_is_whole_and_true(scene):
    evidence = scene({"A man on a beach.": 99}, {"beach": 0.8}, ban="man,person", naming=0)
    assert said(evidence, "A man on a beach.").text == "A beach."


def test_no_tag_is_a_guess(scene):
    assert said(scene({}, {"golden retriever": 0.6}, style="tags")).text == ""
    assert said(scene({"A man smiling.": 100}, {"gorilla": 0.6}, style="tags", ban="person")).text == ""


@pytest.mark.parametrize(
    ("nearest", "draft", "mended"),
    [
        ("A television with a screen.", "A flat screen television.", "A television."),
        ("A flat television.", "A flat screen television.", "A television."),
        ("A flat screen television.", "A purple flat screen television.", "A flat screen television."),
        ("A stand.", "A fruit stand.", "A fruit stand."),
        ("A stand.", "A banana stand.", "A banana stand."),
        ("A stand.", "A wooden stand.", "A stand."),
        ("A match.", "A tennis match.", "A tennis match."),
        ("A man, a surfer.", "A male surfer on his own.", "A male surfer on his own."),
        ("A man, a surfer.", "A female surfer waves as she rides.", "A surfer waves as the person rides."),
        ("A surfer.", "A male surfer.", "A surfer."),
        ("A person.", "A female rides.", "A person rides."),
    ],
)
def test_a_compound_stays_or_goes_whole_and_a_gender_needs_votes(scene, nearest, draft, mended):
    evidence = scene({nearest: 99}, dict.fromkeys(["television", "screen", "stand"], 0.8), naming=0)
    assert ground([draft], *evidence.photos, evidence)[0] == mended


def test_an_added_caption_keeps_its_wording(scene):
    own = "Our dog Pixel on a beach."
    evidence = scene({own: 64, "A dog on a beach.": 24, "A brown dog running on sand.": 40}, DOG | {"beagle": 1.25})
    assert "Pixel" not in said(evidence, own).text
    evidence.photos[0] = replace(evidence.photos[0], added=[own])
    assert said(evidence, "A dog on a beach.").text == own


def test_a_description_adds_no_colour_to_a_users_caption(scene):
    evidence = scene({"A dog.": 1}, {"dog": 1.4}, store_size=10, aspects={"colour": "red"}, naming=0, style="detailed")
    assert said(evidence).text.startswith("A dog.")


def test_naming_the_medium_does_not_make_a_description_unsure(scene):
    caption = said(scene(BEACH, DOG, aspects={"medium": "a drawing"}, style="detailed"), "A dog on a beach.")
    assert caption.text.endswith("It is a drawing.") and caption.confidence > 0.8


def test_tags_are_general_first_with_one_kind_at_most(scene):
    nearest = BEACH | {"A man with a beagle on a beach.": 60, "A man and a corgi on a beach.": 60}
    tags = said(scene(nearest, DOG | {"beagle": 1.2, "corgi": 0.9}), "A dog.").tags
    assert (sorted(tags[:3]), tags[3:]) == (["beach", "dog", "person"], ["beagle"])
    assert said(scene(nearest, DOG, ban="dogs,beach", style="tags")).text == "person"


def test_a_small_stores_caption_is_taken_whole_and_is_unsure_if_it_is_far(scene):
    bedroom = "A cosy bedroom with a blue duvet and a bookcase."
    near = said(scene({bedroom: 1}, {"bed": 0.9, "bookshelf": 0.9}, store_size=10, naming=0), "A woman with a duvet.")
    far = said(scene({bedroom: 1}, {"zebra": 1.2}, near=0.2, store_size=10, naming=0))
    assert near.text == far.text == bedroom and near.alternatives() == []
    assert near.confidence > 0.5 and far.confidence < 0.1 and far.tags == ["zebra"]
    assert [far.text[start:end] for start, end in far.doubtful_spans()] == ["bedroom", "blue", "duvet", "bookcase"]


def test_min_words_is_not_met_by_guessing(scene):
    with pytest.warns(UserWarning, match="fewer words than min_words"):
        caption = said(scene(BEACH, DOG, min_words=9), "A dog running on a beach with a cat and a kite.")
    assert caption.text == "A dog running on a beach."


def test_a_blank_picture_is_unsure(scene):
    caption = said(scene({"A white shirt.": 99}, {"blank canvas": 1.3, "shirt": 0.8}), "A white shirt.")
    assert (caption.text, caption.confidence, caption.tags) == ("A blank picture.", 0, [])


PARK = {"A brown dog running in a park.": 70, "A man and a dog by two benches in a park.": 50}
LOOKS = {"medium": "a photo", "place": "outdoors", "light": "at night", "framing": "from above"}


def test_a_description_goes_on_with_other_things_the_scene_and_the_picture(scene):
    evidence = scene(PARK, DOG | {"bench": 0.8}, aspects=LOOKS | {"your pose": "leaping"}, style="detailed", naming=0)
    caption = said(evidence, "A dog running in a park.")
    first, *rest = caption.text.split(". ")
    assert "brown dog" in first and rest[0] == "It is leaping" and caption.confidence > 0.6
    assert rest[-2:] == ["The scene is outdoors, at night", "It is a color photo taken from above."]
    assert all(caption.text.count(word) == 1 for word in ("man", "benches", "dog"))


def test_a_grey_picture_has_no_colours_and_a_description_keeps_to_the_rules(scene):
    grey = LOOKS | {"tone": "black and white", "exposure": "dark", "colour": "black"}
    text = said(scene({"A dog in a park.": 99}, DOG, aspects=grey, style="detailed"), "A dog in a park.").text
    assert text.startswith("A dog in a park.") and text.endswith("a dark, black and white photo taken from above.")
    text = said(scene(PARK, DOG, aspects=LOOKS, style="detailed", ban="man,night", max_words=22), "A dog.").text
    assert len(text.split()) <= 22 and text.endswith(".") and not {"man", "night."} & set(text.split())


@pytest.mark.parametrize(
    ("caption", "aspects", "rest"),
    [
        ("A close up of a dog.", {"framing": "from close up"}, "It is a color photo."),
        ("A close-up of a dog.", {"framing": "from a distance"}, "It is a color photo."),
        ("A dog.", {"focus": "blurred", "background": "with a blurred background"}, "It is a blurred photo."),
        ("A dog.", {"place": "indoors", "light": "in bright sunlight"}, "The scene is indoors. It is a color photo."),
        ("A dog.", {"exposure": "dark", "light": "in bright sunlight"}, "It is a dark photo."),
        ("A dog on a beach.", {"place": "indoors"}, "It is a color photo."),
    ],
)
def test_a_description_neither_repeats_nor_contradicts_itself(scene, caption, aspects, rest):
    evidence = scene({caption: 99}, DOG, aspects={"medium": "a photo"} | aspects, style="detailed", naming=0)
    assert said(evidence, caption).text == f"{caption} {rest}"


def test_a_grey_photo_is_not_called_a_color_photo_if_its_tone_is_banned(scene):
    aspects = {"medium": "a photo", "tone": "black and white"}
    evidence = scene({"A dog.": 99}, DOG, aspects=aspects, style="detailed", ban="black")
    assert said(evidence, "A dog.").text == "A dog. It is a photo."


WORDS = ["A", "a", "an", "the", "dog", "dogs", "man", "woman", "her", "red", "and", "on", "of", "with", "top", "riding"]
WORDS += ["Asian", "beach", ",", ".", "狗"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TEXTS, st.lists(TEXTS, min_size=1, max_size=4), st.sampled_from(["short", "detailed", "tags"]))
def test_any_texts_give_claims_that_stand_where_they_say(scene, draft, nearest, style):
    caption = said(scene(dict.fromkeys(nearest, 9), DOG, aspects=LOOKS, style=style), draft)
    assert all(caption.text.startswith(claim.words, claim.start) for claim in caption.claims)
    assert all(0 <= caption.confidence <= claim.probability <= 1 for claim in caption.claims)
