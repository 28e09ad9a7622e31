from pathlib import Path

import pytest

from ttllcap_hf.photos.search import PhotoFilter, find_images

PHOTOS = ["2024/[old]/c.jpg", "2024/b_edit.JPG", "2024/private/d.jpg", "a.jpg", "e\u0301te\u0301/e.jpg", "trash/f.jpg"]


@pytest.fixture
def search(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*others, exclude=(), paths=("lib",)):
        for name in (*PHOTOS, *others):
            Path("lib", name).parent.mkdir(parents=True, exist_ok=True)
            Path("lib", name).touch()
        photo_filter = PhotoFilter(exclude)
        return [name for _, name in find_images(paths, None, photo_filter)], photo_filter

    return run


def test_a_nas_and_an_apps_folders_are_passed_over_and_all_is_counted(search):
    folders = ["2024/@eaDir/a.jpg", "#recycle", "$RECYCLE.BIN/S-1", "$Recycle.Bin", "@Recycle", "My Previews.lrdata"]
    files = ["a.MOV", "2024/b.mov", "c.psd", "README", ".dtrash/a.jpg", "a.txt", "a.jpg.xmp", ".ttllcap/history.jsonl"]
    names, photo_filter = search(*(f"{folder}/thumb.jpg" for folder in folders), *files)
    assert names == PHOTOS
    assert photo_filter.passed_over() == "6 thumbnail or bin folders, 1 hidden, 2 .mov, 1 .psd, 1 other file"
    assert search(paths=["lib/#recycle"])[0] == ["thumb.jpg"]


def test_the_count_stays_one_line(search):
    line = search(*(f"a.{number}" for number in range(100)), "a.x\ny")[1].passed_over()
    assert line.endswith(", 93 other files") and len(line) < 100


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        *((spelling, "d") for spelling in ("private", "Private/", "2024\\private", "./lib/2024/private", "/2024/p*")),
        *((spelling, "d") for spelling in ("**/private/**", "2024/private/*")),
        ("*_edit.jpg", "b"),
        ("[old]", "c"),
        ("été", "e"),
        ("2024", "bcd"),
        ("lib", "abcdef"),
        ("priv", ""),
    ],
)
def test_exclude_takes_names_and_paths(search, pattern, gone):
    names, photo_filter = search(exclude=[pattern])
    assert names == [name for name in PHOTOS if Path(name).name[0] not in gone]
    assert photo_filter.passed_over() == ("1 by --exclude" if gone else "")
    assert photo_filter.unused_patterns == ([] if gone else [pattern])


def test_exclude_applies_to_what_a_shell_names(search):
    assert search(exclude=["a.*", "2024"], paths=["lib/a.jpg", "lib/2024/", "lib/trash"])[0] == ["lib/trash/f.jpg"]


def test_a_trainers_masks_are_passed_over_and_counted(search):
    names, photo_filter = search("a-masklabel.png", "2024/b_edit-MaskLabel1.PNG")
    assert (names, photo_filter.passed_over()) == (PHOTOS, "2 masks")
