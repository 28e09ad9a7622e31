import json
import os
from pathlib import Path

import pytest

from ttllcap_hf.library.entry import Entry
from ttllcap_hf.library.outputs import choose_output
from ttllcap_hf.library.run import find_photos
from ttllcap_hf.support.errors import TTLLCapError


@pytest.fixture
def stop(add_photos, write):
    add_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg")

    def run(*arguments, after=2, **options):
        with pytest.raises(KeyboardInterrupt):
            write(*arguments, text="early", stop_after=after, **options)

    return run


def test_a_torn_line_costs_one_caption(stop, write, caplog):
    stop("text", "out")
    assert "out.partial; repeat the command" in caplog.text and not Path("out").exists()
    os.truncate("out.partial", os.path.getsize("out.partial") - 4)
    stop("text", "out")
    assert write("text", "out") == ["d.jpg"] and sorted(os.listdir()) == ["out", "photos"]
    assert Path("out").read_text() == "a.jpg\tearly\nb.jpg\tearly\nc.jpg\tearly\nd.jpg\tnew\n"


@pytest.mark.parametrize("overwrite", [False, True])
def test_other_files_with_the_journals_name_are_left_alone(stop, write, overwrite):
    Path("out.partial").write_text("a.jpg\tmine\n")
    Path("out.partial1").touch()
    stop("text", "out", overwrite=overwrite)
    Path("out.partial1").unlink()
    assert write("text", "out", overwrite=overwrite) == ["c.jpg", "d.jpg"]
    assert sorted(os.listdir()) == ["out", "out.partial", "photos"]
    assert Path("out.partial").read_text() == "a.jpg\tmine\n"


@pytest.mark.parametrize("output", [("text", "out"), ("html", "out")])
def test_a_released_journal_is_continued(stop, write, output):
    lines = [{"ttllcap_journal": 1, "flags": {"k": 2}}, [os.path.abspath("photos/a.jpg"), "early"]]
    Path("out.partial").write_text("\n".join(map(json.dumps, lines)))
    assert write(*output, k=2) == ["b.jpg", "c.jpg", "d.jpg"] and Path("out").read_text().count("early") == 1


@pytest.mark.parametrize("output", [("csv", "out"), ("html", "out"), ("txt",), ("xmp",), ("metadata",)])
def test_a_stopped_overwrite_continues_too(stop, write, output, windows_rules):
    write(*output, text="old")
    stop(*output, overwrite=True)
    assert write(*output, overwrite=True) == ["c.jpg", "d.jpg"]
    assert len(write(*output, overwrite=True)) == 4


def test_other_settings_do_not_continue_a_run(stop, write):
    stop("text", "out", k=2)
    with pytest.raises(TTLLCapError, match="differs in '--k'"):
        write("text", "out", k=3)
    assert len(write("text", "out", k=3, overwrite=True)) == 4 and "early" not in Path("out").read_text()


def test_a_caption_typed_during_the_run_is_kept(add_photos):
    add_photos("a.jpg", "b.jpg")
    outputs = [choose_output("text", ["photos"], Path("out"), {}), choose_output("txt", ["photos"], None, {})]
    pending = [output.pending(find_photos(["photos"], print)) for output in outputs]
    Path("out").write_text("b.jpg\tmine\n")
    Path("photos/b.txt").write_text("mine")
    for output, photos in zip(outputs, pending, strict=True):
        output.add([(photo, Entry("new")) for photo in photos])
        output.finish()
    assert Path("out").read_text() == "b.jpg\tmine\na.jpg\tnew\n" and Path("photos/b.txt").read_text() == "mine"


def test_a_run_on_fewer_photos_keeps_the_stopped_runs_other_captions(stop, write):
    stop("text", "out", after=3)
    Path("photos/b.jpg").rename("b.jpg")
    assert write("text", "out") == ["d.jpg"]
    Path("b.jpg").rename("photos/b.jpg")
    assert write("text", "out") == [] and "b.jpg\tearly" in Path("out").read_text() and not Path("out.partial").exists()


def test_a_folder_that_cannot_be_listed_is_named_and_skipped(add_photos, write, monkeypatch, caplog):
    def scandir(path, real=os.scandir):  # Permissions do not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    add_photos("locked/a.jpg", "z.jpg")
    Path("photos/loop").symlink_to("loop")
    monkeypatch.setattr(os, "scandir", scandir)
    assert write("text", "out", status=1) == ["z.jpg"] and "locked can't be listed" in caplog.text


def test_overwriting_a_linked_sidecar_spares_what_it_points_to(add_photos, write):
    add_photos("a.jpg")
    Path("notes.md").write_text("mine")
    Path("photos/a.txt").symlink_to("../notes.md")
    write("txt", overwrite=True)
    assert (Path("notes.md").read_text(), Path("photos/a.txt").read_text()) == ("mine", "new\n")
