import datasets
import pytest

from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.corpora.examples import Example, read_examples
from ttllcap_hf.datastore.store import is_store
from ttllcap_hf.support.errors import TTLLCapError

EXPECTED = [("A dog", "a.jpg"), ("NA", "a.jpg"), ("A cat", "b.jpg")]
CARD = """---
dataset_info:
  features:
  - {name: image, dtype: image}
  - {name: Captions, list: string}
  - {name: score, dtype: int64}
---
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture
def photos():
    """Its images would fail to decode."""
    images = [{"bytes": b"no photo", "path": name} for name in ("a.jpg", "b.jpg")]
    columns = {"image": images, "Captions": [["A  dog", "NA"], ["A cat", None]], "score": [1, 2]}
    return datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image())


def test_parquet(photos, tmp_path):
    photos.to_parquet(tmp_path / "a.parquet")
    assert list(read_captions([tmp_path / "a.parquet"])) == EXPECTED


def test_image_folder_with_parquet_metadata(tmp_path):
    datasets.Dataset.from_dict({"file_name": ["a.jpg"], "text": ["A dog"]}).to_parquet(tmp_path / "metadata.parquet")
    assert list(read_captions([tmp_path])) == [("A dog", "a.jpg")]
    assert read_examples(tmp_path, need_images=False) == [Example("a.jpg", tmp_path / "a.jpg", ("A dog",), None)]


def test_saved_data_set_and_its_splits(photos, tmp_path):
    datasets.DatasetDict(train=photos, validation=photos.select([1])).save_to_disk(tmp_path / "saved")
    assert list(read_captions([tmp_path / "saved"])) == EXPECTED
    assert list(read_captions([tmp_path / "saved/train"])) == EXPECTED
    assert list(read_captions([tmp_path / "saved"], split="dev")) == EXPECTED[2:]
    with pytest.raises(TTLLCapError, match="no 'test' split; choose one of 'train', 'validation'"):
        list(read_captions([tmp_path / "saved"], split="test"))


def test_split_column_of_a_single_part(photos, tmp_path):
    datasets.DatasetDict(test=photos.add_column("split", ["train", "test"])).save_to_disk(tmp_path / "saved")
    assert list(read_captions([tmp_path / "saved"])) == EXPECTED[:2]


@pytest.mark.parametrize("card", ["", CARD], ids=["bare", "with features"])
def test_repository_is_streamed(photos, tmp_path, card):
    repository = tmp_path / "repository"
    photos.to_parquet(repository / "data/train-00000-of-00001.parquet")
    photos.select([1]).to_parquet(repository / "data/test-00000-of-00001.parquet")
    (repository / "README.md").write_text(card)
    dog, other, cat = read_captions([repository])
    assert (dog.text, other.text, cat.text) == ("A dog", "NA", "A cat")
    assert dog.group == other.group != cat.group
    assert [caption.text for caption in read_captions([repository], split="test")] == ["A cat"]


@pytest.mark.parametrize(
    ("first", "second", "others"),
    [
        ("00000", "00001", [".hidden", "_temporary/0"]),
        ("train-00000-of-00002", "train-00001-of-00002", ["test-00000-of-00001"]),
        ("en/train/0", "en/train/1", ["en/validation/0"]),
        ("split=train/part-0.snappy", "split=train/part-1.snappy", ["split=test/part-0.snappy"]),
    ],
)
def test_a_folder_of_shards(photos, tmp_path, first, second, others):
    for name, rows in {second: [1], first: [0], **dict.fromkeys(others, [0, 1])}.items():
        photos.select(rows).to_parquet(tmp_path / f"{name}.parquet")
    assert list(read_captions([tmp_path])) == EXPECTED and not is_store(tmp_path)
    if "train" in first:
        with pytest.raises(TTLLCapError, match="no 'extra' split; choose one of .*'train'"):
            list(read_captions([tmp_path], split="extra"))


def test_damaged_sources(tmp_path):
    (tmp_path / "a.parquet").write_text("caption\nA dog\n")
    with pytest.raises(TTLLCapError, match="a.parquet can't be read as a Parquet file"):
        list(read_captions([tmp_path / "a.parquet"]))
    (tmp_path / "a.parquet").unlink()
    with pytest.raises(TTLLCapError, match="holds no metadata"):
        list(read_captions([tmp_path]))
    (tmp_path / "state.json").write_text("{}")
    with pytest.raises(TTLLCapError, match="can't be read as a saved data set"):
        list(read_captions([tmp_path]))


def test_hub_id_goes_to_the_hub_and_reports_being_offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(TTLLCapError, match=r"owner/captions-v1.0 can't be read as a local path or a Hub data set"):
        list(read_captions(["owner/captions-v1.0"]))
