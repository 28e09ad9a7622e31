"""The ways that one JSON document holds captions. Any other is refused, and not guessed at."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ..support.errors import some
from .annotations import annotation_records
from .columns import IMAGE_NAMES, CaptionColumnError, Row, caption_candidates, name_key, to_records
from .file_names import is_file_name
from .records import Record, is_split_name, named_list

KNOWN_LAYOUTS = (
    'a list of captions or of {"caption": ...} objects, such a list under one key or under each split\'s name, '
    '{"a.jpg": "a caption"}, {"a": {"caption": ...}}, {"file_name": [...], "caption": [...]}, '
    "COCO's annotations, the Karpathy splits, or JSON Lines"
)
IMAGE_ID = re.compile(r"(?!train|val|test|dev)\S*\d\S*", re.IGNORECASE)


class UnknownLayoutError(CaptionColumnError):
    other_fix = f"write {KNOWN_LAYOUTS}"


def to_row(place: str, value: Any, column: str | None) -> Row:
    if isinstance(value, list):
        name, texts = named_list(value)
        return place, {"file_name": name, column or "caption": texts}
    return place, value if isinstance(value, dict) else {column or "caption": value}


def document_records(path: object, document: Any, column: str | None) -> Iterator[Record]:
    if not isinstance(document, dict):
        items = enumerate(document if isinstance(document, list) else [document], 1)
        return to_records((to_row(f"{path}, item {number}", item, column) for number, item in items), column)
    if rows := _from_columns(document, column):
        return document_records(path, rows, column)
    lists = {name_key(name): part for name, part in document.items() if isinstance(part, list)}
    if "images" in lists or "annotations" in lists:
        return annotation_records(path, lists.get("images", []), lists.get("annotations", []))
    if _is_one_image(document, column):
        return document_records(path, [document], column)
    if _is_by_image(document, column):
        return _by_image_records(path, document, column)
    splits = {name: part for name, part in document.items() if is_split_name(name) and isinstance(part, list | dict)}
    if len(splits) > 1:
        return chain.from_iterable(_split_records(path, name, part, column) for name, part in splits.items())
    return document_records(path, _unwrapped(path, document, column), column)


def holders(document: dict[str, Any], column: str | None, depth: int = 2) -> list[str]:
    """The keys under which there are objects with captions."""
    return [
        name
        for name, part in document.items()
        if _has_rows(part, column)
        or _is_by_name(part)
        or (depth and _lacks_caption(part, column) and holders(part, column, depth - 1))
    ]


def _unwrapped(path: object, document: dict[str, Any], column: str | None) -> Any:
    """The one part that holds the captions. What stands beside it describes the file."""
    own, held = caption_candidates(document, column), holders(document, column)
    lists = [name for name, part in document.items() if isinstance(part, list) and part]
    texts = [name for name in lists if all(isinstance(item, str | None) for item in document[name])]
    if len(own) == 1 and own[0] in lists and set(held) <= set(own):
        return document[own[0]]
    # A "description" beside a list of captions is the file's, but a "caption" could be the only one.
    if len(held) == 1 and not any(name_key(name) == "caption" for name in own if name not in held):
        return document[held[0]]
    if not held:
        if own and (column is not None or not texts or name_key(own[0]) == "caption"):
            return [document]
        if own:
            raise CaptionColumnError(
                path, f"could have its captions in {some(own + texts)}", "name one with --caption_column"
            )
        if len(document) == 1 and not any(isinstance(part, dict) for part in document.values()):
            return document[lists[0]] if lists else [document]
        if len(lists) == 1 and (isinstance(document[lists[0]][0], dict) or name_key(lists[0]) == "data"):
            return document[lists[0]]
    fault = f"is in no known layout of JSON (its keys are {some(document, 6) or 'none'})"
    raise UnknownLayoutError(path, fault, UnknownLayoutError.other_fix)


def _is_row(value: Any, column: str | None) -> bool:
    return isinstance(value, dict) and bool(caption_candidates(value, column))


def _has_rows(part: Any, column: str | None) -> bool:
    items = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return any(_is_row(item, column) for item in items)


def _is_by_name(part: Any) -> bool:
    return isinstance(part, dict) and 2 * sum(map(is_file_name, part)) > len(part)


def _is_one_image(document: dict[str, Any], column: str | None) -> bool:
    """Such as the row of `caption --details`, whose other lists hold captions that are not the image's."""
    own = caption_candidates(document, column)
    is_named = any(name_key(name) in IMAGE_NAMES and isinstance(cell, str | int) for name, cell in document.items())
    says_caption = any(name_key(name) == "caption" or isinstance(document[name], list) for name in own)
    return bool(own) and is_named and (says_caption or not holders(document, column))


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
    if _is_by_name(document) or not document:
        return bool(document)
    # An "info" with a "description" looks like an image's entry, but not beside a part that holds the real ones.
    rows = [part for part in document.values() if _is_row(part, column)]
    are_entries = 2 * len(rows) > len(document) or any((column or "caption") in row for row in rows)
    if are_entries and not holders(document, column) and not caption_candidates(document, column):
        return True
    return all(map(IMAGE_ID.fullmatch, document)) and not caption_candidates(document, column)


def _by_image_records(path: object, document: dict[str, Any], column: str | None) -> Iterator[Record]:
    keys = {name: None for entry in document.values() if isinstance(entry, dict) for name in entry}
    wanted, is_by_name, bare = set(caption_candidates(keys, column)), _is_by_name(document), []
    for key, entry in document.items():
        place = f"{path}, key {key[:80]!r}"
        if isinstance(entry, dict):  # kohya's scripts fill in captions and tags apart, so some have only tags.
            is_left_out = bool(wanted) and wanted.isdisjoint(entry)
        else:  # A remark on the file, among its images.
            is_left_out = bool(wanted or is_by_name) and not (is_file_name(key) or IMAGE_ID.fullmatch(key))
        if is_left_out:
            bare.append(key)
            continue
        entries = entry if _has_rows(entry, column) and isinstance(entry, list) else [entry]
        for record in list(to_records((to_row(place, item, column) for item in entries), column)) or [
            Record(place, ())
        ]:
            if record.image is None:
                record = record._replace(file_name=key) if is_file_name(key) else record._replace(image_id=key)
            yield record
    if bare:
        warnings.warn(f"{path} has no image's caption under {len(bare):,} of its keys: {some(bare)}.", stacklevel=1)


def _lacks_caption(entry: Any, column: str | None) -> bool:
    return isinstance(entry, dict) and not _is_row(entry, column)


def _split_records(path: object, name: str, part: Any, column: str | None) -> Iterator[Record]:
    return (record._replace(split=name) for record in document_records(f"{path}, part {name!r}", part, column))
