"""A datastore's files, and the checksums that tie them to one another."""

import hashlib
import json
import platform
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa

DATASTORE_VERSION = 3  # Each version only adds to the one before, which is read as it is.
INFO_FILE, CAPTIONS_FILE, INDEX_FILE = "datastore.json", "captions.arrow", "index.faiss"
PARQUET_FILE = "data/train.parquet"  # On the Hub, in place of the Arrow file.

# Evenly spread samples, so that a store of any size opens at once. They are part of the format: never change them.
_SAMPLED_CAPTIONS, _SAMPLED_BLOCKS, _BLOCK_BYTES = 256, 64, 16_384


def maps_files() -> bool:
    """Whether a store's files are mapped or read. Windows can't delete or replace a mapped file, nor its folder."""
    return platform.system() != "Windows"


def _spread(total: int, count: int) -> list[int]:
    return np.unique(np.arange(count) * (total - 1) // (count - 1)).tolist() if total else []


def captions_checksum(table: pa.Table) -> str:
    column = table["caption"]
    sample = [column[row].as_py() for row in _spread(len(table), _SAMPLED_CAPTIONS)]
    return hashlib.sha256(json.dumps([len(table), sample]).encode()).hexdigest()


def index_checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in _spread(-(-path.stat().st_size // _BLOCK_BYTES), _SAMPLED_BLOCKS):
            file.seek(block * _BLOCK_BYTES)
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def checks(table: pa.Table, index_file: Path) -> dict[str, Any]:
    return {
        "captions": captions_checksum(table),
        "index": index_checksum(index_file),
        "index_bytes": index_file.stat().st_size,
    }


def inverted_lists(index: Any) -> Any:
    """The IVF index that `index` is or wraps, as its own class, or None."""
    lists = faiss.try_extract_index_ivf(index)
    return None if lists is None else faiss.downcast_index(lists)


def read_index(path: Path, mapped: bool = True) -> Any:
    if mapped and maps_files():
        index = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
    else:
        with path.open("rb") as file:  # On Windows, FAISS itself opens only ASCII paths.
            index = faiss.read_index(faiss.PyCallbackIOReader(file.read))  # type: ignore[attr-defined]
    # FAISS reads a fast-scan index without this link, and then crashes when asked for a vector.
    lists = inverted_lists(index)
    for kind, quantizer in ((faiss.IndexIVFPQFastScan, "pq"), (faiss.IndexIVFAdditiveQuantizerFastScan, "aq")):
        if issubclass(type(lists), kind):
            lists.fine_quantizer = getattr(lists, quantizer)
    return index


def write_index(index: Any, directory: Path) -> None:
    """Through Python's file, since FAISS's own only prints a failure to write its last bytes."""
    with (directory / INDEX_FILE).open("wb") as file:
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]


def read_captions(directory: Path) -> pa.Table:
    return read_arrow(directory / CAPTIONS_FILE)


def read_arrow(path: Path) -> pa.Table:
    with (pa.memory_map if maps_files() else pa.OSFile)(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


def write_captions(table: pa.Table, directory: Path) -> None:
    with pa.ipc.new_stream(str(directory / CAPTIONS_FILE), table.schema.remove_metadata()) as writer:
        writer.write_table(table)


def write_info(info: dict[str, Any], directory: Path) -> None:
    (directory / INFO_FILE).write_text(json.dumps(info) + "\n", encoding="utf-8")
