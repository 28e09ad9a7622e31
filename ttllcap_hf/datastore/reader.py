"""Captions in an Arrow table, and a FAISS inner-product index of their unit vectors."""

import io
import json
import shutil
from contextlib import redirect_stderr
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from huggingface_hub import snapshot_download

from ..encoders.base import OPEN_CLIP, Encoder, unit
from ..encoders.transformers_encoder import COMPACT
from ..support.errors import TTLLCapError, check_version
from ..support.files import staged, surviving
from ..support.pretrained import is_hub_id, loading, split_revision
from . import layout
from .layout import (
    CAPTIONS_FILE,
    DATASTORE_VERSION,
    INDEX_FILE,
    INFO_FILE,
    PARQUET_FILE,
    check_destination,
    faiss_reason,
)
from .search import DeviceSearch, device_search, is_compressed, rescored
from .vectors import sample_rows

INDEX_NAME = "vectors"


def _mapped_parquet(path: Path, cache_dir: str | Path | None) -> Any:
    from datasets import Dataset
    from datasets.exceptions import DatasetGenerationError

    try:
        return Dataset.from_parquet(str(path), cache_dir=cache_dir and str(cache_dir))
    except DatasetGenerationError as error:
        raise pa.ArrowInvalid(faiss_reason(error)) from error


