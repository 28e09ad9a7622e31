import base64
import csv
import io
import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

import datasets
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from running import contents

from ttllcap_hf.corpora.examples import Example, read_predictions
from ttllcap_hf.library.history import Entry
from ttllcap_hf.library.names import Photo
from ttllcap_hf.library.tables import Coco, Csv, JsonLines, Text, Tsv
from ttllcap_hf.support.errors import TTLLCapError

FILE_FORMATS = ["text", "jsonl", "csv", "tsv", "coco", "html"]
ODD_NAMES = [" a b.jpg", "'=1.jpg", "-2.jpg", 'q",<i>&amp;.png', "sub/写真.png", "t\tab.jpg", "000000000042.jpg"]


def ids(file):
    return [row["image_id"] for row in json.loads(Path(file).read_text())]


def test_text_and_json_lines_to_the_byte(add_photos, write):
    add_photos("é.jpg", os.fsdecode(b"\xff.jpg"))
    write("text", "t", text="a  b\nç")
    write(None, "t.JSONL", text="a  b\nç")
    assert Path("t").read_bytes() == "é.jpg\ta b ç\n\\udcff.jpg\ta b ç\n".encode()
    assert Path("t.JSONL").read_bytes().decode() == "".join(
        f'{{"file_name": "{name}", "caption": "a  b\\nç"}}\n' for name in ("é.jpg", "\\\\udcff.jpg")
    )


