import json
import textwrap

import pytest

from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.corpora.examples import Example, read_examples, read_predictions
from ttllcap_hf.support.errors import TTLLCapError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" {}</rdf:Description></rdf:RDF></x:xmpmeta>"""
DOG_XMP = XMP.format(
    '><dc:description><rdf:Alt><rdf:li xml:lang="de">Ein Hund</rdf:li>'
    '<rdf:li xml:lang="x-default">A dog</rdf:li></rdf:Alt></dc:description>'
)


@pytest.fixture
def folder(tmp_path):
    def make(photos, sidecars):
        for name, text in (dict.fromkeys(photos.split(), "") | sidecars).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return make


def test_they_are_captions_references_and_predictions(folder):
    photos = folder(
        "a.jpg s/é.HEIC", {"a.TXT": "\ufefftext, photo\r\n\r\nA dog", "s/e\u0301.caption": "A cat", "._a.txt": "?"}
    )
    (photos / "s" / "up").symlink_to(photos)
    assert list(read_captions([photos])) == [("text, photo", "a.jpg"), ("A dog", "a.jpg"), ("A cat", "s/é.HEIC")]
    examples = read_examples(photos)
    assert examples == [
        Example("a.jpg", photos / "a.jpg", ("text, photo", "A dog")),
        Example("s/é.HEIC", photos / "s/é.HEIC", ("A cat",)),
    ]
    assert read_predictions(folder("", {"a.TXT": "A cow"}), examples) == ["A cow", "A cat"]


def test_an_empty_or_missing_sidecar_is_counted_and_stops_nothing(folder):
    photos = folder("a.jpg b.jpg c.jpg", {"a.txt": "A dog", "b.txt": "\n"})
    with pytest.warns(UserWarning, match="for 2 of its photos: 'b.jpg', 'c.jpg'"):
        assert list(read_captions([photos])) == [("A dog", "a.jpg")]
        assert [example.image_id for example in read_examples(photos)] == ["a.jpg"]


def test_a_sidecar_goes_to_one_photo_or_to_none(folder):
    sidecars = {"a.jpg.txt": "A dog", "a.txt": "A cat", "b.txt": "Whose?", "README.txt": "About"}
    with pytest.warns(UserWarning, match="2 of its photos"), pytest.warns(UserWarning, match="'README.txt', 'b.txt'"):
        assert list(read_captions([folder("a.jpg a.png b.jpg b.png", sidecars)])) == [
            ("A dog", "a.jpg"),
            ("A cat", "a.png"),
        ]


def test_a_raw_file_shares_its_jpegs_sidecar_and_a_bin_is_passed_over(folder):
    photos = folder("a.NEF a.jpg b.cr3 #recycle/c.jpg", {"a.txt": "A dog", "b.txt": "A cat", "#recycle/c.txt": "A cow"})
    assert list(read_captions([photos])) == [("A dog", "a.jpg"), ("A cat", "b.cr3")]


def test_subfolders_may_be_splits(folder):
    photos = folder("train/a.jpg validation/b.jpg", {"train/a.txt": "A dog", "validation/b.txt": "A cat"})
    assert list(read_captions([photos])) == [("A dog", "a.jpg")]
    assert read_examples(photos, split="val") == [Example("b.jpg", photos / "validation/b.jpg", ("A cat",))]
    with pytest.raises(TTLLCapError, match="no 'test' split"):
        read_examples(photos)


