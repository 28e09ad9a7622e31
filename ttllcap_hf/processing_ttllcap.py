"""Everything frozen that turns an image into the model's inputs: encoder, datastore, prompt and tokenizer."""

import copy
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from transformers import AutoProcessor, BatchFeature, ProcessorMixin

from .configuration_ttllcap import TTLLCapConfig
from .devices import choose_device
from .encoders.base import Encoder
from .encoders.factory import load_encoder
from .encoders.image_stream import ImageSource, stream_vectors
from .errors import TTLLCapError
from .formats import CHECKPOINT_VERSION
from .pretrained import loading
from .processor_files import load_processor, save_processor
from .retrieval.agreement import Agreement
from .retrieval.anchors import Anchors
from .retrieval.conditioning import Conditioning, condition
from .retrieval.datastore import Datastore
from .retrieval.grams import Rarity
from .retrieval.guidance import Guide
from .retrieval.prompts import PromptWriter, tokenize_text
from .retrieval.ranking import Ranker
from .settings import DEFAULT_ENCODER, Settings
from .shim import PROCESSOR_AUTO_MAP

_RARITY_SAMPLE = 25_000  # Captions enough to tell common n-grams from rare ones.


class TTLLCapProcessor(ProcessorMixin):
    """
    Args:
        tokenizer: the decoder's.
        encoder: the name or folder of the dual encoder, which is loaded on first use.
        datastore: a folder made by `ttllcap index`, or the Hub id of a published one.
        max_prompt_tokens: the longest prompt that leaves the decoder room for a caption.
        **settings: any of `k`, `mmr_lambda`, `order` and the others in docs/settings.md.
    """

    def __init__(
        self,
        tokenizer: Any,
        encoder: str | Path = DEFAULT_ENCODER,
        datastore: str | Path | Datastore | None = None,
        max_prompt_tokens: int = 960,
        **settings: Any,
    ) -> None:
        super().__init__(tokenizer)
        if tokenizer.pad_token is None:
            tokenizer.pad_token = tokenizer.eos_token
        self.settings = Settings().updated(**settings)
        self.max_prompt_tokens = max_prompt_tokens
        self._encoder_name, self._device = str(encoder), torch.device("cpu")
        self._encoder: Encoder | None = None
        self._store = Datastore(datastore) if isinstance(datastore, str | Path) else datastore
        self._holds_encoder = False  # Whether the encoder is part of the checkpoint.
        self._anchors = Anchors()
        self._required_fingerprint: list[float] | None = None  # Set if weights or anchors depend on the encoder.

    def __call__(
        self,
        images: ImageSource | Sequence[ImageSource] | None = None,
        *,
        vectors: np.ndarray | torch.Tensor | None = None,
        return_tensors: str = "pt",
        **settings: Any,
    ) -> BatchFeature:
        """The arguments of `model.generate`, for images or for their `vectors` from `encode_images`."""
        if (images is None) == (vectors is None):
            raise TTLLCapError("Give the processor either images or vectors.")
        image_vectors = torch.as_tensor(self.encode_images(images) if images is not None else vectors)
        return self._prepare(image_vectors.float().cpu().numpy(), self.settings.updated(**settings), return_tensors)[0]

    def encode_images(self, images: ImageSource | Sequence[ImageSource]) -> np.ndarray:
        """The encoder's vectors of paths or PIL images, to caption them several times at the cost of encoding once."""
        batch = [images] if isinstance(images, ImageSource) else images
        vectors = list(stream_vectors(self._loaded_encoder(), batch))
        if not vectors:
            raise TTLLCapError("The processor was given no images.")
        return np.array(vectors)

    def batch_decode(self, sequences: Any, **kwargs: Any) -> list[str]:
        return [text.strip() for text in self.tokenizer.batch_decode(sequences, **kwargs)]

    def to(self, device: str | torch.device) -> "TTLLCapProcessor":
        """Moves the encoder and, where it can be, the search."""
        self._device = choose_device(device)
        for part in (self._encoder, self._store):
            if part is not None:
                part.to(self._device)
        return self

    def _with_store(self, store: Datastore) -> "TTLLCapProcessor":
        """A processor that shares this one's encoder, and retrieves from `store`."""
        store.check_encoder(self._loaded_encoder())
        other = copy.copy(self)
        other._store = store.to(self._device)
        for name in ("_agreement", "_rarity"):
            other.__dict__.pop(name, None)
        return other

    def _loaded_encoder(self) -> Encoder:
        return self._encoder or self._adopt_encoder(load_encoder(self._encoder_name, self._device))

    def _adopt_encoder(self, encoder: Encoder) -> Encoder:
        if self._required_fingerprint and not encoder.matches(self._required_fingerprint):
            raise TTLLCapError(
                f"This checkpoint reads the vectors of the encoder that it was trained with, and {encoder.name} is "
                "another; only a retrieval-only checkpoint can change encoders."
            )
        if self._store is not None:
            self._store.check_encoder(encoder)
        self._encoder, self._encoder_name = encoder, encoder.name
        return encoder

    def _prepare(
        self, image_vectors: np.ndarray, settings: Settings, return_tensors: str = "pt", room: int | None = None
    ) -> tuple[BatchFeature, Conditioning]:
        if settings.needs_datastore and self._store is None:
            raise TTLLCapError(
                "Retrieval needs a datastore, and this checkpoint has none; give one from `ttllcap index`."
            )
        if self._store is not None and image_vectors.shape[1:] != (self._store.index.d,):
            raise TTLLCapError(
                f"Vectors must have the shape (images, {self._store.index.d}), not {image_vectors.shape}."
            )
        if self._store is not None:
            settings = settings.for_store(len(self._store))
        queries = self._anchors.calibrate(image_vectors)
        writer = PromptWriter(self.tokenizer, settings, self.max_prompt_tokens if room is None else room)
        conditioning = condition(queries, writer, self._store, self._anchors)
        prompts = [prompt.token_ids for prompt in conditioning.prompts]
        width, pad = max(map(len, prompts)), self.tokenizer.pad_token_id
        data = {
            "input_ids": [[pad] * (width - len(ids)) + ids for ids in prompts],
            "attention_mask": [[0] * (width - len(ids)) + [1] * len(ids) for ids in prompts],
            "encoder_vectors": conditioning.vectors,
        }
        inputs = BatchFeature(data, tensor_type=return_tensors)
        if settings.chooses:
            encoder = self._loaded_encoder() if settings.similarity_weight else None
            agreement = self._agreement if settings.consensus else None
            inputs["ranker"] = Ranker(self.tokenizer, settings, queries, conditioning.neighbours, agreement, encoder)
        if settings.consensus and settings.guidance:
            voters = [
                self._caption_tokens(found.texts[: settings.consensus], settings) for found in conditioning.neighbours
            ]
            inputs["guide"] = Guide(voters, self._rarity, settings.guidance)
        return inputs, conditioning

    def _caption_tokens(self, captions: list[str], settings: Settings) -> list[list[int]]:
        """As the decoder would write them after its prompt."""
        return tokenize_text(self.tokenizer, [settings.separator + text for text in captions]) if captions else []

    def _store_sample(self) -> list[str]:
        assert self._store is not None
        return self._store.column("caption", self._store.sample_rows(_RARITY_SAMPLE))

    @cached_property
    def _agreement(self) -> Agreement:
        return Agreement(self.tokenizer, self._store_sample())

    @cached_property
    def _rarity(self) -> Rarity:
        return Rarity(self._caption_tokens(self._store_sample(), self.settings))

    def to_dict(self) -> dict[str, Any]:
        return {
            "processor_class": type(self).__name__,
            "auto_map": PROCESSOR_AUTO_MAP,
            "format_version": CHECKPOINT_VERSION,
            "encoder": self._encoder_name,
            "datastore": None if self._store is None else str(self._store.directory),
            "max_prompt_tokens": self.max_prompt_tokens,
            "settings": asdict(self.settings),
            "encoder_fingerprint": self._required_fingerprint,
        }

    def save_pretrained(self, save_directory: str | Path, *, copy_datastore: bool = True) -> None:
        """Without `copy_datastore`, the checkpoint refers to the datastore by its Hub id or a relative path."""
        save_processor(self, Path(save_directory).resolve(), copy_datastore)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Publishes it with its datastore, and returns the commit's URL. The model must be pushed there too."""
        from .publishing.checkpoints import publish_checkpoint

        return publish_checkpoint(None, self, repo_id, **options)

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path,
        encoder: str | Path | None = None,
        datastore: str | Path | Datastore | Literal[False] | None = None,
        **kwargs: Any,
    ) -> "TTLLCapProcessor":
        """`encoder`, `datastore` and any setting replace the saved ones. `datastore=False` leaves it without one."""
        with loading("model", name):
            return load_processor(cls, name, encoder, datastore, kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing, or transformers would copy this package's source into the next checkpoint."""


AutoProcessor.register(TTLLCapConfig, TTLLCapProcessor)
