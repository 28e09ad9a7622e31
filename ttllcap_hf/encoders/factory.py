"""From a name to a ready encoder."""

from pathlib import Path

import torch

from ..errors import TTLLCapError
from ..pretrained import loading, portable_name
from .base import Encoder
from .compact import COMPACT, assemble_compact
from .transformers_encoder import TransformersEncoder

_OPEN_CLIP = "open_clip:"


def load_encoder(name: str | Path, device: torch.device) -> Encoder:
    """`name` is a transformers id or folder, `compact`, or `open_clip:` with `ARCHITECTURE:TAG`, an id or a folder."""
    name = str(name)
    if Path(name, "open_clip_config.json").is_file() and not Path(name, "config.json").is_file():
        name = _OPEN_CLIP + name
    with loading("encoder", name.removeprefix(_OPEN_CLIP)):
        if name.startswith(_OPEN_CLIP):
            return _load_open_clip(portable_name(name.removeprefix(_OPEN_CLIP))).to(device)
        if name == COMPACT and not Path(name, "config.json").is_file():
            return TransformersEncoder(name, assemble_compact()).to(device)
        return TransformersEncoder(portable_name(name)).to(device)


def _load_open_clip(source: str) -> Encoder:
    from .open_clip_encoder import OpenClipEncoder  # Importing open_clip takes seconds.

    name = _OPEN_CLIP + source
    if Path(source).is_dir():
        return OpenClipEncoder(name, f"local-dir:{source}")
    if ":" in source:
        architecture, tag = source.split(":", 1)
        tag = portable_name(tag)  # open_clip also takes a file of weights here.
        return OpenClipEncoder(f"{_OPEN_CLIP}{architecture}:{tag}", architecture, tag)
    if "/" in source:
        return OpenClipEncoder(name, f"hf-hub:{source}")
    raise TTLLCapError(f"The encoder {name} names no weights; add a tag, as in open_clip:ViT-L-14:laion2b_s32b_b82k.")
