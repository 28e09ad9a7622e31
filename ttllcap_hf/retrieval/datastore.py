"""Captions in a `datasets.Dataset`, with a FAISS inner-product index of their unit vectors attached."""

import io
import json
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from datasets import Dataset

from ..encoders.base import Encoder
from ..errors import TTLLCapError, first_line
from ..formats import DATASTORE_VERSION, check_version
from .device_search import DeviceSearch, device_search

INFO_FILE, CAPTIONS_FILE, INDEX_FILE = "datastore.json", "captions.arrow", "index.faiss"
INDEX_NAME = "vectors"


class Datastore:
    """Both files are memory-mapped. The columns are `caption`, `group` and `length`, the raw vector's."""

    def __init__(self, directory: str | Path) -> None:
        self.directory = Path(directory).resolve()
        if not (self.directory / INFO_FILE).is_file():
            raise TTLLCapError(f"{directory} is not a datastore; build one with `ttllcap index`.")
        try:
            self.info = json.loads((self.directory / INFO_FILE).read_bytes())
            check_version(f"The datastore {directory}", self.info["format_version"], DATASTORE_VERSION)
            self.dataset = Dataset.from_file(str(self.directory / CAPTIONS_FILE))
            self.index = faiss.read_index(str(self.directory / INDEX_FILE), faiss.IO_FLAG_MMAP_IFC)
        except (OSError, RuntimeError, KeyError, json.JSONDecodeError, pa.ArrowException) as error:
            raise TTLLCapError(
                f"The datastore {directory} is damaged ({first_line(error)}); build it again."
            ) from error
        if self.index.ntotal != len(self.dataset):
            raise TTLLCapError(
                f"The datastore {directory} has {len(self.dataset)} captions but {self.index.ntotal} vectors; "
                "build it again."
            )
        # Attaching with no new vectors keeps the index mapped, where `load_faiss_index` would read it all.
        nothing = np.empty((0, self.index.d), np.float32)
        with redirect_stderr(io.StringIO()):  # It would draw a progress bar of nothing.
            self.dataset.add_faiss_index_from_external_arrays(nothing, INDEX_NAME, custom_index=self.index)
        self._device_search: DeviceSearch | None = None

    def __len__(self) -> int:
        return len(self.dataset)

    def __reduce__(self) -> tuple[Any, ...]:
        return Datastore, (self.directory,)  # Another process maps the files and copies nothing.

    def check_encoder(self, encoder: Encoder) -> None:
        if not encoder.matches(self.info["encoder_fingerprint"]):
            raise TTLLCapError(
                f"The datastore {self.directory} was built with another encoder ({self.info['encoder']}) than "
                f"{encoder.name}; build it again with `ttllcap index --encoder {encoder.name}`."
            )

    def to(self, device: torch.device) -> "Datastore":
        self._device_search = device_search(self.index, device)
        return self

    def search(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Similarities and rows, best first. Where fewer than `count` are found, the rest of the rows are -1."""
        queries, count = np.ascontiguousarray(queries, np.float32), min(count, len(self))
        if self._device_search is not None and torch.utils.data.get_worker_info() is None:
            return self._device_search(queries, count)
        return tuple(self.dataset.search_batch(INDEX_NAME, queries, k=count))

    def column(self, name: str, rows: np.ndarray) -> list[Any]:
        return self.dataset[rows.tolist()][name] if len(rows) else []

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.index.reconstruct_batch(np.ascontiguousarray(rows, np.int64))

    def sample_rows(self, count: int) -> np.ndarray:
        """The same seeded sample at every call."""
        return np.sort(np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False))

    def find(self, texts: list[str]) -> np.ndarray:
        """The row of each text, or -1."""
        rows = pc.index_in(pa.array(texts, pa.large_string()), value_set=self.dataset.data.column("caption"))
        return rows.fill_null(-1).to_numpy().astype(np.int64)

    def raw_vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors(rows) * self.dataset.data.column("length").to_numpy()[rows, None]
