"""The review without a browser: the files that it edits, its history, the model's work and the server's doors."""

import csv
import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
import world
from outputs import accepted_captions, exiftool, write_sidecar, xmp_tags
from running import contents, refused

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.library.personal_store import PersonalStore, open_corrections
from ttllcap_hf.web.hosting import listen
from ttllcap_hf.web.review.actions import Actions, Replacement, word_filter
from ttllcap_hf.web.review.app import serve
from ttllcap_hf.web.review.details import CACHE_FILE
from ttllcap_hf.web.review.rating import Rater
from ttllcap_hf.web.review.session import open_review

NAMES = ["a.png", "b.png", "trip/c.png"]
ODD = '=1+1, "<b>&amp;</b>"; ]]> é 犬\nline two'


@pytest.fixture
def folder(tmp_path, photo_paths):
    (tmp_path / "photos" / "trip").mkdir(parents=True)
    for name, path in zip(NAMES, photo_paths[::4], strict=True):
        shutil.copy(path, tmp_path / "photos" / name)
    return tmp_path / "photos"


@pytest.fixture
def described(folder):
    for name, caption in zip(NAMES, ("A dog on a sofa.", "Hotdogs and a dog.", "A cat."), strict=True):
        (folder / name).with_suffix(".txt").write_text(f"{caption}\n")
    return folder


@contextmanager
def reviewing(folder, **flags):
    with open_review(folder, **flags) as review:
        yield Actions(review)


def rows(actions, ids=(0, 1, 2)):
    return actions.rows(list(ids), list(ids))["rows"]


def captions(actions):
    return [row["caption"] for row in rows(actions)]


def order(actions, words="", tag="", show="all"):
    return actions.order(words, tag, show, "")["ids"]


def edit(actions, id, caption):
    return actions.save(id, rows(actions, [id])[0]["caption"], caption, True)


def own_files(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith(".ttllcap")}


