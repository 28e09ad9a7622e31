"""A photo's description and keywords in an XMP sidecar. What a manager showed before an edit, it shows after."""

import re
import textwrap
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..support.errors import FileError, first_line
from .photo_metadata import MAX_XMP_BYTES, PhotoMetadata, read_metadata
from .xmp_packet import Packet, writable

MAX_ALT_TEXT = 250  # IPTC's limit.
_DESCRIPTION, _ALT_TEXT = "dc:description", "Iptc4xmpCore:AltTextAccessibility"
# digiKam repeats the description in these two. Immich prefers the first, also where it is in the photo's EXIF.
_IMAGE_DESCRIPTION, _COMMENT = "tiff:ImageDescription", "exif:UserComment"
# Each list of keywords, with what parts a path in it. A manager reads only its favourite, and Immich never the first.
_FLAT, _TREE = "dc:subject", "lr:hierarchicalSubject"
_LISTS = {
    _FLAT: None,
    _TREE: "|",
    "digiKam:TagsList": "/",
    "MicrosoftPhoto:LastKeywordXMP": "/",
    "mediapro:CatalogSets": "|",
}
# Not "Description" or "Keywords": ExifTool, and so Immich, goes by the name without its namespace.
_MODELS_DESCRIPTION, _MODELS_KEYWORDS = "ttllcap:ModelDescription", "ttllcap:ModelKeywords"
_COPIED_ALT_TEXT, _REMOVED = "ttllcap:CopiedAltText", "ttllcap:DescriptionRemoved"
# Only in a sidecar that was made here. It fits the bytes until another program writes to the file.
_CHECKSUM, _CHECKSUM_DIGITS = "ttllcap:Checksum", re.compile(rb"[0-9a-f]{8}(?=</ttllcap:Checksum>)")
_BRANDS = "olympus|sony|(konica[ ])?minolta|konica|samsung|kodak|pentax|sanyo|leica|lg|ge|benq|ricoh|casio|moultrie"
_BOILERPLATE = re.compile(
    rf"""(({_BRANDS})[ ])?(digital[ ](still[ ]|game[ ])?camera|dsc|camera[ ]pictures)
    | default | untitled | screenshot | binary[ ]comment | user[ ]comments? | my[ ]beautiful[ ]picture
    | exif_jpeg_\w+ | created[ ]with[ ]gimp | oplus_\d+ | raw(nb)?hdr\w* | (sdr|hdr|dav|cof|mde|ptr|fbt|bsh|nor)
    | dcf[ ]1\.0 | gcm_tag | r:[ ]?\d+[ ]g:[ ]?\d+[ ]b:.*
    | <[^<>]*(samsung|digimax|kenox)[^<>]*>           # <Digimax S500 / Kenox S500>
    | dcim[\\/]\S+                                    # A drone's or an action camera's own path.
    | filter:[ ]?-?\d+;.* | .*\b(algolist|scenemode):.*  # A phone's settings.
    | [\s\x00-\x2f\x3a-\x40_\ufffd]*                  # Blanks and punctuation.
    """,
    re.VERBOSE,
)


class Shown(NamedTuple):
    description: str | None
    keywords: list[str]
    is_models: bool  # The sidecar records that the model wrote this very description.
    has_models_keywords: bool  # The model has given its keywords, even if none was new.


def read_sidecar(sidecar: Path) -> Shown:
    """A missing or empty sidecar says nothing, and a damaged one is a FileError."""
    return _shown(_open(sidecar) or Packet(), ("", ""))


def shown(photo: Path, sidecar: Path | None) -> Shown:
    """What a manager shows: the sidecar's description and keywords, and the photo's own where it has none."""
    packet = (_open(sidecar) if sidecar else None) or Packet()
    if (found := _shown(packet, ("", ""))).is_models and found.keywords:
        return found
    own = read_metadata(photo)
    found = _shown(packet, own.camera)
    description = found.description or (None if _REMOVED in packet else _own_description(own))
    keywords = found.keywords or [*dict.fromkeys(_keywords(own.packet) + own.keywords)]
    return found._replace(description=description, keywords=keywords)


