"""version1.zip holds a tiny checkpoint, its encoder and its captions, as the release of format version 1 made them."""

import json
import shutil
from pathlib import Path

import pytest
from running import refused

from ttllcap_hf import Datastore, TTLLCapError, load_captioner


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("version1.zip"), tmp_path)
    return tmp_path


def test_a_version_1_checkpoint_gives_its_captions_and_can_be_saved_and_published(old, hub, photo_paths):
    def outputs(captioner):
        found = [output for (output,) in captioner(photo_paths, return_details=True)]
        return [
            {"caption": o["generated_text"], "retrieved": [row["caption"] for row in o["retrieved"]]} for o in found
        ]

    captioner = load_captioner(old / "checkpoint", encoder=old / "encoder")
    captioner.save_pretrained(old / "saved")
    captioner.push_to_hub("user/old")
    for loaded in (captioner, load_captioner(old / "saved"), load_captioner("user/old")):
        assert outputs(loaded) == json.loads((old / "expected.json").read_text())


def test_a_version_1_datastore_grows_and_its_truncation_is_seen(old, ttllcap):
    store = old / "checkpoint" / "datastore"
    before, cut = Datastore(store).dataset.to_dict(), shutil.copytree(store, old / "cut")
    (old / "new.txt").write_text("a purple circle\n")
    assert ttllcap("index", old / "new.txt", "--append", "--output", store, "--encoder", old / "encoder")[0] == 0
    after = Datastore(store).dataset
    assert after["caption"] == [*before["caption"], "a purple circle"] and after["group"] == [*before["group"], None]
    assert after["length"][:240] == pytest.approx(before["length"])
    (cut / "index.faiss").write_bytes((cut / "index.faiss").read_bytes()[:-4])
    with pytest.raises(TTLLCapError, match="truncated"):
        Datastore(cut)


@pytest.mark.parametrize("name", ["config.json", "processor_config.json"])
def test_a_newer_checkpoint_is_refused(old, ttllcap, photos, name):
    path = old / "checkpoint" / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    refused(ttllcap("caption", photos, "--model", old / "checkpoint"), "format version 99")
