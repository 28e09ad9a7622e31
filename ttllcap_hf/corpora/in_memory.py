"""Captions that a program holds: any iterable of texts, lists or rows, a Dataset, or a DataFrame."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from ..support.errors import TTLLCapError
from .columns import to_records, useful_columns
from .records import Record, canonical_split, missing_split, named_list, select_split, to_captions

GIVEN = "The given collection"


def is_name(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def given_records(source: Any, split: str, column: str | None) -> Iterator[Record]:
    import datasets
    import pandas

    if isinstance(source, datasets.DatasetDict | datasets.IterableDatasetDict):
        parts = {canonical_split(str(name)): part for name, part in source.items()}
        if canonical_split(split) not in parts:
            raise missing_split(GIVEN, split, parts)
        return given_records(parts[canonical_split(split)], split, column)
    if isinstance(source, pandas.DataFrame):
        names = list(map(str, source.columns))
        source = (dict(zip(names, map(_plain, row), strict=True)) for row in source.itertuples(index=False))
    elif isinstance(source, datasets.Dataset | datasets.IterableDataset) and source.features:
        names = useful_columns(list(source.features), column, GIVEN)
        source = source.with_format(None).select_columns(names)
        for name in names:
            if isinstance(
                source.features[name], datasets.Image
            ):  # Its file's name groups captions; no photo is opened.
                source = source.cast_column(name, datasets.Image(decode=False))
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise TTLLCapError(f"Captions must be a list, a Dataset or the name of a file, not {type(source).__name__}.")
    return select_split(_records(source, column), split, GIVEN)


def _plain(item: Any) -> Any:
    """NumPy's arrays and scalars as Python's."""
    return item.tolist() if hasattr(item, "tolist") else item


def _records(items: Iterable[Any], column: str | None) -> Iterator[Record]:
    placed = ((f"{GIVEN}, item {number}", _plain(item)) for number, item in enumerate(items))
    for are_rows, run in groupby(placed, lambda pair: isinstance(pair[1], Mapping)):
        if are_rows:
            yield from to_records(run, column)
            continue
        for place, item in run:
            if isinstance(item, tuple):  # It could as well be a name and a caption as two captions.
                raise TTLLCapError(f"{place} is a tuple; give a caption, a list of one image's captions, or a dict.")
            name, texts = named_list(item) if isinstance(item, list) else (None, item)
            yield Record(place, to_captions(texts, place), file_name=name, is_list=isinstance(item, list))
