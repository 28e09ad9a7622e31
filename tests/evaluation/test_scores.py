import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge, my_lcs
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from ttllcap_hf.evaluation.ngrams import common_subsequence_lengths
from ttllcap_hf.evaluation.scores import score_captions
from ttllcap_hf.support.errors import TTLLCapError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
quick = settings(derandomize=True, deadline=None, database=None, max_examples=100)

IMAGES = [
    ("A dog doesn't catch the man's ball.", ["The dog doesn't catch a ball", "A man's dog can't catch the ball!"]),
    ("a black-and-white cat (asleep)", ["A black-and-white cat (asleep) on a bed.", "a black and white cat"]),
    ('A sign says "Main St."\nat 5 p.m.', ["a sign says “Main St.” at night", "It's 5 p.m.\non Main St.", "sign"]),
    ("Un café à côté", ["un CAFÉ à côté de l'église"]),
    ("", ["An empty room.", "Nothing"]),
    ("the the the the the", ["the bird cannot see the sea", "the the"]),
]
CHINESE = (["一只狗在草地上跑。", "两只猫在睡觉"], [["一只狗在沙滩上跑"], ["两只猫在床上睡觉。"]])


def assert_equal_to_pycocoevalcap(scores, predicted, expected):
    bleu, _ = Bleu(4).compute_score(expected, predicted, verbose=0)
    rouge, _ = Rouge().compute_score(expected, predicted)
    cider, image_cider = Cider().compute_score(expected, predicted)
    theirs = {f"bleu{order}": 100 * score for order, score in enumerate(bleu, start=1)}
    assert scores.corpus == pytest.approx(theirs | {"meteor": None, "rouge_l": 100 * rouge, "cider": 100 * cider})
    np.testing.assert_allclose(scores.image_cider, 100 * image_cider, atol=1e-9)


def test_awkward_captions_score_as_in_pycocoevalcap():
    predictions, references = zip(*IMAGES, strict=True)
    lines = PTBTokenizer().tokenize(
        {image: [{"caption": text} for text in (first, *rest)] for image, (first, rest) in enumerate(IMAGES)}
    )
    assert_equal_to_pycocoevalcap(
        score_captions(predictions, references),
        {image: texts[:1] for image, texts in lines.items()},
        {image: texts[1:] for image, texts in lines.items()},
    )


def captions(min_words):
    return st.lists(st.sampled_from(["a", "dog", "cat", "runs"]), min_size=min_words, max_size=9).map(" ".join)


@quick
@given(st.lists(st.tuples(captions(0), st.lists(captions(1), min_size=1, max_size=4)), min_size=2, max_size=6))
def test_random_captions_score_as_in_pycocoevalcap(images):
    predictions, references = zip(*images, strict=True)
    assert_equal_to_pycocoevalcap(
        score_captions(predictions, references),
        {image: [text] for image, text in enumerate(predictions)},
        dict(enumerate(references)),
    )


@quick
@given(st.text("abc", max_size=20), st.text("abcd", max_size=20))
def test_bit_parallel_subsequence_equals_the_table_beyond_one_machine_word(first, second):
    assert common_subsequence_lengths(first * 5, [second * 2]) == [my_lcs(first * 5, second * 2)]


def test_perfect_predictions_get_full_marks():
    predictions = ["a dog runs very fast", "two cats sleep in bed"]
    corpus = score_captions(predictions, [[text] for text in predictions]).corpus
    assert list(corpus) == ["bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider"]
    assert list(corpus.values()) == pytest.approx([100, 100, 100, 100, None, 100, 1000])


@pytest.mark.parametrize("references", [[["a dog"], ["a cat"]], [[""], ["?"]]])
def test_empty_predictions_score_zero(references):
    assert set(score_captions(["", "..."], references).corpus.values()) == {0, None}


def test_one_image_warns_that_cider_needs_a_corpus():
    with pytest.warns(UserWarning, match="CIDEr needs a corpus"):
        corpus = score_captions(["a dog"], [["a dog"]]).corpus
    assert (corpus["cider"], corpus["bleu1"]) == pytest.approx((0, 100))


@pytest.mark.parametrize("text", ["一只狗在跑", "いぬがはしる", "สุนัขวิ่ง", "ໝາແລ່ນ", "ឆ្កែរត់", "ခွေးပြေးနေတယ်"])
def test_a_script_without_spaces_warns_and_names_the_other_tokenizer(text):
    with pytest.warns(UserWarning, match="--tokenizer characters"):
        score_captions([text, text], [[text], [text]])


@pytest.mark.parametrize("text", ["एक कुत्ता", "개가 달린다", "собака бежит", "a sign that says 出口", "un café"])
def test_a_script_with_spaces_scores_without_a_warning(text):
    assert score_captions([text, text], [[text], [text]]).corpus["bleu2"] == pytest.approx(100)


def test_characters_tokenizer_gives_partial_credit_in_chinese():
    assert score_captions(*CHINESE, tokenizer="characters").corpus["bleu1"] == pytest.approx(
        100 * 12 / 14 * np.exp(1 - 16 / 14)
    )


@pytest.mark.parametrize(
    ("predictions", "references", "message"),
    [
        (["a", "b"], [["a"]], "2 predictions but references for 1"),
        ([], [], "no images"),
        (["a", "b"], [["a"], []], "index 1 has no reference"),
        (["a", "b"], ["a dog", "a cat"], "index 0 must be a list of strings"),
        (["a", "b"], [["a"], None], "index 1 must be a list of strings"),
        (["a", "b"], [["a"], [3]], "index 1 must be a list of strings"),
        (["a", None], [["a"], ["b"]], "index 1 must be a string"),
        ("ab", [["a"], ["b"]], "not a single string"),
    ],
)
def test_bad_input_is_refused(predictions, references, message):
    with pytest.raises(TTLLCapError, match=message):
        score_captions(predictions, references)


def test_an_unknown_tokenizer_is_refused():
    with pytest.raises(TTLLCapError, match="ptb or characters"):
        score_captions(*CHINESE, tokenizer="spaces")


def test_scoring_from_the_command_line_imports_no_heavy_library():
    program = (
        "import sys, ttllcap_command as c; c.defer_package(); import ttllcap_hf.evaluation.report; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "transformers", "evaluate"} & set(modules)
