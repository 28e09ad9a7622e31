"""Encodings, compressed files and workbooks, and their limits."""

import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
import pyarrow
import pytest

from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.support.errors import TTLLCapError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TABLE = [("file_name", "caption"), ("a.jpg", "A café’s “door”"), ("b.jpg", "A cat")]
EXPECTED = [(caption, name) for name, caption in TABLE[1:]]
TSV = "".join("\t".join(row) + "\r\n" for row in TABLE)
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda content: lzma.compress(content, preset=0),
    "zst": lambda content: pyarrow.compress(content, "zstd", asbytes=True),
}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "Windows-1252"])
def test_excels_exports_need_their_encoding(read, encoding):
    content = TSV.encode(encoding)
    assert read("a.txt", content, encoding=encoding) == EXPECTED
    assert read("a.tsv.gz", gzip.compress(content), encoding=encoding) == EXPECTED
    with pytest.raises(TTLLCapError, match="a.txt is not UTF-8 text.*--encoding"):
        read("a.txt", content)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("ansi?", "is unknown"), ("zlib", "is unknown"), (7, "is unknown"), ("utf-16", "is not utf-16 text")],
)
def test_a_wrong_encoding(read, encoding, message):
    with pytest.raises(TTLLCapError, match=message):
        read("a.txt", "A dog\n", encoding=encoding)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_compressed_file_is_read_whole_or_not_at_all(read, suffix):
    packed = COMPRESSORS[suffix](b'{"caption": "A dog"}\n')
    assert read(f"a.jsonl.{suffix.upper()}", packed + packed) == [("A dog", None)] * 2
    for damaged in (packed[:-3], b"A dog that was never compressed\n"):
        with pytest.raises(TTLLCapError, match=f"is not a whole .{suffix} file"):
            read(f"a.jsonl.{suffix}", damaged)


@pytest.mark.parametrize(("suffix", "filler"), [("gz", b"a dog\n"), *((suffix, b"a") for suffix in COMPRESSORS)])
def test_endless_compressed_text_is_refused_before_its_first_caption(tmp_path, suffix, filler):
    (path := tmp_path / f"a.txt.{suffix}").write_bytes(COMPRESSORS[suffix](filler * (10**6 // len(filler))) * 2000)
    with pytest.raises(TTLLCapError, match="limit of 200 times its size"):
        next(read_captions([path]))


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_lines_cross_the_edges_of_the_window(read, monkeypatch, suffix):
    monkeypatch.setattr("ttllcap_hf.corpora.lines.WINDOW_BYTES", 1001)
    monkeypatch.setattr("ttllcap_hf.corpora.lines.MAX_EXPANSION", float("inf"))
    lines = [f"{number} {'é' * 45}" for number in range(100)]
    assert [row.text for row in read(f"a.txt.{suffix}", COMPRESSORS[suffix]("\n".join(lines).encode()))] == lines


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(content, old, new):
    """With a change to the XML of its sheet."""
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file := io.BytesIO(), "w", 8) as archive:
        for name in source.namelist():
            assert "sheet1" not in name or old in source.read(name)
            archive.writestr(name, source.read(name).replace(old, new) if "sheet1" in name else source.read(name))
    return file.getvalue()


@pytest.mark.parametrize(
    "sheets",
    [
        {"A": TABLE},
        {"A": TABLE[1:], "Empty": []},
        {"A": [("Captions",), (), *[(None, *row) for row in TABLE], (), (None, None, None, "a note in the margin")]},
        {"A": TABLE[:2], "B": [row[::-1] for row in (TABLE[0], TABLE[2])]},
        {"Train": TABLE, "Test": [TABLE[0], ("c.jpg", "A bird")]},
        {"Old": [("text",), ("A bird",)], "A": TABLE, "hidden": ["Old"]},
    ],
)
def test_workbooks(read, sheets):
    assert read("a.XLSX", workbook(**sheets)) == EXPECTED


def test_a_workbooks_cells(read):
    rows = [("image_id", "caption"), (7, "A dog,\n\tfast"), (8.0, 42), (9, "=B2"), (10, "#N/A"), (11, "=B3")]
    content = edited(
        workbook(A=rows), b"<f>B3</f><v />" if not openpyxl.LXML else b"<f>B3</f><v></v>", b"<f>B3</f><v>42</v>"
    )
    with pytest.warns(UserWarning, match="no saved value.*'A, row 4', 'A, row 5'"):
        assert read("a.xlsx", content) == [("A dog, fast", "7"), ("42", "8"), ("42", "11")]
    assert read("a.xlsx", edited(workbook(A=TABLE), b'ref="A1:B3"', b'ref="A1:A1"')) == EXPECTED
    assert read("a.xlsx", workbook(A=[("A dog, fast",), ("A cat",)]), column="1") == [
        ("A dog, fast", None),
        ("A cat", None),
    ]


def test_a_sheet_that_is_left_out_is_named(read):
    with pytest.warns(UserWarning, match="left out: 'Notes'"):
        assert read("a.xlsx", workbook(Notes=[("Description", "Author"), ("Pets", "Me")], A=TABLE)) == EXPECTED


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"caption\nA dog\n", "can't be read as an Excel workbook"),
        (lambda: workbook(A=[]), "holds no captions"),
        (lambda: workbook(A=TABLE, B=[("caption", "by"), ("A bird", "me")]), "sheets 'A', 'B'"),
        (lambda: workbook(A=TABLE[1:], B=TABLE[1:]), "no caption column in the sheets"),
        (lambda: edited(workbook(A=TABLE), b"</sheetData>", b"<row/>" * 10**6 + b"</sheetData>"), "100 times its size"),
        (lambda: edited(workbook(A=TABLE), b'<row r="3"', b'<row r="2000000000"'), "limit of 1,048,576"),
        (
            lambda: edited(workbook(A=TABLE), b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'),
            "can't be read",
        ),
    ],
)
def test_faults_of_workbooks(read, make, message):
    with pytest.raises(TTLLCapError, match=f"a.xlsx.*{message}"):
        read("a.xlsx", make())
