"""What the rest of the package needs from a frozen dual encoder, and noise for its vectors."""

import copy
import hashlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from tqdm.auto import tqdm

from ..speed.conversion import products_for, use_int8
from ..speed.precision import DEFAULT_PRECISION, Precision
from ..support.devices import in_shares_that_fit, steady_attention
from ..support.errors import TTLLCapError

Pixels = dict[str, torch.Tensor]
# How texts are prepared for the tokenizer. Stores and checkpoints record it; before format 3, all were as written.
AS_WRITTEN, LOWER_CASE = "as_written", "lower_case"
OPEN_CLIP = "open_clip:"
_PROBE_TEXT = "two children and a brown dog run along a beach at sunset"  # Part of the saved formats: never change it.


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


def warn_of_shortened(count: int) -> None:
    if count:
        warnings.warn(f"{count} of the texts passed the encoder's window and were shortened for it.", stacklevel=3)


class Encoder(ABC):
    """Vectors come back as float32 arrays of their raw length, which the paper's noise depends on."""

    name: str
    revision: str | None = None  # The commit, if it came from the Hub.
    model: Any
    image_size: int
    text_preparation: str = AS_WRITTEN  # The class's is as in the encoder's own training.
    precision: Precision = DEFAULT_PRECISION
    _keeps_text_vectors_in_int8 = False
    _cpu_text_batch = 64
    _photo_tower: Any = None  # Each stands in for the model's own.
    _text_tower: Any = None

    @abstractmethod
    def preprocess(self, image: Image.Image) -> Pixels:
        """A batch of one. Runs in worker threads."""

    @abstractmethod
    def _image_features(self, pixels: Pixels) -> torch.Tensor: ...

    @abstractmethod
    def _text_features(self, texts: list[str]) -> tuple[torch.Tensor, int]:
        """The vectors, from `_text_tower` if there is one, and how many texts passed the encoder's window."""

    def preparing(self, text_preparation: str | None) -> "Encoder":
        """The same weights, fed as they were when some saved vectors were made, or with None as in their training."""
        text_preparation = text_preparation or type(self).text_preparation
        if text_preparation == self.text_preparation:
            return self
        if text_preparation not in (AS_WRITTEN, LOWER_CASE):
            raise TTLLCapError(f"The text preparation {text_preparation!r} is unknown; upgrade ttllcap-hf.")
        if text_preparation not in self._variants:  # Kept, so that each loads its tokenizer once.
            self._variants[text_preparation] = copy.copy(self)
            self._variants[text_preparation].text_preparation = text_preparation
        return self._variants[text_preparation]

    @cached_property
    def _variants(self) -> dict[str, "Encoder"]:
        return {}

    def set_precision(self, precision: Precision) -> bool:
        """Once, after loading. The result is `conversion.convert`'s."""
        self.precision = precision
        return False

    @property
    def stores_in_int8(self) -> bool:
        return self.precision.stores_in_int8(self.device, self._keeps_text_vectors_in_int8)

    def for_stores(self) -> "Encoder":
        """The same encoder in the precision of a store's vectors. Those of either precision mix."""
        _ = self.fingerprint, self.weights_digest  # They must be those of the plain weights.
        return self._with_text_tower(self._int8_text_tower) if self.stores_in_int8 else self

    @cached_property
    def _int8_text_tower(self) -> Any:
        words, tower = _PROBE_TEXT.split(), self._new_text_tower()
        texts = [" ".join(words[start:] + words[: start // 2]) for start in range(len(words))]
        use_int8(tower, lambda: self._with_text_tower(tower)._text_features(texts))  # noqa: SLF001
        return tower

    def _new_text_tower(self) -> Any:
        """Other modules around the same weights, whose layers may be replaced."""
        return copy.deepcopy(self.model, {id(part): part for part in (*self.model.parameters(), *self.model.buffers())})

    def _with_text_tower(self, tower: Any) -> "Encoder":
        twin = copy.copy(self)
        twin._text_tower = tower  # noqa: SLF001
        return twin

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def to(self, device: torch.device) -> "Encoder":
        # Not bfloat16: its 8 bits of precision would reorder close neighbours.
        self.model.to(device, torch.float16 if device.type == "cuda" else torch.float32)
        return self

    @torch.inference_mode()
    def encode_pixels(self, images: Sequence[Pixels]) -> np.ndarray:
        with products_for(self._photo_tower or self.model, self.device), steady_attention(self.device):
            return np.concatenate(in_shares_that_fit(len(images), lambda span: self._encode_pixels(images[span])))

    def _encode_pixels(self, images: Sequence[Pixels]) -> np.ndarray:
        dtype = next(self.model.parameters()).dtype
        batch = {key: torch.cat([image[key] for image in images]).to(self.device) for key in images[0]}
        batch = {key: value.to(dtype) if value.is_floating_point() else value for key, value in batch.items()}
        return self._image_features(batch).float().cpu().numpy()

    def encode_texts(self, texts: Sequence[str], progress: str | None = None) -> np.ndarray:
        """With a `progress` label, shows a bar and reports texts that had to be shortened."""
        with tqdm(total=len(texts), desc=progress, unit="text", disable=progress is None) as bar:
            vectors, shortened = self.encode_counting(texts, bar.update)
        if progress:
            warn_of_shortened(shortened)
        return vectors

    @torch.inference_mode()
    def encode_counting(self, texts: Sequence[str], advance: Callable[[int], Any]) -> tuple[np.ndarray, int]:
        """The vectors, and how many texts were shortened. `advance` is told the size of each finished batch."""
        batch_size = self._cpu_text_batch if self.device.type == "cpu" else 1024
        if self.text_preparation == LOWER_CASE:
            texts = [text.lower() for text in texts]
        by_length = np.argsort([len(text) for text in texts], kind="stable")  # Like lengths need little padding.
        vectors, shortened = np.empty((len(texts), 0), np.float32), 0
        for start in range(0, len(texts), batch_size):
            rows = by_length[start : start + batch_size]
            features, too_long = self._encode_texts([texts[row] for row in rows])
            if start == 0:
                vectors = np.empty((len(texts), features.shape[1]), np.float32)
            vectors[rows] = features
            shortened += too_long
            advance(len(rows))
        return vectors, shortened

    def _encode_texts(self, texts: list[str]) -> tuple[np.ndarray, int]:
        with products_for(self._text_tower or self.model, self.device), steady_attention(self.device):
            shares = in_shares_that_fit(len(texts), lambda span: self._text_features(texts[span]))
        return torch.cat([share[0] for share in shares]).float().cpu().numpy(), sum(share[1] for share in shares)

    @cached_property
    def fingerprint(self) -> list[float]:
        """The vector of a fixed sentence. It identifies the weights whatever their name or folder."""
        return [round(float(value), 4) for value in unit(self.encode_texts([_PROBE_TEXT]))[0]]

    @cached_property
    def weights_digest(self) -> str:
        """Of a few values of each tensor. It shows that weights are the very same without running the text tower."""
        samples = [weight.detach().flatten()[:8].to("cpu", torch.float16) for weight in self.model.parameters()]
        return hashlib.sha256(torch.cat(samples).sort().values.numpy().tobytes()).hexdigest()

    def matches(self, fingerprint: Sequence[float]) -> bool:
        return len(fingerprint) == len(self.fingerprint) and float(np.dot(fingerprint, self.fingerprint)) > 0.998


def paper_noise(raw_vector: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """Unif(0,1) x N(0,1) on the vector at its raw length, then normalised. On a unit vector it would drown it."""
    return unit(raw_vector + scale * rng.random() * rng.standard_normal(raw_vector.shape))


def spread(unit_vectors: np.ndarray) -> float:
    """The root mean square distance of the vectors from their mean."""
    mean = unit_vectors.mean(0)
    return float(np.sqrt(max(1 - mean @ mean, 0)))


def relative_noise(
    unit_vector: np.ndarray, strength: float, corpus_spread: float, rng: np.random.Generator
) -> np.ndarray:
    """Gaussian noise of `strength` times the corpus's spread in each dimension, then normalised.

    It moves a similarity by the same share of the distance between captions whatever the encoder's width, the
    length of its vectors or the narrowness of the cone that they fill.
    """
    return unit(unit_vector + strength * corpus_spread * rng.standard_normal(unit_vector.shape))
