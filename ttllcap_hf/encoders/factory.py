"""From a name to a ready encoder."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import torch
from huggingface_hub import snapshot_download

from ..speed.conversion import load_converted
from ..support.errors import TTLLCapError
from ..support.pretrained import loading, portable_name
from .base import Encoder
from .siglip_encoder import SiglipEncoder
from .transformers_encoder import COMPACT, TransformersEncoder, assemble_compact, load_model

_OPEN_CLIP = "open_clip:"
_IN_MEMORY = WeakValueDictionary[str, Encoder]()


def load_encoder(name: str | Path, device: torch.device, **hub_options: Any) -> Encoder:
    """`name` is a transformers id or folder, `compact`, or `open_clip:` with `ARCHITECTURE:TAG`, an id or a folder."""
    encoder = _load(str(name), device, hub_options)
    _IN_MEMORY[encoder.name] = encoder
    return encoder


def encoder_in_memory(name: str, text_preparation: str | None, device: torch.device) -> Encoder:
    """For data that names an encoder, which its maker usually still holds."""
    return (_IN_MEMORY.get(name) or load_encoder(name, device)).preparing(text_preparation)


def _load(name: str, device: torch.device, hub_options: dict[str, Any]) -> Encoder:
    if Path(name, "open_clip_config.json").is_file() and not Path(name, "config.json").is_file():
        name = _OPEN_CLIP + name
    with loading("encoder", name.removeprefix(_OPEN_CLIP)):
        if name.startswith(_OPEN_CLIP):
            return _load_open_clip(portable_name(name.removeprefix(_OPEN_CLIP)), hub_options).to(device)
        if name == COMPACT and not Path(name, "config.json").is_file():
            return TransformersEncoder(name, *assemble_compact(**hub_options)).to(device)
        model = load_model(name := portable_name(name), hub_options)
        kind = SiglipEncoder if model.config.model_type.startswith("siglip") else TransformersEncoder
        return kind(name, model, **hub_options).to(device)


def _load_open_clip(source: str, hub_options: dict[str, Any]) -> Encoder:
    from .open_clip_encoder import OpenClipEncoder

    name = _OPEN_CLIP + source
    if Path(source).is_dir():
        return OpenClipEncoder(name, f"local-dir:{source}")
    if ":" in source:
        architecture, tag = source.split(":", 1)
        tag = portable_name(tag)  # open_clip also takes a file of weights here.
        return OpenClipEncoder(f"{_OPEN_CLIP}{architecture}:{tag}", architecture, tag, hub_options.get("cache_dir"))
    if "/" in source:
        # open_clip's own download takes no token and knows no local_files_only.
        folder = snapshot_download(
            source, allow_patterns=["*.json", "*.txt", "*.model", "open_clip*.safetensors"], **hub_options
        )
        if any(Path(folder).glob("open_clip*.safetensors")):
            return OpenClipEncoder(name, f"local-dir:{folder}", None, hub_options.get("cache_dir"))
        return OpenClipEncoder(name, f"hf-hub:{source}", None, hub_options.get("cache_dir"))
    raise TTLLCapError(f"The encoder {name} names no weights; add a tag, as in open_clip:ViT-L-14:laion2b_s32b_b82k.")


@dataclass
class LazyEncoder:
    """A checkpoint's encoder, which is loaded on first use: vectors can be captioned without it."""

    name: str
    fingerprint: list[float] | None = None  # Set if the checkpoint's weights or vectors depend on this very encoder.
    is_held: bool = False  # Whether it lies in the checkpoint's folder.
    text_preparation: str | None = None  # None for the encoder's own.
    hub_options: dict[str, Any] = field(default_factory=dict, repr=False)
    device: torch.device = torch.device("cpu")
    loaded: Encoder | None = None
    haste: tuple[bool, bool] = (False, False)  # The arguments of `Encoder.hasten_photos`.
    may_choose_int8: bool = True  # For many texts.

    def __getstate__(self) -> dict[str, Any]:
        """8-bit layers do not pickle, so another process loads them again."""
        return vars(self) | ({"loaded": None} if self.haste[0] else {})

    def get(self) -> Encoder:
        if self.loaded is None:
            load = partial(load_encoder, self.name, self.device, **self.hub_options)
            encoder = load_converted(load, lambda loaded: loaded.hasten_photos(*self.haste))
            if self.fingerprint and not encoder.matches(self.fingerprint):
                raise TTLLCapError(
                    f"This checkpoint reads the vectors of the encoder that it was trained with, and {encoder.name} is "
                    "another; only a retrieval-only checkpoint can change encoders."
                )
            self.loaded, self.name = encoder, encoder.name
        prepared = self.loaded.preparing(self.text_preparation)
        prepared.may_choose_int8 = self.may_choose_int8
        return prepared

    def hasten_photos(self, int8: bool, fewer_tokens: bool) -> None:
        self.haste = int8, fewer_tokens
        if self.loaded is not None:
            self.loaded.hasten_photos(*self.haste)

    def to(self, device: torch.device) -> None:
        self.device = device
        if self.loaded is not None:
            self.loaded.to(device)
