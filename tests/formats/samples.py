"""Saves a sample of the current format version: `PYTHONPATH=tests python tests/formats/samples.py versionN.zip`.

It holds a tiny SigLIP, a checkpoint of `best.yaml` with its store, the photos, and what they were captioned as.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import world

from ttllcap_hf import load_captioner
from ttllcap_hf.cli import main
from ttllcap_hf.language import things

CALLS = {
    "as saved": {},
    "similarity": {"similarity_weight": 1.0, "consensus_share": 0.1},
    "the paper's": {"consensus": 0, "num_beams": 3, "mmr_lambda": -0.5, "order": "random"},
}


def captions_of(captioner, folder, **options):
    photos = sorted(map(str, (folder / "photos").glob("*.png")))
    return [
        {"caption": best["generated_text"], "retrieved": [row["caption"] for row in best["retrieved"]]}
        for (best,) in captioner(photos, return_details=True, **options)
    ]


def write_sample(archive):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "sample")
        things.THINGS_FILE = world.write_things(Path(scratch, "things.txt"))  # As in the tests.
        encoder, decoder = world.write_siglip(folder / "encoder"), world.write_decoder(Path(scratch, "gpt2"), steps=100)
        world.write_photos(folder / "photos")
        rows = map(json.loads, world.write_captions(Path(scratch, "train.jsonl")).read_text().splitlines())
        captions = folder / "captions.jsonl"  # With capitals, so that the preparation of text shows.
        captions.write_text("".join(json.dumps(row | {"caption": row["caption"].capitalize()}) + "\n" for row in rows))
        flags = {"encoder": encoder, "decoder": decoder, "train_data": captions, "output_dir": folder / "checkpoint"}
        flags |= {"max_steps": 120, "per_device_train_batch_size": 8, "learning_rate": 5e-3, "max_new_tokens": 12}
        assert (
            main(["train", "best", "--save_strategy=no", *(f"--{name}={value}" for name, value in flags.items())]) == 0
        )
        captioner = load_captioner(folder / "checkpoint")
        expected = {name: captions_of(captioner, folder, **options) for name, options in CALLS.items()}
        (folder / "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(str(Path(archive).with_suffix("")), "zip", folder)


if __name__ == "__main__":
    write_sample(sys.argv[1])
