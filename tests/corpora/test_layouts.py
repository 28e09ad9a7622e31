"""Files that could be read in several ways: each is read in the right one, or refused with what settles it."""

import json
import pickle

import pandas as pd
import pytest
from PIL import Image

from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.corpora.examples import read_examples
from ttllcap_hf.corpora.records import is_file_name
from ttllcap_hf.photos.search import RAW_SUFFIXES, has_photo_suffix
from ttllcap_hf.support.errors import TTLLCapError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BARE = [("a dog", None), ("a cat", None)]
NAMED = [("a dog", "a.jpg"), ("a cat", "b.jpg")]
ROWS = [{"caption": "a dog"}, {"caption": "a cat"}]
COLUMNS = {"file_name": ["a.jpg", "b.jpg"], "caption": ["a dog", "a cat"]}
TAGS = ["dog, grass", "cat, sofa, indoors", "text, photo, street", "bird, sky", "car, road, night"]
URLS = "https://example.org/1.jpg", "https://example.org/w_1,h_2/photo?id=2"


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"description": "My photo captions", "data": ROWS}, BARE),
        ({"description": "Mine", "path": "/photos", "tags": ["pets"], "items": ROWS}, BARE),
        ({"info": {"description": "Mine"}, "result": {"count": 2, "data": ROWS}}, BARE),
        ({"version": 1, "data": ["a dog", "a cat"]}, BARE),
        ({"train": ROWS, "test": [{"caption": "a bird"}]}, BARE),
        ({"img1": ROWS[0], "img2": ROWS[1]}, [("a dog", "img1"), ("a cat", "img2")]),
        ({"dog": ROWS[0] | {"tags": "x, y", "train_resolution": [512, 512]}}, [("a dog", "dog")]),
        ({"7": ROWS}, [("a dog", "7"), ("a cat", "7")]),
        ({"a.jpg": "a dog", "b.jpg": ["a cat"]}, NAMED),
        ({"description": "Mine", "photos": {"a.jpg": "a dog", "b.jpg": "a cat"}}, NAMED),
        ([["a.jpg", "a dog"], ["a cat", "b.jpg"]], NAMED),
        (json.loads(pd.DataFrame(COLUMNS).to_json()), NAMED),
        (json.loads(pd.DataFrame(COLUMNS).to_json(orient="index")), NAMED),
        (json.loads(pd.DataFrame(COLUMNS).to_json(orient="table")), NAMED),
        ({"file_name": "a.jpg", "caption": "a dog", "retrieved": [{"caption": "a cat"}]}, NAMED[:1]),
        (COLUMNS, NAMED),
    ],
)
def test_layouts_of_json(read, name, document, expected):
    assert read(name, json.dumps(document)) == read(name, json.dumps(document, indent=1)) == expected


@pytest.mark.parametrize(
    "document",
    [
        {"title": "Mine", "author": "Me"},
        {"description": "Mine", "dogs": ROWS, "cats": ROWS},
        {"caption": "Mine", "data": ROWS},
        json.loads(pd.DataFrame(COLUMNS).to_json(orient="split")),
        {"info": {"description": "Mine"}, "labels": {"dog": 1}},
        {},
    ],
)
def test_an_unknown_layout_of_json_lists_the_known_ones(read, tmp_path, document):
    for attempt in (lambda: read("a.json", json.dumps(document)), lambda: read_examples(tmp_path / "a.json")):
        with pytest.raises(TTLLCapError, match="a.json is in no known layout.*a list of captions.*COCO.*JSON Lines"):
            attempt()


@pytest.mark.parametrize("other", [{"tags": "cat"}, {"description": "Mine"}, "checked"])
def test_a_key_that_holds_no_images_caption_is_counted(read, other):
    with pytest.warns(UserWarning, match="under 1 of its keys: 'other'"):
        assert read("a.json", json.dumps({"a.jpg": ROWS[0], "b.jpg": ROWS[1], "other": other})) == NAMED


@pytest.mark.parametrize(
    "lines",
    [
        TAGS,
        TAGS[2:] + TAGS[:2],
        TAGS[:3],
        ["cat, sofa, indoors", "text, photo, street", "car, road, night"],
        ["caption, photo, street", "bird, sky"],
        ["dog,grass", "text,photo,street", "bird,sky"],
        ["a dog", "description", "a photo of cat.jpg"],
    ],
)
def test_tags_are_no_header(read, lines):
    assert read("tags.txt", "\n".join(lines)) == [(line, None) for line in lines]


