"""JSON Lines, and the ways that one JSON document holds captions. Any other is refused, and not guessed at."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ..support.errors import FileError, first_line, some
from .lines import Lines
from .records import (
    CHAT_NAMES,
    IMAGE_NAMES,
    CaptionColumnError,
    Record,
    Row,
    caption_candidates,
    is_file_name,
    is_split_name,
    is_surely_file_name,
    name_key,
    several_caption_columns,
    to_captions,
    to_id,
    to_name,
    to_records,
)

JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*([{"]|$))')
_KNOWN_LAYOUTS = (
    'a list of captions or of {"caption": ...} objects, such a list under one key or under each split\'s name, '
    '{"a.jpg": "a caption"}, {"a": {"caption": ...}}, {"file_name": [...], "caption": [...]}, '
    "COCO's annotations, the Karpathy splits, or JSON Lines"
)
_IMAGE_ID = re.compile(r"(?!train|val|test|dev)\S*\d\S*", re.IGNORECASE)


def json_records(path: Path, lines: Lines, column: str | None) -> Iterator[Record]:
    """Goes by the content, since JSON Lines is often saved as .json."""
    first = next(lines)
    try:
        document = json.loads(first[1])
    except (ValueError, RecursionError):
        return _document_records(path, _parse_json(path, chain([first], lines)), column)
    if (second := next(lines, None)) is None and (".json" in map(str.lower, path.suffixes) or _nests(document, column)):
        return _document_records(path, document, column)
    entries = chain([first, second] if second else [first], lines)
    return to_records((to_row(f"{path}, line {it[0]}", _parse_json(path, [it]), column) for it in entries), column)


def _parse_json(path: Path, lines: Iterable[tuple[int, str]]) -> Any:
    numbers, texts = zip(*lines, strict=True)
    try:
        return json.loads("\n".join(texts))
    except json.JSONDecodeError as error:
        fault = f"is not valid JSON ({error.msg}: column {error.colno})"
        raise FileError(path, fault, "mend it", numbers[error.lineno - 1]) from None
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not usable JSON ({first_line(error)})", "check the file") from None


def to_row(place: str, item: Any, column: str | None) -> Row:
    """Of a row, a caption, or a list of one image's captions, which its file name may begin or end."""
    if isinstance(item, list) and len(item) > 1:
        for name, texts in ((item[0], item[1:]), (item[-1], item[:-1])):
            if is_surely_file_name(name):
                return place, {"file_name": name, column or "caption": texts}
    return place, item if isinstance(item, dict) else {column or "caption": item}


def _nests(value: Any, column: str | None) -> bool:
    """Whether the only line of JSON Lines is more than a row."""
    own = caption_candidates(value, column) if isinstance(value, dict) else []
    if not own or any(name_key(name) in IMAGE_NAMES and isinstance(cell, list) for name, cell in value.items()):
        return True
    return not set(_holders(value, column)) <= set(own) or isinstance(value[own[0]], dict)


def _document_records(path: object, document: Any, column: str | None) -> Iterator[Record]:
    if not isinstance(document, dict):
        items = enumerate(document if isinstance(document, list) else [document], 1)
        return to_records((to_row(f"{path}, item {number}", item, column) for number, item in items), column)
    if rows := _from_columns(document, column):
        return _document_records(path, rows, column)
    if _is_one_image(document, column):
        return _document_records(path, [document], column)
    lists = {name_key(name): part for name, part in document.items() if isinstance(part, list)}
    if "images" in lists or "annotations" in lists:
        return _annotation_records(path, lists.get("images", []), lists.get("annotations", []))
    if _is_by_image(document, column):
        return _by_image_records(path, document, column)
    splits = {name: part for name, part in document.items() if is_split_name(name) and isinstance(part, list | dict)}
    if len(splits) < 2:
        return _document_records(path, _unwrapped(path, document, column), column)
    return (
        record._replace(split=name)
        for name, part in splits.items()
        for record in _document_records(f"{path}, part {name!r}", part, column)
    )


def _holders(document: dict[str, Any], column: str | None, depth: int = 2) -> list[str]:
    """The keys under which there are objects with captions."""
    return [
        name
        for name, part in document.items()
        if _has_rows(part, column)
        or _is_by_name(part)
        or (depth and isinstance(part, dict) and not _is_row(part, column) and _holders(part, column, depth - 1))
    ]


def _unwrapped(path: object, document: dict[str, Any], column: str | None) -> Any:
    """The one part that holds the captions. What stands beside it describes the file."""
    own, held = caption_candidates(document, column), _holders(document, column)
    lists = [name for name, part in document.items() if isinstance(part, list) and part]
    texts = [name for name in lists if all(isinstance(item, str | None) for item in document[name])]
    if len(own) == 1 and own[0] in lists and set(held) <= set(own):
        return document[own[0]]
    # A "description" beside a list of captions is the file's, but a "caption" could be the only one.
    if len(held) == 1 and not any(name_key(name) == "caption" for name in own if name not in held):
        return document[held[0]]
    if own and not held:
        if column is None and texts and name_key(own[0]) != "caption":
            raise several_caption_columns(path, own + texts)
        return [document]
    if not held and len(document) == 1 and not any(isinstance(part, dict) for part in document.values()):
        return document[lists[0]] if lists else [document]
    if not held and len(lists) == 1 and (isinstance(document[lists[0]][0], dict) or name_key(lists[0]) == "data"):
        return document[lists[0]]
    fault = f"is in no known layout of JSON (its keys are {some(document, 6) or 'none'})"
    raise CaptionColumnError(path, fault, f"write {_KNOWN_LAYOUTS}")


