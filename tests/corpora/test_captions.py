import csv
import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttllcap_hf.corpora.captions import captions_in_text, read_captions, text_key
from ttllcap_hf.support.errors import TTLLCapError

DOG, CAFE, KIDS = "A dog runs, fast.", 'A "café" at night', "Two kids"
GROUPED = [(DOG, "7"), (CAFE, "7"), (KIDS, "9")]
ROWS = [{"image_id": int(group), "caption": text} for text, group in GROUPED]
CSV = 'image_id,caption\n7,"A dog runs, fast."\n7,"A ""café"" at night"\n9,Two kids\n'
TOKENS = f"a.jpg#0\t{DOG}\na.jpg#1\t{CAFE}\nb.jpg#0\t{KIDS}\n"


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json_lines(ROWS)),
        ("a.json", json_lines(ROWS)),
        ("a.txt", json_lines(ROWS)),
        ("a.JSON", json.dumps(ROWS)),
        ("a.jsonl", json.dumps(ROWS, indent=2)),
        ("a.json", json.dumps({"data": ROWS})),
        ("a.json", json.dumps({"images": [{"id": 9}, {"id": 7}], "annotations": ROWS})),
        ("a.jsonl", json_lines([{"imageId": 7.0, "Captions": [DOG, " ", CAFE]}, {}, {"Image ID": "9", "TEXT": KIDS}])),
        ("a.csv", CSV),
        ("a.csv", f"```csv\n{CSV}```\n"),
        ("a.json", f"```json\n{json.dumps(ROWS)}\n```"),
        ("a.csv", CSV.replace(KIDS, f"\x1b[1;32m{KIDS}\x1b[0m")),
        ("a.csv", CSV.replace("é", "e\u0301")),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "Captions\nExported on Monday\n,\n" + CSV + ",\nimage_id,caption\n"),
        ("a.csv", CSV.replace("7,", "7.0,").replace("\n", ",\n")),
        ("a.csv", CSV.replace("runs, ", "runs,\n")),
        ("a.csv", CSV.replace('."\n', '." ,\n').replace("7,", "7 , ")),
        ("a.csv", f"sep=;\nCAPTION;Image ID\n{DOG};7\n{CAFE};7\n{KIDS};9"),
        ("a.tsv", f"id\timage_id\ttext\n1\t7\t{DOG}\n2\t7\t{CAFE}\n3\t9\t{KIDS}\n"),
        ("a.csv", f"image_id;caption_1;caption_2\n7;{DOG};{CAFE}\n9;{KIDS}\n"),
        ("a.tsv", f"image_id\tcaptions\n7\t{json.dumps([DOG, CAFE])}\n9\t{[KIDS]}\n"),
        ("a.tsv", f"image_id\tcaptions\n7\t['{DOG}' '{CAFE}']\n9\t{KIDS}\n"),
    ],
)
def test_every_form_gives_the_same_captions(read, name, content):
    assert read(name, content) == GROUPED


def test_plain_text_keeps_every_line_as_text(read):
    lines = ["NA", "null", "007", "text", "a,b", '"Hi', "[1] a photo"]
    assert read("a.txt", "\n \n".join([*lines, " wide \t gap"])) == [(text, None) for text in [*lines, "wide gap"]]