def llava(answer):
    return [{"from": "human", "value": "<image>\nWhat is this?"}, {"from": "gpt", "value": answer}]


def openai(answer):
    turns = {"system": "Be brief.", "user": "What is this?", "assistant": answer}
    return [{"role": role, "content": content} for role, content in turns.items()]


def in_parts(answer):
    return [
        turn | {"content": [{"type": "image"}, {"type": "text", "text": turn["content"]}]} for turn in openai(answer)
    ]


def by_column(answer):
    return pd.DataFrame(llava(answer)).to_dict("list")


@pytest.mark.parametrize(
    ("key", "chat"),
    [("conversations", llava), ("messages", openai), ("messages", in_parts), ("conversations", by_column)],
)
def test_a_chat_gives_the_assistants_answers(read, key, chat):
    rows = [{"id": "7", "image": name, key: chat(text)} for text, name in NAMED]
    as_text = pd.DataFrame([row | {key: json.dumps(row[key])} for row in rows])
    for name, content in {
        "a.json": json.dumps(rows, indent=1),
        "wrapped.json": json.dumps({"data": rows}),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "a.parquet": pd.DataFrame(rows).to_parquet(),
        "text.parquet": as_text.to_parquet(),
        "a.csv": as_text.to_csv(),
    }.items():
        assert read(name, content) == read(name, content, column=key) == NAMED, name
    for name in ("a.json", "a.jsonl"):
        assert [row.text for row in read(name, json.dumps({key: chat("a dog"), "images": ["a.jpg"]}))] == ["a dog"]


def test_the_answers_of_one_chat_are_a_group():
    dog, puppy, cat = read_captions([[{"messages": openai("a dog") + openai("a puppy")}, {"messages": llava("a cat")}]])
    assert (dog.text, puppy.text, cat.text) == ("a dog", "a puppy", "a cat") and dog.group == puppy.group != cat.group


def test_a_row_of_tags_does_not_replace_the_header(read):
    assert read("a.csv", "\n".join(["caption", *TAGS])) == [(line, None) for line in TAGS]
    assert read("a.csv", 'text,n\n"x; text; photo; image; y",1\n') == [("x; text; photo; image; y", None)]
    assert read("a.csv", "Captions\ncaption,score\na dog,1\na cat,2\n") == BARE


@pytest.mark.parametrize(
    ("name", "content", "message", "settled"),
    [
        ("a.txt", "text, photo\ndog, x\n", "plain text, or a table", {"text": ["dog"], 0: ["text, photo", "dog, x"]}),
        ("a.csv", "a dog\ntext\na cat\n", "if that row is no header", {"1": ["a dog", "text", "a cat"]}),
        ("a.csv", "a dog,3\ntext,1\na cat,2\n", "if that row is no header", {"1": ["a dog", "text", "a cat"]}),
        ("a.tsv", "2\ta dog\n3\ta cat\n", "if that row is no header", {"2": ["a dog", "a cat"]}),
        ("a.txt", "good\ta dog\ngood\ta cat\n", "if that row is no header", {"2": ["a dog", "a cat"]}),
        ("a.tsv", "a.jpg\ta dog\tein Hund\n", "3 columns and no header", {"2": ["a dog"], 3: ["ein Hund"]}),
        ("a.txt", "a.jpg,0,a dog\n", "3 columns and no header", {"3": ["a dog"]}),
        ("a.txt", "url\ttitle\na.jpg\ta dog\n", "no caption column among 'url', 'title'", {"title": ["a dog"]}),
        ("a.txt", "x\ny\nb.jpg\tz\n", "line 3 has a file name", {"0": ["x", "y", "b.jpg z"]}),
        ("a.csv", "0,1\na.jpg,a dog\n", "no caption column among '0', '1'", {"1": ["a dog"]}),
        ("a.json", '{"description": "Mine", "data": ["a dog"]}', "'description', 'data'", {"data": ["a dog"]}),
        ("a.json", json.dumps([{"description": "Mine", "data": ROWS}]), "item 1", {"data": ["a dog", "a cat"]}),
    ],
)  # fmt: skip
def test_a_file_with_two_readings_names_the_flag_that_settles_it(read, name, content, message, settled):
    with pytest.raises(TTLLCapError, match=f"{name}.*{message}.*--caption_column") as error:
        read(name, content)
    assert "--" not in str(pickle.loads(pickle.dumps(error.value)).without_flag())
    for column, texts in settled.items():
        assert [row.text for row in read(name, content, column=column)] == texts


