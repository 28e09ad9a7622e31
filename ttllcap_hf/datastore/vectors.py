"""More vectors than fit in memory: encoded into files that outlive a kill, and read a part at a time."""

import hashlib
import io
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from tqdm.auto import tqdm

from ..encoders.base import Encoder, warn_of_shortened
from ..support.errors import LOGGER, TTLLCapError, first_line
from ..support.files import is_intact, seal, staged, write_text
from ..support.processes import Processes

PART_ROWS = 16_384
SHARD_ROWS = 2048


@dataclass
class Part:
    read: Callable[[np.ndarray], np.ndarray]  # From rows of the source to their raw vectors.
    rows: np.ndarray | range


def split(read: Callable[[np.ndarray], np.ndarray], count: int, kept: np.ndarray | None = None) -> list[Part]:
    """A source of `count` rows in parts, less the rows that the mask `kept` leaves out."""
    spans = [range(start, min(start + PART_ROWS, count)) for start in range(0, count, PART_ROWS)]
    if kept is None:
        return [Part(read, span) for span in spans]
    return [Part(read, span.start + np.flatnonzero(kept[span.start : span.stop])) for span in spans]


def map_array(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise TTLLCapError(f"Could not read {path} as a .npy array ({first_line(error)}).") from error


def count_rows(path: Path, dimension: int) -> int:
    array = map_array(path)
    if array.shape[1:] != (dimension,) or array.dtype not in (np.float16, np.float32, np.float64):
        raise TTLLCapError(
            f"{path} holds {array.dtype} of the shape {array.shape}, but the encoder's vectors are floats of the "
            f"shape (captions, {dimension}); name their encoder with --encoder."
        )
    return len(array)


def file_parts(paths: Sequence[Path], dimension: int, kept: np.ndarray | None = None) -> list[Part]:
    parts, start = [], 0
    for path in paths:
        count = count_rows(path, dimension)
        parts += split(partial(_read_file, path), count, None if kept is None else kept[start : start + count])
        start += count
    return parts


def _read_file(path: Path, rows: np.ndarray) -> np.ndarray:
    # Mapped anew each time, or every page ever read would count as this process's memory.
    return map_array(path)[rows]


class Vectors:
    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = [part for part in parts if len(part.rows)]
        self._starts = np.cumsum([0, *(len(part.rows) for part in self._parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each part's unit vectors and raw lengths."""
        return (_normalise(part.read(np.asarray(part.rows))) for part in self._parts)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """The unit vectors of sorted `rows`."""
        shares = np.split(rows, np.searchsorted(rows, self._starts[1:-1]))
        return np.concatenate(
            [
                _normalise(part.read(np.asarray(part.rows)[share - start]))[0]
                for part, start, share in zip(self._parts, self._starts, shares, strict=False)
                if len(share)
            ]
        )

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The same rows at every call, and their unit vectors."""
        rows = sample_rows(len(self), count)
        return rows, self.take(rows)


def sample_rows(total: int, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(total, min(count, total), replace=False))


def _normalise(raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vectors = torch.from_numpy(raw).float()  # Several times as fast as NumPy, for 16-bit files above all.
    lengths = vectors.norm(dim=1)
    return (vectors / lengths[:, None]).contiguous().numpy(), lengths.numpy()


def claim_shards(folder: Path, encoder: Encoder) -> None:
    """Empties `folder` unless its shards are this encoder's."""
    mark = folder / f"encoder-{encoder.text_preparation}{'-int8' * encoder.stores_in_int8}.json"
    if not (is_intact(mark) and encoder.matches(json.loads(mark.read_bytes()))):
        shutil.rmtree(folder, ignore_errors=True)
        write_text(mark, json.dumps(encoder.fingerprint))
        seal(mark)


def encode_shards(captions: pa.ChunkedArray, encoder: Encoder, folder: Path, processes: Processes) -> list[Path]:
    """The files of the captions' raw vectors. Each is named after its texts, so any later run can trust it."""
    encoder = encoder.for_stores()

    def texts(number: int) -> list[str]:
        return captions.slice(number * SHARD_ROWS, SHARD_ROWS).to_pylist()

    def find_missing() -> tuple[list[Path], list[int]]:
        claim_shards(folder, encoder)
        keys = (json.dumps(texts(number)).encode() for number in range(-(-len(captions) // SHARD_ROWS)))
        paths = [folder / f"{hashlib.sha256(key).hexdigest()[:32]}.npy" for key in keys]
        return paths, [number for number, path in enumerate(paths) if not is_intact(path)]

    def encode_share(share: Sequence[int]) -> Iterator[int]:
        left = sum(min(SHARD_ROWS, len(captions) - number * SHARD_ROWS) for number in share)
        is_quiet = not (left and processes.is_main)
        with tqdm(desc="Encoding captions", total=left, unit="caption", disable=is_quiet) as bar:
            for number in share:
                vectors, too_long = encoder.encode_counting(texts(number), bar.update)
                np.save(content := io.BytesIO(), vectors)  # Writing a file itself, NumPy would drop a failure's cause.
                with staged(paths[number]) as draft:
                    draft.write_bytes(content.getbuffer())
                seal(paths[number])
                yield too_long

    paths, missing = processes.from_main(find_missing)
    if processes.is_main and len(missing) < len(paths):
        LOGGER.info(f"Resuming: {len(paths) - len(missing):,} of {len(paths):,} shards are encoded.")
    shortened = sum(processes.share(missing, encode_share))
    if processes.is_main:
        warn_of_shortened(shortened)
    return paths
