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
from PIL import Image

from ttllcap_hf.corpora.examples import Example
from ttllcap_hf.corpora.predictions import read_predictions
from ttllcap_hf.support.errors import TTLLCapError

FILE_FORMATS = ["text", "jsonl", "csv", "coco", "html"]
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


@pytest.mark.parametrize("format", FILE_FORMATS)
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
    assert sorted(os.listdir()) == ["out", "photos"]


@pytest.mark.parametrize(
    ("format", "earlier", "added"),
    [
        ("text", "\ufeffe\u0301.jpg\tmine\t5 stars", "\nb.jpg\tnew\n"),
        ("jsonl", '{"n": 1,"caption":null,"file_name":"é.jpg"}\r\n', '{"file_name": "b.jpg", "caption": "new"}\r\n'),
        ("csv", "\ufeffMy photos\r\nCaption;stars;File Name\r\nmine;5;é.jpg", '\r\n"new";"";"b.jpg"\r\n'),
    ],
)
def test_new_rows_follow_the_layout_of_an_edited_file(add_photos, write, format, earlier, added):
    add_photos("é.jpg", "b.jpg")
    Path("out").write_bytes(earlier.encode())
    assert write(format, "out") == ["b.jpg"] and Path("out").read_bytes().decode() == earlier + added


@pytest.mark.parametrize("format", FILE_FORMATS)
@pytest.mark.parametrize(
    "content", [b"", b"a.jpg\n", b"x\ty\n", b"\xff\xfe", b"[1]", b"<p>", b'{"file_name": "a.jpg", "captions": []}']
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
    with pytest.raises(TTLLCapError, match=r"\(it has the id 7, which now fits 'a; b/0+7.jpg', 'c/0+7.jpg': put one"):
        write("coco", "out")


def test_rows_of_other_photos_are_kept_and_pointed_out(add_photos, write):
    add_photos("a.jpg")
    Path("out").write_text("gone.jpg\tmine\n")
    with pytest.warns(UserWarning, match="gone.jpg"):
        write("text", "out")
    assert Path("out").read_text() == "gone.jpg\tmine\na.jpg\tnew\n"


@pytest.mark.parametrize(("file", "format"), [("c.csv", "csv"), ("c.json", "coco"), ("c.HTML", "html")])
def test_a_suffix_only_suggests_its_format(add_photos, write, file, format):
    add_photos("a.jpg")
    with pytest.warns(UserWarning, match=f"--format {format}"):
        write(None, file)
    assert Path(file).read_text() == "a.jpg\tnew\n"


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
    with pytest.warns(UserWarning, match="other photos"):
        assert write("coco", "out") == ["000000000008.png"] and ids("out")[-1] == 8
    add_photos("000000391895.jpg")
    with pytest.raises(TTLLCapError, match="391895, which now fits"):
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
