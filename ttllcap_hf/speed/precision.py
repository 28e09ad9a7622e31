"""The one place that chooses between 8 and 32 bits: from the model, the device and the user's flag alone."""

from dataclasses import dataclass
from typing import Any, Literal

import torch

from ..support.devices import choose_device
from ..support.errors import TTLLCapError, require
from .kernels import missing_kernels

Int8Flag = bool | Literal["auto"] | None


@dataclass(frozen=True)
class Precision:
    int8: Int8Flag = None  # True for always, False for never, "auto" for where they pay, None for the model's choice.
    fast: bool = False  # As "auto", and with fewer image tokens.
    model_prefers_int8: bool = False  # Its captions were measured to be as good in 8 bits.

    def __post_init__(self) -> None:
        require(self.int8 in (True, False, None, "auto"), "int8", self.int8, "True, False or auto")

    @property
    def is_demanded(self) -> bool:
        return bool(self.int8) and self.int8 != "auto"

    def device(self, name: Any) -> Any:
        """The device to ask for, if the user named `name`."""
        if self.is_demanded and choose_device("cpu" if name is None else name).type != "cpu":
            raise TTLLCapError("int8 needs the CPU; drop it, or pass --device cpu.")
        return "cpu" if self.is_demanded else name

    def captions_in_int8(self, device: torch.device) -> bool:
        """For the decoder, and for the tower that encodes photos."""
        return self._takes_int8(device, self.fast or self.int8 == "auto" or self.model_prefers_int8)

    def stores_in_int8(self, device: torch.device, encoder_keeps_its_vectors: bool) -> bool:
        """For the tower that encodes a store's captions."""
        return self._takes_int8(device, encoder_keeps_its_vectors)

    def _takes_int8(self, device: torch.device, is_wanted: bool) -> bool:
        if self.int8 in (None, "auto"):
            return is_wanted and int8_pays(device)
        return self.is_demanded and device.type == "cpu"


DEFAULT_PRECISION = Precision()


def int8_pays(device: torch.device) -> bool:
    """Whether 8 bits are known to be faster here: on x86 from AVX2 on."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2")) and not missing_kernels()