FILES = {
    "text": ("a.png\tone\r\n\r\ngone.png\tkept\r\nphotos/trip/c.png\tthree\r\n", False),
    "jsonl": ('{"file_name":"a.png", "text":"one", "n":1}\n\n{"file_name":"trip\\\\c.png", "text":"three"}\n', True),
    "csv": ('\ufeffMy photos\nnote;Caption;File name\n"x\ny";one;a.png\n;;\nz;three;trip/c.png\n', False),
    "coco": (
        '[\n{"image_id": "a.png", "caption": "one", "n": 1},\n{"image_id": "trip/c.png", "caption": "three"}\n]\n',
        True,
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_an_output_file_is_edited_row_by_row(folder, tmp_path, kind):
    (text, keeps_lines), path = FILES[kind], tmp_path / "captions.csv"
    path.write_text(text, encoding="utf-8", newline="")
    expected = ODD if keeps_lines else ODD.replace("\n", " ")
    with reviewing(folder, captions=path) as actions:
        assert captions(actions) == ["one", None, "three"] and order(actions) == [1, 0, 2]
        edit(actions, 1, ODD)
        actions.undo()
        assert path.read_bytes() == text.encode()
        edit(actions, 0, ODD)
        edit(actions, 1, "two")
        after = path.read_bytes()
        actions.undo(), actions.undo()
        assert path.read_bytes() == text.encode()
        actions.redo(), actions.redo()
        assert path.read_bytes() == after
    with reviewing(folder, captions=path) as actions:
        assert captions(actions) == [expected, "two", "three"]
    written = path.read_bytes().decode()
    assert all(line in written for line in text.splitlines(True) if "three" in line and kind != "coco")
    if kind == "csv":
        assert list(csv.reader(written.splitlines(True), delimiter=";"))[2] == ["x\ny", f"'{expected}", "a.png"]
    elif kind != "text":
        first, *others = json.loads(written) if kind == "coco" else map(json.loads, filter(None, written.split("\n")))
        assert first["n"] == 1 and others[0].keys() == others[1].keys()


@pytest.mark.parametrize("flags", ["text", "jsonl", "csv", "coco", "metadata", "txt", "xmp", "xmp --lightroom"])
def test_what_caption_wrote_is_reviewed_and_an_accepted_caption_outlives_overwrite(ttllcap, checkpoint, folder, flags):
    output = folder.parent / "out" if flags in ("text", "jsonl", "csv", "coco") else None
    command = ["caption", folder, "--model", checkpoint, "--format", *flags.split()] + ["--output", output] * bool(
        output
    )
    assert ttllcap(*command)[0] == 0
    with reviewing(folder, captions=output) as actions:
        written = captions(actions)
        edit(actions, 2, "=Mine & <yours>")
    assert ttllcap(*command, "--overwrite", "--prefix", "TOK")[0] == 0
    with reviewing(folder, captions=output) as actions:
        assert captions(actions) == [f"TOK, {written[0]}", f"TOK, {written[1]}", "=Mine & <yours>"]
        assert order(actions, show="accepted") == [2]


def test_xmp_of_either_naming_keeps_its_keywords_and_text_stays_text(folder):
    write_sidecar(folder / "a.png.xmp", "one", ["holiday"])
    write_sidecar(folder / "b.xmp", "two", ["work"])
    with reviewing(folder) as actions:
        assert captions(actions) == ["one", "two", None] and order(actions, tag="work") == [1]
        for id in range(3):
            edit(actions, id, ODD + "\0")
        assert all(row["accepted"] for row in rows(actions))
    sidecars = [folder / name for name in ("a.png.xmp", "b.xmp", "trip/c.png.xmp")]
    read = json.loads(subprocess.run(["exiftool", "-json", *sidecars], capture_output=True, check=True).stdout)
    assert [(row["Description"], row.get("Subject")) for row in read] == [(ODD, "holiday"), (ODD, "work"), (ODD, None)]


@pytest.mark.parametrize("in_file", [False, True])
def test_another_programs_change_is_never_overwritten(described, in_file):
    path = described / ("out.jsonl" if in_file else "a.txt")

    def write(caption):  # With the size and the time that the file had.
        times = path.exists() and path.stat()
        path.write_text(json.dumps({"file_name": "a.png", "caption": caption}) + "\n" if in_file else caption + "\n")
        if times:
            os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))

    write("a dog")
    with reviewing(described, captions=path if in_file else None) as actions:
        write("a fox")
        for typed in ("a dog", "mine"):
            answer = actions.save(0, "a dog", typed, True)
            assert (answer["changed"], answer["rows"][0]["caption"]) == (0, "a fox") and "Another" in answer["reason"]
        assert actions.save(0, "a fox", "a cow", True)["changed"] == 1
        write("a hen")
        assert actions.undo()["refused"] == 1 and not rows(actions)[0]["accepted"]
        write("a pig")
        assert actions.replace([0], "hen", "owl", True, False, True, False)["changed"] == 0
    assert "a pig" in path.read_text()


def test_replacing_spares_accepted_captions_and_all_is_undone_in_a_later_review(described):
    before = own_files(described)
    with reviewing(described) as actions:
        edit(actions, 2, "A dog.")
        arguments = [[0, 1, 2], "a dog", r"our \1 Pixel", True, False, False]
        preview = actions.replace(*arguments, True)
        assert (preview["count"], preview["spared"]) == (2, 1) and captions(actions)[0] == "A dog on a sofa."
        actions.replace(*arguments, False)
        assert captions(actions) == [r"Our \1 Pixel on a sofa.", r"Hotdogs and our \1 Pixel.", "A dog."]
        assert order(actions, "pix SOFA") == [0] and order(actions, "trip") == [2]
    assert accepted_captions(described) == {"trip/c.png": "A dog."}
    with reviewing(described) as actions:
        assert (actions.undo()["changed"], actions.undo()["changed"]) == (2, 1)
        with pytest.raises(TTLLCapError, match="nothing to undo"):
            actions.undo()
    assert own_files(described) == before and accepted_captions(described) == {}