def edited(
    photo: Path, sidecar: Path | None, description: str | None, keywords: Sequence[str] | None, by_model: bool
) -> bytes:
    """The sidecar's new content. A new one starts from all that the photo holds, which it would otherwise hide.

    None leaves that part, and "" removes the description. `by_model` says who wrote the description. `keywords` are
    the model's: they replace its earlier ones, and never the owner's.
    """
    packet, own = _open(sidecar) if sidecar else None, read_metadata(photo)
    is_ours = packet is None or sidecar is not None and is_untouched(sidecar)
    _add_keywords(own.packet, own.keywords)
    own.packet.set_text(_CHECKSUM, "0" * 8)
    packet = packet or own.packet
    _take_over_description(packet, own)
    if description is not None:
        _describe(packet, description, by_model, own)
    if keywords is not None:
        _take_over_keywords(packet, own.packet)
        _replace_models_keywords(packet, keywords)
    try:
        return _with_checksum(packet.to_bytes()) if is_ours else packet.to_bytes()
    except (LookupError, UnicodeError):
        raise FileError(sidecar, "has an encoding that can't be written", "save it as UTF-8") from None


def is_untouched(sidecar: Path) -> bool:
    """Whether it holds nothing but a copy of a photo's metadata, and what `edited` has added."""
    content = sidecar.read_bytes() if sidecar.is_file() else b""
    return bool(_CHECKSUM_DIGITS.search(content)) and content == _with_checksum(content)


def _with_checksum(content: bytes) -> bytes:
    return _CHECKSUM_DIGITS.sub(b"%08x" % zlib.crc32(_CHECKSUM_DIGITS.sub(b"", content)), content)


def _open(sidecar: Path) -> Packet | None:
    if not sidecar.exists():
        return None
    if not sidecar.is_file():
        raise FileError(sidecar, "is not a regular file")
    if sidecar.stat().st_size > MAX_XMP_BYTES:
        raise FileError(sidecar, f"is over the limit of {MAX_XMP_BYTES // 10**6} MB for a sidecar", "shorten it")
    content = sidecar.read_bytes()
    try:
        return Packet(content) if content.decode("utf-8-sig", "replace").strip() else None
    except ValueError as error:
        raise FileError(sidecar, f"is damaged or not XMP: {first_line(error)}", "mend or remove it") from None


def _shown(packet: Packet, camera: tuple[str, str]) -> Shown:
    description = _description(packet, camera)
    is_models = description is not None and description == packet.text(_MODELS_DESCRIPTION)
    return Shown(description, _keywords(packet), is_models, _MODELS_KEYWORDS in packet)


def _is_boilerplate(text: str, camera: tuple[str, str]) -> bool:
    if re.fullmatch(r"[A-Z]{3,} DIGITAL CAMERA", text.strip()):
        return True
    make, model, text = (" ".join(each.casefold().split()) for each in (*camera, text))
    names = {make, model, f"{make} {model}", f"{make.partition(' ')[0]} {model}", f"{model} image"}
    return text in names or bool(_BOILERPLATE.fullmatch(text))


def _description(packet: Packet, camera: tuple[str, str]) -> str | None:
    """A manager may edit one of the two fields and leave the model's words in the other. The owner's then count."""
    camera = camera if any(camera) else (packet.text("tiff:Make"), packet.text("tiff:Model"))
    texts, models = [packet.text(_DESCRIPTION), packet.text(_IMAGE_DESCRIPTION)], packet.text(_MODELS_DESCRIPTION)
    for text in texts:
        if text != models and not _is_boilerplate(text, camera):
            return text
    if models.strip() and models in texts:
        return models
    return None if _REMOVED in packet or _is_boilerplate(comment := packet.text(_COMMENT), camera) else comment


def _own_description(own: PhotoMetadata) -> str | None:
    others = (text for text in own.descriptions if not _is_boilerplate(text, own.camera))
    return _description(own.packet, own.camera) or next(others, None)


def _take_over_description(packet: Packet, own: PhotoMetadata) -> None:
    if _REMOVED in packet or _description(packet, own.camera):
        return
    if description := _own_description(own):
        if not packet.texts(_DESCRIPTION):  # With its translations.
            _copy(own.packet, packet, _DESCRIPTION)
        packet.set_text(_DESCRIPTION, description)


def _copy(source: Packet, target: Packet, name: str) -> None:
    for xml in [xml for found, xml in source.properties() if found == name]:
        target.remove(name)
        target.paste(xml)


