"""The training captions with their vectors, and the rows that an epoch is made of."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from ..corpora.captions import CaptionRow
from ..datastore.store import Datastore
from ..datastore.vectors import SHARD_ROWS, encode_shards
from ..encoders.base import Encoder
from ..support.processes import ALONE, Processes


class Row(NamedTuple):
    targets: list[int]  # The captions behind one prompt.
    group: list[int]  # All captions of their image.
    seed: tuple[int, ...]  # For this use of them, and no other.


def group_captions(captions: Sequence[CaptionRow]) -> list[list[int]]:
    """Caption numbers by image, in order of first appearance. A caption with no group is alone in one."""
    groups: dict[str | int, list[int]] = {}
    for number, caption in enumerate(captions):
        groups.setdefault(number if caption.group is None else caption.group, []).append(number)
    return list(groups.values())


def in_even_style(texts: list[str]) -> list[str]:
    """Otherwise the decoder spends its beams on one caption with and without a capital or a full stop."""
    if 2 * sum(text[0].isupper() for text in texts) > len(texts):
        texts = [text[0].upper() + text[1:] for text in texts]
    if 2 * sum(text.endswith(".") and text[-2:-1].isalnum() for text in texts) > len(texts):
        bare = (text.rstrip(" .") for text in texts)
        texts = [start + "." if start[-1:].isalnum() else text for start, text in zip(bare, texts, strict=True)]
    return texts


class TrainingRows(torch.utils.data.Dataset):
    """A row's randomness comes from the seed, the epoch and its number, so workers and resuming cannot change it."""

    def __init__(self, groups: list[list[int]], captions_per_prompt: int, seed: int) -> None:
        self.seed, self.captions_per_prompt = seed, captions_per_prompt
        self._groups = groups
        self._rows = [(number, part) for number, group in enumerate(groups) for part in range(self._parts(group))]
        self._epoch = torch.zeros((), dtype=torch.long).share_memory_()  # Persistent workers must see it change.

    def _parts(self, group: list[int]) -> int:
        return math.ceil(len(group) / self.captions_per_prompt)

    def begin_epoch(self, epoch: int) -> None:
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Row:
        (number, part), epoch = self._rows[index], int(self._epoch)
        group = self._groups[number]
        shuffled = np.random.default_rng([self.seed, epoch, number]).permutation(group)
        return Row(shuffled[part :: self._parts(group)].tolist(), group, (self.seed, epoch, number, part + 1))


def caption_vectors(
    captions: Sequence[CaptionRow], encoder: Encoder, store: Datastore | None, cache: Path, processes: Processes = ALONE
) -> np.ndarray:
    """Raw vectors. Those that the datastore holds exactly come from it; the rest are encoded once, into `cache`."""
    texts = [caption.text for caption in captions]
    vectors = np.empty((len(texts), len(encoder.fingerprint)), np.float32)
    rows = np.full(len(texts), -1)
    if store is not None and store.has_encoders_vectors:
        rows = store.find(texts)
        vectors[rows >= 0] = store.raw_vectors(rows[rows >= 0])
    if len(missing := np.flatnonzero(rows < 0)):
        shards = encode_shards(pa.chunked_array([[texts[at] for at in missing]]), encoder, cache / "shards", processes)
        for number, path in enumerate(shards):
            vectors[missing[number * SHARD_ROWS :][:SHARD_ROWS]] = np.load(path, allow_pickle=False)
    return vectors
