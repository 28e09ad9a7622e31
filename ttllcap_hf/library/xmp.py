"""The description and the keywords in an XMP sidecar, edited with pikepdf's XMP classes."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lxml.etree import XMLSyntaxError
from pikepdf.models.metadata import XmpDocument

from ..corpora.xmp_fields import parsing_xmp, xmp_content
from ..support.files import staged

_DESCRIPTION, _KEYWORDS = "dc:description", "dc:subject"
# digiKam repeats the description in these, and Immich looks at the first before it looks at dc:description.
_COPIES_OF_DESCRIPTION = ("tiff:ImageDescription", "exif:UserComment")
# A manager that finds one of these ignores dc:subject, and Immich reads nothing else.
_LIGHTROOM_TREE, _DIGIKAM_TREE = "lr:hierarchicalSubject", "digiKam:TagsList"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

XmpDocument.register_xml_namespace("http://ns.adobe.com/lightroom/1.0/", "lr")
XmpDocument.register_xml_namespace("http://www.digikam.org/ns/1.0/", "digiKam")
XmpDocument.register_xml_namespace("http://ns.adobe.com/tiff/1.0/", "tiff")
XmpDocument.register_xml_namespace("http://ns.adobe.com/exif/1.0/", "exif")


def write_sidecar(sidecar: Path, description: str | None, keywords: Sequence[str] = ()) -> None:
    """None leaves the description, and "" empties it. `keywords` join those that are there. All else is kept."""
    document = _open(sidecar)
    if description is not None:
        _describe(document, description)
    _add_keywords(document, keywords)
    _save(document, sidecar)


def fill_sidecar(sidecar: Path, description: str, keywords: Sequence[str], embedded: bytes, replaces: bool) -> bool:
    """Whether `description` was written: one that is there stays, unless it `replaces` that.

    In a manager, a sidecar hides what the photo itself holds. So it takes over from `embedded`, the photo's own XMP.
    """
    document = _open(sidecar)
    with suppress(XMLSyntaxError, ValueError):
        photo = XmpDocument(embedded, overwrite_invalid_xml=False)
        names = [] if sidecar.exists() else [_KEYWORDS, _LIGHTROOM_TREE, _DIGIKAM_TREE]
        if not _texts(document, _DESCRIPTION):
            names.append(_DESCRIPTION)
        for name in names:
            if texts := _texts(photo, name):
                document[name] = {_DESCRIPTION: texts[0], _DIGIKAM_TREE: texts}.get(name, set(texts))
    if is_written := replaces or not _texts(document, _DESCRIPTION):
        _describe(document, description)
    _add_keywords(document, keywords)
    _save(document, sidecar)
    return is_written


def _save(document: XmpDocument, sidecar: Path) -> None:
    with staged(sidecar) as draft:
        with draft.open("wb") as file:
            file.write(document.to_bytes())
            file.flush()
            os.fsync(file.fileno())  # It may be the only record of a photo's edits.
        if sidecar.exists():
            shutil.copymode(sidecar, draft)


def _open(sidecar: Path) -> XmpDocument:
    with parsing_xmp(sidecar):
        return XmpDocument(xmp_content(sidecar), overwrite_invalid_xml=False)


def _texts(document: XmpDocument, name: str) -> list[str]:
    value = document.get(name)
    texts = [text for text in (value if isinstance(value, set | list) else [value]) if text and text.strip()]
    return sorted(texts) if isinstance(value, set) else texts


def _describe(document: XmpDocument, description: str) -> None:
    earlier = _texts(document, _DESCRIPTION)
    copies = [name for name in _COPIES_OF_DESCRIPTION if earlier and _texts(document, name) == earlier]
    for name in (_DESCRIPTION, *copies):
        if description or name in document:
            document[name] = _NOT_XML.sub(" ", description)


def _add_keywords(document: XmpDocument, keywords: Sequence[str]) -> None:
    earlier = _texts(document, _KEYWORDS)
    known = {keyword.casefold() for keyword in earlier}
    writable = (_NOT_XML.sub(" ", keyword) for keyword in keywords)
    new = {keyword for keyword in writable if keyword.strip() and keyword.casefold() not in known}
    if not new:
        return
    document[_KEYWORDS] = {*earlier, *new}
    document[_LIGHTROOM_TREE] = {*(_texts(document, _LIGHTROOM_TREE) or earlier), *new}
    if tree := _texts(document, _DIGIKAM_TREE):
        document[_DIGIKAM_TREE] = [*tree, *sorted(new - set(tree))]
