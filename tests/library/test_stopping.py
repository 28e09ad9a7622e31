import os
from pathlib import Path

import pytest
from outputs import OUTPUTS, read_captions

from ttllcap_hf.support.errors import TTLLCapError

LOG = ".ttllcap.out.log"


@pytest.fixture
def stop(add_photos, write):
    add_photos("a.jpg", "b.jpg", "c.jpg", "d.jpg")

    def run(*arguments, after=2, **options):
        with pytest.raises(KeyboardInterrupt):
            write(*arguments, text="early {name}", stop_after=after, **options)

    return run


def test_a_torn_line_costs_one_caption(stop, write, caplog):
    stop("text", "out")
    assert "repeat the command" in caplog.text and not Path("out").exists()
    os.truncate(LOG, os.path.getsize(LOG) - 4)
    stop("text", "out")
    assert write("text", "out") == ["d.jpg"] and sorted(os.listdir()) == [LOG, "out", "photos"]
    assert list(read_captions("text").values()) == ["early a.jpg", "early b.jpg", "early c.jpg", "new"]


@pytest.mark.parametrize("format", ["csv", "html", "txt", "xmp", "metadata"])
def test_a_stopped_overwrite_continues_too(stop, write, format, windows_rules):
    write(*OUTPUTS[format], text="old")
    stop(*OUTPUTS[format], overwrite=True)
    assert write(*OUTPUTS[format], overwrite=True) == ["c.jpg", "d.jpg"]
    assert len(write(*OUTPUTS[format], overwrite=True)) == 4


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("format", ["csv", "html", "txt"])
def test_a_resumed_run_notices_a_swapped_and_a_renamed_photo(stop, write, add_photos, format, overwrite):
    stop(*OUTPUTS[format], overwrite=overwrite)
    add_photos("a.jpg")
    Path("photos/b.jpg").rename("photos/z.jpg")
    assert write(*OUTPUTS[format], overwrite=overwrite) == ["a.jpg", "c.jpg", "d.jpg"]
    assert read_captions(format).items() >= {"a.jpg": "new", "z.jpg": "early b.jpg"}.items()


def test_other_settings_do_not_continue_a_run(stop, write):
    stop("text", "out", k=2)
    with pytest.raises(TTLLCapError, match="differs in '--k'"):
        write("text", "out", k=3)
    assert len(write("text", "out", k=3, overwrite=True)) == 4 and "early" not in Path("out").read_text()


def test_a_finished_runs_details_leave_its_log(stop, write):
    stop(None, "out", details=True)
    assert "retrieved" in Path(LOG).read_text()
    write(None, "out", details=True)
    assert "retrieved" not in Path(LOG).read_text() and Path("out").read_text().count("retrieved") == 4


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_caption_typed_during_the_run_is_kept(add_photos, write, overwrite):
    add_photos("a.jpg", "b.jpg")
    write("text", "out", overwrite=overwrite, meanwhile=lambda: Path("out").write_text("b.jpg\tmine\n"))
    write("txt", overwrite=overwrite, meanwhile=lambda: Path("photos/b.txt").write_text("mine"))
    assert read_captions("text") == read_captions("txt") == {"a.jpg": "new", "b.jpg": "mine"}


def test_a_folder_that_cannot_be_listed_is_named_and_skipped(add_photos, write, monkeypatch, caplog):
    def scandir(path, real=os.scandir):  # Permissions do not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    add_photos("locked/a.jpg", "z.jpg")
    Path("photos/loop").symlink_to("loop")
    monkeypatch.setattr(os, "scandir", scandir)
    assert write("text", "out", status=1) == ["z.jpg"] and "locked can't be listed" in caplog.text
