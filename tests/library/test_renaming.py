"""A caption stays with its photo, whatever happens to the files."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from outputs import OUTPUTS, accepted_captions, exiftool, read_captions, xmp_tags
from PIL import Image

from ttllcap_hf import TTLLCapError

PHOTOS, MINE = Path("photos"), "Our daughter in the bath."
FORMATS = ["text", "csv", "coco", "metadata", "txt", "xmp", "html"]


@pytest.fixture
def reviewed(add_photos, write, accept):
    """Four captioned photos, of which the third's caption is a person's."""

    def prepare(format):
        add_photos("1.jpg", "2.jpg", "3.jpg", "4.jpg", format="JPEG", side=64)
        write(*OUTPUTS[format], text="was {name}")
        accept("3.jpg", MINE, None if format == "html" else format)

    return prepare


def cull_and_renumber(*suffixes):
    for suffix in suffixes:
        os.remove(f"photos/1{suffix}")
        for number in (2, 3, 4):
            os.rename(f"photos/{number}{suffix}", f"photos/{number - 1}{suffix}")


def of_present_photos(format):
    return {name: text for name, text in read_captions(format).items() if (PHOTOS / name).exists()}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("format", "along"), [*((each, ()) for each in FORMATS), ("txt", [".txt"]), ("xmp", [".jpg.xmp"])]
)
def test_after_a_cull_and_renumbering_each_photo_has_its_own_caption(reviewed, write, format, along, overwrite):
    reviewed(format)
    cull_and_renumber(".jpg", *along)
    asked = write(*OUTPUTS[format], overwrite=overwrite)
    expected = ["new", MINE, "new"] if overwrite else ["was 2.jpg", MINE, "was 4.jpg"]
    assert of_present_photos(format) == dict(zip(["1.jpg", "2.jpg", "3.jpg"], expected, strict=True))
    assert (overwrite or asked == []) and accepted_captions(PHOTOS) == {"2.jpg": MINE}
    assert write(*OUTPUTS[format]) == [] and not list(Path().rglob("*.replaced.txt"))


@pytest.mark.parametrize(("format", "along"), [("csv", ()), ("txt", ()), ("txt", [".txt"])])
def test_a_caption_that_was_typed_by_hand_since_the_last_run_moves_too(reviewed, write, format, along):
    reviewed(format)
    for file in [Path("out")] if format == "csv" else PHOTOS.glob("*.txt"):
        file.write_text(file.read_text().replace("was 2.jpg", "By hand"))
    cull_and_renumber(".jpg", *along)
    write(*OUTPUTS[format])
    assert of_present_photos(format) == {"1.jpg": "By hand", "2.jpg": MINE, "3.jpg": "was 4.jpg"}


def test_a_row_takes_its_other_columns_along_and_a_culled_photos_row_is_saved(add_photos, write):
    add_photos("1.jpg", "2.jpg", "3.jpg", "4.jpg")
    rows = [f"{number}.jpg,number {number},{number} stars\r\n" for number in (1, 2, 3, 4)]
    Path("out").write_text("file_name,caption,stars\r\n" + "".join(rows), newline="")
    write("csv", "out")
    cull_and_renumber(".jpg")
    assert write("csv", "out") == []
    rows = [f"{number - 1}.jpg,number {number},{number} stars\r\n" for number in (2, 3, 4)]
    assert Path("out").read_bytes().decode() == "file_name,caption,stars\r\n" + "".join(rows)
    assert "number 1,1 stars" in Path(".ttllcap.out.replaced.txt").read_text()


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_a_new_photo_inherits_nothing_and_the_old_one_gets_its_words_back(
    reviewed, add_photos, write, format, overwrite
):
    reviewed(format)
    os.rename("photos/3.jpg", "bin.jpg")
    add_photos("3.jpg", "4.jpg", format="JPEG", side=64)
    write(*OUTPUTS[format], overwrite=overwrite)
    assert read_captions(format).items() >= {"3.jpg": "new", "4.jpg": "new"}.items()
    assert [saved.read_text() for saved in Path().rglob("*.replaced.txt")] == [f"3.jpg\t{MINE}\n"] * (format != "html")
    os.rename("bin.jpg", "photos/5.jpg")
    write(*OUTPUTS[format])
    assert read_captions(format)["5.jpg"] == MINE


def test_a_review_shows_each_photo_its_own_caption_and_undoes_under_the_new_name(reviewed, accept):
    reviewed("txt")
    cull_and_renumber(".jpg")
    assert accept(None, None, "txt")["rows"][0]["name"] == "2.jpg"
    assert of_present_photos("txt") == {"1.jpg": "was 2.jpg", "2.jpg": "was 3.jpg", "3.jpg": "was 4.jpg"}


def test_a_moved_photo_and_a_moved_library_keep_their_words(reviewed, write):
    reviewed("txt")
    os.renames("photos/3.jpg", "photos/best/bath.jpg")
    shutil.copytree("photos", "elsewhere")
    assert write("txt", paths=["elsewhere"], overwrite=True) == ["1.jpg", "2.jpg", "4.jpg"]
    assert Path("elsewhere/best/bath.txt").read_text() == f"{MINE}\n"


def test_the_models_keywords_follow_the_photo_and_a_sidecars_rating_is_left(add_photos, write):
    for name, tag in (("a.jpg", "cat"), ("b.jpg", "dog")):
        add_photos(name)
        write("xmp", text=tag, tags=[tag])
    exiftool("photos/a.jpg.xmp", "-overwrite_original", "-Rating=5")
    for old, new in ("ax", "ba", "xb"):
        os.rename(f"photos/{old}.jpg", f"photos/{new}.jpg")
    assert write("xmp") == []
    assert xmp_tags("photos/a.jpg.xmp").items() >= {"Description": "dog", "Subject": ["dog"], "Rating": 5}.items()


@pytest.mark.parametrize("format", ["csv", "txt"])
def test_copies_share_an_acceptance_until_each_has_its_own(reviewed, write, accept, format):
    reviewed(format)
    shutil.copy("photos/3.jpg", "photos/copy.jpg")
    assert write(*OUTPUTS[format]) == [] and read_captions(format)["copy.jpg"] == MINE
    accept("copy.jpg", "The copy's.", format)
    write(*OUTPUTS[format], overwrite=True)
    assert read_captions(format).items() >= {"3.jpg": MINE, "copy.jpg": "The copy's."}.items()


@pytest.mark.parametrize("is_renamed", [False, True])
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
def test_an_acceptance_outlasts_new_metadata_in_the_photo(add_photos, write, accept, format, is_renamed):
    suffix = {"JPEG": "jpg", "HEIF": "heic"}.get(format, format.lower())
    add_photos(f"a.{suffix}", f"b.{suffix}", format=format, side=64)
    accept(f"a.{suffix}", MINE, "txt")
    before = Path(f"photos/a.{suffix}").read_bytes()
    exiftool(f"photos/a.{suffix}", "-overwrite_original", "-Rating=4", "-Artist=Ann", "-Orientation#=6")
    assert Path(f"photos/a.{suffix}").read_bytes() != before
    stem = "z" if is_renamed else "a"
    os.rename(f"photos/a.{suffix}", f"photos/{stem}.{suffix}")
    assert write("txt", overwrite=True) == [f"b.{suffix}"] and Path(f"photos/{stem}.txt").read_text() == f"{MINE}\n"


def test_words_outlast_resizing_retouching_and_damage(reviewed, add_photos, write):
    reviewed("txt")
    Path("photos/1.txt").write_text("By hand")
    write("txt")
    add_photos("1.jpg")  # Without a review, nothing tells a retouched photo from another.
    Path("photos/2.jpg").write_bytes(b"")
    Image.open("photos/3.jpg").resize((45, 45)).save("photos/3.jpg", quality=80)
    assert write("txt") == [] and accepted_captions(PHOTOS) == {"3.jpg": MINE}
    assert read_captions("txt") == {"1.jpg": "By hand", "2.jpg": "was 2.jpg", "3.jpg": MINE, "4.jpg": "was 4.jpg"}


@pytest.mark.parametrize("format", ["csv", "txt", "xmp", "html"])
def test_a_rerun_opens_no_photo_that_is_unchanged(reviewed, write, format):
    reviewed(format)
    opened, is_listening = [], True
    sys.addaudithook(lambda event, details: is_listening and event == "open" and opened.append(str(details[0])))
    write(*OUTPUTS[format])
    is_listening = False
    assert opened and not [path for path in opened if path.endswith(".jpg")]


@pytest.mark.parametrize(("format", "suffix"), [("txt", ".txt"), ("xmp", ".jpg.xmp")])
def test_a_sidecar_that_has_moved_leaves_no_copy_behind(reviewed, write, format, suffix):
    reviewed(format)
    os.rename("photos/3.jpg", "photos/bath.jpg")
    write(format)
    assert sorted(path.name for path in PHOTOS.glob(f"*{suffix}")) == [f"{stem}{suffix}" for stem in (1, 2, 4, "bath")]


def test_a_sidecar_stays_behind_for_another_photo_of_its_name(reviewed, add_photos, write):
    reviewed("txt")
    os.rename("photos/3.jpg", "photos/bath.jpg")
    add_photos("3.nef")
    write("txt", exclude=["*.nef"])
    assert Path("photos/3.txt").read_text() == Path("photos/bath.txt").read_text() == f"{MINE}\n"


def test_a_new_photo_does_not_inherit_what_was_typed_for_one_that_is_still_there(add_photos, write):
    add_photos("1.jpg")
    Path("photos/1.txt").write_text(MINE)
    write("txt")
    os.rename("photos/1.jpg", "photos/2.jpg"), shutil.copy("photos/1.txt", "photos/2.txt")
    write("txt")
    add_photos("1.jpg")
    write("txt")
    assert read_captions("txt") == {"1.jpg": "new", "2.jpg": MINE}


def test_an_empty_sidecar_follows_its_photo_too(reviewed, write):
    reviewed("txt")
    Path("photos/2.txt").write_text("")
    write("txt")
    cull_and_renumber(".jpg")
    assert write("txt") == [] and read_captions("txt") == {"1.jpg": "", "2.jpg": MINE, "3.jpg": "was 4.jpg"}


@pytest.mark.parametrize("format", ["csv", "txt"])
def test_words_outlast_a_conversion_to_another_kind_of_photo(reviewed, write, format):
    reviewed(format)
    Image.open("photos/3.jpg").resize((45, 45)).save("photos/3.png")
    os.remove("photos/3.jpg")
    assert "3.png" not in write(*OUTPUTS[format], overwrite=True) and MINE in read_captions(format).values()


def test_what_a_sidecar_copied_from_one_photo_is_not_shown_for_another(add_photos, write, accept):
    add_photos("1.jpg", "2.jpg", "3.jpg", "4.jpg", format="JPEG", side=64)
    for number in (1, 2, 3, 4):
        exiftool(f"photos/{number}.jpg", "-overwrite_original", f"-XMP:Rating={number}", f"-XMP:Subject=n{number}")
    write("xmp", text="the same", tags=["dog"])
    accept("3.jpg", MINE, "xmp")
    cull_and_renumber(".jpg")
    add_photos("4.jpg", format="JPEG")
    assert write("xmp", tags=["cat"]) == ["4.jpg"] and write("xmp") == []
    found = [xmp_tags(f"photos/{number}.jpg.xmp") for number in (1, 2, 3, 4)]
    assert [(each.get("Rating"), each["Subject"], each["Description"]) for each in found] == [
        (2, ["dog", "n2"], "the same"),
        (3, ["dog", "n3"], MINE),
        (4, ["dog", "n4"], "the same"),
        (None, ["cat"], "new"),
    ]


def test_a_file_is_not_continued_with_another_folder_that_has_the_same_names(add_photos, write):
    add_photos("1.jpg", "../other/1.jpg")
    write("csv", "out", text="first")
    with pytest.raises(TTLLCapError, match="another folder"):
        write("csv", "out", paths=["other"])
    assert read_captions("csv") == {"1.jpg": "first"} and write("csv", "out", paths=["other"], overwrite=True)
    assert write("csv", "out", paths=["other"]) == []


def test_metadata_keeps_no_row_that_datasets_could_not_open(reviewed, write):
    reviewed("metadata")
    os.remove("photos/1.jpg"), os.remove("photos/3.jpg")
    with pytest.warns(UserWarning, match="4.jpg"):
        write("metadata", exclude=["4.jpg"])
    assert read_captions("metadata") == {"2.jpg": "was 2.jpg", "4.jpg": "was 4.jpg"}
    assert MINE in next(PHOTOS.glob("*.replaced.txt")).read_text()


@pytest.mark.parametrize("format", ["txt", "xmp"])
def test_a_folder_that_was_captioned_with_another_knows_its_captions_alone(add_photos, write, format):
    add_photos("1.jpg", "2.jpg", "3.jpg", "4.jpg", "../other/9.jpg")
    write(format, paths=["other", "photos"], text="was {name}")
    cull_and_renumber(".jpg")
    assert write(format) == [] and of_present_photos(format)["1.jpg"] == "was photos/2.jpg"
    assert "was photos" not in Path("other/.ttllcap/history.jsonl").read_text()


def test_rows_follow_their_photos_in_a_folder_that_has_moved_too(reviewed, write):
    reviewed("csv")
    cull_and_renumber(".jpg")
    os.rename("photos", "moved")
    assert write("csv", "out", paths=["moved"]) == []
    assert read_captions("csv").items() >= {"1.jpg": "was 2.jpg", "2.jpg": MINE, "3.jpg": "was 4.jpg"}.items()


def test_overwrite_saves_a_persons_row_for_a_photo_that_is_left_out(reviewed, write):
    reviewed("csv")
    Path("out").write_text(Path("out").read_text().replace("was 2.jpg", "By hand"))
    write("csv", "out", overwrite=True, exclude=["[12].jpg"])
    assert Path(".ttllcap.out.replaced.txt").read_text() == "2.jpg\tBy hand\n"
