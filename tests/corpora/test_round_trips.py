"""Any table of captions reads back the same from every layout, and from every output of `ttllcap caption`."""

import csv
import gzip
import io
import json
import lzma
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.corpora.examples import Example, read_predictions
from ttllcap_hf.library.run import Run, choose_output
from ttllcap_hf.records import Candidate, Caption
from ttllcap_hf.support.errors import TTLLCapError
from ttllcap_hf.support.processes import Processes

WORDS = ["text", "photo", "caption", "image_id", "dog", "café", "NA", "007", *',;|"#<&\\', ", ", " ", " "]
TEXTS = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(lambda words: " ".join("".join(words).split()))
STEMS = st.sampled_from(["a", "text", "my photo", "é#", "x,y"])
SUFFIXES = st.sampled_from([".jpg", ".JPEG", ".png", ".heic", ".tiff", ".avif", ".jp2"])
TABLES = st.lists(st.tuples(STEMS, SUFFIXES, TEXTS.filter(bool)), min_size=1, max_size=25).map(
    lambda rows: [(f"{at:02}{stem}{suffix}", text) for at, (stem, suffix, text) in enumerate(rows)]
)
HEADER = ("file_name", "caption")


def delimited(rows, delimiter, quoting=csv.QUOTE_MINIMAL):
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows(rows)
    return file.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def layouts(table):
    objects = [dict(zip(HEADER, row, strict=True)) for row in table]
    lines = "\n".join(map(json.dumps, objects)).encode()
    swapped = [row[::-1] for row in table]
    for name, delimiter in {
        "comma.csv": ",",
        "semicolon.csv": ";",
        "bar.csv": "|",
        "tab.tsv": "\t",
        "tab.txt": "\t",
    }.items():
        for form, rows in {"header": [HEADER, *table], "bare": table, "swapped": swapped}.items():
            yield f"{form}_{name}", delimited(rows, delimiter)
            yield f"quoted_{form}_{name}", delimited(rows, delimiter, csv.QUOTE_ALL)
    yield from {"a.jsonl": lines, "a.jsonl.gz": gzip.compress(lines)}.items()
    yield "a.tsv.xz", lzma.compress(delimited(swapped, "\t").encode(), preset=0)
    yield from {"header.xlsx": workbook([HEADER, *table]), "bare.xlsx": workbook(swapped)}.items()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(objects), file := io.BytesIO())
    yield "a.parquet", file.getvalue()
    documents = {
        "list": objects,
        "wrapped": {"description": "Mine", "data": objects},
        "by_name": dict(table),
        "kohya": {name: {"caption": text, "tags": "x"} for name, text in table},
        "columns": dict(zip(HEADER, map(list, zip(*table, strict=True)), strict=True)),
        "karpathy": {"images": [{"filename": name, "sentences": [{"raw": text}]} for name, text in table]},
        "coco": {"annotations": [{"image_id": name, "caption": text} for name, text in table]},
    }
    yield from ((f"{name}.json", json.dumps(document)) for name, document in documents.items())


def read_back(path, **options):
    return [(name, text) for text, name in read_captions([path], **options)]


@settings(max_examples=20)
@given(table=TABLES, encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
def test_every_layout_gives_the_table(tmp_path_factory, table, encoding):
    folder = tmp_path_factory.mktemp("layouts")
    for name, content in layouts(table):
        is_text = isinstance(content, str)
        (folder / name).write_bytes(content.encode(encoding) if is_text else content)
        try:
            assert read_back(folder / name, encoding=encoding if is_text else None) == table, name
        except TTLLCapError as error:  # As with the lone row `a;b,c.jpg`.
            assert name.startswith("swapped") and "could be divided" in str(error)
            assert all(sum(mark in line for mark in ",;|") > 1 for line in content.splitlines()[:20])
    (photos := folder / "photos").mkdir()
    for name, text in table:
        (photos / name).touch()
        (photos / name).with_suffix(".txt").write_text(text, encoding)
    assert read_back(photos, encoding=encoding) == table


@given(
    st.lists(
        st.lists(st.sampled_from(["text", "photo", "dog", "caption", "split"]), min_size=2, max_size=4), min_size=1
    )
)
def test_lines_of_tags_are_all_captions_or_the_doubt_is_told(tmp_path_factory, tags):
    lines, path = list(map(", ".join, tags)), tmp_path_factory.getbasetemp() / "tags.txt"
    path.write_text("\n".join(lines))
    try:
        assert read_back(path) == [(None, line) for line in lines]
    except TTLLCapError as error:
        assert "--caption_column 0" in str(error)
        assert read_back(path, column="0") == [(None, line) for line in lines]


def write_photo(path):
    """Its pixels spell its name, since copies of a photo share a caption."""
    Image.frombytes("L", (8, 8), Path(path).name.encode().ljust(64)).save(path, "PNG")


def write_output(format, paths, file, texts):
    def caption(pending):
        return ([Caption([Candidate(texts[Path(path).name], confidence=0.3)], tags=["dog"])] for path in pending)

    assert Run(paths, choose_output(format, paths, file, {}), Processes()).complete(caption) == 0


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "coco", "html", "txt", "metadata", "xmp"])
@settings(max_examples=12)
@given(table=TABLES, start=st.sampled_from(["", "=", "'=", "-", "@", '"']))
def test_every_output_gives_its_captions(tmp_path_factory, format, table, start):
    end = "." if format == "text" else ""  # There, a caption wholly in quotes can't be told from a quoted cell.
    table, photos = [(name, start + text + end) for name, text in table[:6]], tmp_path_factory.mktemp("photos")
    for name, _ in table:
        write_photo(photos / name)
    file = None if format in ("txt", "metadata", "xmp") else photos / f"out.{format}"
    write_output(format, [str(photos)], file, dict(table))
    assert read_back(file or photos) == table
    examples = [Example(name, photos / name, ()) for name, _ in table]
    assert read_predictions(file or photos, examples) == [text for _, text in table]


@pytest.mark.parametrize("format", ["text", "jsonl", "csv", "coco", "html", "txt", "xmp"])
@pytest.mark.parametrize("names", [["scan", "upload.dat"], ["IMG_1"], ["a.jpg.bak", "b.gif"], ["00.1", "my b.png"]])
def test_photos_may_have_any_extension_or_none(tmp_path, monkeypatch, format, names):
    monkeypatch.chdir(tmp_path)
    for name in names:
        write_photo(name)
    file = None if format in ("txt", "xmp") else tmp_path / ".output"
    write_output(format, names, file, dict.fromkeys(names, "A red square."))
    assert read_back(file or tmp_path) == [(name, "A red square.") for name in names]


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.jsonl", "out.html"])
def test_plain_text_reads_back_under_any_name(tmp_path, name):
    texts = {"[1] a.jpg": "A dog, a cat.", "b, c.png": "A red square."}
    for photo in texts:
        write_photo(tmp_path / photo)
    write_output("text", [str(tmp_path)], tmp_path / name, texts)
    assert read_back(tmp_path / name) == list(texts.items())
