"""reviewN.zip holds what review_samples.py saved with the code of format version N."""

import os
import shutil
from pathlib import Path

import pytest
from outputs import accepted_captions

from ttllcap_hf.library.personal_store import PersonalStore
from ttllcap_hf.web.review.actions import Actions
from ttllcap_hf.web.review.session import open_review

MINE = "Our daughter in the bath."


@pytest.fixture
def unpack(tmp_path):
    def run(version):
        shutil.unpack_archive(Path(__file__).with_name(f"review{version}.zip"), tmp_path)
        for photo in tmp_path.rglob("*.jpg"):
            os.utime(photo, (0, 10**9))
        return tmp_path / "photos"

    return run


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_review_opens_whole(unpack, version):
    folder = unpack(version)
    with open_review(folder) as review:
        rows = Actions(review).rows([0, 1, 2, 3], [])["rows"]
    assert [row["accepted"] for row in rows] == [False, True, True, False]
    assert {(row["confidence"], *row["tags"]) for row in rows} == {(0.25, "dog")}
    assert accepted_captions(folder) == {"1.jpg": "From the table.", "2.jpg": MINE, "3.jpg": "A dog, number 3."}
    assert [each.caption for each in PersonalStore(folder).corrections.values()] == [MINE, "From the table."]

    for suffix in (".jpg", ".txt"):
        (folder / f"2{suffix}").rename(folder / f"2b{suffix}")
    with open_review(folder) as review:
        actions = Actions(review)
        assert [actions.undo()["step"]["action"] for _ in range(3)] == ["replacement", "acceptance", "edit"]
    assert [(folder / name).read_text() for name in ("2b.txt", "trip/4.txt")] == [
        f"A dog, number {number}.\n" for number in (2, 4)
    ]
    assert [each.caption for each in PersonalStore(folder).corrections.values()] == ["From the table."]


def test_in_version_1_an_acceptance_holds_while_its_sidecar_or_row_has_that_text(unpack):
    folder = unpack(1)
    (folder.parent / "captions.csv").write_text("file_name,caption\n1.jpg,Another.\n")
    for suffix in (".jpg", ".txt"):
        for old, new in ("2x", "32", "x3"):
            (folder / f"{old}{suffix}").rename(folder / f"{new}{suffix}")
    assert accepted_captions(folder) == {"3.jpg": MINE}
