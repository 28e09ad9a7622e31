"""From a name to a ready encoder."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import torch

from ..speed.conversion import load_converted
from ..speed.precision import DEFAULT_PRECISION, Precision
from ..support.errors import TTLLCapError
from ..support.pretrained import loading, portable_name
from .base import OPEN_CLIP, Encoder
from .transformers_encoder import COMPACT, assemble_compact, load_dual_encoder

_LIBRARIES = {OPEN_CLIP: ".open_clip_encoder"}  # By the start of a name, the module whose `load` makes that encoder.
_IN_MEMORY = WeakValueDictionary[str, Encoder]()


def load_encoder(
    name: str | Path, device: torch.device, precision: Precision = DEFAULT_PRECISION, **hub_options: Any
) -> Encoder:
    """`name` is a transformers id or folder, `compact`, or `open_clip:` with `ARCHITECTURE:TAG`, an id or a folder.

    An id may end in `@revision`.
    """
    encoder = load_converted(
        lambda: _load(str(name), hub_options).to(device), lambda loaded: loaded.set_precision(precision)
    )
    _IN_MEMORY[encoder.name] = encoder
    return encoder


def encoder_in_memory(name: str, text_preparation: str | None, device: torch.device) -> Encoder:
    """For data that names an encoder, which its maker usually still holds."""
    return (_IN_MEMORY.get(name) or load_encoder(name, device)).preparing(text_preparation)


def _load(name: str, hub_options: dict[str, Any]) -> Encoder:
    is_transformers = Path(name, "config.json").is_file()
    if Path(name, "open_clip_config.json").is_file() and not is_transformers:
        name = OPEN_CLIP + name
    prefix = next(filter(name.startswith, _LIBRARIES), "")
    with loading("encoder", source := name.removeprefix(prefix), hub_options.get("cache_dir")):
        if prefix:
            return import_module(_LIBRARIES[prefix], __package__).load(source, hub_options)
        if name == COMPACT and not is_transformers:
            return assemble_compact(hub_options)
        return load_dual_encoder(portable_name(name), hub_options)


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
    revision: str | None = None  # The commit to load it at.
    precision: Precision | None = None  # None until it has been chosen.

    def __post_init__(self) -> None:
        self.revision = self.loaded.revision if self.loaded else self.revision

    def __getstate__(self) -> dict[str, Any]:
        """8-bit layers do not pickle, so another process loads it again."""
        return vars(self) | {"loaded": None}

    def get(self) -> Encoder:
        if self.loaded is None:
            options = self.hub_options | ({"revision": self.revision} if self.revision else {})
            encoder = load_encoder(self.name, self.device, self.precision or DEFAULT_PRECISION, **options)
            if self.fingerprint and not encoder.matches(self.fingerprint):
                raise TTLLCapError(
                    f"This checkpoint reads the vectors of the encoder that it was trained with, and {encoder.name} is "
                    "another; only a retrieval-only checkpoint can change encoders."
                )
            self.loaded, self.name, self.revision = encoder, encoder.name, encoder.revision
        return self.loaded.preparing(self.text_preparation)

    def to(self, device: torch.device) -> None:
        self.device = device
        if self.loaded is not None:
            self.loaded.to(device)
