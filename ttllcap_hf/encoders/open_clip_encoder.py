"""Dual encoders from open_clip."""

from pathlib import Path
from typing import Any

import open_clip
import torch
from huggingface_hub import snapshot_download
from PIL import Image

from ..support.errors import TTLLCapError
from ..support.pretrained import pinned, portable_name
from .base import OPEN_CLIP, Encoder, Pixels

_WEIGHTS = "open_clip_model.safetensors"


def load(source: str, hub_options: dict[str, Any]) -> "OpenClipEncoder":
    """`source` is a folder, a Hub id or `ARCHITECTURE:TAG`. open_clip itself would fall back on a pickle."""
    source, cache_dir = portable_name(source), hub_options.get("cache_dir")
    if Path(source).is_dir():
        return OpenClipEncoder(OPEN_CLIP + source, f"local-dir:{source}")
    if ":" in source:
        architecture, tag = source.split(":", 1)
        tag = portable_name(tag)  # open_clip also takes a file of weights here.
        repository, _, file = open_clip.get_pretrained_cfg(architecture, tag).get("hf_hub", "").rpartition("/")
        if repository:
            pinned(repository, [str(Path(file or _WEIGHTS).with_suffix(".safetensors"))], **hub_options)
        return OpenClipEncoder(f"{OPEN_CLIP}{architecture}:{tag}", architecture, tag, cache_dir)
    if "/" not in source:
        raise TTLLCapError(f"The encoder {source} names no weights; add a tag, as in ViT-L-14:laion2b_s32b_b82k.")
    source, options = pinned(source, [_WEIGHTS], **hub_options)
    folder = snapshot_download(source, allow_patterns=["*.json", "*.txt", "*.model", _WEIGHTS], **options)
    encoder = OpenClipEncoder(OPEN_CLIP + source, f"local-dir:{folder}", None, cache_dir)
    encoder.revision = options["revision"]
    return encoder


class OpenClipEncoder(Encoder):
    def __init__(self, name: str, model_name: str, tag: str | None = None, cache_dir: str | None = None) -> None:
        self.name = name
        # Weights such as OpenAI's need QuickGELU, and open_clip only warns if the architecture's name omits it.
        quick_gelu = bool(tag and open_clip.get_pretrained_cfg(model_name, tag).get("quick_gelu"))
        # The other factories return random weights when they find none.
        self.model, self._transform = open_clip.create_model_from_pretrained(
            model_name, tag, force_quick_gelu=quick_gelu, cache_dir=cache_dir
        )
        self.model.eval().requires_grad_(False)
        self._tokenizer = open_clip.get_tokenizer(model_name, cache_dir=cache_dir)
        self.image_size = int(torch.tensor(open_clip.get_model_preprocess_cfg(self.model)["size"]).max())

    def preprocess(self, image: Image.Image) -> Pixels:
        return {"image": self._transform(image)[None]}

    def _image_features(self, pixels: Pixels) -> torch.Tensor:
        return self.model.encode_image(pixels["image"])

    def _text_features(self, texts: list[str]) -> tuple[torch.Tensor, int]:
        tokens = self._tokenizer(texts)
        # The tokenizer cuts silently; a text was cut if a wider window changes its last column.
        wider = self._tokenizer(texts, context_length=tokens.shape[1] + 1)
        vectors = (self._text_tower or self.model).encode_text(tokens.to(self.device))
        return vectors, int((wider[:, -2] != tokens[:, -1]).sum())
