"""The training captions with their vectors, the rows that an epoch is made of, and their noised queries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from ..corpora.captions import CaptionRow
from ..corpora.examples import read_examples
from ..datastore.store import Datastore
from ..datastore.vectors import SHARD_ROWS, encode_shards, map_array
from ..encoders.base import Encoder, paper_noise, relative_noise, spread, unit
from ..encoders.image_stream import encode_photos
from ..support.errors import TTLLCapError
from ..support.processes import ALONE, Processes
from .arguments import TTLLCapTrainingArguments

_SPREAD_SAMPLE = 50_000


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


@dataclass
class Queries:
    """What stands in for the image while training. The paper's oracle alone uses the image itself."""

    vectors: np.ndarray  # Raw, one per caption: its own, or for the oracle its image's.
    from_siblings: bool = False
    paper_noise: float = 0.0
    retrieval_noise: float = 0.0
    cross_attention_noise: float = 0.0

    def __post_init__(self) -> None:
        self._spread = spread(unit(self.vectors[:: 1 + len(self.vectors) // _SPREAD_SAMPLE]))

    def draw(self, row: Row, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The unit vector that retrieval and cross-attention start from, and retrieval's own noisier copy."""
        sources = row.targets
        if self.from_siblings:
            # Like the photo, another person's description shares the target's subject but not its wording.
            sources = [number for number in row.group if number not in row.targets] or row.group
        shared = paper_noise(self.vectors[sources].mean(0), self.paper_noise, rng)
        return shared, relative_noise(shared, self.retrieval_noise, self._spread, rng)

    def for_cross_attention(self, vector: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return relative_noise(vector, self.cross_attention_noise, self._spread, rng)


def oracle_vectors(args: TTLLCapTrainingArguments, captions: Sequence[CaptionRow], encoder: Encoder) -> np.ndarray:
    """For each caption, the vector of its image."""
    groups = group_captions(captions)
    if args.oracle_vectors:
        by_image, shape = map_array(path := Path(args.oracle_vectors)), (len(groups), len(encoder.fingerprint))
        if by_image.shape != shape:
            raise TTLLCapError(
                f"{path} has the shape {by_image.shape}, but train_data's images and the encoder need {shape}."
            )
    else:
        examples = [
            found
            for source in args.train_data
            for found in read_examples(source, split="train", images=args.images, encoding=args.encoding)
        ]
        if [captions[group[0]].text for group in groups] != [example.references[0] for example in examples]:
            raise TTLLCapError("The oracle cannot pair train_data's captions with its images; give oracle_vectors.")
        by_image = encode_photos(encoder, [example.path for example in examples], "Encoding the oracle's images")
    vectors = np.empty((len(captions), by_image.shape[1]), np.float32)
    for vector, group in zip(by_image, groups, strict=True):
        vectors[group] = vector
    return vectors
