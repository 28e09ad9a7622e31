from pathlib import Path

import pytest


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
