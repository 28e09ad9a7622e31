"""Vectors that are computed once, with one encoder, and saved with a checkpoint."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from ..encoders.base import unit
from ..files import staged
from .socratic import Vocabulary

ANCHORS_FILE = "anchors.safetensors"


@dataclass
class Anchors:
    text_mean: np.ndarray | None = None  # Of the datastore's unit vectors, when training began.
    image_mean: np.ndarray | None = None  # Of unlabelled photos' unit vectors, for calibration.
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)

    def calibrate(self, image_vectors: np.ndarray) -> np.ndarray:
        """Unit vectors, moved across the modality gap if there is a calibration."""
        vectors = unit(image_vectors)
        if self.image_mean is None or self.text_mean is None:
            return vectors
        return unit(vectors - self.image_mean + self.text_mean)

    def save(self, path: Path) -> None:
        arrays = {name: mean for name in ("text_mean", "image_mean") if (mean := getattr(self, name)) is not None}
        arrays |= {kind: vocabulary.vectors for kind, vocabulary in self.vocabularies.items()}
        names = {kind: vocabulary.names for kind, vocabulary in self.vocabularies.items()}
        with staged(path) as draft:
            save_file(arrays, draft, metadata={"class_names": json.dumps(names)})

    @classmethod
    def load(cls, path: Path) -> "Anchors":
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it is not a dict
            names = json.loads(file.metadata()["class_names"])
        vocabularies = {kind: Vocabulary(listed, arrays[kind]) for kind, listed in names.items()}
        return cls(arrays.get("text_mean"), arrays.get("image_mean"), vocabularies)
