import pytest

from ttllcap_hf.evaluation import checks
from ttllcap_hf.evaluation.bootstrap import share_interval
from ttllcap_hf.evaluation.checks import is_unfinished


@pytest.mark.parametrize(
    "caption",
    [
        "A cat on top of a", "a plate with", "a fork and.", "A MAN NEXT TO THE", "a dog sitting on", "a cat is on",
        "a man with a hat sitting on", "a goat grazing in", "a cake on a wooden", "a man holding",
        "a boy standing next", "a bus next to cars in", "a man smiles as he is holding", "a bowl of carrots on",
        "", " . ",
    ],
)  # fmt: skip
def test_unfinished_endings(caption):
    assert is_unfinished(caption)


@pytest.mark.parametrize(
    "caption",
    [
        "A bus with its lights on", "a jet getting ready to take off.", "a man looks on", "a train passing by",
        "a cake with a cherry on top", "a toy to play with", "a sign with the letter A", "the food he is holding",
        "two beds with a lamp in between", "a boy putting his helmet on", "the bus is red", "the TV is on",
    ],
)  # fmt: skip
def test_complete_endings(caption):
    assert not is_unfinished(caption)


@pytest.mark.parametrize("caption", ["Ein Hund liegt in der Sonne an der Tür", "um gato está junto a janela", "一只猫"])
def test_other_languages_are_not_judged(caption):
    assert checks.ends_unfinished([caption]) is None


def test_each_check_flags_each_caption():
    captions = ["A dog.", "a  DOG", "a cat on a"]
    assert checks.ends_unfinished(captions) == [False, False, True]
    assert checks.is_first_of_its_text(captions) == [True, False, True]
    assert checks.is_copied(captions, iter(["a cat", "a dog!"])) == [True, True, False]


def test_a_share_has_wilsons_interval():
    assert share_interval(0, 100) == pytest.approx((0, 3.699), abs=1e-3)
    assert share_interval(50, 100) == pytest.approx((40.383, 59.617), abs=1e-3)
