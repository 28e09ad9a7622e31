"""ExifTool writes the inputs and reads the sidecars back, so that no test trusts our own reader alone."""

import difflib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from outputs import exiftool
from outputs import xmp_tags as tags
from PIL import Image

from ttllcap_hf.library.photo_metadata import MAX_XMP_BYTES
from ttllcap_hf.library.xmp import edited, read_sidecar, shown
from ttllcap_hf.support.errors import FileError

AWKWARD = 'A <b>dog</b> &amp; ]]> </rdf:li> "café" 🐕\n=1+1'
DARKTABLE = """<?xml version="1.0" encoding="UTF-8"?>
<!-- <rdf:li> in a comment -->
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk='XMP Core 4.4.0-Exiv2'>
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""
    xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:darktable="http://darktable.sf.net/"
    xmlns:dc="http://purl.org/dc/elements/1.1/"
   xmp:Rating="4"
   darktable:history_end="2">
   <darktable:history>
    <rdf:Seq>
     <rdf:li
      darktable:operation="exposure"
      darktable:multi_name="a > b"/>
     <rdf:li darktable:operation="crop" darktable:params="gz12eJxj+/=="/>
    </rdf:Seq>
   </darktable:history>
   <dc:subject>
    <rdf:Bag>
     <rdf:li>Dog</rdf:li>
     <rdf:li>fête</rdf:li>
    </rdf:Bag>
   </dc:subject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>

"""


class Photo:
    def __init__(self, folder):
        self.path, self.sidecar = folder / "a.jpg", folder / "a.jpg.xmp"
        Image.new("RGB", (8, 8)).save(self.path)

    def holds(self, *assignments):
        exiftool(self.path, "-overwrite_original", *assignments)

    def owner_writes(self, *assignments):
        exiftool(self.sidecar, "-overwrite_original", *assignments)

    def edit(self, description=None, keywords=None, by_model=True):
        self.sidecar.write_bytes(edited(self.path, self.sidecar, description, keywords, by_model))

    def shown(self):
        return shown(self.path, self.sidecar)

    def tags(self):
        return tags(self.sidecar)


@pytest.fixture
def photo(tmp_path):
    return Photo(tmp_path)


def test_exiftool_reads_a_new_sidecar_as_text(photo):
    assert photo.shown() == (None, [], False, False)
    photo.edit(AWKWARD, ["dog", "R&D <x>"])
    found = photo.tags()
    assert found["Description"] == found["AltTextAccessibility"] == AWKWARD
    assert found["Subject"] == found["HierarchicalSubject"] == ["R&D <x>", "dog"]
    assert not found.keys() & {"Warning", "ImageDescription", "Keywords"}
    assert photo.shown() == read_sidecar(photo.sidecar) == (AWKWARD, ["dog", "R&D <x>"], True, True)
    assert edited(photo.path, photo.sidecar, AWKWARD, ["dog", "R&D <x>"], True) == photo.sidecar.read_bytes()


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"], include_characters="\n\r\t<&")).filter(str.strip))
def test_any_text_reads_back(tmp_path_factory, text):
    (photo := Photo(tmp_path_factory.mktemp("xmp"))).edit(text, [text])
    assert read_sidecar(photo.sidecar) == (text, [text.strip()], True, True)


def test_an_editors_history_and_keywords_are_kept(photo):
    photo.sidecar.write_text(DARKTABLE.replace("a > b", ""), "utf-8")  # ExifTool misreads that.
    before = photo.tags()
    photo.edit("A dog.", ["dog", "beach"])
    keywords = ["Dog", "beach", "fête"]
    added = {"Description": "A dog.", "Subject": keywords, "HierarchicalSubject": keywords}
    assert len(before["History"]) == 2 and photo.tags().items() >= (before | added).items()


@pytest.mark.parametrize(
    ("declared", "encoding", "mark", "newline"),
    [
        ("UTF-8", "utf-8", "", "\n"),
        ("UTF-8", "utf-8", "\ufeff", "\r\n"),
        ("UTF-16", "utf-16-le", "\ufeff", "\r\n"),
        ("UTF-16", "utf-16-be", "\ufeff", "\n"),
        ("ISO-8859-1", "latin-1", "", "\r"),
    ],
)
def test_an_edit_only_adds_lines_in_the_files_own_encoding(photo, declared, encoding, mark, newline):
    before = mark + DARKTABLE.replace("UTF-8", declared).replace("\n", newline)
    photo.sidecar.write_bytes(before.encode(encoding))
    photo.edit("Un café 🐕", ["beach"])
    after = photo.sidecar.read_bytes().decode(encoding)
    changes = difflib.SequenceMatcher(None, before.split(newline), after.split(newline)).get_opcodes()
    assert {change[0] for change in changes} == {"equal", "insert"}
    assert set(re.findall("\r\n?|\n", after)) == {newline}
    assert photo.shown() == ("Un café 🐕", ["Dog", "fête", "beach"], True, True)


