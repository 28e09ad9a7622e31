import shutil
import sys

import numpy as np
import pytest

from ttllcap_hf.evaluation import meteor
from ttllcap_hf.evaluation.bootstrap import compare, confidence_intervals
from ttllcap_hf.evaluation.scores import score_captions

# Between them: stems, synonyms, paraphrases, whole matches, empty captions and the jar's own separators.
IMAGES = [
    ("A man is riding his bicycle down the road.", ["A man rides a bike down the street.", "Someone on a bicycle"]),
    ("a dog ||| runs\non the\rbeach", ["a dog runs on the beach", "a brown ||| dog\u2028on sand"]),
    ("", ["an empty room"]),
    ("a lot of people in front of a large café", ["many people outside a big café", ""]),
    ("see http://example.com/a|||b now", ["the page isn't loading now"]),
    ("two cats sleep", ["Two cats sleep.", "a pair of kittens"]),
]
PREDICTIONS, REFERENCES = zip(*IMAGES, strict=True)
# pycocoevalcap 1.2's figure for IMAGES with whitespace collapsed. Recorded, since each start of the jar takes seconds.
PYCOCOEVALCAP_METEOR = 27.73146975


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    """From a jar that is installed in a folder with spaces."""
    packages = tmp_path_factory.mktemp("meteor") / "My Programs 100%"
    shutil.copytree(meteor._find_jar().parent, packages / "pycocoevalcap" / "meteor")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(packages)
        assert meteor._find_jar().is_relative_to(packages)
        return score_captions(PREDICTIONS, REFERENCES, meteor=True)


def test_score_equals_pycocoevalcaps(scores):
    assert scores.corpus["meteor"] == pytest.approx(PYCOCOEVALCAP_METEOR)


def test_statistics_give_the_jars_corpus_score(scores):
    assert scores.statistics.scores(np.ones(len(IMAGES)))["meteor"] == pytest.approx(scores.corpus["meteor"])


def test_separators_in_captions_shift_nothing(scores):
    alone = scores.statistics.scores(np.eye(len(IMAGES)))["meteor"]
    assert (alone[2], alone[5]) == pytest.approx((0, 100))


def test_meteor_has_an_interval_and_is_compared_only_when_both_have_it(scores):
    low, high = confidence_intervals(scores)["meteor"]
    assert low < scores.corpus["meteor"] < high
    assert compare(scores, scores)["meteor"]["p_value"] == 1
    assert "meteor" not in compare(scores, score_captions(PREDICTIONS, REFERENCES))


def warning_in_place_of_meteor():
    with pytest.warns(UserWarning) as warned:
        corpus = score_captions(PREDICTIONS, REFERENCES, meteor=True).corpus
    assert corpus == score_captions(PREDICTIONS, REFERENCES).corpus
    (warning,) = warned
    return str(warning.message)


def test_missing_java_gives_one_message_and_the_other_scores(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    message = warning_in_place_of_meteor()
    assert "lack of Java" in message
    assert 'pip install ".[meteor]"' in message


def test_missing_extra_gives_one_message_and_the_other_scores(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocoevalcap", None)
    assert "lack of pycocoevalcap" in warning_in_place_of_meteor()


def test_a_jvm_that_cannot_start_gives_one_message(monkeypatch):
    monkeypatch.setenv("_JAVA_OPTIONS", "-Xmx1k")
    assert "Java failed: Error occurred during initialization of VM" in warning_in_place_of_meteor()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'Unable to locate a Java Runtime' >&2; exit 1", "Unable to locate a Java Runtime"),
        ("read line; echo 1.0 2.0; kill -9 $$", "stopped without an answer"),
    ],
)
def test_java_dying_gives_one_message(script, reason, monkeypatch, tmp_path):
    java = tmp_path / "java"
    java.write_text(f"#!{shutil.which('sh')}\n{script}\n")
    java.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert reason in warning_in_place_of_meteor()


def test_another_script_warns_that_meteor_is_english(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.warns(UserWarning) as warned:
        score_captions(["собака", "кот"], [["собака бежит"], ["кот спит"]], meteor=True)
    assert "are English" in str(warned[0].message)
