"""Streaming captions to a file on disk, less their duplicates."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm.auto import tqdm

from ...corpora.captions import CaptionRow, OpeningRow, text_key
from ...support.processes import batched
from ..layout import read_arrow

_SCHEMA = pa.schema({"caption": pa.large_string(), "group": pa.large_string()})
_BATCH_ROWS = 65_536


@dataclass
class CaptionList:
    kept: np.ndarray  # For each caption read, whether it is the first of its kind.
    digest: str  # Of all that were read.
    starts: dict[int, str | None]  # The name of the source that begins at each of these rows.

    @property
    def sources(self) -> list[dict[str, Any]]:
        """As a store records them: how many captions were read from each, and how many of them it holds."""
        spans = pairwise([*self.starts, len(self.kept)])
        return [
            {"name": self.starts[start], "read": end - start, "captions": int(self.kept[start:end].sum())}
            for start, end in spans
            if end > start
        ]


def captions_digest(captions: Iterable[CaptionRow]) -> str:
    digest = hashlib.sha256()
    for caption in captions:
        digest.update(json.dumps(caption).encode())
    return digest.hexdigest()


def list_captions(
    captions: Iterable[CaptionRow], path: Path, keep_duplicates: bool = False, known: pa.Table | None = None
) -> CaptionList:
    """Writes `captions` to `path`, but not those that repeat an earlier one or one of `known`."""
    everything = path.with_suffix(".all")
    starts: dict[int, str | None] = {0: None}
    digest = captions_digest(_passing_to(everything, _noting(starts, captions)))
    table = read_table(everything)
    kept = np.ones(len(table), bool)
    if not keep_duplicates:
        keys = _keys([table] if known is None else [known, table])
        first = np.zeros(len(keys), bool)
        first[np.unique(keys, return_index=True)[1]] = True
        kept = first[len(keys) - len(table) :]
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer:
        for start in range(0, len(table), _BATCH_ROWS):
            writer.write_table(table.slice(start, _BATCH_ROWS).filter(kept[start : start + _BATCH_ROWS]))
    everything.unlink()
    return CaptionList(kept, digest, starts)


def read_table(path: Path) -> pa.Table:
    return read_arrow(path)


def _noting(starts: dict[int, str | None], captions: Iterable[CaptionRow]) -> Iterator[CaptionRow]:
    for number, row in enumerate(captions):
        if isinstance(row, OpeningRow):
            starts[number] = row.source
        yield row


def _passing_to(path: Path, captions: Iterable[CaptionRow]) -> Iterator[CaptionRow]:
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer, tqdm(desc="Reading", unit="caption", delay=2) as bar:
        for batch in batched(captions, _BATCH_ROWS):
            writer.write_batch(pa.record_batch([[row.text for row in batch], [row.group for row in batch]], _SCHEMA))
            bar.update(len(batch))
            yield from batch


def _keys(tables: list[pa.Table]) -> np.ndarray:
    """Eight bytes of each `text_key`. Among 13 million captions, two others share them once in 200,000 builds."""
    keys = bytearray()
    for batch in (batch for table in tables for batch in table.to_batches(_BATCH_ROWS)):
        for text in batch["caption"].to_pylist():
            keys += hashlib.blake2b(text_key(text).encode(), digest_size=8).digest()
    return np.frombuffer(keys, np.uint64)
