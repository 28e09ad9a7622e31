"""Encoding captions into files that outlive a kill."""

import hashlib
import io
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from tqdm.auto import tqdm

from ...encoders.base import Encoder, warn_of_shortened
from ...support.errors import LOGGER
from ...support.files import staged, write_text
from ...support.processes import Processes

SHARD_ROWS = 2048


def claim_shards(folder: Path, encoder: Encoder) -> None:
    """Empties `folder` unless its shards are this encoder's."""
    mark = folder / f"encoder-{encoder.text_preparation}{'-int8' * encoder.is_int8}.json"
    if not (mark.is_file() and encoder.matches(json.loads(mark.read_bytes()))):
        shutil.rmtree(folder, ignore_errors=True)
        write_text(mark, json.dumps(encoder.fingerprint))


def encode_shards(captions: pa.ChunkedArray, encoder: Encoder, folder: Path, processes: Processes) -> list[Path]:
    """The files of the captions' raw vectors. Each is named after its texts, so any later run can trust it."""
    encoder = encoder.for_texts(len(captions))

    def texts(number: int) -> list[str]:
        return captions.slice(number * SHARD_ROWS, SHARD_ROWS).to_pylist()

    def find_missing() -> tuple[list[Path], list[int]]:
        claim_shards(folder, encoder)
        keys = (json.dumps(texts(number)).encode() for number in range(-(-len(captions) // SHARD_ROWS)))
        paths = [folder / f"{hashlib.sha256(key).hexdigest()[:32]}.npy" for key in keys]
        return paths, [number for number, path in enumerate(paths) if not path.exists()]

    def encode_share(share: Sequence[int]) -> Iterator[int]:
        left = sum(min(SHARD_ROWS, len(captions) - number * SHARD_ROWS) for number in share)
        is_quiet = not (left and processes.is_main)
        with tqdm(desc="Encoding captions", total=left, unit="caption", disable=is_quiet) as bar:
            for number in share:
                vectors, too_long = encoder.encode_counting(texts(number), bar.update)
                np.save(content := io.BytesIO(), vectors)  # Writing a file itself, NumPy would drop a failure's cause.
                with staged(paths[number]) as draft:
                    draft.write_bytes(content.getbuffer())
                yield too_long

    paths, missing = processes.from_main(find_missing)
    if processes.is_main and len(missing) < len(paths):
        LOGGER.info(f"Resuming: {len(paths) - len(missing):,} of {len(paths):,} shards are encoded.")
    shortened = sum(processes.share(missing, encode_share))
    if processes.is_main:
        warn_of_shortened(shortened)
    return paths