def test_words_are_text_and_whole():
    assert Replacement("dog", "cat", True, False).apply("Dog, hotdog, dog's") == "Cat, hotdog, cat's"
    assert Replacement("dog", "cat", False, True).apply("Dog, hotdog") == "Dog, hotcat"
    assert Replacement("red", "", True, False).apply("red hat, a red car") == "hat, a car"
    assert Replacement("red", "", True, False).apply("red, hat, red, red car, red") == "hat, car"
    assert Replacement("a dog", "our Rex", True, False).apply("A dog. A dog sits.") == "Our Rex. Our Rex sits."
    assert Replacement(".*", "!", True, False).apply("a.*b") == "a!b"
    assert Replacement("犬", "猫", True, False).apply("白い犬が走る") == "白い猫が走る"
    assert [word_filter("cat (")(text) for text in ("my_cats (2)", "scatter (")] == [True, False]


def test_a_step_that_a_kill_cut_short_is_finished_and_can_be_undone(described):
    olds = ["A dog on a sofa.", "Hotdogs and a dog.", "A cat."]
    with open_review(described) as review:
        changes = [review.editor.change(photo, "new", True) for photo in review.photos]
        review.editor.history.begin(".txt sidecars", "replacement", changes)
    (described / "a.txt").write_text("new\n")
    (described / "trip" / "c.txt").write_text("theirs\n")
    with reviewing(described) as actions:
        assert captions(actions) == ["new", "new", "theirs"] and order(actions, show="accepted") == [0, 1]
        actions.undo()
        assert captions(actions) == [*olds[:2], "theirs"]


def test_sidecars_that_cannot_be_edited_are_named_and_left_alone(described, tmp_path):
    (described / "a.txt").write_bytes(b"caf\xe9")
    (described / "b.txt").rename(tmp_path / "elsewhere.txt")
    (described / "b.txt").symlink_to(tmp_path / "elsewhere.txt")
    before = own_files(described)
    with reviewing(described) as actions:
        assert "is not UTF-8" in rows(actions)[0]["fault"] and "is not UTF-8" in edit(actions, 0, "mine")["reason"]
        assert "is a link" in edit(actions, 1, "mine")["reason"]
        with pytest.raises(TTLLCapError, match="at most 5,000 characters"):
            edit(actions, 2, "x" * 5001)
    assert own_files(described) == before and accepted_captions(described) == {}


def test_mistakes_are_refused_before_the_page_opens(ttllcap, described, tmp_path):
    def review(*flags, folder=described):
        return ttllcap("review", folder, "--port", 0, "--no_model", *flags)

    (tmp_path / "page.html").write_text("<!DOCTYPE html>")
    (tmp_path / "other.txt").write_text("z.png\tone\n")
    (tmp_path / "plain.txt").write_text("a.png\tone\n")
    refused(review(folder=tmp_path / "absent"), "does not exist")
    refused(review(folder=tmp_path / "plain.txt"), "is not a folder")
    refused(review("--captions", tmp_path / "absent.csv"), "absent.csv")
    refused(review("--captions", tmp_path / "page.html"), "is a web page")
    refused(review("--captions", tmp_path / "other.txt"), "names no photo of")
    refused(review("--details", tmp_path / "plain.txt"), "holds no details")
    refused(review("--corrections", tmp_path / "plain.txt"), "is not a file of corrections")
    write_sidecar(described / "b.png.xmp", None, ["only a keyword"])
    with reviewing(described):
        refused(review(), "already open in another review")
    write_sidecar(described / "a.png.xmp", "one")
    refused(review(), "choose one with --format txt or --format xmp")
    (described / "trip" / "c.txt").unlink()
    refused(review(folder=described / "trip"), "has no captions beside its photos")


def work(review, load):
    rater = Rater(review, lambda: load().configured(num_beams=4))
    while rater.step():
        pass


