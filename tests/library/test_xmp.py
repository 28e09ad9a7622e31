"""Sidecars are written and read back by exiftool, so that no test trusts our own reader alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from outputs import exiftool
from outputs import xmp_tags as tags

from ttllcap_hf.corpora.xmp_fields import MAX_BYTES, read_xmp
from ttllcap_hf.library import xmp
from ttllcap_hf.support.errors import FileError

AWKWARD = 'A <b>dog</b> &amp; ]]> </rdf:li> "café" 🐕\n=1+1'
DARKTABLE = """<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:darktable="http://darktable.sf.net/"
    xmlns:dc="http://purl.org/dc/elements/1.1/" xmp:Rating="4" darktable:history_end="2">
   <darktable:history><rdf:Seq>
     <rdf:li darktable:num="0" darktable:operation="exposure" darktable:params="00ff" darktable:multi_name=""/>
     <rdf:li darktable:num="1" darktable:operation="crop" darktable:params="gz12eJxj+/=="/>
   </rdf:Seq></darktable:history>
   <dc:subject><rdf:Bag><rdf:li>Dog</rdf:li><rdf:li>holiday</rdf:li></rdf:Bag></dc:subject>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


def test_exiftool_reads_a_new_sidecar_as_text(tmp_path):
    xmp.write_sidecar(sidecar := tmp_path / "a.jpg.xmp", AWKWARD, ["dog", "R&D <x>"])
    found = tags(sidecar)
    assert found["Description"] == AWKWARD == read_xmp(sidecar).description and "Warning" not in found
    assert found["Subject"] == found["HierarchicalSubject"] == ["R&D <x>", "dog"] == read_xmp(sidecar).keywords


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_editors_history_and_keywords_are_kept(tmp_path, encoding):
    (sidecar := tmp_path / "a.nef.xmp").write_text(DARKTABLE, encoding, newline="\r\n")
    before = tags(sidecar)
    assert read_xmp(sidecar).description is None and len(before["History"]) == 2
    xmp.write_sidecar(sidecar, "A dog.", ["dog", "beach"])
    keywords = ["Dog", "beach", "holiday"]
    assert tags(sidecar) == before | {"Description": "A dog.", "Subject": keywords, "HierarchicalSubject": keywords}


def test_other_languages_and_trees_of_keywords_are_kept(tmp_path):
    described = ["-Description=Old", "-Description-de=Alt", "-XMP-tiff:ImageDescription=Old", "-UserComment=Mine"]
    trees = ["-Subject=Ann", "-TagsList=People/Ann", "-HierarchicalSubject=People|Ann"]
    exiftool(sidecar := tmp_path / "a.xmp", *described, *trees, "-RegionName=Ann", "-GPSLatitude=51.5")
    before = tags(sidecar)
    xmp.write_sidecar(sidecar, None, ["dog"])
    before |= {"Subject": ["Ann", "dog"], "TagsList": ["People/Ann", "dog"]}
    before |= {"HierarchicalSubject": ["People|Ann", "dog"]}
    assert tags(sidecar) == before
    xmp.write_sidecar(sidecar, "New")
    assert tags(sidecar) == before | {"Description": "New", "ImageDescription": "New"}
    xmp.write_sidecar(sidecar, "")
    assert read_xmp(sidecar).description is None and tags(sidecar)["Description-de"] == "Alt"


@pytest.mark.parametrize("content", [DARKTABLE[:400], "my notes", "<html><p>A page</p></html>"])
def test_a_damaged_sidecar_is_named_and_left_alone(tmp_path, content):
    (sidecar := tmp_path / "a.xmp").write_text(content)
    with pytest.raises(FileError, match="a.xmp is damaged or not XMP"):
        xmp.write_sidecar(sidecar, "A dog.")
    with pytest.raises(FileError, match="a.xmp is damaged or not XMP"):
        read_xmp(sidecar)
    assert sidecar.read_text() == content


def test_a_missing_or_empty_sidecar_says_nothing_and_a_huge_one_is_refused(tmp_path):
    assert read_xmp(sidecar := tmp_path / "a.xmp").description is None
    with sidecar.open("wb") as file:
        assert read_xmp(sidecar).keywords == []
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(FileError, match="limit of 64 MB"):
        read_xmp(sidecar)


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn"], include_characters="\n\r\t<&")).filter(str.strip))
def test_any_text_reads_back(tmp_path_factory, text):
    xmp.write_sidecar(sidecar := tmp_path_factory.mktemp("xmp") / "a.xmp", text, [text])
    assert (read_xmp(sidecar).description, read_xmp(sidecar).keywords) == (text, [text])
