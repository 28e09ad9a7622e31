import json

import pytest
from outputs import accepted_captions

from ttllcap_hf import TTLLCapError
from ttllcap_hf.library.history import HISTORY_FILE, Change, History, Mark


def accept(folder, name, caption, is_accepted=True, refused=()):
    history = History(folder)
    change = Change(name, Mark("a dog", False, "a dog"), Mark(caption, is_accepted, "a dog"))
    history.close(history.begin("txt", "edit", [change]), refused)


def test_the_latest_word_on_a_photo_counts_whichever_folder_was_reviewed(tmp_path):
    assert accepted_captions(tmp_path) == {} and list(tmp_path.iterdir()) == []
    accept(tmp_path, "a.jpg", "Pixel")
    accept(tmp_path, "trip/b.jpg", "first")
    accept(tmp_path / "trip", "b.jpg", "second\n<b>")
    accept(tmp_path / "trip", "c.jpg", "taken back")
    accept(tmp_path, "trip/c.jpg", "a dog", is_accepted=False)
    accept(tmp_path, "trip/d.jpg", "from above")
    accept(tmp_path, "e.jpg", "never written", refused=["e.jpg"])
    assert accepted_captions(tmp_path) == {"a.jpg": "Pixel", "trip/b.jpg": "second\n<b>", "trip/d.jpg": "from above"}
    assert accepted_captions(tmp_path / "trip") == {"b.jpg": "second\n<b>", "d.jpg": "from above"}


def test_a_history_that_is_cut_anywhere_keeps_its_whole_steps_and_goes_on(tmp_path):
    accept(tmp_path, "a.jpg", "one")
    path = tmp_path / HISTORY_FILE
    start = path.stat().st_size
    accept(tmp_path, "b.jpg", "two")
    whole = path.read_bytes()
    for end in range(start, len(whole), 7):
        path.write_bytes(whole[:end])
        accept(tmp_path, "c.jpg", "three")
        begun = {"b.jpg": "two"} if end >= whole.rindex(b"\n") else {}
        assert accepted_captions(tmp_path) == {"a.jpg": "one", "c.jpg": "three"} | begun


@pytest.mark.parametrize(
    ("header", "message"),
    [(json.dumps({"ttllcap": "history", "version": 2}), "format version 2"), ("notes", "is not a file of history")],
)
def test_a_newer_or_foreign_history_is_refused(tmp_path, header, message):
    accept(tmp_path, "a.jpg", "one")
    (tmp_path / HISTORY_FILE).write_text(header)
    with pytest.raises(TTLLCapError, match=message):
        accepted_captions(tmp_path)
