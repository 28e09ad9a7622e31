"""Parquet files and `datasets` data sets. Of an image column, only the file names are read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..support.errors import TTLLCapError
from ..support.pretrained import hub_refusal
from .columns import Row, name_key, useful_columns
from .records import canonical_split, missing_split

BATCH_ROWS = 1000


def parquet_rows(path: Path, column: str | None) -> Iterator[Row]:
    import pyarrow.parquet

    with reporting(path, "a Parquet file", "check that it is complete"), pyarrow.parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        names = useful_columns(schema.names, column, path)
        names = [f"{name}.path" if _is_image(schema.field(name).type) else name for name in names]
        yield from _rows(str(path), file.iter_batches(BATCH_ROWS, columns=names), column)


def saved_dataset_rows(folder: Path, split: str, column: str | None) -> Iterator[Row]:
    import datasets

    with reporting(folder, "a saved data set", "save it again with save_to_disk"):
        # An absolute path, since `datasets` would take a relative one that holds "::" or "://" for a URL.
        saved = datasets.load_from_disk(str(folder.resolve()))
        parts = _parts_of_split(saved, split, folder) if isinstance(saved, dict) else [saved]
        for part in parts:
            yield from _rows(str(folder), part.with_format("arrow").iter(BATCH_ROWS), column)


def repository_rows(name: str, split: str, column: str | None) -> Iterator[Row]:
    """Streams a data set from the Hub, or from a local copy of its repository."""
    import datasets

    with reporting(name, "a local path or a Hub data set", "check the name, the connection and your access"):
        builder = datasets.load_dataset_builder(name)
        options = {}
        if builder.name == "parquet" and (features := builder.info.features):
            # Leaves the photos, which are nearly all of the bytes, on the server.
            useful = useful_columns(list(features), column, name)
            kept = {key: features[key] for key in useful if not isinstance(features[key], datasets.Image)}
            options = {"columns": list(kept), "features": datasets.Features(kept)}
        for part in _parts_of_split(datasets.load_dataset(name, streaming=True, **options), split, name):
            part = part.decode(False) if part.features else part
            yield from _rows(name, part.with_format("arrow").iter(BATCH_ROWS), column)


@contextmanager
def reporting(source: object, kind: str, fix: str) -> Iterator[None]:
    try:
        yield
    except TTLLCapError:
        raise
    except Exception as error:  # Arrow, fsspec and the HTTP client share no base class.
        reason, hub_fix = hub_refusal(error)
        raise TTLLCapError(f"{source} can't be read as {kind} ({reason}); {hub_fix or fix}.") from error


def _parts_of_split(parts: dict[str, Any], split: str, source: object) -> list[Any]:
    chosen = [part for name, part in parts.items() if canonical_split(name) == canonical_split(split)]
    # Some data sets have a single part, and a column that tells each row's split.
    chosen = chosen or [part for part in parts.values() if "split" in map(name_key, part.column_names or [])]
    if not chosen:
        raise missing_split(source, split, map(str, parts))
    return chosen


def _is_image(kind: Any) -> bool:
    import pyarrow

    return pyarrow.types.is_struct(kind) and kind.get_field_index("path") >= 0


def _rows(source: str, batches: Iterable[Any], column: str | None) -> Iterator[Row]:
    import pyarrow.compute

    number = 0
    for batch in batches:
        columns = {}
        for name in useful_columns(batch.schema.names, column, source):
            cells = batch[name]
            columns[name] = (
                pyarrow.compute.struct_field(cells, "path") if _is_image(cells.type) else cells
            ).to_pylist()
        for values in zip(*columns.values(), strict=True):
            number += 1
            yield f"{source}, row {number}", dict(zip(columns, values, strict=True))
