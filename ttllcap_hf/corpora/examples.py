"""Benchmarks: photos with their reference captions, and a system's captions for them."""

import json
import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..library.names import coco_id
from ..support.errors import TTLLCapError, some
from ..support.files import write_text
from .captions import METADATA_NAMES, file_records, find_metadata
from .lines import known_encoding, missing_file
from .records import CaptionColumnError, Record, name_key, select_split
from .sidecars import has_sidecars, sidecar_records, split_folder

MISSING_SHARE = 0.005  # Published outputs lack a few images: MAGIC's, 18 of 5,000.
DOMAINS = {
    "indomain": "in-domain",
    "neardomain": "near-domain",
    "outdomain": "out-domain",
    "outofdomain": "out-domain",
}


@dataclass(frozen=True)
class Example:
    image_id: str | int
    path: Path | None
    references: tuple[str, ...]
    domain: str | None = None


def read_examples(
    source: str | Path,
    *,
    split: str = "test",
    images: str | Path | None = None,
    need_images: bool = True,
    need_references: bool = True,
    encoding: str | None = None,
) -> list[Example]:
    """One example per image, in the file's order. `images` is the folder of photos, by default the file's own."""
    file = _annotation_file(Path(source).expanduser(), split)
    folder = (file if file.is_dir() else file.parent) if images is None else Path(images).expanduser()
    if need_images and not folder.is_dir():
        raise TTLLCapError(f"{folder} is not a folder; pass the folder of photos as --images.")
    records = select_split(_read(file, split, need_references, known_encoding(encoding)), split, file)
    if file.name.lower() in METADATA_NAMES:
        records = (record._replace(image_id=None) if record.file_name else record for record in records)
    examples = _merge(records, folder)
    if not examples:
        raise TTLLCapError(f"{file} lists no images; name a file that does.")
    if need_references and (bare := [example.image_id for example in examples if not example.references]):
        raise TTLLCapError(
            f"{file} has no reference captions for {len(bare):,} of its {len(examples):,} images ({some(bare)}); "
            "score against a file that has them."
        )
    if need_images:
        _check_photos(examples, file, folder)
    return examples


def _annotation_file(source: Path, split: str) -> Path:
    """Or the folder, if its photos have sidecars."""
    if not os.path.exists(source):
        raise missing_file(source)
    if file := find_metadata(source, split) if source.is_dir() else source:
        return file
    if not has_sidecars(source):
        raise TTLLCapError(
            f"{source} holds no metadata.jsonl, .csv or .parquet and no photo with a sidecar; "
            "add one or name an annotation file."
        )
    return split_folder(source, split)


def _read(file: Path, split: str, need_references: bool, encoding: str) -> list[Record]:
    try:
        if file.is_dir():
            return [record for record in sidecar_records(file, None, encoding) if record.captions]
        return list(file_records(file, split, None, encoding))
    except CaptionColumnError as error:
        if not need_references and not file.is_dir():
            # A table of photos alone is found by its file names in place of its captions.
            with suppress(CaptionColumnError):
                return [record._replace(captions=()) for record in file_records(file, split, "file_name", encoding)]
        raise error.without_flag() from None


def _merge(records: Iterable[Record], folder: Path) -> list[Example]:
    images: dict[str, tuple[str | int, Record, list[str]]] = {}
    for record in records:
        if record.image is None:
            raise TTLLCapError(f"{record.place} names no image; give each row a 'file_name' or an 'image_id'.")
        _, first, references = images.setdefault(str(record.image), (record.image, record, []))
        if record.file_name not in (None, first.file_name):
            raise TTLLCapError(f"{record.place} gives the id {record.image!r} to a second file; make the ids distinct.")
        references.extend(record.captions)
    return [
        Example(image_id, _photo(first, folder), tuple(references), DOMAINS.get(name_key(first.domain or "")))
        for image_id, first, references in images.values()
    ]


def _photo(record: Record, folder: Path) -> Path | None:
    if record.file_name is None:
        return None
    direct = _as_on_disk(folder, record.file_name.replace("\\", "/"))
    if record.subfolder is None:
        return direct
    # The folder of photos may be COCO's root, or its val2014 itself.
    nested = folder / record.subfolder / record.file_name
    return direct if os.path.isfile(direct) and not os.path.isfile(nested) else nested


def _as_on_disk(folder: Path, name: str) -> Path:
    """Copying to or from macOS changes how the accents in a name are spelled."""
    if name.isascii():
        return folder / name
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return folder / next((spelling for spelling in spellings if os.path.isfile(folder / spelling)), name)


def _check_photos(examples: list[Example], file: Path, folder: Path) -> None:
    if unnamed := [example.image_id for example in examples if example.path is None]:
        raise TTLLCapError(f"{file} names no photo for the images {some(unnamed)}; give each a 'file_name'.")
    if missing := [example.path.name for example in examples if example.path and not os.path.isfile(example.path)]:
        raise TTLLCapError(
            f"{len(missing):,} of the {len(examples):,} photos of {file} are missing from {folder} ({some(missing)}); "
            "pass their folder as --images."
        )


def read_predictions(path: str | Path, examples: Sequence[Example], encoding: str | None = None) -> list[str | None]:
    """The caption of each example, in the examples' order, and None for the few that the file may lack."""
    path = Path(path).expanduser()
    if not os.path.exists(path):
        raise missing_file(path)
    file, encoding = find_metadata(path, "test") if path.is_dir() else path, known_encoding(encoding)
    try:
        records = list(file_records(file, None, None, encoding) if file else sidecar_records(path, None, encoding))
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