def _is_row(value: Any, column: str | None) -> bool:
    return isinstance(value, dict) and bool(caption_candidates(value, column))


def _has_rows(part: Any, column: str | None) -> bool:
    items = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return any(_is_row(item, column) for item in items)


def _is_by_name(part: Any) -> bool:
    return isinstance(part, dict) and 2 * sum(map(is_file_name, part)) > len(part)


def _is_one_image(document: dict[str, Any], column: str | None) -> bool:
    """Such as one chat, or the row of `caption --details`, whose other lists hold captions of other images."""
    own, is_alone = caption_candidates(document, column), not _holders(document, column)
    is_named = any(name_key(name) in IMAGE_NAMES and isinstance(cell, str | int) for name, cell in document.items())
    says_caption = any(name_key(name) == "caption" or isinstance(document[name], list) for name in own)
    is_chat = is_alone and any(CHAT_NAMES.fullmatch(name_key(name)) for name in own)
    return is_chat or (bool(own) and is_named and (says_caption or is_alone))


def _from_columns(document: dict[str, Any], column: str | None) -> list[dict[str, Any]]:
    """The rows of what `datasets` gives as a dict, or pandas writes by default."""
    if not caption_candidates(document, column):
        return []
    columns = list(document.values())
    if all(isinstance(cells, dict) and cells.keys() == columns[0].keys() for cells in columns):
        labels = list(columns[0]) if all(map(str.isdecimal, columns[0])) else []
        return [{name: cells[label] for name, cells in document.items()} for label in labels]
    if len(columns) > 1 and all(isinstance(cells, list) and len(cells) == len(columns[0]) for cells in columns):
        is_flat = not any(isinstance(cell, dict) for cells in columns for cell in cells)
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)] if is_flat else []
    return []


def _is_by_image(document: dict[str, Any], column: str | None) -> bool:
    if _is_by_name(document):
        return True
    if not document or caption_candidates(document, column):
        return False
    # An "info" with a "description" looks like an image's entry, but not beside a part that holds the real ones.
    rows = [part for part in document.values() if _is_row(part, column)]
    are_entries = 2 * len(rows) > len(document) or any((column or "caption") in row for row in rows)
    return (are_entries and not _holders(document, column)) or all(map(_IMAGE_ID.fullmatch, document))


def _by_image_records(path: object, document: dict[str, Any], column: str | None) -> Iterator[Record]:
    keys = {name for entry in document.values() if isinstance(entry, dict) for name in entry}
    wanted, is_by_name, bare = set(caption_candidates(keys, column)), _is_by_name(document), []
    for key, entry in document.items():
        if isinstance(entry, dict):  # kohya's scripts fill in captions and tags apart, so some have only tags.
            is_left_out = bool(wanted) and wanted.isdisjoint(entry)
        else:  # A remark on the file, among its images.
            is_left_out = bool(wanted or is_by_name) and not (is_file_name(key) or _IMAGE_ID.fullmatch(key))
        if is_left_out:
            bare.append(key)
            continue
        place = f"{path}, key {key[:80]!r}"
        items = entry if isinstance(entry, list) and _has_rows(entry, column) else [entry]
        records = list(to_records((to_row(place, item, column) for item in items), column))
        for record in records or [Record(place, ())]:
            if record.image is None:
                record = record._replace(file_name=key) if is_file_name(key) else record._replace(image_id=key)
            yield record
    if bare:
        warnings.warn(f"{path} has no image's caption under {len(bare):,} of its keys: {some(bare)}.", stacklevel=1)


def _annotation_records(path: object, images: list[Any], annotations: list[Any]) -> Iterator[Record]:
    """Karpathy's images hold their sentences. COCO's and NoCaps' hold none, and annotations point to them by id."""
    splits = {}
    for place, image in _objects(f"{path}, image", images):
        record = Record(
            place,
            to_captions(image.get("sentences", image.get("captions", image.get("caption"))), place),
            to_id(image.get("cocoid", image.get("id"))),
            to_name(image.get("filename")),
            subfolder=to_name(image.get("filepath")),
            domain=to_name(image.get("domain")),
            split=(to_name(image["split"]) or "") if "split" in image else None,
            is_list=True,
        )
        splits[str(record.image)] = record.split
        yield record
    for place, annotation in _objects(f"{path}, annotation", annotations):
        image_id = to_id(annotation.get("imageid"))
        if image_id is None or "caption" not in annotation:
            raise FileError(place, "lacks 'image_id' or 'caption'", "use a file of caption annotations")
        yield Record(place, to_captions(annotation["caption"], place), image_id, split=splits.get(str(image_id)))


def _objects(kind: str, items: list[Any]) -> Iterator[Row]:
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise FileError(f"{kind} {number}", "is not an object", "write the file in COCO's format, or as JSON Lines")
        yield f"{kind} {number}", {name_key(name): value for name, value in item.items()}
