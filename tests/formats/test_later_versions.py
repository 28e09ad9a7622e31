"""Each sample from version 3 on is what samples.py saved with that version. Never change what one expects."""

import json
import shutil
from pathlib import Path

import pytest
from formats.samples import CALLS, captions_of

from ttllcap_hf import load_captioner
from ttllcap_hf.hub.layout import CHECKPOINT_VERSION, read_processor_config


@pytest.mark.parametrize("sample", sorted(Path(__file__).parent.glob("version[3-9].zip")), ids=lambda path: path.stem)
def test_it_gives_its_captions_also_when_saved_again(sample, tmp_path):
    shutil.unpack_archive(sample, tmp_path)
    expected, folder = json.loads((tmp_path / "expected.json").read_text()), tmp_path / "checkpoint"
    captioner = load_captioner(folder, encoder=tmp_path / "encoder")
    assert captioner.captioner.text_preparation == "lower_case"
    captioner.save_pretrained(tmp_path / "saved")
    versions = [read_processor_config(each)["format_version"] for each in (folder, tmp_path / "saved")]
    assert versions == [int(sample.stem[-1]), CHECKPOINT_VERSION]
    for loaded in (captioner, load_captioner(tmp_path / "saved")):
        for call, options in CALLS.items():
            for found, saved in zip(captions_of(loaded, tmp_path, **options), expected[call], strict=True):
                # A caption that was cut off within a letter need not stay so.
                assert found == saved or ("\ufffd" in saved["caption"] and found["retrieved"] == saved["retrieved"])