@pytest.mark.parametrize("format", FILE_FORMATS)
def test_stdout_gets_what_a_file_does_in_any_locale(add_photos, write, monkeypatch, format):
    add_photos(*ODD_NAMES)
    write(format, "out")
    monkeypatch.setattr("sys.stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    write(format)
    assert stdout.buffer.getvalue() == Path("out").read_bytes()


@pytest.mark.parametrize("format", FILE_FORMATS[:-1])
def test_a_rerun_adds_only_new_photos_and_keeps_edits(add_photos, write, format, windows_rules):
    add_photos(*ODD_NAMES, os.fsdecode(b"\xff.jpg"))
    write(format, "out", text="first")
    out = Path("out")
    out.write_bytes(edited := out.read_bytes().replace(b"first", b"mine!", 1))
    assert write(format, "out") == [] and out.read_bytes() == edited
    add_photos("0.jpg")
    out.chmod(0o600)
    assert write(format, "out") == ["0.jpg"] and write(format, "out") == []
    assert out.read_bytes().startswith(edited.removesuffix(b"\n]\n")) and out.stat().st_mode & 0o777 == 0o600
    assert len(write(format, "out", overwrite=True)) == 9 and b"mine!" not in out.read_bytes()
    assert sorted(os.listdir()) == [".ttllcap.out.log", ".ttllcap.out.replaced.txt", "out", "photos"]


@pytest.mark.parametrize(
    ("format", "earlier", "added"),
    [
        ("text", "\ufeffe\u0301.jpg\tmine\t5 stars", "\nb.jpg\tnew\n"),
        ("jsonl", '{"n": 1,"caption":"","file_name":"é.jpg"}\r\n', '{"file_name": "b.jpg", "caption": "new"}\r\n'),
        ("csv", "\ufeffMy photos\r\nCaption;stars;File Name\r\nmine;5;é.jpg", '\r\n"new";"";"b.jpg"\r\n'),
    ],
)
def test_new_rows_follow_the_layout_of_an_edited_file(add_photos, write, format, earlier, added):
    add_photos("é.jpg", "b.jpg")
    Path("out").write_bytes(earlier.encode())
    assert write(format, "out") == ["b.jpg"] and Path("out").read_bytes().decode() == earlier + added


@pytest.mark.parametrize(
    ("format", "content"),
    [
        ("text", "a.jpg\told\t5 stars\n"),
        ("csv", "\ufeffMy photos\r\nCaption;stars;File Name;notes\r\nold;5;photos/a.jpg;\r\n"),
        ("tsv", "file_name\tcaption\tstars\na.jpg\told\t5\n"),
        ("jsonl", '{"tags": ["mine"],"text":"old","file_name":"a.jpg"}\n'),
        ("metadata", '{"file_name": "a.jpg", "caption": "old", "stars": 5}\n'),
        ("coco", '[{"image_id": "a.jpg", "caption": "old", "stars": 5}]'),
    ],
)
def test_overwrite_changes_only_the_caption_of_a_row(add_photos, write, format, content):
    add_photos("a.jpg")
    file = Path("photos/metadata.jsonl" if format == "metadata" else "out")
    file.write_bytes(content.encode())
    assert write(format, None if format == "metadata" else "out", overwrite=True) == ["a.jpg"]
    assert file.read_bytes().decode() == content.replace("old", "new")


def test_overwrite_keeps_the_columns_of_an_unsure_photo_and_saves_those_that_have_no_place(add_photos, write):
    add_photos("a.jpg", "b.jpg")
    Path("out").write_text("file_name,caption,stars\na.jpg,,5\nb.jpg,,4\nb.jpg,,3\ngone.jpg,,2\n")
    write("csv", "out", text="first", overwrite=True)
    write("csv", "out", overwrite=True, confidences={"a.jpg": 0.1}, min_confidence=0.5)
    assert Path("out").read_text() == "file_name,caption,stars\na.jpg,,5\nb.jpg,new,4\n"
    write("text", "out", overwrite=True)
    assert Path("out").read_text() == "a.jpg\tnew\nb.jpg\tnew\n"
    saved = Path(".ttllcap.out.replaced.txt").read_text().split()[1::2]
    assert saved == ["b.jpg,,3", "gone.jpg,,2", "a.jpg,,5", "b.jpg,new,4"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_row_whose_own_column_gives_way_to_details_is_saved(add_photos, write, overwrite):
    add_photos("a.jpg")
    Path("out").write_text(row := '{"file_name": "a.jpg", "tags": ["Granny"]}\n')
    for again in (overwrite, True):
        write("jsonl", "out", overwrite=again, details=True, tags=["dog"])
    assert json.loads(Path("out").read_text())["tags"] == ["dog"]
    assert Path(".ttllcap.out.replaced.txt").read_text() == f"a.jpg\t{row}"


def test_such_a_row_is_saved_too_if_its_photo_gets_no_caption(add_photos, write):
    add_photos("a.jpg", "b.jpg")
    Path("out").write_text(row := '{"file_name": "a.jpg", "tags": ["Granny"]}\n')
    write("jsonl", "out", overwrite=True, details=True, confidences={"a.jpg": 0.1}, min_confidence=0.5)
    assert Path(".ttllcap.out.replaced.txt").read_text() == f"a.jpg\t{row}"


def test_overwrite_leaves_no_details_of_an_earlier_caption(add_photos, write):
    add_photos("a.jpg")
    Path("out").write_text('{"file_name": "a.jpg", "caption": "old", "stars": 5}\n')
    for tags in (["cat"], ["dog"]):
        write("jsonl", "out", overwrite=True, details=True, tags=tags)
        assert json.loads(Path("out").read_text()).items() >= {"stars": 5, "tags": tags}.items()
    write("jsonl", "out", overwrite=True)
    assert Path("out").read_text() == '{"file_name": "a.jpg", "caption": "new", "stars": 5}\n'


@pytest.mark.parametrize("format", FILE_FORMATS)
@pytest.mark.parametrize(
    "content", [b"a.jpg\n", b"x\ty\n", b"\xff\xfe", b"[1]", b"<p>", b'{"file_name": "a.jpg", "captions": []}']
)
def test_other_files_are_refused(add_photos, write, format, content):
    add_photos("a.jpg")
    Path("out").write_bytes(content)
    with pytest.raises(TTLLCapError, match=rf"out already exists.* as {format} \((it|line) .*--overwrite\.$"):
        write(format, "out")
    assert Path("out").read_bytes() == content


def test_a_refusal_gives_the_whole_fault_whatever_signs_it_holds(add_photos, write):
    add_photos("a; b/000000000007.jpg", "c/000000000007.jpg")
    Path("out").write_text('[{"image_id": 7, "caption": "mine"}]')
    with pytest.raises(TTLLCapError, match=r"\(it names '7', which fits 'a; b/0+7.jpg', 'c/0+7.jpg': put one"):
        write("coco", "out")


def test_rows_of_other_photos_are_kept_and_pointed_out(add_photos, write):
    add_photos("a.jpg")
    Path("out").write_text("gone.jpg\tmine\n")
    with pytest.warns(UserWarning, match="gone.jpg"):
        write("text", "out")
    assert Path("out").read_text() == "gone.jpg\tmine\na.jpg\tnew\n"


@pytest.mark.parametrize(
    ("file", "format"),
    [("c.csv", "csv"), ("c.tsv", "tsv"), ("c.json", "coco"), ("c.HTML", "html"), ("c.txt", "text"), ("c", "text")],
)
def test_the_suffix_chooses_the_format(add_photos, write, file, format):
    add_photos("a.jpg")
    write(None, file), write(format, "out")
    assert Path(file).read_bytes() == Path("out").read_bytes()


@pytest.mark.parametrize(
    ("format", "file", "message"),
    [
        (None, "c.xlsx", "can't be written as .xlsx"),
        ("csv", "c.parquet", "can't be written as .parquet"),
        ("text", "c.txt.gz", "can't be written as .gz"),
        (None, "c.yaml", "names no format; add --format"),
        ("cvs", "c.csv", "must be one of text, "),
        ("text", "photos/a.png", "photo's name"),
        (None, "new.NEF", "photo's name"),
        (None, "photos/scan", "holds a photo"),
        ("csv", "photos/cut.csv", "holds a photo"),
    ],
)
def test_an_output_that_is_no_text_is_refused_even_with_overwrite(add_photos, write, format, file, message):
    add_photos("a.png", "scan", format="PPM")
    Path("photos/cut.csv").write_bytes(b"\xff\xd8\xff\xe0\0\x10JFIF")
    before = contents(Path())
    with pytest.raises(TTLLCapError, match=message):
        write(format, file, overwrite=True)
    assert contents(Path()) == before


def test_an_empty_cell_is_filled_and_its_row_is_kept(add_photos, write):
    add_photos("a.jpg", "b.jpg")
    Path("out").write_bytes(b"file_name;caption;stars\r\na.jpg;;5\r\nb.jpg;mine;4")
    assert write("csv", "out") == ["a.jpg"]
    assert Path("out").read_bytes() == b"file_name;caption;stars\r\na.jpg;new;5\r\nb.jpg;mine;4"


@given(
    texts=st.lists(st.text(" a,;|\"'\\\t\n=}{é:", max_size=8).map(str.strip).filter(bool), min_size=4, max_size=4),
    kind=st.sampled_from([Text, Csv, Tsv, JsonLines, Coco]),
    is_windows=st.booleans(),
)
def test_a_table_gives_back_what_was_written_and_edited(tmp_path_factory, texts, kind, is_windows):
    path, photos = tmp_path_factory.mktemp("table") / "out", [Photo(name, name) for name in ODD_NAMES[:3]]

    def opened():
        (table := kind(path)).open(photos)
        return table

    opened().write({photo: Entry(text) for photo, text in zip(photos[:2], texts, strict=False)})
    if is_windows:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    opened().write({photos[0]: Entry(texts[2]), photos[2]: Entry(texts[3])})
    expected = [opened().tidy(texts[at]) for at in (2, 1, 3)]
    assert [found.caption for found in opened().read(photos).values()] == expected
    assert path.read_bytes().count(b"\r\n") == path.read_bytes().count(b"\n") * is_windows


def test_a_line_break_in_a_name_makes_no_second_row(add_photos, write):
    add_photos("a\nb.jpg")
    write("text", "out")
    assert write("text", "out") == [] and Path("out").read_text() == "a b.jpg\tnew\n"


@pytest.mark.parametrize("format", ["jsonl", "csv", "coco"])
@pytest.mark.parametrize("text", ['=HYPERLINK("x"), é', "'-1", "'tis"])
def test_evaluation_reads_them_back(add_photos, write, format, text):
    add_photos(*ODD_NAMES)
    write(format, file := f"out.{format.replace('coco', 'json')}", text=text)
    names = [name.strip() for name in ODD_NAMES]
    for keys in (names, range(36, 43)):
        examples = [Example(key, Path("photos", name), ()) for key, name in zip(keys, names, strict=True)]
        assert read_predictions(file, examples) == [text] * 7


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", "\t =1"])
def test_csv_holds_no_formula(add_photos, write, text):
    add_photos("=a.jpg")
    write("csv", "out", text=text)
    rows = list(csv.DictReader(Path("out").read_text().splitlines()))
    assert rows == [{"file_name": "'=a.jpg", "caption": f"'{text.strip()}"}]


def test_coco_ids_are_numbers_only_where_that_is_certain(add_photos, write):
    add_photos("000000000007.jpg", "000000000007.png", "202401011230.jpg", "9.jpg", "a/COCO_val2014_000000391895.jpg")
    write("coco", "out")
    assert ids("out") == ["000000000007.jpg", "000000000007.png", "202401011230.jpg", "9.jpg", 391895]
    Path("photos/000000000007.png").rename("photos/000000000008.png")
    assert write("coco", "out") == [] and ids("out")[1] == 8
    add_photos("000000391895.jpg")
    with pytest.raises(TTLLCapError, match="'391895', which fits"):
        write("coco", "out")


def test_the_gallery_holds_text_thumbnails_and_links(add_photos, write):
    add_photos('<b onload="x">#.png')
    for name in ("a.heic", "b.tiff"):
        Image.new("RGB", (640, 480), "blue").save(f"photos/{name}")
    write("html", "site/index.html", text='<script>"</script>')
    page = Path("site/index.html").read_text()
    assert "<script" not in page and "<b " not in page and page.count("&lt;script&gt;") == 3
    assert [Path("site", unquote(link)).is_file() for link in re.findall('href="(.*?)"', page)] == [True] * 3
    thumbnails = [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall('base64,(.*?)"', page)]
    assert [image.size for image in thumbnails] == [(16, 16), (320, 240), (320, 240)]


def test_imagefolder_loads_the_metadata(add_photos, write, tmp_path):
    add_photos("a b.jpg", "sub/写真_test.png", "back\\slash.png")
    for name in ("c.heic", "d.avif"):
        Image.new("RGB", (16, 16)).save(f"photos/{name}")
    Path("photos/metadata.jsonl").write_text('{"file_name": "a b.jpg", "caption": "mine", "stars": 5}')
    write("metadata", status=1)
    rows = datasets.load_dataset("imagefolder", data_files={"train": "photos/**"}, cache_dir=str(tmp_path / "cache"))
    found = [(row["image"].size, row["caption"], row["stars"]) for row in rows["train"]]
    assert found == [((16, 16), "mine", 5)] + [((16, 16), "new", None)] * 3


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("txt", {"file": "out"}, "leave out --output"),
        ("xmp", {"file": "out"}, "leave out --output"),
        ("txt", {"lightroom": True}, "add --format xmp"),
        ("metadata", {"file": "out"}, "leave out --output"),
        ("metadata", {"paths": ["photos", "photos/sub"]}, "one folder"),
        ("metadata", {"paths": ["photos/sub/a.jpg"]}, "one folder"),
        ("metadata", {}, "metadata.csv exists"),
    ],
)
def test_formats_that_write_into_the_folder_refuse_what_does_not_fit(add_photos, write, format, options, message):
    add_photos("sub/a.jpg")
    Path("photos/sub/metadata.csv").touch()
    with pytest.raises(TTLLCapError, match=message):
        write(format, **options)
