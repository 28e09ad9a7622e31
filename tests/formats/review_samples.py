"""Saves a reviewed folder in the current format version: `python tests/formats/review_samples.py reviewN.zip`."""

import os
import random
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from ttllcap_hf.library.personal_store import EncoderId, pack
from ttllcap_hf.web.review.actions import Actions
from ttllcap_hf.web.review.session import open_review

NAMES = ["1.jpg", "2.jpg", "3.jpg", "trip/4.jpg"]


def write_sample(archive):
    with tempfile.TemporaryDirectory() as scratch:
        folder, table, rng = Path(scratch, "photos"), Path(scratch, "captions.csv"), random.Random(0)
        (folder / "trip").mkdir(parents=True)
        for name in NAMES:
            Image.frombytes("RGB", (2, 2), rng.randbytes(12)).resize((32, 32)).save(folder / name)
            (folder / name).with_suffix(".txt").write_text(f"A dog, number {name[-5]}.\n")
            os.utime(folder / name, (0, 10**9))
        table.write_text("file_name,caption\n" + "".join(f"{name},A row.\n" for name in NAMES))
        with open_review(folder, captions=table) as review:
            Actions(review).save(0, "A row.", "From the table.", True)
        with open_review(folder, model="any") as review:
            review.cache.use(EncoderId("tiny", "digest", [1.0]))
            review.cache.add(
                [
                    {"name": name, "stamp": [(folder / name).stat().st_size, 10**18], "vector": pack(vector)}
                    | {"tags": ["dog"], "confidence": 0.25, "rated": f"A dog, number {name[-5]}."}
                    for name, vector in zip(NAMES, np.eye(4), strict=True)
                ]
            )
            actions = Actions(review)
            actions.save(1, "A dog, number 2.", "Our daughter in the bath.", True)
            actions.save(2, "A dog, number 3.", "A dog, number 3.", True)
            actions.save(0, "A dog, number 1.", "Taken back.", True)
            actions.undo()
            actions.replace([3], "dog", "beagle", True, False, False, False)
        (folder / ".ttllcap" / "lock").unlink(missing_ok=True)
        shutil.make_archive(str(Path(archive).with_suffix("")), "zip", scratch)


if __name__ == "__main__":
    write_sample(sys.argv[1])
