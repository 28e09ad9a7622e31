"""version2.zip is what samples.py saved with the release of format version 2. Never change what is expected here."""

import json
import shutil
from pathlib import Path

import pytest
from formats.samples import CALLS, captions_of
from huggingface_hub import cached_assets_path
from transformers import AutoModel, AutoProcessor

from ttllcap_hf import Datastore, load_captioner
from ttllcap_hf.language.aspects import own_aspects
from ttllcap_hf.language.things import read_things
from ttllcap_hf.stages import vocabulary
from ttllcap_hf.stages.vocabulary import probes_of


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version2.zip"), tmp_path)
    return tmp_path


@pytest.fixture
def expected(old):
    return json.loads((old / "expected.json").read_text())


@pytest.mark.parametrize("call", CALLS)
def test_it_gives_its_captions_also_when_saved_again_or_published(old, expected, hub, call):
    captioner = load_captioner(old / "checkpoint", encoder=old / "encoder")
    captioner.save_pretrained(old / "saved")
    captioner.push_to_hub("user/old")
    for loaded in (captioner, load_captioner(old / "saved"), load_captioner("user/old")):
        assert captions_of(loaded, old, **CALLS[call]) == expected[call]


def test_it_gives_its_captions_with_a_file_as_the_store(old, expected):
    captioner = load_captioner(
        old / "checkpoint", encoder=old / "encoder", datastore=old / "captions.jsonl", int8=False
    )
    assert captions_of(captioner, old) == expected["a file as the store"]


@pytest.mark.parametrize("call", ["as saved", "similarity"])
def test_the_auto_classes_give_the_same(old, expected, call):
    model = AutoModel.from_pretrained(old / "checkpoint")
    processor = AutoProcessor.from_pretrained(old / "checkpoint", encoder=old / "encoder")
    ids = model.generate(**processor(images=sorted((old / "photos").glob("*.png")), **CALLS[call]))
    assert processor.batch_decode(ids, skip_special_tokens=True) == [row["caption"] for row in expected[call]]


def test_its_store_grows_by_vectors_like_those_that_it_holds(old, ttllcap):
    folder = old / "checkpoint" / "datastore"
    before = Datastore(folder).dataset.to_dict()
    (old / "again.txt").write_text(before["caption"][0] + "\n")
    flags = ["--append", "--keep_duplicates", "--no_int8", "--output", folder, "--encoder", old / "encoder"]
    assert ttllcap("index", old / "again.txt", *flags)[0] == 0
    after = Datastore(folder).dataset
    assert after["caption"] == [*before["caption"], before["caption"][0]]
    assert after["length"][:] == pytest.approx([*before["length"], before["length"][0]], rel=1e-4)


def test_its_tags_come_from_the_shipped_vectors_of_names(old, ttllcap, things, monkeypatch):
    for kind, rows in {
        "things": vocabulary.descriptions(read_things(things)),
        "aspects": probes_of(own_aspects()),
    }.items():
        Datastore.from_captions(
            [row.text for row in rows], encoder=old / "encoder", output=old / kind, keep_duplicates=True
        )
    monkeypatch.setattr(vocabulary, "SHIPPED", old)
    monkeypatch.setattr(vocabulary, "_vocabularies", {})
    shutil.rmtree(cached_assets_path("ttllcap-hf", "datastores"))
    flags = ["--model", old / "checkpoint", "--encoder", old / "encoder", "--details"]
    status, out, err = ttllcap("caption", old / "photos" / "red_square.png", *flags)
    assert status == 0 and json.loads(out)["tags"] and "Indexing" not in err