def test_the_models_confidence_is_that_of_details_and_is_cached(ttllcap, checkpoint, captioner, folder, tmp_path):
    for flags in (["--format", "txt"], ["--details", "--output", tmp_path / "details.jsonl"]):
        assert ttllcap("caption", folder, "--model", checkpoint, "--num_beams", 4, *flags)[0] == 0
    with reviewing(folder, details=tmp_path / "details.jsonl") as actions:
        given = rows(actions)
        assert order(actions) == sorted(range(3), key=lambda id: given[id]["confidence"])
    (folder / "zz.png").write_text("Not a photo.")
    loads = []

    def load():
        loads.append(1)
        return captioner.captioner

    def looked_at(model):
        with open_review(folder, model=model) as review:
            actions = Actions(review)
            rows(actions)
            work(review, load)
            return rows(actions)

    for found in (looked_at("tiny"), looked_at("tiny"), looked_at(None)):
        assert [row["confidence"] for row in found] == pytest.approx([row["confidence"] for row in given], abs=1e-3)
        assert [row["tags"] for row in found] == [row["tags"] for row in given] and len(loads) == 1
        assert all(row["alternatives"] and not row["waiting"] for row in found)
    shutil.copy(folder / "b.png", folder / "a.png")
    assert looked_at(None)[0]["confidence"] is None
    assert looked_at("tiny")[0]["tags"] == given[1]["tags"] and len(loads) == 2


def test_a_correction_reaches_similar_photos_here_and_in_later_runs_until_it_is_undone(described, captioner):
    rng, mine = random.Random(0), "Our flag Scarlet on the wall."
    for name, thing in zip(NAMES, [("red", "square"), ("red", "square"), ("blue", "pillar")], strict=True):
        world.draw(*thing, rng).save(described / name)
    with open_review(described, model="tiny") as review:
        actions = Actions(review)
        edit(actions, 0, mine)  # Before the model has seen the photo.
        work(review, lambda: captioner.captioner)
        assert [row["suggestion"] for row in rows(actions)] == [None, {"caption": mine, "source": "a.png"}, None]
        assert order(actions, show="suggested") == [1] and captions(actions)[1] == "Hotdogs and a dog."
        assert edit(actions, 0, mine + "!")["reached"] == 1

        paths = [str(described / name) for name in NAMES[1:]]
        [[near, unlike]] = replace(captioner.captioner, corrections=open_corrections(described)).caption_photos(paths)
        assert (near.text, unlike.text) == (mine + "!", captioner(paths[1])[0]["generated_text"])

        edit(actions, 1, captions(actions)[1])
        assert order(actions, show="suggested") == [] and len(PersonalStore(described).corrections) == 1
        actions.undo(), actions.undo()
        assert rows(actions)[1]["suggestion"]["caption"] == mine
        actions.undo()
        assert order(actions, show="suggested") == [] and PersonalStore(described).corrections == {}


def test_fast_is_not_used_so_the_cached_details_stay_good(ttllcap, checkpoint, described, monkeypatch):
    sleep = time.sleep

    def interrupt_when_idle(seconds):
        if seconds == 0.2:
            raise KeyboardInterrupt
        sleep(seconds)

    monkeypatch.setattr(time, "sleep", interrupt_when_idle)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    command, cache = ["review", described, "--port", 0, "--model", checkpoint], described / CACHE_FILE
    status, _, messages = ttllcap(*command, "--fast")
    cached = cache.read_text()
    assert status == 0 and "--fast is not used" in messages and cached.count('"confidence"') == 3
    assert ttllcap(*command)[0] == 0 and cache.read_text() == cached


def test_editing_goes_on_when_the_model_cannot_be_loaded(described, tmp_path):
    with open_review(described, model="broken") as review:
        work(review, lambda: load_captioner(tmp_path).captioner)
        answer = edit(Actions(review), 0, "mine")
        assert answer["changed"] == 1 and "you can go on editing" in answer["status"]["fault"]


