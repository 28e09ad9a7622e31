"""What guidance and the scorers know of a batch of images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..encoders.base import Encoder
from ..encoders.factory import encoder_in_memory
from ..naming.things import Thing
from ..retrieval.wording import Wording
from .settings import SelectionSettings


@dataclass(frozen=True)
class Evidence:
    """Data alone, which nothing changes: it holds no model and no store, so it pickles small."""

    settings: SelectionSettings
    queries: np.ndarray  # The images' unit vectors.
    voters: list[list[str]]  # Each image's nearest captions, most similar first.
    subjects: list[Thing | None]
    wording: Wording
    encoder_name: str
    text_preparation: str | None
    near_texts: Sequence[list[str]] = ()  # With `ban`: each image's nearest captions as they are, and its subject.

    def encoder(self, device: torch.device) -> Encoder:
        return encoder_in_memory(self.encoder_name, self.text_preparation, device)
