import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttllcap_hf.corpora.examples import Example, read_predictions, write_predictions
from ttllcap_hf.support.errors import TTLLCapError

COCO = [Example(7, Path("coco/val/a.jpg"), (), None), Example(9, Path("coco/val/b.jpg"), (), None)]
FOLDER = [Example(name, Path("photos", name), (), None) for name in ("1.jpg", "cats/1.jpg")]
TWINS = [Example(7, Path("cats/1.jpg"), (), None), Example(9, Path("dogs/1.jpg"), (), None)]


def read(tmp_path, examples, key, names):
    rows = [{key: name, "caption": caption} for name, caption in zip(names, ["x", "", "z"], strict=False)]
    (tmp_path / "p.jsonl").write_text("\n".join(map(json.dumps, reversed(rows))))
    return read_predictions(tmp_path / "p.jsonl", examples)


@pytest.mark.parametrize(
    ("examples", "key", "names"),
    [
        (COCO, "image_id", [7, "9"]),
        (COCO, "file_name", ["a.jpg", "val/b.jpg"]),
        (COCO, "file_name", ["/elsewhere/a.jpg", "C:\\photos\\b.jpg"]),
        (FOLDER, "file_name", ["1.jpg", "cats/1.jpg"]),
        (FOLDER, "file_name", ["./photos/1.jpg", "/elsewhere/cats/1.jpg"]),
        (FOLDER, "image_id", ["1", "cats/1.jpg"]),
        ([Example(7, Path("é.jpg"), ()), COCO[1]], "file_name", ["e\u0301.jpg", "b.jpg"]),
        (TWINS, "file_name", ["cats/1.jpg", "cats/../dogs/1.jpg"]),
    ],
)
def test_matching(tmp_path, examples, key, names):
    assert read(tmp_path, examples, key, names) == ["x", ""]


def test_csv(tmp_path):
    (tmp_path / "p.csv").write_text("Image ID;Caption\n9.0;NA\n7.0;\n")
    assert read_predictions(tmp_path / "p.csv", COCO) == ["", "NA"]


@pytest.mark.parametrize(
    ("examples", "key", "names", "message"),
    [
        (COCO, "image_id", [7], r"missing images \(1 in all: '9'\)"),
        (COCO, "image_id", [7, 9, 8], r"unknown images \(1 in all: '8'\)"),
        (COCO, "image_id", [7, 9, "7"], r"more than once \(1 in all: '7'\)"),
        (COCO, "id", [7, 9], "names no image"),
        (TWINS, "file_name", ["1.jpg"], "fits several images"),
    ],
)
def test_faults(tmp_path, examples, key, names, message):
    with pytest.raises(TTLLCapError, match=f"p.jsonl.*{message}"):
        read(tmp_path, examples, key, names)


def test_a_few_missing_images_of_many_are_named_and_left_out(tmp_path):
    examples = [Example(number, None, (), None) for number in range(400)]
    write_predictions(tmp_path / "p.json", examples[2:], ["x"] * 398)
    with pytest.warns(UserWarning, match="missing 2 images.*'0'.*'1'"):
        assert read_predictions(tmp_path / "p.json", examples) == [None, None] + ["x"] * 398
    write_predictions(tmp_path / "p.json", examples[3:], ["x"] * 397)
    with pytest.raises(TTLLCapError, match="missing images"):
        read_predictions(tmp_path / "p.json", examples)


def test_a_failed_write_leaves_the_submission_as_it_was(tmp_path):
    write_predictions(tmp_path / "p.json", COCO, ["x", "é"])
    with pytest.raises(ValueError, match="shorter"):
        write_predictions(tmp_path / "p.json", COCO, ["x"])
    expected = [{"image_id": 7, "caption": "x"}, {"image_id": 9, "caption": "é"}]
    assert json.loads((tmp_path / "p.json").read_text()) == expected


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.dictionaries(st.integers(0, 99) | st.text("ab/.", min_size=1), st.text('aé"[,', max_size=5), min_size=1))
def test_written_predictions_are_read_back_in_any_order(tmp_path_factory, captions):
    path = tmp_path_factory.getbasetemp() / "written.json"
    examples = [Example(image_id, None, (), None) for image_id in captions]
    write_predictions(path, examples, list(captions.values()))
    assert read_predictions(path, examples[::-1]) == list(captions.values())[::-1]