class DatastoreReader:
    """Captions and index are memory-mapped. The columns are `caption`, `group` and `length`, the raw vector's."""

    _from_parquet: Any = None

    def __init__(self, directory: str | Path, **hub_options: Any) -> None:
        self.directory = surviving(Path(directory).resolve())
        self.hub_id: str | None = None  # With the commit, if it came from the Hub.
        if isinstance(directory, str) and not self.directory.exists() and is_hub_id(directory):
            repo_id, options = split_revision(directory, hub_options)
            with loading("datastore", directory):
                files = [INFO_FILE, INDEX_FILE, PARQUET_FILE]
                self.directory = Path(snapshot_download(repo_id, repo_type="dataset", allow_patterns=files, **options))
            self.hub_id = f"{repo_id}@{self.directory.name}"
        if not (self.directory / INFO_FILE).is_file():
            fix = "; build one with `ttllcap index`" if self.directory.exists() else ": nothing is at that path"
            raise TTLLCapError(f"{directory} is not a datastore{fix}.")
        try:
            fault = self._open(hub_options.get("cache_dir"))
        except (OSError, RuntimeError, KeyError, TypeError, json.JSONDecodeError, UnicodeError) as error:
            fault = f"is damaged ({faiss_reason(error)})"
        except pa.ArrowException as error:
            fault = f"has a damaged file of captions ({faiss_reason(error)})"
        if fault:
            fix = f"delete {self.directory.parents[1]} to download it" if self.hub_id else "build or copy it"
            raise TTLLCapError(f"The datastore {directory} {fault}; {fix} again.")
        self._device = torch.device("cpu")
        self._device_search: DeviceSearch | None = None

    def _open(self, cache_dir: str | Path | None) -> str | None:
        """Reads the three files, and says what is wrong between them."""
        saved = json.loads((self.directory / INFO_FILE).read_bytes())
        check_version(f"The datastore {self.directory}", saved["format_version"], DATASTORE_VERSION)
        if absent := sorted({"encoder", "encoder_fingerprint", "index"} - saved.keys()):
            return f"is damaged: its {INFO_FILE} lacks '{absent[0]}'"
        if (self.directory / PARQUET_FILE).is_file():
            self._from_parquet = _mapped_parquet(self.directory / PARQUET_FILE, cache_dir)
            self.table = self._from_parquet.data.table
        else:
            self.table = layout.read_arrow(self.directory / CAPTIONS_FILE)
        self.info = layout.upgrade(saved, len(self))
        index_file, expected = self.directory / INDEX_FILE, self.info["checks"]
        # Before it is read, since FAISS below 1.16 crashes on some truncated files.
        if expected and (size := index_file.stat().st_size) < expected["index_bytes"]:
            return f"has a truncated or swapped index, of {size:,} bytes and not {expected['index_bytes']:,}"
        try:
            self.index = layout.read_index(index_file)
        except RuntimeError as error:
            return f"is damaged: its index is truncated or unreadable ({faiss_reason(error)})"
        if self.index.ntotal != len(self):
            return f"has {len(self)} captions but {self.index.ntotal} vectors, so its index does not match them"
        if expected and layout.checks(self.table, index_file) != expected:
            return "has an index that does not match its captions, since one of its files was changed or swapped"
        return None

    def __len__(self) -> int:
        return len(self.table)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.directory,)  # Another process maps the files and copies nothing.

    @cached_property
    def dataset(self) -> Any:
        """A `datasets.Dataset` with the index attached. Captioning does without it, and saves 70 MB of imports."""
        from datasets import Dataset

        dataset = self._from_parquet or Dataset.from_file(
            str(self.directory / CAPTIONS_FILE), in_memory=not layout.maps_files()
        )
        if layout.captions_checksum(dataset.data.table) != layout.captions_checksum(self.table):
            dataset = Dataset(self.table)  # The folder was replaced after this store was opened.
        # Attaching with no new vectors keeps the index mapped, where `load_faiss_index` would read it all.
        nothing = np.empty((0, self.index.d), np.float32)
        with redirect_stderr(io.StringIO()):  # It would draw a progress bar of nothing.
            dataset.add_faiss_index_from_external_arrays(nothing, INDEX_NAME, custom_index=self.index)
        return dataset

    @property
    def encoder_name(self) -> str | None:
        """With its commit. None if it names a folder that is not here, as after the store was moved or published."""
        name, revision = self.info["encoder"], self.info["encoder_revision"]
        source = name.removeprefix(OPEN_CLIP)
        if is_hub_id(source):
            return f"{name}@{revision}" if revision else name
        return name if Path(source).exists() or name == COMPACT or ":" in source else None

    @property
    def text_preparation(self) -> str:
        return self.info["text_preparation"]

    @property
    def added_from(self) -> int:
        """The first row of the captions that were added to steer the wording; past the end if there are none."""
        return len(self) if self.info["added_from"] is None else self.info["added_from"]

    @property
    def is_compressed(self) -> bool:
        return is_compressed(self.index)

    @property
    def has_encoders_vectors(self) -> bool:
        """Whether `raw_vectors` gives just what the encoder would. Precomputed ones have often lost their length."""
        return not self.is_compressed and not self.info["precomputed"]

    def describe_index(self) -> str:
        index = self.info["index"]
        text = f"The index is {index['factory']}" + (f" with {index['probes']} probes" if "probes" in index else "")
        if "recall" in index:
            when = "" if index["measured_at"] == len(self) else f" at {index['measured_at']:,} captions"
            text += f". With captions as queries, its measured recall of the exact top 4{when} is {index['recall']:.1%}"
        return text + "."

    def check_encoder(self, encoder: Encoder) -> None:
        is_same = self.info["encoder_digest"] == encoder.weights_digest
        if not is_same and not encoder.matches(self.info["encoder_fingerprint"]):
            raise TTLLCapError(
                f"The datastore {self.hub_id or self.directory} was built with another encoder "
                f"({self.info['encoder']}) than {encoder.name}; build it again with "
                f"`ttllcap index --encoder {encoder.name}`."
            )

    def to(self, device: torch.device) -> Self:
        if device != self._device:
            self._device, self._device_search = device, device_search(self.index, device)
        return self

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Similarities and rows, best first. Where fewer than `count` are found, the rest of the rows are -1."""
        queries, count = np.ascontiguousarray(queries, np.float32), min(count, len(self))
        return rescored(self._search_index, self.index, queries, count)

    def _search_index(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        if self._device_search is not None and torch.utils.data.get_worker_info() is None:
            return self._device_search(queries, count)
        return self.index.search(queries, count)

    def column(self, name: str, rows: np.ndarray) -> list[Any]:
        values = self.table[name]
        return [values[row].as_py() for row in rows.tolist()]  # `take` would first join all of the column's chunks.

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        vectors = self.index.reconstruct_batch(np.ascontiguousarray(rows, np.int64))
        return unit(vectors) if self.is_compressed else vectors

    def sample_rows(self, count: int) -> np.ndarray:
        """The same seeded sample at every call."""
        return sample_rows(len(self), count)

    def find(self, texts: list[str]) -> np.ndarray:
        """The first row of each text, or -1."""
        wanted = pa.array(texts, pa.large_string())
        present = pc.is_in(self.table["caption"], value_set=wanted)  # Hashes the few, and not the millions.
        places = pc.index_in(wanted, value_set=self.table["caption"].filter(present)).fill_null(-1).to_numpy()
        return np.append(np.flatnonzero(present.to_numpy()), -1)[places]

    def raw_vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors(rows) * self.table["length"].take(rows).to_numpy()[:, None]

    def copy_to(self, directory: Path) -> None:
        check_destination(directory, overwrite=True)
        with staged(directory) as draft:
            draft.mkdir()
            shutil.copyfile(self.directory / INDEX_FILE, draft / INDEX_FILE)
            layout.write_captions(self.table, draft)
            layout.write_info(self.info, draft)
