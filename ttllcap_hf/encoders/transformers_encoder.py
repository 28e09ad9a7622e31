"""Dual encoders from transformers: CLIP, SigLIP, VisionTextDualEncoder and their like, and the compact one."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoImageProcessor, AutoModel, AutoProcessor, AutoTokenizer

from ..speed import towers
from ..speed.conversion import use_int8
from ..speed.precision import Precision
from ..support.errors import TTLLCapError
from ..support.pretrained import loading, pinned
from .base import LOWER_CASE, Encoder, Pixels

COMPACT = "compact"
VISION, TEXT = "facebook/dinov2-small", "sentence-transformers/all-MiniLM-L6-v2"


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """transformers warns of its own default token ids for SigLIP, which no encoder uses."""
    return "_token_id must be" not in record.getMessage()


def load_dual_encoder(name: str, hub_options: dict[str, Any]) -> "TransformersEncoder":
    name, options = pinned(name, **hub_options)
    logger = logging.getLogger("transformers.configuration_utils")
    logger.addFilter(_is_worth_showing)
    try:
        model, info = AutoModel.from_pretrained(
            name, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **options
        )
    finally:
        logger.removeFilter(_is_worth_showing)
    if not (hasattr(model, "get_text_features") and hasattr(model, "get_image_features")):
        raise TTLLCapError(f"{name} is a {type(model).__name__}, not an encoder of both images and text.")
    if missing := sorted(info["missing_keys"]):
        raise TTLLCapError(f"The encoder {name} lacks weights, such as {missing[0]}.")
    kind = SiglipEncoder if model.config.model_type.startswith("siglip") else TransformersEncoder
    return kind(name, model, **options)


class TransformersEncoder(Encoder):
    """The weights are memory-mapped. The text tower and its tokenizer are read only once there is text to encode."""

    _padding = "longest"

    def __init__(self, name: str, model: Any, processor: Any = None, **hub_options: Any) -> None:
        """`processor` stands in place of the one saved under `name`."""
        self.name, self.revision = name, hub_options.get("revision")
        self._options: dict[str, Any] = hub_options | {"trust_remote_code": False}
        if processor:
            self._processor, self._image_processor = processor, processor.image_processor
        else:
            self._image_processor = AutoImageProcessor.from_pretrained(name, **self._options)
        self.model, config = model.eval().requires_grad_(False), model.config
        self.image_size = getattr(config.vision_config, "image_size", 512)

    @cached_property
    def _processor(self) -> Any:
        with loading("encoder", self.name, self._options.get("cache_dir")):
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
        return (self._text_tower or self.model).get_text_features(**tokens).pooler_output


class SiglipEncoder(TransformersEncoder):
    # It pools its last position, so it must be padded as it was in training. It also met no capitals there, and
    # SigLIP 2's tokenizer leaves them in.
    _padding, text_preparation = "max_length", LOWER_CASE
    _cpu_text_batch = 12  # Its long rows then stay in the processor's cache.
    _photos_need_cpu = False

    def to(self, device: torch.device) -> Encoder:
        if self.model.text_model.device.type != "cpu":
            return super().to(device)
        text_model, self.model.text_model = self.model.text_model, None  # It follows when it is needed.
        try:
            return super().to(device)
        finally:
            self.model.text_model = text_model

    def set_precision(self, precision: Precision) -> bool:
        super().set_precision(precision)
        self._keeps_text_vectors_in_int8 = towers.suits(self.model.config)
        self._photos_need_cpu = precision.captions_in_int8(self.device)
        if not (self._photos_need_cpu or precision.fast) or not towers.suits(self.model.config):
            return False
        tower = self._photo_tower = towers.PhotoTower(self.model.vision_model)
        return self._photos_need_cpu and use_int8(tower, lambda: tower(**self.preprocess(towers.drawn_picture())))

    def _new_text_tower(self) -> Any:
        return towers.TextTower(self.model.text_model) if towers.suits(self.model.config) else super()._new_text_tower()

    def _image_features(self, pixels: Pixels) -> torch.Tensor:
        if self._photo_tower is None or (self._photos_need_cpu and self.device.type != "cpu"):
            return super()._image_features(pixels)
        return self._photo_tower(**pixels, merges=self.precision.fast)

    def _token_features(self, tokens: Any) -> torch.Tensor:
        with torch.inference_mode(False):
            self.model.text_model.to(self.model.logit_scale)
        if isinstance(self._text_tower, towers.TextTower):
            return self._text_tower(tokens["input_ids"], tokens.get("attention_mask"))
        return super()._token_features(tokens)


def assemble_compact(hub_options: dict[str, Any]) -> TransformersEncoder:
    """Two public models, and the shipped heads that join them."""
    # Importing these takes seconds.
    from transformers import VisionTextDualEncoderConfig, VisionTextDualEncoderModel, VisionTextDualEncoderProcessor

    def load(name: str, processor: Any) -> tuple[Any, Any]:
        with loading("encoder", name, hub_options.get("cache_dir")):
            _, options = pinned(name, **hub_options)
            model = AutoModel.from_pretrained(name, dtype=torch.float32, **options)
            return model, processor.from_pretrained(name, **options)

    (vision, image_processor), (text, tokenizer) = load(VISION, AutoImageProcessor), load(TEXT, AutoTokenizer)
    config = VisionTextDualEncoderConfig.from_vision_text_configs(vision.config, text.config, projection_dim=512)
    model = VisionTextDualEncoderModel(config, vision_model=vision, text_model=text)
    model.load_state_dict(model.state_dict() | load_file(Path(__file__).with_name("compact_heads.safetensors")))
    return TransformersEncoder(COMPACT, model, VisionTextDualEncoderProcessor(image_processor, tokenizer))
