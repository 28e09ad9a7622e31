"""The command and a real model on a folder like a person's."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import world
from killing import kill
from outputs import xmp_tags
from PIL import Image

SUFFIXES = ("jpg", "png", "webp", "tiff", "gif", "avif", "heic")
BAD = ("cut.jpg", "empty.png", "huge.ppm")
MINE = {"jpg 0.txt": b"Mine.\r\n", "heic 0.txt": b""}


@pytest.fixture
def library(tmp_path):
    """The folder, and the names of its good photos."""
    folder, rng = tmp_path / "my photos", random.Random(world.SEED)
    (folder / "отпуск").mkdir(parents=True)
    photo = world.draw("red", "square", rng)
    wider = [photo.resize((photo.width + 1 + number, photo.height)) for number in range(4)]  # Or they would be copies.
    images = {f"{suffix} {number}.{suffix}": wider[number] for suffix in SUFFIXES for number in range(4)}
    images |= {"a.jpg": photo, "a.png": photo, "отпуск/写真 1.JPG": photo.convert("CMYK")}
    images |= {"grey.jpg": photo.convert("L"), "clear.png": photo.convert("RGBA")}
    images["deep.tif"] = Image.fromarray(np.asarray(photo.convert("L"), np.uint16) * 257)
    for name, image in images.items():
        image.save(folder / name)
    others = {"cut.jpg": (folder / "a.jpg").read_bytes()[:-30], "empty.png": b"", "huge.ppm": b"P5 20000 20000 255\n"}
    for name, content in (others | MINE | {"._a.jpg": b"\0\5\26\7"}).items():
        (folder / name).write_bytes(content)
    return folder, set(images)


def rerun(ttllcap, command):
    status, out, err = ttllcap(*command)
    assert (status, out) == (1, "") and "Skipped 3 of 37" in err and "._a" not in err
    assert [err.count(name) for name in BAD] == [1, 1, 1]


def test_a_killed_run_is_finished_by_its_rerun(ttllcap, checkpoint, library, tmp_path):
    folder, good = library
    output, journal = tmp_path / "c.jsonl", tmp_path / ".ttllcap.c.jsonl.log"
    command = ["caption", folder, "--model", checkpoint, "--batch_size", 1, "--output", output]
    kill(command, "open", f"{journal} a ", passes=17)
    assert not output.exists()
    # Marked, to tell them from captions that are made again.
    journal.write_text(journal.read_text().replace('", "by"', ' (early)", "by"'))
    rerun(ttllcap, command)
    rows = list(map(json.loads, output.read_text().splitlines()))
    assert sorted(row["file_name"] for row in rows) == sorted(good)
    assert sum(row["caption"].endswith("(early)") for row in rows) == 17

    # With only damaged photos left, no model is loaded.
    before = output.read_bytes()
    rerun(ttllcap, ["caption", folder, "--model", tmp_path / "absent", "--output", output])
    assert output.read_bytes() == before


def test_killed_sidecars_are_finished_and_none_is_overwritten(ttllcap, checkpoint, library):
    folder, good = library
    command = ["caption", folder, "--model", checkpoint, "--batch_size", 1, "--format", "txt"]
    kill(command, "os.rename", ".txt ", passes=17)
    early = {path: (path.stat().st_ino, path.read_bytes()) for path in folder.rglob("*.txt")}
    rerun(ttllcap, command)
    expected = {Path(f"{name}.txt") if name.startswith("a.") else Path(name).with_suffix(".txt") for name in good}
    assert {path.relative_to(folder) for path in folder.rglob("*.txt")} == expected
    assert len(early) == 17 + len(MINE) and len(expected) == len(good)
    assert early == {path: (path.stat().st_ino, path.read_bytes()) for path in early}
    assert {name: (folder / name).read_bytes() for name in MINE} == MINE
    assert all("red" in (folder / f"{suffix} 1.txt").read_text() for suffix in SUFFIXES)


def test_evaluate_scores_each_format_alike(ttllcap, checkpoint, photos, tmp_path):
    scores = set()
    for format, name in (("jsonl", "c.jsonl"), ("csv", "c.csv"), ("coco", "c.json")):
        assert (
            ttllcap("caption", photos, "--model", checkpoint, "--format", format, "--output", tmp_path / name)[0] == 0
        )
        status, out, _ = ttllcap("evaluate", "--data", photos, "--no_meteor", "--predictions", tmp_path / name)
        scores.add((status, out.partition('"made_with"')[0]))
    assert [status for status, _ in scores] == [0]


def test_more_beams_make_smaller_batches(captioner):
    assert [captioner.captioner.configured(num_beams=beams).batch_size() for beams in (1, 5, 12)] == [64, 16, 6]


def test_the_command_writes_tags_and_captions_for_a_photo_manager(
    ttllcap, checkpoint, captioner, photo_paths, tmp_path
):
    for name in ("a.png", "private.png"):
        shutil.copy(photo_paths[0], tmp_path / name)
    (best,) = captioner(photo_paths[0], return_details=True)
    command = ["caption", tmp_path, "--model", checkpoint, "--format", "xmp", "--lightroom", "--exclude", "priv*"]
    status, _, err = ttllcap(*command, "--min_confidence", 1)
    assert status == 0 and f"{best['confidence']:.3f}  {tmp_path / 'a.png'}" in err and not list(tmp_path.glob("*.xmp"))
    assert ttllcap(*command)[0] == 0 and list(tmp_path.glob("*.xmp")) == [tmp_path / "a.xmp"]
    found = xmp_tags(tmp_path / "a.xmp")
    assert (found["Description"], found["Subject"]) == (best["generated_text"], sorted(best["tags"]))
