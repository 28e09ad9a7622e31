import json

import pytest

from ttllcap_hf.corpora.examples import Example, read_examples
from ttllcap_hf.support.errors import TTLLCapError

COCO = {
    "images": [
        {"id": 9, "file_name": "b.jpg", "domain": "out-of-domain"},
        {"id": 7, "file_name": "a.jpg", "domain": "in-domain"},
    ],
    "annotations": [
        {"image_id": 7, "caption": " x\n"},
        {"image_id": 9, "caption": "z"},
        {"image_id": 7, "caption": "y"},
    ],
}


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "metadata.jsonl",
            '{"file_name": "a.jpg", "captions": ["x", "y"]}\n{"file_name": "s/b.jpg", "captions": ["z"]}',
        ),
        ("Metadata.csv", "image_id;File Name;Text\n1;a.jpg;x\n2;s/b.jpg;z\n1;a.jpg;y\n"),
    ],
)
def test_image_folder(tmp_path, name, content):
    folder = tmp_path / "validation"
    file = write(folder / name, content)
    expected = [
        Example("a.jpg", write(folder / "a.jpg"), ("x", "y"), None),
        Example("s/b.jpg", write(folder / "s/b.jpg"), ("z",), None),
    ]
    assert read_examples(folder) == read_examples(str(file)) == read_examples(tmp_path, split="val") == expected
    with pytest.raises(TTLLCapError, match="no 'test' split"):
        read_examples(tmp_path)


def test_coco_and_nocaps_keep_the_order_ids_and_domains_of_their_images(tmp_path):
    expected = [
        Example(9, write(tmp_path / "photos/b.jpg"), ("z",), "out-domain"),
        Example(7, write(tmp_path / "photos/a.jpg"), ("x", "y"), "in-domain"),
    ]
    assert read_examples(write(tmp_path / "coco.json", COCO), images=tmp_path / "photos") == expected


def test_missing_photos_are_counted(tmp_path):
    file = write(tmp_path / "coco.json", COCO)
    write(tmp_path / "a.jpg")
    with pytest.raises(TTLLCapError, match=r"1 of the 2 photos .* \('b.jpg'\).*--images"):
        read_examples(file)
    with pytest.raises(TTLLCapError, match="nowhere is not a folder"):
        read_examples(file, images=tmp_path / "nowhere")
    assert [example.path.name for example in read_examples(file, need_images=False)] == ["b.jpg", "a.jpg"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("info.json", {"images": [{"id": 0, "file_name": "a.jpg"}]}),
        ("metadata.csv", "file_name\na.jpg\n"),
        ("metadata.jsonl", {"file_name": "a.jpg"}),
    ],
)
def test_references_are_needed_unless_waived(tmp_path, name, content):
    file, photo = write(tmp_path / name, content), write(tmp_path / "a.jpg")
    assert [(example.path, example.references) for example in read_examples(file, need_references=False)] == [
        (photo, ())
    ]
    with pytest.raises(TTLLCapError, match="no reference captions|no caption column") as error:
        read_examples(file)
    assert "--caption_column" not in str(error.value)


@pytest.mark.parametrize("split", ["val", "validation", "dev"])
@pytest.mark.parametrize("images", [".", "val2014"])
def test_karpathy(tmp_path, split, images):
    image = {"filepath": "val2014", "filename": "a.jpg", "imgid": 0, "cocoid": 7, "sentences": [{"raw": "x"}]}
    file = write(tmp_path / "k.json", {"images": [image | {"split": "val"}, image | {"cocoid": 8, "split": "test"}]})
    expected = [Example(7, write(tmp_path / "val2014/a.jpg"), ("x",), None)]
    assert read_examples(file, split=split, images=tmp_path / images) == expected


def test_flickr_tokens(tmp_path):
    file = write(tmp_path / "Flickr8k.token.txt", "a.jpg#0\tx\nb.jpg#0\tz\na.jpg.1#0\tstray\na.jpg#1\ty\n")
    write(tmp_path / "Flickr_8k.testImages.txt", "a.jpg\n")
    photo = write(tmp_path / "a.jpg")
    assert read_examples(file) == [Example("a.jpg", photo, ("x", "y"), None)]


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({}, "a.json", "does not exist"),
        ({}, ".", "holds no metadata"),
        ({"metadata.csv": "", "metadata.jsonl": ""}, ".", "several metadata files"),
        ({"a.json": ""}, "a.json", "lists no images"),
        ({"a.txt": "A dog"}, "a.txt", "line 1 names no image"),
        ({"a.csv": "image_id,caption\n7,x"}, "a.csv", "names no photo for the images '7'"),
        ({"a.csv": "image_id,file_name,caption\n7,a.jpg,x\n7,b.jpg,y"}, "a.csv", "line 3 gives the id '7' to a second"),
    ],
)
def test_faults(tmp_path, files, source, message):
    for name, content in files.items():
        write(tmp_path / name, content)
    with pytest.raises(TTLLCapError, match=message):
        read_examples(tmp_path / source)


@pytest.mark.parametrize(("listed", "on_disk"), [("é.jpg", "e\u0301.jpg"), ("e\u0301.jpg", "é.jpg")])
def test_a_photo_is_found_however_its_accents_are_spelled(tmp_path, listed, on_disk):
    (tmp_path / on_disk).touch()
    (tmp_path / "metadata.csv").write_text(f"file_name,caption\n{listed},A dog.\n", encoding="utf-8")
    assert read_examples(tmp_path)[0].path.samefile(tmp_path / on_disk)
