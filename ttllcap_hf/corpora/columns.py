"""Telling a table's columns by their names, and turning its rows into records."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from ..support.errors import FileError, some
from .records import Record, is_empty, to_captions, to_id, to_name

Row = tuple[str, Mapping[str, Any]]  # The place, and the cells by column name.

# Names are compared as `name_key` gives them. Earlier ones win.
CAPTION_NAMES = (
    re.compile(r"captions?\d*"),
    re.compile(
        r"(text|sentence|description|comment|reference|prediction)s?\d*"
        r"|(image|img)captions?|captiontext|generatedtext|alttext|sentencesraw|raw|txt"
    ),
)
ID_NAMES = ("imageid", "cocoid", "imgid", "photoid", "groupid", "group")
FILE_NAMES = ("filename", "imagefilename", "imagename", "imagepath", "imagefile", "filepath")
VAGUE_FILE_NAMES = ("image", "img", "photo", "file", "path", "imageurl")
IMAGE_NAMES = frozenset((*ID_NAMES, *FILE_NAMES, *VAGUE_FILE_NAMES))
OTHER_NAMES = IMAGE_NAMES | {"split", "domain", "id"}


class CaptionColumnError(FileError):
    """The caption column is missing or in doubt."""

    other_fix = "call the caption column, and no other, 'caption'"

    def without_flag(self) -> FileError:
        """For the files that --caption_column does not reach."""
        return FileError(self.path, self.fault, self.other_fix, self.line)


class HeaderlessError(CaptionColumnError):
    other_fix = "add a header that calls the caption column 'caption'"

    @classmethod
    def of(cls, path: object, width: int, line: int | None = None) -> "HeaderlessError":
        fix = "give the number of the caption column, as in --caption_column 2, or add a header that calls it 'caption'"
        return cls(path, f"has {width} columns and no header", fix, line)


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Makes `Image ID`, `imageId` and `image_id` alike."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def caption_candidates(names: Iterable[str], column: str | None) -> list[str]:
    names = list(names)
    if column is not None:
        return [name for name in names if name == column] or [
            name for name in names if name_key(name) == name_key(column)
        ]
    tiers = ([name for name in names if pattern.fullmatch(name_key(name))] for pattern in CAPTION_NAMES)
    return next(filter(None, tiers), [])


def no_caption_column(
    place: object, names: Collection[str], column: str | None, may_be_row: bool = False
) -> CaptionColumnError:
    """If `names` may be a first row of captions, naming one of them would lose that row."""
    wanted = "caption column" if column is None else f"column {column!r}"
    fault, fix = f"has no {wanted} among {some(names, 12)}", "call one 'caption' or name it with --caption_column"
    if may_be_row and OTHER_NAMES.isdisjoint(map(name_key, names)):
        by_number = "if that row is no header, give the column's number, as in --caption_column 1"
        return HeaderlessError(place, fault, f"{by_number}; if it is, {fix}")
    return CaptionColumnError(place, fault, fix)


def caption_columns(names: Collection[str], column: str | None, place: object) -> list[str]:
    """The one caption column, or a numbered series such as caption_0 to caption_4."""
    found = caption_candidates(names, column)
    if not found and column is None and len(names) == 1:
        found = [name for name in names if name_key(name) not in OTHER_NAMES]
    if not found:
        raise no_caption_column(place, names, column)
    stems = {name_key(name).rstrip("0123456789") for name in found}
    if len(stems) > 1 or len({name_key(name) for name in found}) < len(found):
        raise CaptionColumnError(place, f"could have its captions in {some(found)}", "name one with --caption_column")
    return found


def useful_columns(names: Collection[str], column: str | None, place: object) -> list[str]:
    """The columns that `to_records` looks at, for formats that can leave the others unread."""
    captions = caption_columns(names, column, place)
    return [name for name in names if name in captions or name_key(name) in OTHER_NAMES]


def to_records(rows: Iterable[Row], column: str | None) -> Iterator[Record]:
    # The rows of JSON need not share their keys, so the captions' are looked for whenever they change.
    names: tuple[str, ...] = ()
    chosen: list[str] = []
    for place, row in rows:
        if all(is_empty(cell) or cell == "" for cell in row.values()):
            continue
        if tuple(row) != names:
            if chosen and not caption_candidates(row, column):
                column = chosen[0]  # Or a row that lost its caption could pass its one other cell off as one.
            names = tuple(row)
            chosen = caption_columns(names, column, place)
            if column is None and not CAPTION_NAMES[0].fullmatch(name_key(chosen[0])):
                _refuse_album(row, chosen, place)
        cells = {name_key(name): cell for name, cell in row.items()}
        image_id = _first(to_id(cells[name]) for name in ID_NAMES if name in cells)
        file_name = _first(to_name(cells[name]) for name in FILE_NAMES + VAGUE_FILE_NAMES if name in cells)
        if file_name and "#" in file_name:  # A Flickr token file that was given a header.
            file_name = re.sub(r"(?<=\.jpg)#\d+$", "", file_name)
        yield Record(
            place,
            tuple(text for name in chosen for text in to_captions(row[name], place)),
            image_id,
            file_name,
            domain=to_name(cells.get("domain")),
            split=(to_name(cells["split"]) or "") if "split" in cells else None,
            is_list=len(chosen) > 1 or isinstance(row[chosen[0]], list),
        )


def _refuse_album(row: Mapping[str, Any], chosen: list[str], place: str) -> None:
    """The "description" of a row that holds a list of captioned objects may be only that list's title."""
    for name, cell in row.items():
        if (
            name not in chosen
            and isinstance(cell, list)
            and cell
            and isinstance(cell[0], dict)
            and "caption" in cell[0]
        ):
            fault = f"could have its captions in {some([*chosen, name])}"
            raise CaptionColumnError(place, fault, "name one with --caption_column")


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)