def test_an_edit_reaches_the_copies_of_a_description_and_spares_translations(photo):
    same = ["-Description=Old", "-Description-en-US=Old", "-XMP-tiff:ImageDescription=Old", "-UserComment=Old"]
    photo.owner_writes(*same, "-Description-de=Alt", "-RegionName=Ann", "-GPSLatitude=51.5")
    before = photo.tags()
    photo.edit("New", by_model=False)
    changed = dict.fromkeys(["Description", "Description-en-US", "ImageDescription", "UserComment"], "New")
    assert photo.tags().items() >= (before | changed).items() and photo.shown() == ("New", [], False, False)
    photo.owner_writes("-UserComment=A note")
    photo.edit("", by_model=False)
    assert photo.shown().description is None
    assert photo.tags().items() >= {"Description-de": "Alt", "UserComment": "A note", "ImageDescription": ""}.items()


@pytest.mark.parametrize(
    "old",
    [
        '><dc:description><rdf:Alt><rdf:li xml:lang="de">Old</rdf:li></rdf:Alt></dc:description>',
        "><dc:description><rdf:Alt><rdf:li>Old</rdf:li></rdf:Alt></dc:description>",
        "><dc:description>Old</dc:description><dc:subject>Ann</dc:subject>",
        ' dc:description="Old">',
        ' xmlns:t="http://ns.adobe.com/tiff/1.0/" t:ImageDescription="Old">',
        ' xmlns:e="http://ns.adobe.com/exif/1.0/" e:UserComment="Old">',
    ],
)
def test_an_edit_reaches_the_description_in_any_form(photo, old):
    photo.sidecar.write_text(re.sub("(?s)>\n   <darktable:history>.*</dc:subject>", old, DARKTABLE))
    before = photo.shown()
    photo.edit("New", ["dog"])
    assert before.description == "Old" and b"Old" not in photo.sidecar.read_bytes()
    assert photo.tags()["Description"] == "New" and photo.shown().keywords == [*before.keywords, "dog"]


def test_the_models_keywords_are_replaced_and_the_owners_never(photo):
    photo.owner_writes("-Subject=Ann", "-Subject=Sofa", "-TagsList=People/Ann", "-HierarchicalSubject=People|Ann")
    photo.edit("A dog.", ["dog", "cat", "sofa", "gun"])
    photo.owner_writes("-HierarchicalSubject+=Pets|cat", "-Subject+=Rex")
    assert photo.shown()[2:] == (True, True)
    photo.edit(keywords=["dog", "rug"])
    found = photo.tags()
    assert found["Subject"] == ["Ann", "Rex", "Sofa", "cat", "dog", "rug"]
    assert found["HierarchicalSubject"] == ["People|Ann", "Pets|cat", "dog", "rug"]
    assert found["TagsList"] == ["People/Ann", "dog", "rug"]
    photo.edit(keywords=[])
    assert photo.shown() == ("A dog.", ["Ann", "Sofa", "cat", "Rex"], True, True)


def test_the_record_holds_in_the_form_that_darktable_gives_it(photo):
    record = (
        '\n    xmlns:ttllcap="urn:ttllcap:xmp:1/"\n   ttllcap:ModelDescription="A dog."\n   dc:description="A dog."'
    )
    photo.sidecar.write_text(DARKTABLE.replace("\n   xmp:Rating", f"{record}\n   xmp:Rating"), "utf-8")
    assert photo.shown().is_models
    photo.edit("Rex", by_model=False)
    assert photo.shown()[::2] == ("Rex", False)
    assert set(DARKTABLE.splitlines()) <= set(photo.sidecar.read_text("utf-8").splitlines())


def test_without_its_record_everything_is_the_owners(photo):
    photo.edit("A dog.", ["dog"])
    photo.sidecar.write_bytes(re.sub(rb"(?s)<(ttllcap:\w+).*?</\1>", b"", photo.sidecar.read_bytes()))
    assert photo.shown() == ("A dog.", ["dog"], False, False)
    photo.edit(keywords=["cat"])
    assert photo.shown().keywords == ["dog", "cat"]


@pytest.mark.parametrize("field", ["XMP-dc:Description", "XMP-tiff:ImageDescription"])
def test_a_description_that_a_manager_changed_is_not_the_models(photo, field):
    photo.holds("-EXIF:ImageDescription=SONY DSC")
    photo.edit("A dog.")
    photo.owner_writes(f"-{field}=Rex")
    assert photo.shown() == ("Rex", [], False, False)


@pytest.mark.parametrize(
    ("held", "flat", "tree"),
    [
        (["-XMP:Subject=Ann", "-XMP:Description=Mine"], ["Ann", "dog"], ["Ann", "dog"]),
        (["-IPTC:Keywords=Ann", "-IPTC:Caption-Abstract=Mine"], ["Ann", "dog"], ["Ann", "dog"]),
        (["-HierarchicalSubject=People|Ann", "-EXIF:ImageDescription=Mine"], ["Ann", "dog"], ["People|Ann", "dog"]),
    ],
)
def test_a_sidecar_with_only_a_rating_comes_to_hide_nothing(photo, held, flat, tree):
    photo.holds(*held)
    photo.owner_writes("-Rating=4")
    assert photo.shown() == ("Mine", ["Ann"], False, False) and read_sidecar(photo.sidecar).description is None
    photo.edit(keywords=["dog", "ann"])
    expected = {"Rating": 4, "Description": "Mine", "Subject": flat, "HierarchicalSubject": tree}
    assert photo.tags().items() >= expected.items()
    photo.edit(keywords=[])
    assert photo.shown() == ("Mine", ["Ann"], False, True)