def test_it_serves_only_the_folders_photos_and_takes_edits_only_from_its_page(described):
    save = {"id": 0, "seen": "A dog on a sofa.", "caption": "mine", "accepted": True}
    with open_review(described) as review, listen("127.0.0.1", 0) as listener, serve(review, listener) as url:
        origin = url.rsplit("/", 2)[0]
        with httpx.Client(base_url=url, trust_env=False) as client:

            def post(address, fields=save, origin=origin):
                return client.post(address, json=fields, headers={"Origin": origin} if origin else {}).status_code

            assert client.get("photos/2/large").headers["content-type"] == "image/jpeg"
            assert "default-src 'self'" in client.get("").headers["content-security-policy"]
            absent = ["photos/3/large", "photos/a.png/large", "photos/0/raw", "a.txt", "..%2Fapp.py"]
            absent += [f"{origin}/", f"{origin}/wrong/photos/0/small"]
            assert {client.get(address).status_code for address in absent} == {404}
            assert [post("actions/save", origin=other) for other in (None, "null", "http://other.test")] == [403] * 3
            assert post(f"{origin}/wrong/actions/save") == post("actions/_status", {}) == 404
            assert {post("actions/save", bad) for bad in ([], {}, save | {"id": -1}, save | {"caption": 1})} == {400}
            assert post("actions/save", save | {"caption": "x" * 2 * 10**6}) == 413
            assert accepted_captions(described) == {}
            with review.lock:
                assert post("actions/cancel", {"job": "any"}) == 200
            assert post("actions/save") == 200 and (described / "a.txt").read_text() == "mine\n"


def test_undoing_a_rows_first_caption_keeps_its_other_fields(folder):
    (path := folder / "metadata.jsonl").write_text('{"file_name": "a.png", "label": 3}\n')
    with reviewing(folder) as actions:
        edit(actions, 0, "one")
        actions.undo()
        assert captions(actions) == [None] * 3
        edit(actions, 0, "one")
        path.write_text(path.read_text().replace("3", "4"))
        actions.undo()
    assert json.loads(path.read_text()) == {"file_name": "a.png", "label": 4, "caption": None}


def test_a_sidecar_that_the_review_makes_hides_no_keyword_of_the_photo(folder):
    exiftool(folder / "a.png", "-overwrite_original", "-XMP:Subject=Ann", "-XMP:Description=Held")
    with reviewing(folder) as actions:
        assert captions(actions) == ["Held", None, None]
        edit(actions, 0, "Ann at home.")
        found = xmp_tags(folder / "a.png.xmp")
        assert (found["Description"], found["Subject"]) == ("Ann at home.", ["Ann"])
        assert actions.undo()["rows"][0]["caption"] == "Held" and not (folder / "a.png.xmp").exists()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.txt", "\ufeffold\r\n", "\ufeffnew\r\n"),
        ("a.txt", "old", "new"),
        ("c.csv", "n, file_name, caption\r\n007, a.png, old", "n, file_name, caption\r\n007, a.png, new"),
        ("c.csv", 'caption;file_name;n\n"old";a.png;"1"\n', 'caption;file_name;n\n"new";a.png;"1"\n'),
        ("c.tsv", "\ufefffile_name\tcaption\tn\na.png\told\t=1\n", "\ufefffile_name\tcaption\tn\na.png\tnew\t=1\n"),
        ("c.tsv", "a.png\told\t5 stars\r\n", "a.png\tnew\t5 stars\r\n"),
        *(
            (name, text.replace("TEXT", "old"), text.replace("TEXT", "new"))
            for name, text in (
                ("c.jsonl", '{"n":{"caption":1.50},"caption" : "TEXT","file_name":"a.png","x":"\\u00e9"}\r\n'),
                ("c.json", '[\r\n  {\r\n    "image_id": "a.png",\r\n    "caption": "TEXT"\r\n  } ,{"image_id":1}\r\n]'),
            )
        ),
    ],
)
def test_an_edit_changes_only_the_captions_bytes(folder, name, before, after):
    (path := folder / name).write_bytes(before.encode())
    path.chmod(0o640)
    with reviewing(folder, captions=None if name == "a.txt" else path) as actions:
        edit(actions, 0, "new")
    assert path.read_bytes() == after.encode() and path.stat().st_mode & 0o777 == 0o640


