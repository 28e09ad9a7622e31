"""Putting a model's linear layers into 8 bits. The result is kept in the Hugging Face cache."""

import gc
import hashlib
import warnings
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers.activations import GELUTanh
from transformers.pytorch_utils import Conv1D

from ..support.cache import read_cached, write_cached
from .kernels import Int8Linear, Int8Weights, fastest_products, fit_int8, missing_kernels, weight_limit

_METHOD = 1  # Raise it when `fit_int8` or a probe changes, so that no earlier conversion is used.
_SAMPLE = 256  # Values of each tensor. Reading them all would bring the plain weights into memory.
_CONVERTED = WeakSet[nn.Module]()
Kind = Callable[[Int8Weights], nn.Module]
Model = TypeVar("Model")


class SideBySide(nn.Module):
    """Linear layers that read the same input. They become one layer in 8 bits, so that it is rounded once."""

    def __init__(self, *layers: nn.Linear) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(layers)

    @property
    def weight(self) -> torch.Tensor:
        return torch.cat([layer.weight for layer in self.layers])

    @property
    def bias(self) -> torch.Tensor:
        return torch.cat([layer.bias for layer in self.layers])

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(states, self.weight, self.bias)


def load_converted(load: Callable[[], Model], convert: Callable[[Model], bool]) -> Model:
    """Mapped weights stay in memory once they are read, so after a new conversion the model is mapped afresh."""
    if not convert(model := load()):
        return model
    del model
    gc.collect()
    convert(model := load())
    return model


def use_int8(module: nn.Module, probe: Callable[[], object]) -> bool:
    """Replaces the layers that `probe` runs on a batch. The result is `convert`'s."""
    return convert(module, partial(fit_layers, module, probe))


@torch.no_grad()
def convert(
    module: nn.Module,
    fit: Callable[[], dict[str, Int8Weights]],
    settings: str = "",
    kinds: Mapping[nn.Module, Kind] | None = None,
) -> bool:
    """True if it had to `fit`, which reads the plain weights, and a second call would not.

    `settings` are what the result depends on beside the weights. `kinds` are for layers that become no `Int8Linear`.
    """
    if fault := missing_kernels():
        warnings.warn(f"This torch lacks 8-bit kernels ({fault}), so 32 bits are used.", stacklevel=2)
        return False
    file = f"{_digest(module, settings)}.safetensors"
    converted, is_new = _read(file), False
    if not converted:
        converted = fit()
        is_new = _write(file, converted)
    while converted:
        name, weights = converted.popitem()
        module.set_submodule(name, (kinds or {}).get(module.get_submodule(name), Int8Linear)(weights))
    for name, layer in list(module.named_modules()):
        if isinstance(layer, GELUTanh):  # The exact one is within 0.0005, and takes a third of the time.
            module.set_submodule(name, nn.GELU())
    _CONVERTED.add(module)
    return is_new


def is_converted(module: nn.Module) -> bool:
    return module in _CONVERTED


def products_for(module: nn.Module, device: torch.device, recomputes: bool = False) -> AbstractContextManager:
    """`fastest_products` looks at every operation, which a module in 8 bits is spared."""
    return nullcontext() if is_converted(module) else fastest_products(device, recomputes)


def fit_layers(module: nn.Module, probe: Callable[[], object], first_token: int = 0) -> dict[str, Int8Weights]:
    """Those that `probe` runs on a batch, fitted to its tokens from `first_token` on."""
    fitted: dict[str, Int8Weights] = {}
    shapes = []

    def fit(name: str, layer: Any, inputs: tuple[torch.Tensor, ...]) -> None:
        shapes.append(inputs[0].shape)
        rows, length = shapes[0][:2]
        if shapes[-1][:-1].numel() == rows * length:  # A layer that sees only each row's last token costs little.
            typical = inputs[0].reshape(rows, length, -1)[:, first_token:].flatten(0, 1)
            fitted[name] = fit_int8(layer.weight.T if isinstance(layer, Conv1D) else layer.weight, layer.bias, typical)

    layers = {
        name: layer for name, layer in module.named_modules() if isinstance(layer, Conv1D | nn.Linear | SideBySide)
    }
    hooks = [layer.register_forward_pre_hook(partial(fit, name)) for name, layer in layers.items()]
    try:
        with fastest_products(torch.device("cpu")):
            probe()
    finally:
        for hook in hooks:
            hook.remove()
    return fitted


def _digest(module: nn.Module, settings: str) -> str:
    digest = hashlib.sha256(f"{_METHOD} {weight_limit()} {settings}".encode())
    for name, weight in module.named_parameters():
        values = weight.detach().flatten()
        digest.update(f"{name} {list(weight.shape)}".encode())
        digest.update(torch.cat([values[:_SAMPLE], values[-_SAMPLE:]]).float().numpy().tobytes())
    return digest.hexdigest()[:24]


def checksum(module: nn.Module) -> str:
    return str([zlib.crc32(weight.detach().contiguous().numpy().data) for weight in module.parameters()])


def _read(name: str) -> dict[str, Int8Weights]:
    tensors = read_cached("int8", name, load_file)
    layers = {key.rpartition("/")[0] for key in tensors}
    return {layer: Int8Weights(*(tensors[f"{layer}/{part}"] for part in Int8Weights._fields)) for layer in layers}


def _write(name: str, converted: dict[str, Int8Weights]) -> bool:
    tensors = {
        f"{layer}/{part}": tensor for layer, weights in converted.items() for part, tensor in weights._asdict().items()
    }
    return write_cached("int8", name, partial(save_file, tensors))
