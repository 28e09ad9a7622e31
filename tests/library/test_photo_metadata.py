"""A new sidecar starts from all that the photo holds. ExifTool writes into the photos and reads the sidecars."""

import struct

import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from outputs import exiftool, xmp_tags
from PIL import Image, PngImagePlugin
from raw_files import write_dng

from ttllcap_hf.library.xmp import edited, read_sidecar, shown

PICTURE = Image.new("RGB", (16, 16))
XMP = ["-XMP:Rating=4", "-XMP:Label=Red", "-XMP:Title=Été", "-XMP:Title-de=Sommer", "-XMP:Subject=Ann"]
XMP += ["-XMP:Description=Mine", "-HierarchicalSubject=People|Ann", "-RegionName=Ann", "-XMP:GPSLatitude=51.5"]
EXIF = ["-EXIF:Artist=Zoë; Bo", "-EXIF:Copyright=© Zoë"]
FROM_EXIF = {"Creator": ["Zoë", "Bo"], "Rights": "© Zoë"}


def packet(properties, attributes=""):
    return f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
    <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:darktable="http://darktable.sf.net/"
    xmlns:crs="http://ns.adobe.com/camera-raw-settings/1.0/" {attributes}>{properties}</rdf:Description>
    </rdf:RDF></x:xmpmeta>""".encode()


def make(path, *assignments, **options):
    if path.suffix == ".dng":
        write_dng(path)
    elif path.suffix == ".heic":
        pillow_heif.from_pillow(PICTURE).save(path)
    else:
        PICTURE.save(path, **options)
    if assignments:
        exiftool(path, "-overwrite_original", *assignments)
    return path


def seeded(photo):
    (sidecar := photo.with_suffix(".xmp")).write_bytes(edited(photo, photo.with_suffix(".none"), None, None, True))
    return held(sidecar)


def held(path):
    return {
        name: value for name, value in xmp_tags(path).items() if name not in ("SourceFile", "XMPToolkit", "Checksum")
    }


@pytest.fixture(scope="module")
def jpeg(tmp_path_factory):
    """A photo, and what its sidecar should hold."""
    photo = make(tmp_path_factory.mktemp("held") / "a.jpg", *XMP, *EXIF)
    return photo, held(photo) | FROM_EXIF


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "heic", "avif", "dng", "gif"])
def test_the_whole_packet_is_carried(tmp_path, jpeg, suffix):
    expected = {name: value for name, value in jpeg[1].items() if suffix != "gif" or name not in FROM_EXIF}
    assert seeded(make(tmp_path / f"a.{suffix}", *XMP, *EXIF)) == expected and len(expected) >= 9


def box(kind, content):
    return struct.pack(">I4s", len(content) + 8, kind) + content


def raw_file(kind, jpeg):
    """The frame of a camera's file, around the metadata of a JPEG."""
    with Image.open(jpeg) as image:
        exif, xmp, content = image.info["exif"][6:], image.info["xmp"], jpeg.read_bytes()
    if kind == "raf":
        return (
            b"FUJIFILMCCD-RAW 0201".ljust(84, b"0") + struct.pack(">II", 148, len(content)).ljust(64, b"\0") + content
        )
    if kind == "cr3":
        canon = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48") + box(b"CMT1", exif)
        boxes = box(b"moov", box(b"uuid", canon)) + box(
            b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp
        )
        return box(b"ftyp", b"crx \0\0\0\1crx isom") + boxes
    if kind == "rw2":
        return b"IIU\0" + struct.pack("<IHHHIII", 8, 1, 0x2E, 7, len(content), 26, 0) + content
    tiff = make(jpeg.with_suffix(".tif"), *XMP, *EXIF).read_bytes()
    if kind == "mrw":
        return struct.pack(">4sI4sI", b"\0MRM", len(tiff) + 8, b"\0TTW", len(tiff)) + tiff
    return b"IIRO" + tiff[4:]


@pytest.mark.parametrize("kind", ["raf", "cr3", "rw2", "mrw", "orf"])
def test_other_raw_files(tmp_path, jpeg, kind):
    (photo := tmp_path / f"a.{kind}").write_bytes(raw_file(kind, jpeg[0]))
    assert held(photo)["Title"] == "Été" and seeded(photo) == jpeg[1]


def test_a_png_with_its_metadata_behind_the_pixels_or_in_imagemagicks_form(tmp_path):
    iptc = b"\x1c\x02\x19\x00\x03Ann"
    (chunks := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet("", 'xmp:Rating="4"').decode(), zip=True)
    chunks.add_text("Raw profile type iptc", f"\nIPTC profile\n{len(iptc):8}\n{iptc.hex()}\n", zip=True)
    content = (photo := make(tmp_path / "a.png", pnginfo=chunks)).read_bytes()
    pixels = content.index(b"IDAT") - 4
    photo.write_bytes(content[:33] + content[pixels:-12] + content[33:pixels] + content[-12:])
    assert seeded(photo) == {"Rating": 4, "Subject": ["Ann"], "HierarchicalSubject": ["Ann"]}


