"""A system's captions for a benchmark's images, read from and written to a file."""

import json
import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from ..library.names import coco_id
from ..support.errors import TTLLCapError, some
from ..support.files import write_text
from .columns import CaptionColumnError
from .examples import Example
from .lines import known_encoding, missing_file
from .records import Record
from .sidecars import sidecar_records
from .sources import file_records, find_metadata

MISSING_SHARE = 0.005  # Published outputs lack a few images: MAGIC's, 18 of 5,000.


def read_predictions(path: str | Path, examples: Sequence[Example], encoding: str | None = None) -> list[str | None]:
    """The caption of each example, in the examples' order, and None for the few that the file may lack."""
    path = Path(path).expanduser()
    if not os.path.exists(path):
        raise missing_file(path)
    try:
        records = list(_read(path, known_encoding(encoding)))
    except CaptionColumnError as error:
        raise error.without_flag() from None
    matcher = _Matcher(examples)
    captions: dict[int, str] = {}
    unknown, repeated = [], {}
    for record in records:
        position = matcher.find(record)
        if position is None:
            unknown.append(record.image)
        elif position in captions or len(record.captions) > 1:
            repeated[position] = record.image
        else:
            captions[position] = record.captions[0] if record.captions else ""
    missing = [example.image_id for position, example in enumerate(examples) if position not in captions]
    for images, fault, fix in (
        (unknown, "captions unknown images", "check the data and its split, or remove them"),
        (list(repeated.values()), "captions images more than once", "keep one caption for each"),
        (
            missing if len(missing) > MISSING_SHARE * len(examples) else [],
            "is missing images",
            "caption every image of the data",
        ),
    ):
        if images:
            raise TTLLCapError(f"{path} {fault} ({len(images):,} in all: {some(images)}); {fix}.")
    if missing:
        warnings.warn(
            f"{path} is missing {len(missing):,} images, which are not scored: {some(missing)}.", stacklevel=2
        )
    return [captions.get(position) for position in range(len(examples))]


def _read(path: Path, encoding: str) -> Iterator[Record]:
    file = find_metadata(path, "test") if path.is_dir() else path
    return file_records(file, None, None, encoding) if file else sidecar_records(path, None, None, encoding)


def write_predictions(path: Path, examples: Sequence[Example], captions: Sequence[str | None]) -> None:
    """Writes the results format that the COCO and NoCaps servers take."""
    pairs = zip(examples, captions, strict=True)
    results = [{"image_id": example.image_id, "caption": caption} for example, caption in pairs if caption is not None]
    write_text(path, json.dumps(results) + "\n")


def _parts(name: str | Path) -> tuple[str, ...]:
    # macOS spells an accent in a file name as a character of its own.
    return PurePosixPath(unicodedata.normalize("NFC", str(name)).replace("\\", "/")).parts


class _Matcher:
    """Finds the example that a prediction is for, wherever the photos lay when they were captioned."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.by_id = {str(example.image_id): position for position, example in enumerate(examples)}
        self.by_name: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self.by_path_end: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for position, example in enumerate(examples):
            name = _parts(str(example.image_id))
            if example.path is not None:
                parts = _parts(os.path.abspath(example.path))
                for start in range(len(parts)):
                    self.by_path_end[parts[start:]].append(position)
                if parts[-len(name) :] == name:
                    if (number := coco_id(example.path)) is not None:
                        self.by_name[(str(number),)].append(position)
                    # An id that is a file name is often given without its extension.
                    self.by_name[_parts(os.path.splitext(str(example.image_id))[0])].append(position)
                else:
                    name = parts[-1:]
            self.by_name[name].append(position)

    def find(self, record: Record) -> int | None:
        if record.image is None:
            raise TTLLCapError(f"{record.place} names no image; give each caption an 'image_id' or a 'file_name'.")
        if record.image_id is not None and str(record.image_id) in self.by_id:
            return self.by_id[str(record.image_id)]
        name = record.file_name or str(record.image_id)
        parts = _parts(name)
        candidates = [
            self.by_name.get(parts),
            self.by_path_end.get(parts),
            self.by_path_end.get(_parts(os.path.abspath(name))),
            *(self.by_name.get(parts[start:]) for start in range(1, len(parts))),
        ]
        found = next(filter(None, candidates), [])
        if len(set(found)) > 1:
            raise TTLLCapError(f"{record.place} names {name!r}, which fits several images; give its folder or its id.")
        return found[0] if found else None
