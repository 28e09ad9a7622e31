"""Building a datastore."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa

from ..data.captions import Caption
from ..encoders.base import Encoder, unit
from ..errors import TTLLCapError
from ..files import refuse_unwritable, staged
from ..formats import DATASTORE_VERSION
from .datastore import CAPTIONS_FILE, INDEX_FILE, INFO_FILE, Datastore

LISTS, PROBES = 256, 32
SMALLEST_IVF = 39 * LISTS  # FAISS needs 39 points per list to train it.


def captions_digest(captions: Sequence[Caption]) -> str:
    digest = hashlib.sha256()
    for caption in captions:
        digest.update(json.dumps(caption).encode())
    return digest.hexdigest()


def check_destination(directory: Path, overwrite: bool = False) -> None:
    refuse_unwritable(directory)
    if os.path.ismount(directory) or directory.resolve() == Path.cwd():
        raise TTLLCapError(f"A new datastore cannot take the place of {directory.resolve()}; name a folder inside it.")
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return
    if not directory.is_dir() or {path.name for path in directory.iterdir()} - {INFO_FILE, CAPTIONS_FILE, INDEX_FILE}:
        raise TTLLCapError(f"{directory} already exists and holds more than a datastore; choose another name.")
    if not overwrite:
        raise TTLLCapError(f"{directory} already holds a datastore; choose another name or pass --overwrite.")


def build_datastore(captions: Sequence[Caption], encoder: Encoder, directory: Path) -> Datastore:
    vectors = encoder.encode_texts([caption.text for caption in captions], progress="Encoding captions")
    return write_datastore(captions, vectors, encoder, directory)


def write_datastore(
    captions: Sequence[Caption], raw_vectors: np.ndarray, encoder: Encoder, directory: Path
) -> Datastore:
    index, index_settings = _build_index(unit(raw_vectors))
    table = pa.table(
        {
            "caption": pa.array([caption.text for caption in captions], pa.large_string()),
            "group": pa.array([caption.group for caption in captions], pa.large_string()),
            "length": np.linalg.norm(raw_vectors, axis=1).astype(np.float32),
        }
    )
    info = {
        "format_version": DATASTORE_VERSION,
        "encoder": encoder.name,
        "index": index_settings,
        "captions_sha256": captions_digest(captions),
        "encoder_fingerprint": encoder.fingerprint,
    }
    with staged(directory) as draft:
        draft.mkdir()
        with pa.ipc.new_stream(str(draft / CAPTIONS_FILE), table.schema) as writer:
            writer.write_table(table)
        faiss.write_index(index, str(draft / INDEX_FILE))
        (draft / INFO_FILE).write_text(json.dumps(info) + "\n", encoding="utf-8")
    return Datastore(directory)


def _build_index(vectors: np.ndarray) -> tuple[Any, dict[str, Any]]:
    factory = f"IVF{LISTS},Flat" if len(vectors) >= SMALLEST_IVF else "Flat"
    index: Any = faiss.index_factory(vectors.shape[1], factory, faiss.METRIC_INNER_PRODUCT)
    index.train(vectors)
    index.add(vectors)
    if factory == "Flat":
        return index, {"factory": factory}
    index.nprobe = PROBES
    index.make_direct_map()  # MMR and projection read vectors back by row.
    return index, {"factory": factory, "probes": PROBES}