def test_extended_xmp_is_carried_without_its_depth_map(tmp_path):
    (depth := tmp_path / "depth").write_bytes(bytes(150_000))
    photo = make(tmp_path / "a.jpg", "-XMP:Rating=4", f"-XMP:Description={'word ' * 14_000}.", f"-DepthImage<={depth}")
    assert held(photo).keys() == {"Rating", "Description", "DepthImage", "HasExtendedXMP"}
    assert seeded(photo) == {"Rating": 4, "Description": "word " * 14_000 + "."}


def test_what_would_change_the_photo_from_a_sidecar_is_left_out(tmp_path):
    stale = ["-XMP:Orientation#=6", "-XMP:CreateDate=2020:01:01 10:00:00", "-XMP:Rating=4"]
    photo = make(tmp_path / "a.jpg", *stale)
    assert seeded(photo).keys() == {"Orientation", "CreateDate", "Rating"}
    exiftool(photo, "-overwrite_original", "-EXIF:Orientation#=1", "-EXIF:DateTimeOriginal=1998:07:04 10:00:00")
    assert seeded(photo) == {"Rating": 4}
    labels = "<darktable:colorlabels><rdf:Seq><rdf:li>2</rdf:li></rdf:Seq></darktable:colorlabels>"
    for applied, names in [("True", set()), ("False", {"Exposure2012", "AlreadyApplied"})]:
        edits = f'darktable:history_end="2" crs:Exposure2012="1" crs:AlreadyApplied="{applied}"'
        assert seeded(make(photo, xmp=packet(labels, edits))).keys() == {"Colorlabels", *names}


@pytest.mark.parametrize(
    ("suffix", "options", "word"),
    [
        ("jpg", ["-CodedCharacterSet=UTF8"], "Łódź"),
        ("jpg", ["-charset", "iptc=UTF8"], "Łódź"),
        ("jpg", ["-charset", "iptc=Latin2", "-CodedCharacterSet#=\x1b-B"], "Győr"),
        ("jpg", [], "Zoë’s"),
        ("tif", [], "Zoë’s"),
    ],
)
def test_iptc_in_its_character_sets(tmp_path, suffix, options, word):
    fields = ["Caption-Abstract", "Keywords", "By-line", "CopyrightNotice", "ObjectName", "City"]
    photo = make(tmp_path / f"a.{suffix}", *options[:2], *(f"-IPTC:{name}={word}" for name in fields))
    if options[2:]:
        exiftool(photo, "-overwrite_original", *options[2:])
    expected = dict.fromkeys(["Description", "Rights", "Title", "City"], word)
    assert seeded(photo) == expected | {name: [word] for name in ("Subject", "HierarchicalSubject", "Creator")}


def test_windows_tags(tmp_path):
    windows = ["-XPTitle=湖", "-XPComment=Łódź", "-XPAuthor=Zoë;Bo", "-XPKeywords=Ann; lake", "-EXIF:Rating=3"]
    expected = {"Title": "湖", "Description": "Łódź", "Creator": ["Zoë", "Bo"], "Rating": 3}
    keywords = {"Subject": ["Ann", "lake"], "HierarchicalSubject": ["Ann", "lake"]}
    assert seeded(make(tmp_path / "a.jpg", *windows)) == expected | keywords


@pytest.mark.parametrize("order", ["II", "MM"])
def test_a_comment_is_a_description_in_either_byte_order(tmp_path, order):
    photo = make(tmp_path / "a.jpg", "-ExifByteOrder=MM", f"-ExifUnicodeByteOrder={order}", "-EXIF:UserComment=Łódź")
    assert shown(photo, None).description == "Łódź"


def test_xmp_outranks_iptc_and_keywords_are_joined(tmp_path):
    iptc = ["-IPTC:Caption-Abstract=Old", "-IPTC:ObjectName=Old", "-IPTC:Keywords=Ann", "-IPTC:Keywords=lake"]
    found = seeded(make(tmp_path / "a.jpg", *XMP, *iptc))
    assert (found["Description"], found["Title"]) == ("Mine", "Été")
    assert (found["Subject"], found["HierarchicalSubject"]) == (["Ann", "lake"], ["People|Ann", "lake"])


def test_a_faulty_packet_gives_what_can_be_read_and_expands_no_entity(tmp_path):
    faulty = packet("<xmp:Rating>4</xmp:Rating><undeclared:a>b</undeclared:a><xmp:Label>Red</xmp:Label>") + b"\0\0junk"
    assert seeded(make(tmp_path / "a.jpg", xmp=faulty)) == {"Rating": 4, "Label": "Red"}
    assert (
        seeded(make(tmp_path / "a.jpg", xmp=b'<!DOCTYPE x [<!ENTITY e "4">]>' + packet("", 'xmp:Rating="&e;"'))) == {}
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.floats(0, 0.6), st.integers(0, 255)), max_size=6))
def test_any_damage_to_a_photo_leaves_a_sound_sidecar(jpeg, damage):
    content = bytearray(jpeg[0].read_bytes())
    for place, byte in damage:
        content[int(place * len(content))] = byte
    (photo := jpeg[0].with_name("damaged.jpg")).write_bytes(content)
    (sidecar := photo.with_suffix(".xmp")).unlink(missing_ok=True)
    sidecar.write_bytes(edited(photo, sidecar, "A dog.", ["dog"], True))
    assert read_sidecar(sidecar).description == "A dog." and "dog" in read_sidecar(sidecar).keywords
