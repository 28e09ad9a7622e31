"""What every format is read into, a record of one image and its captions, and how a row's named cells become one."""

import json
import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ..photos.search import photo_suffixes
from ..support.errors import FileError, TTLLCapError, some
from ..support.pretrained import hub_refusal

Row = tuple[str, Mapping[str, Any]]  # The place, and the cells by column name.

MAX_CAPTION_LENGTH = 10_000
# Names are compared as `name_key` gives them. Earlier ones win.
CHAT_NAMES = re.compile(r"conversations?|messages")
_CAPTION_NAMES = (
    re.compile(r"captions?\d*"),
    re.compile(
        r"(text|sentence|description|comment|reference|prediction)s?\d*"
        r"|(image|img)captions?|captiontext|generatedtext|alttext|sentencesraw|raw|txt"
    ),
    CHAT_NAMES,
)
_ID_NAMES = ("imageid", "cocoid", "imgid", "photoid", "groupid", "group")
_FILE_NAMES = ("filename", "imagefilename", "imagename", "imagepath", "imagefile", "filepath")
_VAGUE_FILE_NAMES = ("image", "img", "photo", "file", "path", "imageurl")
IMAGE_NAMES = frozenset(_ID_NAMES + _FILE_NAMES + _VAGUE_FILE_NAMES)
OTHER_NAMES = IMAGE_NAMES | {"split", "domain", "id"}
_ANSWERERS = ("gpt", "assistant", "model", "bot")
_SPLITS = {
    **dict.fromkeys(("train", "training", "restval"), "train"),
    **dict.fromkeys(("val", "validation", "valid", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_URL = re.compile(r"(?:https?|s3|gs)://\S++", re.IGNORECASE)
_SUFFIX = re.compile(r"(\.\w++)(?:\.\d)?(?:#\d++)?$")  # Flickr's names end in ".jpg#0", and one in ".jpg.1#0".
CAPTION_NUMBER = re.compile(r"#\d++$")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # As in text saved from a terminal.


class Record(NamedTuple):
    place: str  # The file and line, for messages.
    captions: tuple[str, ...]
    image_id: str | int | None = None
    file_name: str | None = None
    subfolder: str | None = None
    domain: str | None = None
    split: str | None = None
    is_list: bool = False  # The captions came in one cell, so they describe one image even if it has no id.

    @property
    def image(self) -> str | int | None:
        return self.file_name if self.image_id is None else self.image_id


class CaptionColumnError(FileError):
    """The captions' place is missing or in doubt. The fix ends in ", or pass ..." if --caption_column helps."""

    def without_flag(self) -> FileError:
        """For what the flag does not reach."""
        return FileError(self.path, self.fault, (self.fix or "").partition(", or pass ")[0], self.line)


@contextmanager
def reporting(source: object, kind: str, fix: str) -> Iterator[None]:
    try:
        yield
    except TTLLCapError:
        raise
    except Exception as error:  # Arrow, openpyxl, fsspec and the HTTP client share no base class.
        reason, hub_fix = hub_refusal(error)
        raise TTLLCapError(f"{source} can't be read as {kind} ({reason}); {hub_fix or fix}.") from error


def is_file_name(text: object) -> bool:
    """Of a photo, or its URL. A table may name kinds of photo that are not decoded."""
    if not isinstance(text, str) or "\t" in text or "\n" in text:
        return False
    suffix = found[1].lower() if (found := _SUFFIX.search(text)) else ""
    return suffix in photo_suffixes() or suffix in (".svg", ".psd") or bool(_URL.fullmatch(text))


def is_surely_file_name(text: object) -> bool:
    """Where nothing else speaks for a name, since a caption may end in one."""
    return is_file_name(text) and " " not in str(text)


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """Makes `Image ID`, `imageId` and `image_id` alike."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def caption_candidates(names: Collection[str], column: str | None) -> list[str]:
    if column is not None:
        return [name for name in names if (name == column if column in names else name_key(name) == name_key(column))]
    tiers = ([name for name in names if pattern.fullmatch(name_key(name))] for pattern in _CAPTION_NAMES)
    return next(filter(None, tiers), [])


def no_caption_column(place: object, names: Collection[str], column: str | None) -> CaptionColumnError:
    wanted = "caption column" if column is None else f"column {column!r}"
    fix = "call one 'caption', or pass --caption_column with its name"
    return CaptionColumnError(place, f"has no {wanted} among {some(names, 12)}", fix)


def several_caption_columns(place: object, names: Collection[str]) -> CaptionColumnError:
    fix = "call one of them, and no other, 'caption', or pass --caption_column with its name"
    return CaptionColumnError(place, f"could have its captions in {some(names)}", fix)


def caption_columns(names: Collection[str], column: str | None, place: object) -> list[str]:
    """The one caption column, or a numbered series such as caption_0 to caption_4."""
    found = caption_candidates(names, column)
    if not found and column is None and len(names) == 1:
        found = [name for name in names if name_key(name) not in OTHER_NAMES]
    if not found:
        raise no_caption_column(place, names, column)
    keys = set(map(name_key, found))
    if len({key.rstrip("0123456789") for key in keys}) > 1 or len(keys) < len(found):
        raise several_caption_columns(place, found)
    return found


def to_records(rows: Iterable[Row], column: str | None) -> Iterator[Record]:
    # The rows of JSON need not share their keys, so the captions' are looked for whenever they change.
    names: tuple[str, ...] = ()
    chosen: list[str] = []
    for place, row in rows:
        if all(_is_empty(cell) or cell == "" for cell in row.values()):
            continue
        if tuple(row) != names:
            if chosen and not caption_candidates(row, column):
                column = chosen[0]  # Or a row that lost its caption could pass its one other cell off as one.
            names, chosen = tuple(row), caption_columns(row, column, place)
            # A "description" beside a list of captioned objects may be only that list's title.
            lists = [name for name in names if name not in chosen and _lists_captions(row[name])]
            if lists and column is None and not name_key(chosen[0]).startswith("caption"):
                raise several_caption_columns(place, chosen + lists)
        cells = {name_key(name): cell for name, cell in row.items()}
        texts = [_answers(row[name]) if CHAT_NAMES.fullmatch(name_key(name)) else row[name] for name in chosen]
        file_name = _first_id(cells, _FILE_NAMES + _VAGUE_FILE_NAMES)
        yield Record(
            place,
            tuple(caption for text in texts for caption in to_captions(text, place)),
            _first_id(cells, _ID_NAMES),
            None if file_name is None else CAPTION_NUMBER.sub("", str(file_name)),
            domain=to_name(cells.get("domain")),
            split=(to_name(cells["split"]) or "") if "split" in cells else None,
            is_list=len(texts) > 1 or isinstance(texts[0], list),
        )


def _lists_captions(cell: object) -> bool:
    return isinstance(cell, list) and any(isinstance(item, dict) and "caption" in item for item in cell)


def _answers(chat: Any) -> list[Any]:
    """What the assistant says, in LLaVA's form (`from`, `value`) or in OpenAI's (`role`, `content`)."""
    chat = _parsed(chat)
    if isinstance(chat, dict) and all(isinstance(cells, list) for cells in chat.values()):  # Stored by column.
        chat = [dict(zip(chat, turn, strict=False)) for turn in zip(*chat.values(), strict=False)]
    answers = []
    for turn in map(_parsed, chat if isinstance(chat, list) else [chat]):
        if not isinstance(turn, dict):
            answers.append(turn)
        elif str(turn.get("from") or turn.get("role")).lower() in _ANSWERERS:
            said = _parsed(turn.get("value") or turn.get("content"))
            if isinstance(said, list):  # Parts, of which some may be pictures.
                said = " ".join(str(part.get("text") or "" if isinstance(part, dict) else part) for part in said)
            answers.append(said)
    return answers


def _parsed(cell: Any) -> Any:
    """A table keeps what is nested as JSON text."""
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(value := json.loads(cell), list | dict):
            return value
    return cell


def to_captions(cell: object, place: str) -> tuple[str, ...]:
    """The captions in a cell that holds one or a list, with whitespace collapsed and blanks left out."""
    captions = []
    for item in cell if isinstance(cell, list) else [cell]:
        if isinstance(item, dict):
            item = item.get("raw", item.get("caption", item))
        if _is_empty(item):
            continue
        if not isinstance(item, str):
            raise FileError(place, f"has {str(item)[:40]} where a caption should be", "make it text")
        if len(item) > MAX_CAPTION_LENGTH:
            fault = f"has a caption of {len(item):,} characters, over the limit of {MAX_CAPTION_LENGTH:,}"
            raise FileError(place, fault, "split or remove it")
        try:
            item.encode()
        except UnicodeEncodeError:
            raise FileError(place, "has half of an escaped character, as in a cut emoji", "remove it") from None
        if text := " ".join(_COLOUR_CODE.sub("", item).replace("\0", " ").split()):
            captions.append(unicodedata.normalize("NFC", text))
    return tuple(captions)


def _is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))  # pandas writes NaN for an empty cell.


def to_id(cell: object) -> str | int | None:
    if isinstance(cell, dict):  # How `datasets` stores an image.
        cell = cell.get("path")
    if _is_empty(cell) or isinstance(cell, bytes):
        return None
    if isinstance(cell, int) or (isinstance(cell, float) and cell.is_integer()):
        return int(cell)
    # One empty cell makes pandas write a whole column of ids as 7.0.
    return re.sub(r"^(\d++)\.0++$", r"\1", str(cell).strip()) or None


def to_name(cell: object) -> str | None:
    return None if (name := to_id(cell)) is None else str(name)


def _first_id(cells: dict[str, Any], names: Iterable[str]) -> str | int | None:
    return next((found for name in names if name in cells and (found := to_id(cells[name])) is not None), None)


def canonical_split(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).strip().lower().rstrip(".")
    return _SPLITS.get(name, name)


def is_split_name(name: str) -> bool:
    return canonical_split(name) in _SPLITS


def parts_of_split(parts: Mapping[Any, Any], split: str, source: object) -> list[Any]:
    """Of parts by the names of their splits."""
    if chosen := [part for name, part in parts.items() if canonical_split(str(name)) == canonical_split(split)]:
        return chosen
    raise TTLLCapError(f"{source} has no {split!r} split; choose one of {some(sorted(parts), 8)}.")


def select_split(records: Iterable[Record], split: str, source: object) -> Iterator[Record]:
    """The records of `split`, and those of a format that has no splits."""
    wanted = canonical_split(split)
    counts: Counter[str | None] = Counter()
    for record in records:
        counts[record.split] += 1
        if record.split in (None, split) or canonical_split(record.split or "") == wanted:
            yield record
    named = {name: count for name, count in counts.items() if name}
    if named and not counts[None]:
        parts_of_split(named, split, source)
    if counts[""] == counts.total() > 0:
        raise TTLLCapError(f"{source} has rows, all with an empty split; fill it in, or remove it.")
    unusual = [name for name in named if not is_split_name(name) and canonical_split(name) != wanted]
    for count, fate in (
        (counts[""], f"an empty split, left out; write {split!r} there to use them"),
        (sum(counts[name] for name in unusual), f"the split {some(unusual)}, left out"),  # It may be mistyped.
        (counts[None] if named else 0, "no split, used in every split"),
    ):
        if count:
            warnings.warn(f"{source} has {count:,} row{'s' * (count > 1)} with {fate}.", stacklevel=1)
