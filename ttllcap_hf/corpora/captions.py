"""Captions to train on or to index, from what a user names or a program holds. docs/data.md has the formats."""

import io
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import FileError, TTLLCapError, some
from ..support.pretrained import is_hub_id
from .json_layouts import JSON_START, json_records, to_row
from .lines import HEAD_LINES, Lines, is_compressed, known_encoding, missing_file, numbered, peek, read_lines
from .records import (
    OTHER_NAMES,
    CaptionColumnError,
    Record,
    Row,
    canonical_split,
    caption_columns,
    is_file_name,
    is_split_name,
    is_surely_file_name,
    name_key,
    parts_of_split,
    reporting,
    select_split,
    to_captions,
    to_records,
)
from .sidecars import has_sidecars, sidecar_captions, sidecar_records, split_folder
from .tables import text_records, workbook_records

METADATA_NAMES = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_PACKED_SUFFIXES = (".zip", ".tar", ".tgz", ".7z", ".xls", ".xlsb", ".ods", ".pkl", ".pickle", ".pt")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_REVISION_OR_EXTENSION = re.compile(r"@|\.[A-Za-z]\w{0,7}$")  # A version such as "v1.0" is no extension.
_NOT_A_LETTER = re.compile(r"(?<=\d)([\W_])(?=\d)|[\W_]+")
_GIVEN, _PASTED = "The given collection", "The pasted text"
_BATCH_ROWS = 1000


class CaptionRow(NamedTuple):
    text: str
    group: str | None  # The image that it describes, where the source tells.


class OpeningRow(CaptionRow):
    """A source's first caption carries its name, which so reaches a store through any list or stream of rows."""

    source: str | None = None  # As it may be published. A collection in memory has none.


class ReadCaptions(NamedTuple):
    """A source that is being read already."""

    rows: Iterable[CaptionRow]


def read_captions(
    sources: Sequence[Any], *, split: str = "train", column: str | None = None, encoding: str | None = None
) -> Iterator[CaptionRow]:
    """The captions of every source, in order: names of files and data sets, or collections in memory.

    `split`, `column` and `encoding` apply to the sources that have such things.
    """
    if isinstance(sources, str | Path):
        sources = [sources]
    if len(sources) == 1 and isinstance(sources[0], ReadCaptions):
        yield from sources[0].rows
        return
    if not sources:
        raise TTLLCapError("No captions were given; name a file, a folder or a Hub data set.")
    # Opened together, so that a mistyped last name is reported before the first source is worked through.
    encoding, column = known_encoding(encoding), None if column is None else str(column)
    readers = [
        _named_records(source, split, column, encoding) if is_name(source) else _given_records(source, split, column)
        for source in sources
    ]
    for position, (source, records) in enumerate(zip(sources, readers, strict=True)):
        name = source if is_name(source) else _GIVEN
        rows = _rows(select_split(records, split, name), position)
        if not (head := list(islice(rows, HEAD_LINES))):
            raise TTLLCapError(f"{name} holds no captions; name a source that does.")
        if column is None:
            _refuse_file_names(name, [row.text for row in head])
        opening = OpeningRow(*head[0])
        opening.source = _public_name(source) if is_name(source) else None
        yield from chain([opening], head[1:], rows)


def captions_in_text(text: str) -> list[str]:
    """Pasted text, read as a file of it would be."""
    try:
        records = _line_records(Path(_PASTED), "", numbered(io.StringIO(text, newline=None)), None, None)
        captions = [caption for record in select_split(records, "train", _PASTED) for caption in record.captions]
    except CaptionColumnError as error:
        raise error.without_flag() from None
    _refuse_file_names(_PASTED, captions[:HEAD_LINES])
    return captions


def as_sources(given: Any) -> list[Any]:
    """What a program gave as captions. A lone name and a list of Paths are read; other strings are captions."""
    if isinstance(given, list | tuple) and given:
        if all(isinstance(item, os.PathLike) for item in given):
            return list(given)
        if all(isinstance(item, str) and os.path.isfile(item) for item in given):
            raise TTLLCapError(f"A list of strings is read as captions, but {given[0]} is a file; give files as Paths.")
    return [given]