def test_undo_and_redo_restore_bytes_in_a_later_review_and_name_their_step(folder):
    write_sidecar(folder / "a.png.xmp", "A dog.", ["holiday"])
    states = [own_files(folder)]
    with reviewing(folder) as actions:
        edit(actions, 1, "Our dog.")
        states.append(own_files(folder))
        actions.replace([0, 1], "dog", "cat", True, False, True, False)
        states.append(own_files(folder))
    steps = [{"action": "edit", "count": 1, "name": "b.png"}, {"action": "replacement", "count": 2, "name": "a.png"}]
    for verb, step, state in (("undo", 1, 1), ("undo", 0, 0), ("redo", 0, 1), ("redo", 1, 2), ("undo", 1, 1)):
        with reviewing(folder) as actions:
            assert actions.rows([], [])["status"][verb] == getattr(actions, verb)()["step"] == steps[step]
        assert own_files(folder) == states[state]
    with reviewing(folder) as actions:
        assert edit(actions, 2, "Another step.")["status"]["redo"] is None


def test_a_preview_marks_the_words_and_reaches_every_change(described):
    with reviewing(described) as actions:
        preview = actions.replace([0, 1, 2], "dog", "beagle", False, False, False, True, start=1)
    assert preview["count"] == 2 and preview["changes"] == [
        {"id": 1, "name": "b.png", "before": "Hotdogs and a dog.", "after": "Hotbeagles and a beagle."}
        | {"removed": [[3, 6], [14, 17]], "added": [[3, 9], [17, 23]]}
    ]


def test_a_cancelled_replacement_leaves_every_file_as_it_was(described, monkeypatch):
    def replace_and_cancel(draft, destination, real=os.replace):
        real(draft, destination)
        actions.cancel("job")

    before = own_files(described)
    with reviewing(described) as actions:
        monkeypatch.setattr(os, "replace", replace_and_cancel)
        answer = actions.replace([0, 1, 2], "a", "one", True, False, False, False, job="job")
        assert (answer["cancelled"], answer["changed"], answer["refused"], answer["status"]["undo"]) == (
            True,
            0,
            0,
            None,
        )
        assert own_files(described) == before
        assert actions.replace([0, 1, 2], "a", "one", True, False, False, False, job="other")["changed"] == 3


def test_an_emptied_caption_is_not_accepted(described):
    with reviewing(described) as actions:
        edit(actions, 0, "mine")
        answer = edit(actions, 0, " ")
        assert (answer["rows"][0]["accepted"], answer["status"]["accepted"]) == (False, 0)
    assert (described / "a.txt").read_text() == "\n" and accepted_captions(described) == {}


@pytest.mark.parametrize("format", ["txt", "xmp"])
def test_nothing_is_written_for_a_photo_or_a_folder_that_was_renamed(folder, format):
    with reviewing(folder, format=format) as actions:
        (folder / "a.png").rename(folder / "z.png")
        shutil.copy(folder / "z.png", folder / "b.png")
        (folder / "trip").rename(folder / "holiday")
        before = contents(folder)
        assert all("renamed" in edit(actions, id, "mine")["reason"] for id in range(3))
        assert own_files(folder) == {name: before[name] for name in ("b.png", "z.png", "holiday/c.png")}
        folder.rename(folder.with_name("renamed"))
        assert "renamed" in edit(actions, 0, "mine")["reason"]
    assert not folder.exists()


def test_the_ratings_honour_a_ban_and_mark_doubtful_words(described, captioner):
    def rated(**settings):
        with open_review(described, model=str(settings)) as review:
            work(review, lambda: captioner.captioner.configured(**settings))
            return rows(Actions(review))[0]

    banned = rated()["tags"][0]
    assert banned not in rated(ban=banned)["tags"]
    row, vectors = rated(), captioner.captioner.encode([described / "a.png"])
    assert row["doubtful"] == list(map(list, captioner.captioner.rate(vectors, [row["caption"]])[0].doubtful_spans()))
