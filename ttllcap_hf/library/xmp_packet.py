"""An XMP packet whose properties, named like "dc:subject", are read and edited in place."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from lxml import etree

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "darktable": "http://darktable.sf.net/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "ttllcap": "urn:ttllcap:xmp:1/",
}
_PREFIXES = {address: prefix for prefix, address in _NAMESPACES.items()}
_RDF, _LANGUAGE = f"{{{_NAMESPACES['rdf']}}}", "{http://www.w3.org/XML/1998/namespace}lang"
_IN_LANGUAGES = {"dc:description", "dc:title", "dc:rights", "tiff:ImageDescription", "exif:UserComment"}
_IN_LANGUAGES |= {"Iptc4xmpCore:AltTextAccessibility"}
_IN_ORDER = {"dc:creator", "digiKam:TagsList"}
_EMPTY = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>
</x:xmpmeta>
<?xpacket end="w"?>
""".encode()
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|(?P<end></[^>]*>)|(?P<start><(?:[^>"'/]++|"[^"]*"|'[^']*')*+)/?>""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""\s++([^\s=]++)\s*=\s*("[^"]*"|'[^']*')""")


def writable(text: str) -> str:
    return _NOT_XML.sub(" ", text)


class Packet:
    def __init__(self, content: bytes = _EMPTY, salvage: bool = False) -> None:
        """Damage is a ValueError. With `salvage`, what can be read in spite of it may be copied to another packet."""
        self._content, self._salvage = content, salvage
        self._root = self._parse()
        if self._root is None or (graph := next(self._root.iter(f"{_RDF}RDF"), None)) is None:
            raise ValueError("it has no rdf:RDF")
        if self._root.getroottree().docinfo.doctype:
            raise ValueError("it has a DOCTYPE")
        self._graph = graph

    def __contains__(self, name: str) -> bool:
        return bool(self._values(name))

    def text(self, name: str) -> str:
        """In the default language, or failing that in the first."""
        return next(iter(self._values(name)), "")

    def texts(self, name: str) -> list[str]:
        return [text for text in self._values(name) if text.strip()]

    def set_text(self, name: str, text: str) -> None:
        """Languages that said the same as the default one follow it, and translations stay."""
        if name not in _IN_LANGUAGES:
            field = next(iter(self._fields(name)), None)
            (self._new_field(name) if field is None else field).text = writable(text)
            return
        earlier, languages = self.text(name), self._list(name, "Alt")
        if not any(_is_default(item) for item in languages.iterchildren(f"{_RDF}li")):
            _append(languages, etree.Element(f"{_RDF}li", {_LANGUAGE: "x-default"}))
            items = list(languages)
            for item, tail in zip([items[-1], *items[:-1]], [item.tail for item in items], strict=True):
                languages.append(item)  # The default language comes first.
                item.tail = tail
        for item in self._items(name):
            if _is_default(item) or _text(item) == earlier:
                item.text, item[:] = writable(text), []

    def add(self, name: str, texts: Iterable[str]) -> None:
        items = self._list(name, "Seq" if name in _IN_ORDER else "Bag")
        for text in texts:
            _append(items, etree.Element(f"{_RDF}li")).text = writable(text)

    def remove(self, name: str, texts: Collection[str] | None = None) -> None:
        """Some items of a list, or the whole property."""
        if texts is None:
            for subject in self._graph.iterchildren(etree.Element):
                subject.attrib.pop(_tag(name), None)
        for element in self._fields(name) if texts is None else self._items(name):
            if texts is None or _text(element) in texts:
                _detach(element)

    def properties(self) -> Iterator[tuple[str, bytes]]:
        """Each one's name and XML, for `paste`."""
        for subject in self._graph.iterchildren(etree.Element):
            for tag, text in subject.items():
                if tag.startswith("{") and not tag.startswith((_RDF, _LANGUAGE)):
                    prefixes = {key: value for key, value in subject.nsmap.items() if tag.startswith(f"{{{value}}}")}
                    with suppress(ValueError):
                        (field := etree.Element(tag, nsmap=prefixes)).text = text
                        yield _name(tag), etree.tostring(field)
            for field in subject.iterchildren(etree.Element):
                if field.tag.startswith("{"):
                    yield _name(field.tag), etree.tostring(field, with_tail=False)

    def paste(self, xml: bytes) -> None:
        with suppress(etree.XMLSyntaxError):  # A salvaged property may be beyond repair.
            etree.cleanup_namespaces(field := etree.fromstring(xml))
            etree.indent(field, " ", level=3)
            _append(self._subject(), field)

    def to_bytes(self) -> bytes:
        """With the encoding, line endings and layout that it came with, all of which lxml forgets."""
        wide = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
        found = (name for name in wide if self._content.startswith(("\ufeff".encode(name), "<".encode(name))))
        encoding = next(found, self._root.getroottree().docinfo.encoding or "utf-8")
        source = self._content.decode(encoding)
        newline = ending[0] if (ending := re.search("\r\n?|\n", source)) else "\n"
        source = re.sub("\r\n?", "\n", source)
        tags, unedited = _tags(source), _tags(etree.tostring(self._parse(), encoding="unicode"))
        starts = ([tag["start"] for tag in each if tag["start"]] for each in (unedited, tags))
        as_typed = dict(zip(*starts, strict=True))

        body = _MARKUP.sub(lambda tag: _retyped(tag, as_typed), etree.tostring(self._root, encoding="unicode"))
        whole = source[: tags[0].start()] + body + source[tags[-1].end() :]
        return whole.replace("\n", newline).encode(encoding, "xmlcharrefreplace")

    def _parse(self) -> Any:
        parser = etree.XMLParser(resolve_entities=False, strip_cdata=False, recover=self._salvage)
        try:
            return etree.fromstring(self._content, parser)
        except etree.XMLSyntaxError as error:
            raise ValueError(error.msg) from None

    def _fields(self, name: str) -> list[Any]:
        return [field for subject in self._graph for field in subject.iterchildren(_tag(name))]

    def _items(self, name: str) -> list[Any]:
        return [item for field in self._fields(name) for items in field for item in items.iterchildren(f"{_RDF}li")]

    def _values(self, name: str) -> list[str]:
        """A property is a list, an element's text, or an attribute."""
        items = sorted(self._items(name), key=lambda item: not _is_default(item)) or self._fields(name)
        attributes = (subject.get(_tag(name)) for subject in self._graph.iterchildren(etree.Element))
        return [*map(_text, items), *(text for text in attributes if text is not None)]

    def _list(self, name: str, kind: str) -> Any:
        """Some programs write a bare text where the standard has a list. That becomes the list's first item."""
        for field in self._fields(name):
            for items in field.iterchildren(f"{_RDF}Alt", f"{_RDF}Bag", f"{_RDF}Seq"):
                return items
        bare = self.texts(name) if kind != "Alt" else []
        items = _append(self._new_field(name), etree.Element(_RDF + kind))
        for text in bare:
            _append(items, etree.Element(f"{_RDF}li")).text = text
        return items

    def _new_field(self, name: str) -> Any:
        self.remove(name)
        prefix = name.partition(":")[0]
        return _append(self._subject(), etree.Element(_tag(name), nsmap={prefix: _NAMESPACES[prefix]}))

    def _subject(self) -> Any:
        if (subject := self._graph.find(f"{_RDF}Description")) is None:
            subject = _append(self._graph, etree.Element(f"{_RDF}Description", {f"{_RDF}about": ""}))
        return subject


@cache
def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _name(tag: str) -> str:
    address, _, local = tag[1:].partition("}")
    return f"{_PREFIXES.get(address, address)}:{local}"


def _text(element: Any) -> str:
    return str(element.xpath("string()")) if len(element) else element.text or ""


def _is_default(item: Any) -> bool:
    return bool(item.get(_LANGUAGE, "").lower() == "x-default")


def _tags(xml: str) -> list[re.Match[str]]:
    return [markup for markup in _MARKUP.finditer(xml) if markup.lastgroup]


def _retyped(tag: re.Match[str], as_typed: dict[str, str]) -> str:
    """`as_typed` leads from lxml's spelling of a start tag to the file's."""
    start = tag["start"] or ""
    rest = tag[0].removeprefix(start)
    if start not in as_typed and start.startswith("<rdf:Description "):  # An edit took an attribute from it.
        kept = dict(_ATTRIBUTE.findall(start))
        for spelled, typed in as_typed.items():
            if spelled.startswith("<rdf:Description ") and kept.items() <= dict(_ATTRIBUTE.findall(spelled)).items():
                return _ATTRIBUTE.sub(lambda attribute: attribute[0] if attribute[1] in kept else "", typed) + rest
    return as_typed.get(start, start) + rest


def _append(parent: Any, child: Any) -> Any:
    """On a line of its own, indented like its siblings."""
    if (last := next(reversed(parent), None)) is not None:
        child.tail, last.tail = last.tail, parent.text
    else:
        indentation = next((outer.text or "" for outer in parent.iterancestors()), "")
        child.tail = "\n" + indentation[len(indentation.rstrip(" \t")) :]
        parent.text = f"{child.tail} "
    parent.append(child)
    return child


def _detach(element: Any) -> None:
    if (previous := element.getprevious()) is not None:
        previous.tail = element.tail
    element.getparent().remove(element)