def is_name(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def text_key(text: str) -> str:
    """The one rule for "the same caption": equal but for letter case, spacing or punctuation outside numbers."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _NOT_A_LETTER.sub(_meaningful, folded) or text


def _meaningful(match: re.Match[str]) -> str:
    """Combining marks are the vowels of many scripts, and a symbol or a decimal point changes what is said."""
    return match[1] or "".join(sign for sign in match[0] if unicodedata.category(sign)[0] in "MS")


def _refuse_file_names(source: object, texts: list[str]) -> None:
    if texts and all(map(is_surely_file_name, texts)):
        raise FileError(source, f"holds file names ({some(texts[:2])}) where captions should be", "give captions")


def _rows(records: Iterator[Record], source: int) -> Iterator[CaptionRow]:
    for row, record in enumerate(records):
        # Tabs are kept out of ids, so no id can spell another source's group or a row's.
        if record.image is None:
            group = f"{source}\trow\t{row}" if record.is_list else None
        else:
            group = (f"{source}\t" if source else "") + str(record.image).replace("\t", " ")
        for text in record.captions:
            yield CaptionRow(text, group)


def _public_name(source: str | Path) -> str:
    """A Hub id, or only the last part of a path."""
    path = Path(source).expanduser()
    name = os.path.basename(os.path.abspath(path)) if os.path.exists(path) else str(source)
    return name.encode(errors="backslashreplace").decode()


def _named_records(source: str | Path, split: str, column: str | None, encoding: str) -> Iterator[Record]:
    path = Path(source).expanduser()
    if not os.path.exists(path):
        if not is_hub_id(source) or _REVISION_OR_EXTENSION.search(str(source)) or os.path.exists(path.parent):
            raise missing_file(source)
        return _repository_records(str(source), split, column)
    if not path.is_dir():
        return file_records(path, split, column, encoding)
    if _is_saved_dataset(path):
        return _saved_records(path, split, column)
    if metadata := find_metadata(path, split):
        return file_records(metadata, split, column, encoding)
    if any(path.glob("data/*.parquet")):
        return _repository_records(str(path.resolve()), split, column)
    if has_sidecars(path):
        return sidecar_records(split_folder(path, split), column, encoding)
    if _shards(path):
        return _shard_records(path, split, column)
    fault = "holds no metadata.jsonl or .csv, no photo with a sidecar, no Parquet files and no data set"
    raise FileError(path, fault, "name the caption file")


def holds_captions(path: Path) -> bool:
    """Whether it is a file, or a folder that `read_captions` would try to read."""
    if not path.is_dir():
        return os.path.exists(path)
    has_metadata = bool(_metadata(path, "*") or _metadata(path, "*/*"))
    return has_metadata or _is_saved_dataset(path) or has_sidecars(path) or bool(_shards(path))


def _is_saved_dataset(folder: Path) -> bool:
    return (folder / "state.json").is_file() or (folder / "dataset_dict.json").is_file()


def _metadata(folder: Path, pattern: str) -> list[Path]:
    return [file for file in folder.glob(pattern) if file.name.lower() in METADATA_NAMES]


def find_metadata(folder: Path, split: str) -> Path | None:
    """An image folder's metadata file: its own, or that of the subfolder named for `split`."""
    if not (found := _metadata(folder, "*")) and (nested := _metadata(folder, "*/*")):
        parts = parts_of_split({file.parent.name: file.parent for file in nested}, split, folder)
        found = [file for file in nested if file.parent in parts]
    if len(found) > 1:
        names = sorted(file.relative_to(folder).as_posix() for file in found)
        raise TTLLCapError(f"{folder} has several metadata files ({some(names)}); name the one to read.")
    return found[0] if found else None


def file_records(path: Path, split: str | None, column: str | None, encoding: str) -> Iterator[Record]:
    """All of a file's records. `split` matters only to Flickr's files, whose splits are listed in other files."""
    suffix = Path(path.stem if is_compressed(path) else path).suffix.lower()
    if suffix in _PACKED_SUFFIXES or (is_compressed(path) and suffix in (".parquet", ".xmp", *_WORKBOOK_SUFFIXES)):
        raise TTLLCapError(f"{path} is a kind of file that is not read; unpack it or save it as CSV or JSON Lines.")
    if suffix == ".parquet":
        return _parquet_records(path, column)
    if suffix in _WORKBOOK_SUFFIXES:
        return workbook_records(path, column)
    if suffix == ".xmp":
        return iter([Record(str(path), sidecar_captions(path, encoding), file_name=path.stem)])
    head, lines = peek(read_lines(path, encoding))
    if head and head[0].lstrip().lower().startswith(("<!doctype html", "<html")):
        return _gallery_records(path)
    return _line_records(path, suffix, lines, split, column)


def _gallery_records(path: Path) -> Iterator[Record]:
    from ..library.gallery import Gallery  # It is slow to import, and seldom needed.

    for name, text in Gallery.captions(path):
        place = f"{path}, photo {name!r}"
        yield Record(place, to_captions(text, place), file_name=name)


def _line_records(path: Path, suffix: str, lines: Lines, split: str | None, column: str | None) -> Iterator[Record]:
    head, lines = peek(lines)
    if not head:
        return iter(())
    # `caption --output x.json` writes names and captions, unless it is given a --format.
    is_plain = "\t" in head[0] and is_file_name(head[0].partition("\t")[0])
    if not is_plain and (suffix in (".json", ".jsonl", ".ndjson") or JSON_START.match(head[0])):
        return json_records(path, lines, column)
    return text_records(path, suffix, lines, split, column)


def _parquet_records(path: Path, column: str | None) -> Iterator[Record]:
    import pyarrow.parquet

    with reporting(path, "a Parquet file", "check that it is complete"), pyarrow.parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        names = _useful_columns(schema.names, column, path)
        names = [f"{name}.path" if _is_image(schema.field(name).type) else name for name in names]
        yield from to_records(_arrow_rows(path, file.iter_batches(_BATCH_ROWS, columns=names), column), column)


def _shards(folder: Path) -> list[Path]:
    """Without what is hidden, or what Spark has not finished."""
    found = (file.relative_to(folder) for file in folder.rglob("*.parquet") if file.is_file())
    return sorted(file for file in found if not any(part.startswith((".", "_")) for part in file.parts))


def _shard_records(folder: Path, split: str, column: str | None) -> Iterator[Record]:
    """A word in a shard's path may name its split, as in train-00001.parquet or test/0.parquet."""
    splits = {shard: next(filter(is_split_name, re.split(r"[\W\d_]+", str(shard))), None) for shard in _shards(folder)}
    for shard, name in splits.items():
        if name is None or canonical_split(name) == canonical_split(split):
            records = _parquet_records(folder / shard, column)
            yield from (record._replace(split=record.split or name) if name else record for record in records)
        else:  # It is not opened, but its split is told of.
            yield Record(str(shard), (), split=name)


def _saved_records(folder: Path, split: str, column: str | None) -> Iterator[Record]:
    import datasets

    with reporting(folder, "a saved data set", "save it again with save_to_disk"):
        # An absolute path, since `datasets` would take a relative one that holds "::" or "://" for a URL.
        yield from _dataset_records(datasets.load_from_disk(str(folder.resolve())), split, column, folder)


def _repository_records(name: str, split: str, column: str | None) -> Iterator[Record]:
    """Streams a data set from the Hub, or from a local copy of its repository."""
    import datasets

    with reporting(name, "a local path or a Hub data set", "check the name, the connection and your access"):
        builder, options = datasets.load_dataset_builder(name), {}
        if builder.name == "parquet" and (features := builder.info.features):
            # Leaves the photos, which are nearly all of the bytes, on the server.
            useful = _useful_columns(list(features), column, name)
            kept = {key: features[key] for key in useful if not isinstance(features[key], datasets.Image)}
            options = {"columns": list(kept), "features": datasets.Features(kept)}
        yield from _dataset_records(datasets.load_dataset(name, streaming=True, **options), split, column, name)


def _dataset_records(dataset: Any, split: str, column: str | None, source: object) -> Iterator[Record]:
    parts = [dataset]
    if isinstance(dataset, dict):
        # Some data sets have a single part, and a column that tells each row's split.
        parts = [part for part in dataset.values() if "split" in map(name_key, part.column_names or [])]
        if not parts or canonical_split(split) in (canonical_split(str(name)) for name in dataset):
            parts = parts_of_split(dataset, split, source)
    for part in parts:
        if part.features:
            part = part.decode(False) if hasattr(part, "decode") else part
            part = part.select_columns(_useful_columns(list(part.features), column, source))
        yield from to_records(_arrow_rows(source, part.with_format("arrow").iter(_BATCH_ROWS), column), column)


def _useful_columns(names: Collection[str], column: str | None, place: object) -> list[str]:
    captions = caption_columns(names, column, place)
    return [name for name in names if name in captions or name_key(name) in OTHER_NAMES]


def _is_image(kind: Any) -> bool:
    return any(field.name == "path" for field in getattr(kind, "fields", ()))


def _arrow_rows(source: object, batches: Iterable[Any], column: str | None) -> Iterator[Row]:
    """Of an image column, only the file names are read."""
    import pyarrow.compute

    number = 0
    for batch in batches:
        columns = {name: batch[name] for name in _useful_columns(batch.schema.names, column, source)}
        cells = [pyarrow.compute.struct_field(it, "path") if _is_image(it.type) else it for it in columns.values()]
        for row in pyarrow.table(cells, list(columns)).to_pylist():
            number += 1
            yield f"{source}, row {number}", row


def _given_records(source: Any, split: str, column: str | None) -> Iterator[Record]:
    import datasets
    import pandas

    is_typed = isinstance(source, datasets.Dataset | datasets.IterableDataset) and source.features
    if is_typed or isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        return _dataset_records(source, split, column, _GIVEN)
    if isinstance(source, pandas.DataFrame):
        names = list(map(str, source.columns))
        source = (dict(zip(names, map(_plain, row), strict=True)) for row in source.itertuples(index=False))
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise TTLLCapError(f"Captions must be a list, a Dataset or the name of a file, not {type(source).__name__}.")
    return to_records((_given_row(f"{_GIVEN}, item {at}", item, column) for at, item in enumerate(source)), column)


def _given_row(place: str, item: Any, column: str | None) -> Row:
    if isinstance(item, tuple):  # It could as well be a name and a caption as two captions.
        raise TTLLCapError(f"{place} is a tuple; give a caption, a list of one image's captions, or a dict.")
    return to_row(place, dict(item) if isinstance(item, Mapping) else _plain(item), column)


def _plain(item: Any) -> Any:
    """NumPy's arrays and scalars as Python's."""
    return item.tolist() if hasattr(item, "tolist") else item
