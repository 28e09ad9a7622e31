"""Dual encoders from transformers: CLIP, SigLIP, VisionTextDualEncoder and their like, and the compact one."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoImageProcessor, AutoModel, AutoProcessor, AutoTokenizer

from ..support.errors import TTLLCapError
from ..support.pretrained import loading
from .base import Encoder, Pixels

COMPACT = "compact"
VISION, TEXT = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """transformers warns of its own default token ids for SigLIP, which no encoder uses."""
    return "_token_id must be" not in record.getMessage()


def load_model(name: str, hub_options: dict[str, Any]) -> Any:
    options = hub_options | {"trust_remote_code": False}
    # A stranger's checkpoint can name any repository, so only a folder on this computer may hold a pickle.
    safetensors_only = None if Path(name).is_dir() else True
    logger = logging.getLogger("transformers.configuration_utils")
    logger.addFilter(_is_worth_showing)
    try:
        model, info = AutoModel.from_pretrained(
            name, dtype=torch.float32, use_safetensors=safetensors_only, output_loading_info=True, **options
        )
    finally:
        logger.removeFilter(_is_worth_showing)
    if not (hasattr(model, "get_text_features") and hasattr(model, "get_image_features")):
        raise TTLLCapError(f"{name} is a {type(model).__name__}, not an encoder of both images and text.")
    if missing := sorted(info["missing_keys"]):
        raise TTLLCapError(f"The encoder {name} lacks weights, such as {missing[0]}.")
    return model


class TransformersEncoder(Encoder):
    """The weights are memory-mapped. The text tower and its tokenizer are read only once there is text to encode."""

    _padding = "longest"

    def __init__(self, name: str, model: Any, processor: Any = None, **hub_options: Any) -> None:
        """`processor` stands in place of the one saved under `name`."""
        self.name, self._options = name, hub_options | {"trust_remote_code": False}
        if processor:
            self._processor, self._image_processor = processor, processor.image_processor
        else:
            self._image_processor = AutoImageProcessor.from_pretrained(name, **self._options)
        self.model, config = model.eval().requires_grad_(False), model.config
        self.image_size = getattr(config.vision_config, "image_size", 512)

    @cached_property
    def _processor(self) -> Any:
        with loading("encoder", self.name):
            return AutoProcessor.from_pretrained(self.name, **self._options)

    def save(self, directory: Path) -> None:
        self.model.save_pretrained(directory)
        self._processor.save_pretrained(directory)

    def preprocess(self, image: Image.Image) -> Pixels:
        return dict(self._image_processor(images=[image], return_tensors="pt"))

    def _image_features(self, pixels: Pixels) -> torch.Tensor:
        return self.model.get_image_features(**pixels).pooler_output

    def _text_features(self, texts: list[str]) -> tuple[torch.Tensor, int]:
        tokenizer = self._processor.tokenizer
        window = min(tokenizer.model_max_length, self.model.config.text_config.max_position_embeddings)
        lengths = map(len, tokenizer(texts, truncation=True, max_length=window + 1)["input_ids"])
        tokens = tokenizer(texts, padding=self._padding, truncation=True, max_length=window, return_tensors="pt")
        return self._token_features(tokens.to(self.device)), sum(length > window for length in lengths)

    def _token_features(self, tokens: Any) -> torch.Tensor:
        return self.model.get_text_features(**tokens).pooler_output


def assemble_compact(**hub_options: Any) -> tuple[Any, Any]:
    """A stock dual encoder and its processor."""
    # Importing these takes seconds.
    from transformers import VisionTextDualEncoderConfig, VisionTextDualEncoderModel, VisionTextDualEncoderProcessor

    vision, text = (AutoModel.from_pretrained(name, dtype=torch.float32, **hub_options) for name in (VISION, TEXT))
    config = VisionTextDualEncoderConfig.from_vision_text_configs(vision.config, text.config, projection_dim=512)
    model = VisionTextDualEncoderModel(config, vision_model=vision, text_model=text)
    model.load_state_dict(model.state_dict() | load_file(Path(__file__).with_name("compact_heads.safetensors")))
    return model, VisionTextDualEncoderProcessor(
        AutoImageProcessor.from_pretrained(VISION, **hub_options), AutoTokenizer.from_pretrained(TEXT, **hub_options)
    )
