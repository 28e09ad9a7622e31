"""Reading an XMP sidecar's description and keywords. An editable document takes ten times as long to open."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from ..support.errors import FileError, first_line
from .sidecar_size import refuse_large_sidecar

MAX_BYTES = 64_000_000  # Lightroom's masks take a few MB.
_RDF, _DC = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}", "{http://purl.org/dc/elements/1.1/}"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


class XmpFields(NamedTuple):
    description: str | None  # In the default language. None if it is missing or blank.
    keywords: list[str]


def read_xmp(sidecar: Path) -> XmpFields:
    """A missing or empty sidecar says nothing, and a damaged one is a FileError."""
    if not (content := xmp_content(sidecar)).strip():
        return XmpFields(None, [])
    with parsing_xmp(sidecar):
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False))
        if root.getroottree().docinfo.doctype:  # A text would end where one of its entities stands.
            raise ValueError("it has a DOCTYPE")
        if (graph := next(root.iter(f"{_RDF}RDF"), None)) is None:
            raise ValueError("it has no rdf:RDF")
    description = next(iter(_texts(graph, f"{_DC}description")), "")
    keywords = sorted({keyword for keyword in _texts(graph, f"{_DC}subject") if keyword.strip()})
    return XmpFields(description if description.strip() else None, keywords)


def xmp_content(sidecar: Path) -> bytes:
    if not sidecar.is_file():
        if sidecar.exists():
            raise FileError(sidecar, "is not a regular file")
        return b""
    refuse_large_sidecar(sidecar, MAX_BYTES)
    return sidecar.read_bytes()


@contextmanager
def parsing_xmp(sidecar: Path) -> Iterator[None]:
    try:
        yield
    except (etree.XMLSyntaxError, ValueError) as error:
        raise FileError(sidecar, f"is damaged or not XMP: {first_line(error)}", "mend or remove it") from None


def _texts(graph: Any, name: str) -> list[str]:
    """A property is an attribute, an element's text, or a list, whose item in the default language comes first."""
    for subject in graph.iterchildren(f"{_RDF}Description"):
        if (text := subject.get(name)) is not None:
            return [text]
        for field in subject.iterchildren(name):
            items = sorted(field.iter(f"{_RDF}li"), key=lambda item: item.get(_LANGUAGE) != "x-default")
            return [item.text or "" for item in items or [field]]
    return []
