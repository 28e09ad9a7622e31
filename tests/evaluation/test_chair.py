import json
from pathlib import Path

import pytest
from running import refused

from ttllcap_hf.corpora.examples import Example
from ttllcap_hf.evaluation.chair import CLASS_OF_WORDS, mentions, objects_in, read_labels, score_objects
from ttllcap_hf.support.errors import TTLLCapError

CAPTIONS = ["A man and a dog on a sofa.", "Two cats by a cat and a vase.", "A sunny day."]
REFERENCES = [
    ["a boy with a puppy", "a kid and his dog", "a dog"],
    ["a woman reads a book", "a lady and her book", "a vase"],
    ["a bus", "a street", "a road"],
]
LABELS = [["couch", "person"], ["person"], []]
EXPECTED = {"chair_s": 100 / 3, "chair_i": 100 / 3, "absent_objects": 200 / 3, "main_objects": 50, "main_people": 50}
NAMES = [f"COCO_val2014_{number:012}.jpg" for number in (1, 2, 3)]
ROWS = [{"file_name": name, "objects": objects} for name, objects in zip(NAMES, LABELS, strict=True)]
INSTANCES = {
    "images": [{"id": number, "file_name": f"{number:012}.jpg"} for number in (4, 3, 2, 1)],
    "categories": [{"id": 1, "name": "person"}, {"id": 63, "name": "couch"}],
    "annotations": [
        {"image_id": image, "category_id": category, "segmentation": [[0, 0, 1, 1]]}
        for image, category in [(1, 63), (1, 1), (1, 1), (2, 1), (4, 63)]
    ],
}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_each_of_the_eighty_classes_names_itself():
    classes = set(CLASS_OF_WORDS.values()) - {None}
    assert len(classes) == 80 and all(objects_in(name) == {name} for name in classes)


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("Two PUPPIES on a sofa.", ["dog", "couch"]),
        ("The women's knives, buses and wine glasses", ["person", "knife", "bus", "wine glass"]),
        ("children, geese and mice", ["person", "bird", "mouse"]),
        ("hot dogs and teddy bears", ["hot dog", "teddy bear"]),
        ("It is hot. Dogs pant.", ["dog"]),
        ("baby elephants, a baby animal and a passenger jet", ["elephant", "airplane"]),
        ("a baby and an elephant", ["person", "elephant"]),
        ("the seat of a toilet", ["toilet"]),
        ("a seat by the train tracks", ["chair"]),
        ("a bow tie and a laptop computer", ["tie", "laptop"]),
        ("a man-made lake", []),
    ],
)
def test_words_are_counted_as_published(text, classes):
    assert mentions(text) == classes


def test_scores_counted_by_hand():
    assert score_objects(CAPTIONS, REFERENCES, LABELS) == pytest.approx(EXPECTED)
    assert score_objects(["a hill"], [["a hill"]], [[]]) == {"absent_objects": 0, "chair_s": 0}
    assert "chair_s" not in score_objects(CAPTIONS, REFERENCES)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.jsonl", "\ufeff" + lines(ROWS) + "\n"), ("a.json", json.dumps(ROWS)), ("a.json", json.dumps(INSTANCES))],
    ids=["rows", "list", "instances"],
)
def test_labels_are_found_by_name_or_by_id(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    by_name = [Example(name, Path("photos", name), ()) for name in NAMES]
    for examples in (by_name, [Example(number, None, ()) for number in (1, 2, 3)]):
        assert read_labels(tmp_path / name, examples) == list(map(set, LABELS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines(ROWS[:2]), "lacks 1 of the 3 images"),
        (lines([{"file_name": NAMES[0], "objects": "dog"}]), "no object labels"),
        (lines([{"file_name": NAMES[0], "objects": [3]}]), "no object labels"),
        ("file_name,objects", "no object labels"),
    ],
)
def test_bad_labels_are_refused(text, message, tmp_path):
    (tmp_path / "a.jsonl").write_text(text)
    with pytest.raises(TTLLCapError, match=message):
        read_labels(tmp_path / "a.jsonl", [Example(name, None, ()) for name in NAMES])


def test_the_command_reports_chair_given_labels(ttllcap, tmp_path):
    for name, key, values in [("data", "captions", REFERENCES), ("ours", "caption", CAPTIONS)]:
        rows = [{"file_name": image, key: value} for image, value in zip(NAMES, values, strict=True)]
        (tmp_path / f"{name}.jsonl").write_text(lines(rows))
    (tmp_path / "labels.jsonl").write_text(lines(ROWS))
    command = ["evaluate", "--data", tmp_path / "data.jsonl", "--predictions", tmp_path / "ours.jsonl", "--no_meteor"]
    assert json.loads(ttllcap(*command)[1])["chair_s"] is None
    flags = ["--objects", tmp_path / "labels.jsonl", "--compare", tmp_path / "ours.jsonl"]
    scores = json.loads(ttllcap(*command, *flags)[1])
    assert {name: scores[name] for name in EXPECTED} == pytest.approx(EXPECTED)
    for name in EXPECTED:
        assert scores["intervals"][name][0] <= scores[name] <= scores["intervals"][name][1]
        assert scores["comparison"][name]["difference"] == 0
    refused(ttllcap(*command, "--objects", tmp_path / "absent.json"), "can't be read")