@pytest.mark.parametrize("name", ["a.tsv", "a.txt", "a.csv"])
@pytest.mark.parametrize("orders", [(1, 1), (-1, -1), (1, -1)])
def test_conceptual_captions_in_either_order(read, name, orders):
    rows = [("a dog, on a beach", URLS[0]), ("text", URLS[1])]
    assert read(name, "".join("\t".join(row[::order]) + "\n" for row, order in zip(rows, orders, strict=True))) == rows


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "a.jpg,a dog\nb.jpg,a cat\n", NAMED),
        ("a.csv", "a dog;a.jpg;\n;;\na cat;b.jpg;\n", NAMED),
        ("a.csv", "dog, grass;a.jpg\n", [("dog, grass", "a.jpg")]),
        ("a.txt", "a.jpg a dog\nb.jpg: a cat\n", NAMED),
        ("a.txt", "a.jpg|a dog\nb.jpg|a cat\nc.jpg|\n", NAMED),
        ("a.txt", "a.HEIC,a dog, fast\n", [("a dog, fast", "a.HEIC")]),
        ("a.txt", 'a.tif\t"Stop"\nb.tif\t"Stop" it says\n', [('"Stop"', "a.tif"), ('"Stop" it says', "b.tif")]),
        ("a.txt", "image\ttext\na.jpg\ta dog\nb.jpg\ta cat\n", NAMED),
        ("a.txt", "photo, text\na.jpg, a dog\nb.jpg, a cat\n", NAMED),
    ],
)
def test_file_names_are_no_captions(read, name, content, expected):
    assert read(name, content) == expected


def test_a_title_above_a_table_with_no_header_is_reported(read):
    with pytest.warns(UserWarning, match="line 1 names no image"):
        assert read("a.txt", "Captions\na.jpg,a dog\nb.jpg,a cat\n") == NAMED


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "a.jpg\nb.jpg\n"),
        ("a.json", '["a.jpg"]'),
        ("a.jsonl", f'{{"url": "{URLS[1]}"}}'),
        ("a.csv", "text\na.png"),
    ],
)
def test_file_names_alone_are_refused(read, name, content):
    with pytest.raises(TTLLCapError, match="holds file names"):
        read(name, content)


def test_a_name_in_a_list_in_memory_is_no_caption():
    assert list(read_captions([[["a.jpg", "a dog"], ["b.jpg", "a cat"]]])) == NAMED


def test_a_sources_name_travels_between_processes(read):
    assert pickle.loads(pickle.dumps(read("a.txt", "a dog")))[0].source == "a.txt"


def test_every_kind_of_photo_counts_as_a_file_name():
    names = [
        f"a{suffix}" for suffix in [*Image.registered_extensions(), *RAW_SUFFIXES] if has_photo_suffix(f"a{suffix}")
    ]
    assert len(names) > 20 and [name for name in names if not is_file_name(name)] == []


def test_rows_with_an_empty_split_are_counted(read):
    with pytest.warns(UserWarning, match="a.csv has 1 row with an empty split, left out"):
        assert read("a.csv", "caption,split\na dog,train\na cat,\n") == BARE[:1]
    images = [{"filename": "a.jpg", "split": split, "sentences": ["a dog"]} for split in ("train", "", None)]
    with pytest.warns(UserWarning, match="2 rows with an empty split"):
        assert read("a.json", json.dumps({"images": images})) == NAMED[:1]
    with pytest.warns(UserWarning, match="1 row with no split"):
        assert read("a.json", json.dumps([ROWS[0] | {"split": "train"}, ROWS[1]])) == BARE
    with pytest.warns(UserWarning, match="1 row with the split 'trian', left out"):
        assert read("a.csv", "caption,split\na dog,Train.\na cat,ｔｒａｉｎ\na cow,trian\n") == BARE
    with pytest.raises(TTLLCapError, match="all with an empty split"):
        read("a.csv", "caption,split\na dog,\n")
