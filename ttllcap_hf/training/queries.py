"""What stands in for the image while training. The paper's oracle alone uses the image itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..corpora.captions import CaptionRow
from ..corpora.examples import read_examples
from ..datastore.vectors import map_array
from ..encoders.base import Encoder, paper_noise, relative_noise, spread, unit
from ..encoders.image_stream import encode_photos
from ..support.errors import TTLLCapError
from .arguments import TTLLCapTrainingArguments
from .corpus import Row, group_captions

_SPREAD_SAMPLE = 50_000


@dataclass
class Queries:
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
