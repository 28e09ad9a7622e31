"""Frozen linear layers through oneDNN, on the processors where torch's default, MKL, runs at half its speed."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Any

import torch
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

Kernel = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

# oneDNN keeps a kernel for each shape, by default a thousand, and our batches bring ever new ones.
for _name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_name, "64")


@cache
def row_major_kernel(operator: str = "mkldnn_linear_backward_input") -> Kernel:
    """`rows @ matrix` for a contiguous matrix, which oneDNN's public route would copy at every call.

    The operator that does not is private to torch, so it is tried once, and torch's default serves if it has changed.
    """

    def multiply(rows: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
        return getattr(torch.ops.aten, operator)((len(rows), matrix.shape[1]), rows.to_mkldnn(), matrix).to_dense()

    rows, matrix = (torch.arange(12, dtype=torch.float32, device="cpu").view(size, -1) for size in (3, 4))
    with suppress(AttributeError, RuntimeError, TypeError):
        if multiply(rows, matrix).equal(rows @ matrix):
            return multiply
    return torch.mm


def _multiply(rows: torch.Tensor, matrix: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`rows @ matrix + bias`. oneDNN has a kernel for each layout of the matrix, so no weight is copied."""
    if not matrix.is_contiguous():
        return linear(rows.to_mkldnn(), matrix.T, bias).to_dense()
    product = row_major_kernel()(rows, matrix)
    return product if bias is None else product.add_(bias)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: torch.Tensor, matrix: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        context.save_for_backward(matrix)
        return _multiply(rows, matrix, bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return _multiply(gradient, context.saved_tensors[0].T), None, None


def _suits(states: torch.Tensor, matrix: torch.Tensor, bias: torch.Tensor | None) -> bool:
    trains = matrix.requires_grad or (bias is not None and bias.requires_grad)
    return not trains and states.ndim > 1 and states.numel() > 0 and states.dtype == matrix.dtype == torch.float32


class OneDnnProducts(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if len(args) == 3 and not kwargs and function in (linear, torch.addmm):
            states, matrix, bias = (args[0], args[1].T, args[2]) if function is linear else (*args[1:], args[0])
            if _suits(states, matrix, bias):
                return _FrozenProduct.apply(states.flatten(0, -2), matrix, bias).unflatten(0, states.shape[:-1])
        return function(*args, **kwargs or {})


@cache
def mkl_is_slow() -> bool:
    available = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return available and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")


def fastest_products(device: torch.device, recomputes: bool = False) -> AbstractContextManager:
    """A context to run a model in. `torch.backends.mkldnn.enabled = False` keeps it to MKL.

    A model that `recomputes` runs its layers again outside this context, and expects the same operations.
    """
    if device.type != "cpu" or recomputes or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu"):
        return nullcontext()
    return OneDnnProducts() if mkl_is_slow() and torch.backends.mkldnn.enabled else nullcontext()