def _describe(packet: Packet, description: str, by_model: bool, own: PhotoMetadata) -> None:
    earlier = {packet.text(name) for name in (_DESCRIPTION, _IMAGE_DESCRIPTION, _MODELS_DESCRIPTION)}
    earlier.add(_description(packet, own.camera) or "")
    # A needless copy would go stale when the owner edits the description, and hide that edit in Immich.
    if _IMAGE_DESCRIPTION in packet or own.has_image_description:
        packet.set_text(_IMAGE_DESCRIPTION, description)
    if _COMMENT in packet and ((comment := packet.text(_COMMENT)) in earlier or _is_boilerplate(comment, own.camera)):
        packet.set_text(_COMMENT, description)
    packet.set_text(_DESCRIPTION, description)
    _record(packet, _MODELS_DESCRIPTION, description if by_model else "")
    _record(packet, _REMOVED, "" if description.strip() else "True")

    if not packet.texts(_ALT_TEXT) and own.packet.texts(_ALT_TEXT):
        _copy(own.packet, packet, _ALT_TEXT)
    if not packet.texts(_ALT_TEXT) or packet.text(_ALT_TEXT) == packet.text(_COPIED_ALT_TEXT) != "":
        packet.set_text(_ALT_TEXT, alt_text := _shortened(description))
        _record(packet, _COPIED_ALT_TEXT, alt_text)


def _record(packet: Packet, name: str, text: str) -> None:
    if text:
        packet.set_text(name, text)
    else:
        packet.remove(name)


def _shortened(text: str) -> str:
    """The whole sentences that fit, or failing that the words."""
    if len(text) <= MAX_ALT_TEXT:
        return text
    if sentences := re.match(r""".*[.!?]["”']?(?=\s)""", text[: MAX_ALT_TEXT + 1], re.DOTALL):
        return sentences[0]
    return "".join(textwrap.wrap(text[: MAX_ALT_TEXT + 1], MAX_ALT_TEXT - 1)[:1]) + "…"


def _parts(name: str, keyword: str) -> list[str]:
    return keyword.split(separator) if (separator := _LISTS[name]) else [keyword]


def _keywords(packet: Packet) -> list[str]:
    """Of a path such as "People|Ann", the last part."""
    flat = packet.texts(_FLAT)
    known = set(flat)
    leaves = [_parts(name, path)[-1] for name in _LISTS for path in packet.texts(name) if path not in known]
    return [*dict.fromkeys(flat + [leaf for leaf in leaves if leaf.strip()])]


def _extend(packet: Packet, name: str, keywords: Iterable[str]) -> None:
    known = {part.casefold() for path in packet.texts(name) for part in (path, *_parts(name, path))}
    if new := {keyword.casefold(): keyword for keyword in keywords if keyword.casefold() not in known}:
        packet.add(name, new.values())


def _add_keywords(packet: Packet, keywords: Sequence[str]) -> None:
    earlier = _keywords(packet)
    for name in _LISTS if keywords else ():
        if packet.texts(name):
            _extend(packet, name, keywords)
        elif name in (_FLAT, _TREE):  # A new list hides the others.
            _extend(packet, name, [*earlier, *keywords])


def _take_over_keywords(packet: Packet, own: Packet) -> None:
    """A list that the sidecar gains hides the photo's list of that name."""
    earlier = _keywords(packet)
    for name in (_FLAT, _TREE) if earlier else _LISTS:
        if not packet.texts(name) and (paths := own.texts(name)):
            packet.add(name, paths)
            _extend(packet, name, earlier)


def _replace_models_keywords(packet: Packet, keywords: Sequence[str]) -> None:
    earlier = set(packet.texts(_MODELS_KEYWORDS))
    paths = [(name, path) for name in _LISTS for path in packet.texts(name) if path not in earlier]
    owners = {part for name, path in paths for part in (path, *_parts(name, path))}
    taken = {keyword.casefold() for keyword in owners}
    offered = {text.casefold(): text for keyword in keywords if (text := writable(keyword).strip())}
    models = [keyword for folded, keyword in offered.items() if folded not in taken]
    withdrawn = earlier.difference(models)
    for name in _LISTS:
        # The flat list has "dog" once, for the model's "dog" and for the owner's "Pets|dog".
        packet.remove(name, withdrawn - owners if name == _FLAT else withdrawn)
    _add_keywords(packet, models)
    packet.remove(_MODELS_KEYWORDS, earlier)
    packet.add(_MODELS_KEYWORDS, models)
