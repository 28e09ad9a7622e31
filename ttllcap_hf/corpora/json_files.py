"""JSON Lines and JSON documents."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ..support.errors import FileError, first_line
from .columns import IMAGE_NAMES, caption_candidates, name_key, to_records
from .compressed import content_suffix
from .json_layouts import document_records, holders, to_row
from .lines import Lines
from .records import Record


def json_records(path: Path, lines: Lines, column: str | None) -> Iterator[Record]:
    """Goes by the content, since JSON Lines is often saved as .json."""
    number, line = next(lines)
    try:
        document = json.loads(line)
    except (ValueError, RecursionError):
        return document_records(path, parse_json(path, chain([(number, line)], lines)), column)
    second = next(lines, None)
    if second is None and (content_suffix(path) == ".json" or not _is_plain_row(document, column)):
        return document_records(path, document, column)
    later = ((entry[0], parse_json(path, [entry])) for entry in chain([second] if second else [], lines))
    values = chain([(number, document)], later)
    return to_records((to_row(f"{path}, line {number}", value, column) for number, value in values), column)


def parse_json(path: Path, lines: Iterable[tuple[int, str]]) -> Any:
    numbers, texts = zip(*lines, strict=True)
    try:
        return json.loads("\n".join(texts))
    except json.JSONDecodeError as error:
        raise FileError(
            path, f"is not valid JSON ({error.msg}: column {error.colno})", "mend it", numbers[error.lineno - 1]
        ) from None
    except (ValueError, RecursionError) as error:
        raise FileError(path, f"is not usable JSON ({first_line(error)})", "check the file") from None


def _is_plain_row(value: Any, column: str | None) -> bool:
    own = caption_candidates(value, column) if isinstance(value, dict) else []
    if not own or any(name_key(name) in IMAGE_NAMES and isinstance(cell, list) for name, cell in value.items()):
        return False
    return set(holders(value, column)) <= set(own) and not isinstance(value[own[0]], dict)
