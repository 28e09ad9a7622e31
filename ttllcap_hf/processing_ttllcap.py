"""A captioner's frozen parts as a transformers processor: encoder, datastore, prompt and tokenizer."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from transformers import AutoProcessor, BatchFeature, ProcessorMixin

from .captioner import Captioner
from .configuration_ttllcap import TTLLCapConfig
from .datastore.store import Datastore
from .encoders.factory import LazyEncoder
from .hub.processor_files import load_processor, processor_config, save_processor
from .hub.uploading import publish_checkpoint
from .photos.inputs import image_inputs
from .settings import Settings
from .stages.retrieve import Retriever
from .support.devices import choose_device
from .support.errors import TTLLCapError
from .support.pretrained import DEFAULT_ENCODER, loading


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
        self.settings, self.max_prompt_tokens = Settings().updated(**settings), max_prompt_tokens
        self._lazy_encoder = LazyEncoder(str(encoder))
        self._retriever = Retriever(tokenizer, Datastore(datastore) if isinstance(datastore, str | Path) else datastore)

    @classmethod
    def from_captioner(cls, captioner: Captioner) -> "TTLLCapProcessor":
        processor = cls(captioner.tokenizer, max_prompt_tokens=captioner.max_prompt_tokens, **vars(captioner.settings))
        processor._lazy_encoder, processor._retriever = captioner.lazy_encoder, captioner.retriever
        return processor

    def captioner(self, model: Any = None) -> Captioner:
        return Captioner(self._lazy_encoder, self._retriever, self.settings, self.max_prompt_tokens, model)

    def __call__(
        self,
        images: Any = None,
        *,
        vectors: np.ndarray | torch.Tensor | None = None,
        return_tensors: str = "pt",
        **settings: Any,
    ) -> BatchFeature:
        """The arguments of `model.generate`, for images or for their `vectors` from `encode_images`."""
        if (images is None) == (vectors is None):
            raise TTLLCapError("Give the processor either images or vectors.")
        chosen = self.settings.updated(**settings)
        captioner = replace(self.captioner(), settings=chosen)
        if chosen.min_confidence:
            raise TTLLCapError("`generate` gives no confidence; use the pipeline, or pass min_confidence=0.")
        if chosen.read_text:
            raise TTLLCapError("`generate` can't quote a picture's words; use the pipeline, or pass read_text=False.")
        image_vectors = torch.as_tensor(self.encode_images(images) if images is not None else vectors)
        inputs, _, evidence = captioner.prepare(image_vectors.float().cpu().numpy())
        features = BatchFeature(inputs, tensor_type=return_tensors)
        if chosen.similarity_weight:
            captioner.encoder()  # The evidence only names it, so it is checked and held here.
        if chosen.has_choice or chosen.needs_facts or chosen.voted_words or chosen.prefix or chosen.suffix:
            features["evidence"] = evidence
        return features

    def encode_images(self, images: Any, *, timeout: float | None = None) -> np.ndarray:
        """The encoder's vectors of whatever the pipeline takes, to caption it several times but encode it once."""
        vectors = self.captioner().encode(image.take(timeout) for image in image_inputs(images))
        if not len(vectors):
            raise TTLLCapError("The processor was given no images.")
        return vectors

    def batch_decode(self, sequences: Any, **kwargs: Any) -> list[str]:
        return [text.strip() for text in self.tokenizer.batch_decode(sequences, **kwargs)]

    def to(self, device: str | torch.device) -> "TTLLCapProcessor":
        """Moves the encoder and, where it can be, the search."""
        self.captioner().to(choose_device(device))
        return self

    def to_dict(self) -> dict[str, Any]:
        return processor_config(self.captioner())

    def save_pretrained(self, save_directory: str | Path, *, copy_datastore: bool = True) -> None:
        """Without `copy_datastore`, the checkpoint refers to the datastore by its Hub id or a relative path."""
        save_processor(self.captioner(), Path(save_directory).resolve(), copy_datastore)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Publishes it with its datastore, and returns the commit's URL. The model must be pushed there too."""
        return publish_checkpoint(None, self.captioner(), repo_id, **options)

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
            return cls.from_captioner(load_processor(name, encoder, datastore, kwargs))

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Does nothing, or transformers would copy this package's source into the next checkpoint."""


AutoProcessor.register(TTLLCapConfig, TTLLCapProcessor)