@pytest.mark.parametrize(
    "form",
    [
        *("1. {}\n2. {}\n10. {}", " 1) {}\r\n\r\n 2) {}\r\n 3) {}", "1.\t{}\n2.\t{}\n3.\t{}", "1.{}\n2.{}\n3.{}"),
        *("- {}\n- {}\n- {}", "* {}\n* {}\n  * {}", "•\t{}\n•\t{}\n•{}", "My captions:\n1. {}\n2. {}\n---\n3. {}"),
        *("a.jpg\t{}\nb.jpg\t{}\nc.jpg\t{}\n", "{}\ta.jpg\n{}\tb.jpg\n{}\tc.jpg", "1\t{}\n2\t{}\n3\t{}"),
        *("Caption\tStars\n{}\t5\n{}\t5\n{}\t4", "Photo\tText\ndog\t{}\ncafé\t{}\nkids\t{}", "```\n{}\n{}\n{}\n```"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*left out as a title")
def test_lists_and_columns_give_their_captions_pasted_or_in_a_file(read, form):
    text = form.format(DOG, CAFE, KIDS)
    assert captions_in_text(text) == [row.text for row in read("a.txt", text)] == [DOG, CAFE, KIDS]


def test_a_number_that_begins_a_caption_stays():
    for lines in (["3 dogs", "1.5 metres of snow", "-5 degrees"], ["3. Oktober in Berlin", "A dog", "A cat"], []):
        assert captions_in_text("\n".join(lines)) == lines


@pytest.mark.parametrize(
    "text", ["A dog\tEin Hund\nA cat\tEine Katze", "1. A dog\tpets\n2. A cat\tpets", "a.jpg\nb.jpg"]
)
def test_pasted_text_that_is_in_doubt_is_refused_with_no_word_of_flags(text):
    with pytest.raises(TTLLCapError, match="(?i)the pasted text.*(add a header|holds file names)") as error:
        captions_in_text(text)
    assert "--" not in str(error.value)


def test_single_column_keeps_commas_and_odd_words(read):
    expected = [(text, None) for text in ["NA", "null", "007", DOG, DOG]]
    assert read("a.csv", f'caption\nNA\nnull\n007\n{DOG}\n"{DOG}"\n') == expected
    assert read("a.txt", f"Caption\nNA\nnull\n007\n{DOG}\n{DOG}\n") == expected


def test_stray_quotes_in_tsv_swallow_no_row(read):
    texts = ['"Stop says a sign', "A cat", 'A nail of 2"', '"Hi" he says', '"Open']
    content = "group\tcaption\n" + "".join(f"g\t{text}\n" for text in texts)
    assert read("a.tsv", content) == [(text, "g") for text in texts]


def test_list_without_an_id_is_a_group_and_a_row_id_is_none(read):
    rows = [{"id": 1, "caption": ["a", "b"]}, {"id": 1, "caption": ["c"]}, {"id": 1, "caption": "d"}]
    a, b, c, d = (caption.group for caption in read("a.jsonl", json_lines(rows)))
    assert None is not a == b != c is not None
    assert d is None
    assert read("a.json", '{"captions": ["a", "b"]}') == [("a", None), ("b", None)]


def test_equal_ids_of_two_sources_stay_apart(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text(CSV, encoding="utf-8")
    groups = [caption.group for caption in read_captions([tmp_path / "a.csv", tmp_path / "b.csv"])]
    assert groups[:3] == ["7", "7", "9"]
    assert groups[3] == groups[4]
    assert len(set(groups)) == 4


def test_column_is_chosen_by_name(read):
    assert read("a.csv", "caption,Deutsch\nA dog,Ein Hund\n", column="deutsch") == [("Ein Hund", None)]
    assert read("a.jsonl", '{"text": "a", "sentence": "b"}', column="sentence") == [("b", None)]
    assert read("a.jsonl", '{"prompt": "a"}') == [("a", None)]


@pytest.mark.parametrize(("split", "expected"), [("train", ["a", "b"]), ("validation", ["c"]), ("TEST", ["d"])])
def test_split_selects_karpathy_images_and_table_rows(read, split, expected):
    parts = dict(zip("abcd", ["train", "restval", "val", "test"], strict=True))
    images = [{"filename": name, "split": part, "sentences": [{"raw": name}]} for name, part in parts.items()]
    table = "image,split,caption\n" + "".join(f"{name},{part},{name}\n" for name, part in parts.items())
    assert read("a.json", json.dumps({"images": images}), split=split) == [(name, name) for name in expected]
    assert read("a.csv", table, split=split) == [(name, name) for name in expected]


FLICKR_FORMS = [
    ("Flickr8k.token.txt", TOKENS),
    ("results_20130124.token", TOKENS),
    ("tokens.csv", f'"a.jpg#0","{DOG}"\na.jpg#1,"A ""café"" at night"\n,\nb.jpg#0,{KIDS},\n'),
    ("tokens.txt", f"{DOG}\ta.jpg#0\n{CAFE}\ta.jpg#1\n{KIDS}\tb.jpg#0\n"),
    ("tokens.txt", "image\tcaption\n" + TOKENS),
    ("tokens.txt", TOKENS.replace("\t", " ")),
    ("results.csv", f"image_name| comment_number| comment\na.jpg| 0| {DOG}\na.jpg| 1| {CAFE}\nb.jpg| 4   {KIDS}\n"),
    ("captions.txt", f'image,caption\na.jpg,"{DOG}"\na.jpg,{CAFE}\nb.jpg,{KIDS}\n'),
]


@pytest.mark.parametrize(("name", "content"), FLICKR_FORMS)
def test_flickr_without_lists_warns_and_uses_all(read, tmp_path, name, content):
    (tmp_path / "train.txt").write_text("a caption and no list\n")
    with pytest.warns(UserWarning, match="every caption"):
        assert read(name, content) == [(DOG, "a.jpg"), (CAFE, "a.jpg"), (KIDS, "b.jpg")]


@pytest.mark.parametrize(("name", "content"), FLICKR_FORMS)
@pytest.mark.parametrize(
    "lists",
    [{"Flickr_8k.trainImages.txt": "a.jpg", "Flickr_8k.devImages.txt": "b.jpg"}, {"train.txt": "a", "val.txt": "b"}],
)
def test_flickr_lists_select_the_split(read, tmp_path, name, content, lists):
    for file, image in lists.items():
        (tmp_path / file).write_text(f"{image}\n")
    with warnings.catch_warnings(action="error"):
        assert read(name, content) == [(DOG, "a.jpg"), (CAFE, "a.jpg")]
        assert read(name, content, split="validation") == [(KIDS, "b.jpg")]
    with pytest.raises(TTLLCapError, match="no 'test' split"):
        read(name, content, split="test")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n\n", "holds no captions"),
        ("a.csv", "image_id,caption\n7,\n", "holds no captions"),
        ("a.txt", "café".encode("latin-1"), "UTF-8"),
        ("a.txt", "dog".encode("utf-16-le"), "UTF-8"),
        ("a.txt", "**Subject:**\nA bus, with its\ndoor open.", "runs on into the next line"),
        ("a.pkl", "dog", "not read"),
        ("a.txt", "a\n\n" + "b" * 10_001, "line 3 .* limit of 10,000"),
        ("a.csv", 'caption\n"' + "b" * 200_000 + '"', "line 2 .* limit of 10,000"),
        ("a.csv", "n,Deutsch\na.jpg,Ein Hund\n", "no caption column among 'n', 'Deutsch'.*--caption_column"),
        ("a.csv", "text,sentence\na,b\n", "'text', 'sentence'.*--caption_column"),
        ("a.csv", "caption,caption\na,b\n", "'caption', 'caption'"),
        ("a.csv", "image,image,caption\na,b,c\n", "two columns named 'image'"),
        ("a.csv", "image_id,caption\n7,A dog, fast\n", "line 2 does not fit"),
        ("a.csv", "image_id,caption\n7,a\n8;b\n", "line 3 does not fit"),
        ("a.csv", 'image_id,caption\n7,"A dog\n8,A cat\n', "line 2 opens a quote"),
        ("a.csv", "split,caption\ntest,a\n", "no 'train' split; choose one of 'test'"),
        ("a.txt", "a.jpg#0\tA dog\tchecked\n", "line 1 has 3 columns"),
        ("a.txt", "a.jpg#0\tA dog\nA cat\n", "line 2 is not an image's name"),
        ("a.jsonl", '{"caption": "a"}\n\n{"caption": \n', "line 3 is not valid JSON"),
        ("a.jsonl", '{"caption": "a"}\n{"url": "b"}\n', "line 2 has no column 'caption'"),
        ("a.jsonl", '{"caption": 7}', "line 1 has 7 where a caption"),
        ("a.jsonl", '{"caption": "\\ud83d"}', "half of an escaped character"),
        ("a.json", "[" * 100_000, "not usable JSON"),
        ("a.json", '{"annotations": [{"image_id": 1, "bbox": []}]}', "annotation 1 lacks"),
    ],
    ids=lambda value: str(value)[:24],
)
@pytest.mark.filterwarnings("ignore:No split lists")
def test_faults_name_the_file_and_the_cause(read, name, content, message):
    with pytest.raises(TTLLCapError, match=message) as error:
        read(name, content)
    assert name in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("filler", ["a", " ", '"', "a.jpg", "['a' "])
@pytest.mark.parametrize("start", ["", "caption\n", "a.jpg#0\tdog\na.jpg#1\t"])
@pytest.mark.filterwarnings("ignore:No split lists")
def test_a_huge_line_is_refused(read, start, filler):
    with pytest.raises(TTLLCapError):
        read("a.txt", f"{start}[{filler * 200_000}x")


def test_captions_come_before_the_file_is_read_to_its_end(tmp_path):
    (tmp_path / "a.jsonl").write_text(json_lines(ROWS * 100) + "broken")
    assert next(read_captions([tmp_path / "a.jsonl"])) == (DOG, "7")


@pytest.mark.parametrize("name", ["captons.jsonl", "data/x.csv", "data/x.jsnl", "here/captions", "a/b/c", "captions"])
def test_a_mistyped_name_is_a_missing_file_before_any_caption(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    (tmp_path / "a.txt").write_text("A dog")
    with pytest.raises(TTLLCapError, match=f"^{name} does not exist"):
        next(read_captions(["a.txt", name]))


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(
    texts=st.lists(st.text(st.sampled_from("ab é\"',;\n\\0"), max_size=8).map(lambda text: f"x{text}"), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_csv_and_json_write_is_read_back(tmp_path_factory, texts, delimiter, quoting):
    folder = tmp_path_factory.mktemp("round")
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("group", "caption"), *enumerate(texts)])
    (folder / "a.jsonl").write_text(json_lines({"group": n, "caption": text} for n, text in enumerate(texts)))
    expected = [(" ".join(text.split()), str(number)) for number, text in enumerate(texts)]
    assert list(read_captions([folder / "a.csv"])) == list(read_captions([folder / "a.jsonl"])) == expected


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(
    pieces=st.lists(st.sampled_from([*'\n\t,;|"[]{}: 7', "caption", '"caption"', '"images"', "a.jpg", "#0", "null"])),
    suffix=st.sampled_from([".txt", ".csv", ".json", ".jsonl"]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_text_gives_clean_captions_or_our_error(tmp_path_factory, pieces, suffix):
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    path.write_text("".join(pieces))
    try:
        captions = list(read_captions([path]))
    except TTLLCapError as error:
        assert path.name in str(error)
    else:
        assert all(text and text == " ".join(text.split()) for text, _ in captions)


@pytest.mark.parametrize(
    ("first", "second", "are_same"),
    [
        ("A dog, running.", "a dog running", True),
        ("一只 狗。", "一只狗", True),
        ("ｃａｆé", "CAFE\u0301", True),
        ("लड़का खेल रहा है", "लड़की खेल रही है", False),
        ("ข้าว", "ขาว", False),
        ("a 3.5 mm jack", "a 35 mm jack", False),
        ("costs 5 €", "costs 5 $", False),
        ("...", "?", False),
    ],
)
def test_the_same_caption(first, second, are_same):
    assert (text_key(first) == text_key(second)) == are_same