def test_xmp_and_the_choice_between_kinds(folder):
    sidecars = {
        "a.xmp": DOG_XMP,
        "b.jpg.xmp": XMP.format('dc:description="A cat">'),
        "c.xmp": XMP.format(">"),
        "c.txt": "A cow",
    }
    photos = folder("a.jpg b.jpg c.jpg", sidecars)
    assert list(read_captions([photos])) == [("A dog", "a.jpg"), ("A cat", "b.jpg"), ("A cow", "c.jpg")]
    assert list(read_captions([photos / "b.jpg.xmp"])) == [("A cat", "b.jpg")]
    folder("", {"a.txt": "dog, grass", "b.txt": "A cat"})
    with pytest.raises(TTLLCapError, match="a.jpg has different captions in 'a.txt', 'a.xmp'.*--caption_column txt"):
        list(read_captions([photos]))
    with pytest.raises(TTLLCapError, match="keep one kind of sidecar"):
        read_examples(photos)
    assert [row.text for row in read_captions([photos], column="txt")] == ["dog, grass", "A cat", "A cow"]


BUS = "A yellow bus waits at a stop in New York. Its door is open, and two people who carry bags step inside."


@pytest.mark.parametrize(
    ("content", "caption"),
    [
        *((textwrap.fill(BUS, width), BUS) for width in range(30, 100, 7)),
        ("A bus waits\nat a stop.", "A bus waits at a stop."),
        ("A bus in the\nBronx.", "A bus in the Bronx."),
        ("a bus waits at a\nstop", "a bus waits at a stop"),
        ("bus, street,\nyellow, outdoors", "bus, street, yellow, outdoors"),
        ("**Subject:**\nA bus, with its\ndoor open.\n\n---\n\n- Dim.", "Subject: A bus, with its door open. Dim."),
        ("# A bus\n\nIt waits.", "A bus It waits."),
        (json.dumps({"caption": BUS, "tags": ["bus"]}, indent=2), BUS),
        (json.dumps({"caption": BUS}), BUS),
        (f"```json\n{json.dumps({'description': BUS, 'style': 'photo'}, indent=2)}\n```", BUS),
    ],
    ids=lambda value: str(len(value)),
)
def test_one_caption_over_several_lines_stays_one(folder, content, caption):
    assert list(read_captions([folder("a.jpg", {"a.txt": content})])) == [(caption, "a.jpg")]


@pytest.mark.parametrize("mark", ["", "- ", "1. "])
@pytest.mark.parametrize(
    "lines",
    [
        ["A bus waits.", "A yellow bus is at a stop.", "People board a bus."],
        ["a bus waits", "a yellow bus with its lights on", "people board a bus"],
        ["A yellow bus that is waiting at a stop", "a bus waits.", "People board a bus."],
        ["a bus waits .", "a yellow bus is at a stop ."],
        ["bus, street, yellow", "A bus waits."],
    ],
)
def test_whole_captions_on_their_own_lines_stay_apart(folder, mark, lines):
    photos = folder("a.jpg", {"a.txt": "\n".join(mark + line for line in lines)})
    assert [row.text for row in read_captions([photos])] == lines


def test_a_trainers_masks_are_no_photos(folder):
    photos = folder("a.jpg a-masklabel.png b-masklabel1.png", {"a.txt": "A dog", "a-masklabel.txt": "A white blot"})
    assert list(read_captions([photos])) == [("A dog", "a.jpg")]


def test_their_encoding(folder):
    photos = folder("a.jpg", {"a.txt": "A café".encode("cp1252")})
    assert read_examples(photos, encoding="cp1252")[0].references == ("A café",)
    with pytest.raises(TTLLCapError, match="a.txt is not UTF-8.*--encoding"):
        read_examples(photos)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "a\n" * 500_001, "limit of 1 MB"),
        ("a.txt", '{\n"subject": "A bus",\n"light": "dim"\n}', "is JSON whose caption can't be told"),
        ("a.txt", '{\n"caption": "A bus",', "is not valid JSON"),
        ("a.xmp", DOG_XMP[:-20], "is damaged or not XMP"),
        ("a.xmp", f'<!DOCTYPE a [<!ENTITY b "c">]>{DOG_XMP}', "is damaged or not XMP"),
    ],
    ids=range(5),
)
def test_faults(folder, name, content, message):
    with pytest.raises(TTLLCapError, match=f"{name}.* {message}"):
        list(read_captions([folder("a.jpg", {name: content})]))
