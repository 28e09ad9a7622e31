import json
from pathlib import Path

import pytest
from outputs import accepted_captions

from ttllcap_hf import TTLLCapError
from ttllcap_hf.library.history import HISTORY_FILE
from ttllcap_hf.library.log import Log

PHOTOS = Path("photos")


def test_the_latest_word_on_a_photo_counts_whichever_folder_was_reviewed(add_photos, accept):
    add_photos("a.jpg", "trip/b.jpg", "trip/c.jpg", "trip/d.jpg")
    assert accepted_captions(PHOTOS) == {} and not (PHOTOS / ".ttllcap").exists()
    accept("a.jpg", "Pixel", "txt")
    accept("trip/b.jpg", "first", "txt")
    accept("b.jpg", "second\n<b>", "txt", folder="photos/trip")
    accept("c.jpg", "taken back", "txt", folder="photos/trip")
    accept("trip/c.jpg", "taken back", "txt", is_accepted=False)
    accept("trip/d.jpg", "from above", "txt")
    assert accepted_captions(PHOTOS) == {"a.jpg": "Pixel", "trip/b.jpg": "second\n<b>", "trip/d.jpg": "from above"}
    assert accepted_captions(PHOTOS / "trip") == {"b.jpg": "second\n<b>", "d.jpg": "from above"}


def test_a_history_that_is_cut_anywhere_keeps_its_whole_steps_and_goes_on(add_photos, accept):
    add_photos("a.jpg", "b.jpg", "c.jpg")
    accept("a.jpg", "one", "txt")
    path = PHOTOS / HISTORY_FILE
    start = path.stat().st_size
    accept("b.jpg", "two", "txt")
    whole = path.read_bytes()
    for end in range(start, len(whole), 157):
        path.write_bytes(whole[:end])
        accept("c.jpg", "three", "txt")
        begun = {"b.jpg": "two"} if end >= whole.index(b"\n", whole.rindex(b'"kind": "step"')) else {}
        assert accepted_captions(PHOTOS) == {"a.jpg": "one", "c.jpg": "three"} | begun


def test_two_processes_read_each_others_records_once(tmp_path):
    first, second = Log(tmp_path / "log", "test"), Log(tmp_path / "log", "test")
    first.start([{"n": 0}])
    second.append([{"n": 1}])
    first.append([{"n": 2}])
    assert [[record["n"] for record in log.unread()] for log in (first, second, first)] == [[1], [0, 2], []]


@pytest.mark.parametrize(
    ("header", "message"),
    [(json.dumps({"ttllcap": "history", "version": 3}), "format version 3"), ("notes", "is not a file of history")],
)
def test_a_newer_or_foreign_history_is_refused(add_photos, accept, header, message):
    add_photos("a.jpg")
    accept("a.jpg", "one")
    (PHOTOS / HISTORY_FILE).write_text(header)
    with pytest.raises(TTLLCapError, match=message):
        accepted_captions(PHOTOS)
