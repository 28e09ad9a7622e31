import errno
import os
from pathlib import Path

import pytest

from ttllcap_hf import TTLLCapError


def sidecars():
    return {path.name: path.read_text().strip() for path in Path("photos").glob("*.txt") if path.is_file()}


def test_existing_sidecars_are_replaced_only_when_asked(add_photos, write):
    add_photos("a.jpg", "b.c.jpg", "empty.jpg")
    Path("photos/a.txt").write_text("mine")
    Path("photos/empty.txt").touch()
    assert write("txt") == ["b.c.jpg"] and sidecars() == {"a.txt": "mine", "b.c.txt": "new", "empty.txt": ""}
    write("txt", text="again", overwrite=True)
    assert set(sidecars().values()) == {"again"}


@pytest.mark.parametrize(
    "names", [("a.jpg", "a.png"), ("A.jpg", "a.png"), ("a.JPG", "a.jpg"), ("é.jpg", "e\u0301.png")]
)
def test_twins_get_a_sidecar_each_even_when_named_one_by_one(add_photos, write, names):
    add_photos(*names)
    for name in names:
        with pytest.warns(UserWarning, match="would share a sidecar"):
            write("txt", text=name, paths=[f"photos/{name}"])
    assert sidecars() == {f"{name}.txt": name for name in names} and write("txt") == []
    Path("photos", names[1]).unlink()
    assert write("txt") == []


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("a.png", "a.jpg", {"a.txt": "first", "a.jpg.txt": "new", "a.png.txt": "new"}),
        ("a.jpg.webp", "a.jpg", {"a.jpg.txt": "first", "a.txt": "new", "a.jpg.webp.txt": "new"}),
    ],
)
@pytest.mark.parametrize("overwrite", [False, True])
def test_a_twin_that_comes_later_does_not_inherit_a_caption(add_photos, write, first, second, expected, overwrite):
    add_photos(first)
    write("txt", text="first")
    add_photos(second)
    with pytest.warns(UserWarning) as caught:
        write("txt", overwrite=overwrite)
    assert sidecars() == expected and ".txt' could describe several photos" in str(caught[-1].message)
    assert write("txt") == []


def test_a_caption_that_was_emptied_in_the_review_stays_empty_until_overwrite(add_photos, write, accept):
    add_photos("a.jpg")
    write("txt")
    accept("a.jpg", "", "txt")
    assert write("txt") == [] and sidecars() == {"a.txt": ""} and write("txt", overwrite=True) == ["a.jpg"]


def test_a_photo_named_twice_or_beside_its_sidecar_is_no_twin(add_photos, write):
    add_photos("a.jpg")
    assert write("txt", paths=["photos", "./photos/a.jpg"]) == ["photos/a.jpg"]
    assert write("txt", paths=["photos/a.jpg", "photos/a.txt"], status=1) == [] and sidecars() == {"a.txt": "new"}


def test_a_sidecar_that_cannot_be_written_is_named_and_the_rest_are_done(add_photos, write, caplog):
    add_photos("a.jpg", "b.jpg", f"{'c' * 251}.png", f"{'c' * 251}.jpg")
    Path("photos/a.txt").mkdir()
    with pytest.warns(UserWarning, match="would share"):
        write("txt", overwrite=True, status=1)
    err = caplog.text
    assert sidecars() == {"b.txt": "new"} and "is a folder" in err and "too long" in err and "Skipped 3 of 4" in err


def test_overwriting_keeps_a_sidecars_form_and_spares_what_a_link_points_to(add_photos, write):
    add_photos("a.jpg", "b.jpg")
    Path("notes.md").write_text("mine")
    Path("photos/a.txt").symlink_to("../notes.md")
    Path("photos/b.txt").write_bytes(b"\xef\xbb\xbfold\r\n")
    Path("photos/b.txt").chmod(0o640)
    write("txt", overwrite=True)
    assert (Path("notes.md").read_text(), Path("photos/a.txt").read_text()) == ("mine", "new\n")
    assert Path("photos/b.txt").read_bytes() == b"\xef\xbb\xbfnew\r\n"
    assert Path("photos/b.txt").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("format", ["txt", "xmp"])
def test_a_full_disk_is_named_and_stops_the_run(add_photos, write, monkeypatch, caplog, format):
    def replace(draft, destination, real=os.replace):
        if str(destination).endswith(format):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(draft, destination)

    add_photos("a.jpg", "b.jpg")
    with monkeypatch.context() as patch, pytest.raises(TTLLCapError, match="No space left on device"):
        patch.setattr(os, "replace", replace)
        write(format)
    assert "can't have its sidecar" not in caplog.text
    assert write(format) == ["b.jpg"] and len(list(Path("photos").glob(f"*.{format}"))) == 2
