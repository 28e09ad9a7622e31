"""A datastore's files: their format, the checksums that tie them together, and where they may be written."""

import hashlib
import json
import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa

from ..encoders.base import AS_WRITTEN
from ..support.errors import TTLLCapError, first_line
from ..support.files import locked, refuse_unwritable, replace, surviving, writing

DATASTORE_VERSION = 3
INFO_FILE, CAPTIONS_FILE, INDEX_FILE = "datastore.json", "captions.arrow", "index.faiss"
PARQUET_FILE = "data/train.parquet"  # On the Hub, in place of the Arrow file.

# Evenly spread samples, so that a store of any size opens at once. They are part of the format: never change them.
_SAMPLED_CAPTIONS, _SAMPLED_BLOCKS, _BLOCK_BYTES = 256, 64, 16_384


def upgrade(info: dict[str, Any], count: int) -> dict[str, Any]:
    """What a store of `count` captions would record today, whichever version made it. Its files stay as they are."""
    absent = {
        "checks": None,  # Version 1.
        "precomputed": False,
        "captions_sha256": None,
        "text_preparation": AS_WRITTEN,  # Version 2.
        "encoder_digest": None,
        "added_from": None,  # Version 3, at times.
        "sources": [{"name": None, "read": count, "captions": count}],
        "encoder_revision": None,
    }
    return absent | info | {"index": {"wishes": {}} | info["index"]}


def faiss_reason(error: BaseException) -> str:
    """FAISS opens its messages with a C++ signature and a path."""
    return re.sub(r"^Error in .*? at \S+:\d+: (Error: '.*?' failed: (?=.))?", "", first_line(error))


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


def read_arrow(path: Path) -> pa.Table:
    with (pa.memory_map if maps_files() else pa.OSFile)(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


def write_captions(table: pa.Table, directory: Path) -> None:
    with pa.ipc.new_stream(str(directory / CAPTIONS_FILE), table.schema.remove_metadata()) as writer:
        writer.write_table(table)


def write_info(info: dict[str, Any], directory: Path) -> None:
    (directory / INFO_FILE).write_text(json.dumps(info) + "\n", encoding="utf-8")


def check_destination(directory: Path, overwrite: bool = False) -> None:
    refuse_unwritable(directory)
    if os.path.ismount(directory) or directory.resolve() == Path.cwd():
        raise TTLLCapError(f"A new datastore cannot take the place of {directory.resolve()}; name a folder inside it.")
    held = surviving(directory.resolve())
    if not held.exists() or (held.is_dir() and not any(held.iterdir())):
        return
    if not held.is_dir() or {path.name for path in held.iterdir()} - {INFO_FILE, CAPTIONS_FILE, INDEX_FILE}:
        raise TTLLCapError(f"{directory} already exists and holds more than a datastore; choose another name.")
    if not overwrite and not Workspace(directory).made(held):
        raise TTLLCapError(
            f"{directory} already holds a datastore; choose another name, or pass --append or --overwrite."
        )


class Workspace:
    def __init__(self, destination: Path) -> None:
        self.destination = destination.resolve()
        self.folder = self.destination.with_name(f".{self.destination.name}.partial")
        self.captions, self.shards, self.draft = (self.folder / name for name in ("captions", "shards", "draft"))
        self._receipt = self.folder / "delivered.json"
        self._claim = ExitStack()

    def claim(self) -> None:
        """Within `tidied`, by the one process that writes."""
        refusal = f"Another process is building {self.destination}; wait for it to finish."
        self._claim.callback(self._remove_if_empty)
        self._claim.enter_context(locked(self.folder / "lock", refusal))
        self._claim.push(lambda failure, *_: self._tidy(failure is None))

    @contextmanager
    def tidied(self) -> Iterator[None]:
        with self._claim, writing(self.destination):
            yield

    def _tidy(self, finished: bool) -> None:
        """A failure keeps the folder only if it holds encoded captions."""
        shutil.rmtree(self.draft, ignore_errors=True)
        if finished or not any(self.shards.glob("*.npy")):
            shutil.rmtree(self.shards, ignore_errors=True)  # The slow part goes while the receipt is there.
            shutil.rmtree(self.folder, ignore_errors=True)

    def _remove_if_empty(self) -> None:
        with suppress(OSError):  # On Windows, the lock's file has kept it until now.
            self.folder.rmdir()

    @contextmanager
    def delivery(self) -> Iterator[Path]:
        """Yields an empty folder, which takes the destination's place if the block succeeds."""
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()
        with writing(self.destination):  # Here too, so that FAISS's error reaches the other processes as ours.
            yield self.draft
        check_destination(self.destination, overwrite=True)  # Hours may have passed since the first look.
        shutil.copyfile(self.draft / INFO_FILE, self._receipt)
        replace(self.draft, self.destination)

    def made(self, store: Path) -> bool:
        """Whether `store` came from a run that was killed while it tidied up."""
        files = (self._receipt, store / INFO_FILE)
        return all(path.is_file() for path in files) and len({path.read_bytes() for path in files}) == 1
