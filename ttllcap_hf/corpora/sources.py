"""From what a user names (a file, a folder or a Hub id) to the reader of its format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..library.gallery import Gallery
from ..support.errors import TTLLCapError, some
from ..support.pretrained import is_hub_id
from .arrow import parquet_rows, repository_rows, saved_dataset_rows
from .columns import to_records
from .compressed import content_suffix, is_compressed
from .file_names import is_file_name
from .json_files import json_records
from .lines import DEFAULT_ENCODING, missing_file, peek, read_lines
from .records import Record, canonical_split, missing_split, select_split, to_captions
from .sidecars import has_sidecars, sidecar_records, xmp_captions
from .text_files import text_records
from .workbooks import workbook_records

METADATA_NAMES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
PACKED_SUFFIXES = (".zip", ".tar", ".tgz", ".7z", ".xls", ".xlsb", ".ods", ".pkl", ".pickle", ".pt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
JSON_START = re.compile(r'\s*(\{\s*("|$)|\[\s*([{"]|$))')
REVISION_OR_EXTENSION = re.compile(r"@|\.[A-Za-z]\w{0,7}$")  # A version such as "v1.0" is no extension.


def read_records(
    source: str | Path, split: str, column: str | None, encoding: str = DEFAULT_ENCODING
) -> Iterator[Record]:
    path = Path(source).expanduser()
    if not os.path.exists(path):
        if not is_hub_id(source) or REVISION_OR_EXTENSION.search(str(source)) or os.path.exists(path.parent):
            raise missing_file(source)
        records = to_records(repository_rows(str(source), split, column), column)
    elif not path.is_dir():
        records = file_records(path, split, column, encoding)
    elif (path / "state.json").is_file() or (path / "dataset_dict.json").is_file():
        records = to_records(saved_dataset_rows(path, split, column), column)
    elif metadata := find_metadata(path, split):
        records = file_records(metadata, split, column, encoding)
    elif any(path.glob("data/*.parquet")):
        records = to_records(repository_rows(str(path.resolve()), split, column), column)
    elif has_sidecars(path):
        records = sidecar_records(path, split, column, encoding)
    else:
        raise TTLLCapError(
            f"{path} holds no metadata.jsonl, .csv or .parquet, no photo with a sidecar and no data set; "
            "name the caption file."
        )
    return select_split(records, split, source)


def holds_captions(path: Path) -> bool:
    """Whether it is a file, or a folder of photos or a saved data set."""
    marks = ("[mM]etadata.*", "*/[mM]etadata.*", "state.json", "dataset_dict.json")
    if not path.is_dir():
        return os.path.exists(path)
    return any(any(path.glob(mark)) for mark in marks) or has_sidecars(path)


def find_metadata(folder: Path, split: str) -> Path | None:
    """An image folder's metadata file: its own, or that of the subfolder named for `split`."""
    pattern = "[mM][eE][tT][aA][dD][aA][tT][aA].*"
    found = [file for file in folder.glob(pattern) if file.name.lower() in METADATA_NAMES]
    if not found:
        nested = [file for file in folder.glob(f"*/{pattern}") if file.name.lower() in METADATA_NAMES]
        found = [file for file in nested if canonical_split(file.parent.name) == canonical_split(split)]
        if nested and not found:
            raise missing_split(folder, split, {file.parent.name for file in nested})
    if len(found) > 1:
        names = sorted(file.relative_to(folder).as_posix() for file in found)
        raise TTLLCapError(f"{folder} has several metadata files ({some(names)}); name the one to read.")
    return found[0] if found else None


def file_records(
    path: Path, split: str | None, column: str | None, encoding: str = DEFAULT_ENCODING
) -> Iterator[Record]:
    """All of a file's records. `split` matters only to Flickr's files, whose splits are listed in other files."""
    suffix = content_suffix(path)
    if suffix in PACKED_SUFFIXES or (is_compressed(path) and suffix in (".parquet", ".xmp", *WORKBOOK_SUFFIXES)):
        raise TTLLCapError(f"{path} is a kind of file that is not read; unpack it or save it as CSV or JSON Lines.")
    if suffix == ".parquet":
        return to_records(parquet_rows(path, column), column)
    if suffix in WORKBOOK_SUFFIXES:
        return workbook_records(path, column)
    if suffix == ".xmp":
        return iter([Record(str(path), xmp_captions(path), file_name=path.stem)])
    head, lines = peek(read_lines(path, encoding))
    if not head:
        return iter(())
    if head[0].lstrip().lower().startswith(("<!doctype html", "<html")):
        figures = ((f"{path}, photo {name!r}", name, text) for name, text in Gallery.captions(path))
        return (Record(place, to_captions(text, place), file_name=name) for place, name, text in figures)
    # `caption --output x.json` writes names and captions, unless it is given a --format.
    is_plain = "\t" in head[0] and is_file_name(head[0].partition("\t")[0])
    if not is_plain and (suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(head[0])):
        return json_records(path, lines, column)
    return text_records(path, suffix, lines, split, column)