def test_a_new_tree_keeps_what_immich_took_from_the_photo_and_a_removed_keyword_stays_away(photo):
    photo.holds("-HierarchicalSubject=People|Ann", "-XMP:Subject=Removed")
    photo.owner_writes("-Subject=Lake")
    photo.edit(keywords=["dog"])
    found = photo.tags()
    assert (found["Subject"], found["HierarchicalSubject"]) == (["Lake", "dog"], ["Lake", "People|Ann", "dog"])


def described(photo, text):
    exif = Image.Exif()
    exif.update({270: text, 271: "NIKON CORPORATION", 272: "D70"})
    Image.new("RGB", (8, 8)).save(photo.path, exif=exif)
    return photo.shown().description


def test_a_cameras_boilerplate_is_no_description(photo):
    boilerplate = ["OLYMPUS DIGITAL CAMERA   ", "SONY DSC", "KONICA MINOLTA DIGITAL CAMERA", "default", "   ", "", "-"]
    boilerplate += ["NIKON CORPORATION", "D70", "Nikon D70", "Exif_JPEG_PICTURE", "DCIM\\100MEDIA\\DJI_0001.JPG"]
    boilerplate += ["<Digimax S500 / Kenox S500>", "filter: 0; fileterIntensity: 0.0;", "KODAK Digital Still Camera"]
    boilerplate += ["GE DIGITAL CAMERA", "VIVITAR DIGITAL CAMERA", "DCF 1.0", "D70 Image"]
    assert [text for text in boilerplate if described(photo, text)] == []
    words = ["A digital camera", "My D70", "ND filter: 10 stops; tripod", "1998", "Default settings"]
    assert [described(photo, text) for text in words] == words


def test_boilerplate_hides_neither_the_caption_nor_the_owners_words(photo):
    photo.holds("-EXIF:ImageDescription=OLYMPUS DIGITAL CAMERA", "-XMP:Description=OLYMPUS DIGITAL CAMERA")
    photo.edit("A dog.")
    assert photo.tags().items() >= {"ImageDescription": "A dog.", "Description": "A dog."}.items()
    photo.sidecar.unlink()
    photo.holds("-IPTC:Caption-Abstract=Mine")
    photo.edit(keywords=["dog"])
    assert photo.tags()["Description"] == "Mine" == photo.shown().description


def test_a_removed_description_does_not_come_back_from_the_photo(photo):
    photo.holds("-EXIF:ImageDescription=Mine")
    photo.edit("", by_model=False)
    photo.edit(keywords=["dog"])
    assert photo.shown().description is None and photo.tags()["ImageDescription"] == ""


def test_alt_text_follows_the_description_within_its_limit(photo):
    photo.edit("A dog. " * 50)
    assert photo.tags()["AltTextAccessibility"] == ("A dog. " * 35).strip()
    photo.edit("dog, " * 60, by_model=False)
    assert photo.tags()["AltTextAccessibility"] == ("dog, " * 50).strip() + "…"


@pytest.mark.parametrize("place", ["holds", "owner_writes"])
def test_the_owners_alt_text_is_kept(photo, place):
    photo.owner_writes("-Rating=4")
    getattr(photo, place)("-AltTextAccessibility=Mine", "-XMP:Description=Mine")
    photo.edit("A dog.")
    assert photo.tags().items() >= {"AltTextAccessibility": "Mine", "Description": "A dog."}.items()


ENTITY = DARKTABLE.replace("<!--", '<!DOCTYPE x [<!ENTITY e "text">]><!--').replace("Dog", "&e;")


@pytest.mark.parametrize(
    "content",
    [DARKTABLE[:400], "my notes", "<html><p>A page</p></html>", ENTITY],
    ids=["cut", "text", "html", "entity"],
)
def test_a_damaged_sidecar_is_named(photo, content):
    photo.sidecar.write_text(content, "utf-8")
    for step in (photo.edit, photo.shown):
        with pytest.raises(FileError, match="a.jpg.xmp is damaged or not XMP"):
            step()


def test_an_empty_sidecar_is_a_new_one_and_a_huge_one_is_refused(photo):
    photo.holds("-XMP:Rating=4")
    photo.sidecar.touch()
    photo.edit("A dog.")
    assert photo.tags()["Rating"] == 4
    with photo.sidecar.open("wb") as file:
        file.truncate(MAX_XMP_BYTES + 1)
    with pytest.raises(FileError, match="limit of 64 MB"):
        read_sidecar(photo.sidecar)
