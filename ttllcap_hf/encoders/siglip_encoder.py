"""SigLIP: its way with text, and its towers in 8 bits."""

from collections.abc import Callable
from typing import Any

import torch

from ..speed.conversion import use_int8
from ..speed.int8 import int8_pays
from . import siglip_towers
from .base import LOWER_CASE, MANY_TEXTS, Encoder, Pixels
from .transformers_encoder import TransformersEncoder


class SiglipEncoder(TransformersEncoder):
    # It pools its last position, so it must be padded as it was in training. It also met no capitals there, and
    # SigLIP 2's tokenizer leaves them in.
    _padding, text_preparation = "max_length", LOWER_CASE
    _cpu_text_batch = 12  # Its long rows then stay in the processor's cache.
    _merges = _photos_need_cpu = False

    def to(self, device: torch.device) -> Encoder:
        if self.model.text_model.device.type != "cpu":
            return super().to(device)
        text_model, self.model.text_model = self.model.text_model, None  # It follows when it is needed.
        try:
            return super().to(device)
        finally:
            self.model.text_model = text_model

    def hasten_photos(self, int8: bool, fewer_tokens: bool) -> bool:
        if not (int8 or fewer_tokens) or not siglip_towers.suits(self.model.config):
            return False
        tower = self._photo_tower = siglip_towers.PhotoTower(self.model.vision_model)
        self._merges, self._photos_need_cpu = fewer_tokens, int8
        return int8 and use_int8(tower, lambda: tower(**self.preprocess(siglip_towers.drawn_picture())))

    def _convert_text_tower(self, probe: Callable[[], object]) -> None:
        if not siglip_towers.suits(self.model.config):
            super()._convert_text_tower(probe)
        elif self._text_tower is None:
            self._text_tower = siglip_towers.TextTower(self.model.text_model)
            use_int8(self._text_tower, probe)

    def chooses_int8(self, count: int) -> bool:
        is_worthwhile = count >= MANY_TEXTS and self.may_choose_int8 and not self.is_int8
        return is_worthwhile and siglip_towers.suits(self.model.config) and int8_pays(self.device)

    def _image_features(self, pixels: Pixels) -> torch.Tensor:
        if self._photo_tower is None or (self._photos_need_cpu and self.device.type != "cpu"):
            return super()._image_features(pixels)
        return self._photo_tower(**pixels, merges=self._merges)

    def _token_features(self, tokens: Any) -> torch.Tensor:
        with torch.inference_mode(False):
            self.model.text_model.to(self.model.logit_scale)
        if self._text_tower is None or self.device.type != "cpu":
            return super()._token_features(tokens)
        return self._text_tower(tokens["input_ids"], tokens.get("attention_mask"))
