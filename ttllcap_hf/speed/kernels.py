"""Linear layers on oneDNN: in 8 bits, and in 32 where MKL is slow. All use of torch's private operators is here."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.functional import linear
from torch.overrides import TorchFunctionMode

from ..support.errors import first_line

Kernel = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

_WIDE = 3  # Times the probe's widest token.
_QUIET = 0.25  # Of the mean variance, added to each channel's: one that is quiet in the probe may wake later.
_ROWS_AT_ONCE = 1024  # Or an output head would be in memory twice.
_ROUNDER = 1.5 * 2**23  # Adding it rounds a float32 and leaves the integer in its lowest bits.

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


def has_dot_products() -> bool:
    """Whether this is an x86 processor with VNNI, which multiplies and adds bytes in one instruction."""
    capabilities = torch.cpu.get_capabilities()
    is_withheld = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in ("SSE41", "AVX", "AVX2", "AVX512_CORE")
    return bool(capabilities.get("avx512_vnni") or capabilities.get("avx_vnni")) and not is_withheld


def weight_limit() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which overflow unless the weights keep to 7."""
    return 63 if torch.cpu.get_capabilities()["architecture"] == "x86_64" and not has_dot_products() else 127


def _steps(tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The step between each token's codes, and its lowest value in steps."""
    low = tokens.amin(1, keepdim=True).clamp_max_(0)
    steps = tokens.amax(1, keepdim=True).clamp_min_(0).sub_(low).div_(254).clamp_min_(1e-12)
    return steps, low.div_(steps).round_()


class Int8Weights(NamedTuple):
    codes: torch.Tensor  # (outputs, inputs)
    scales: torch.Tensor  # Of each output.
    sums: torch.Tensor  # Of each output's rounded weights.
    bias: torch.Tensor
    smoothing: torch.Tensor  # The inputs' offsets and factors, or empty.
    usual_step: torch.Tensor


def fit_int8(weight: torch.Tensor, bias: torch.Tensor | None, typical: torch.Tensor) -> Int8Weights:
    """`weight` is (outputs, inputs), and `typical` holds inputs such as the layer will meet, (tokens, inputs).

    A few of a transformer's channels are hundreds of times larger than the rest, and would leave those no bits.
    So each channel is centred, and shares its range with the weights as in SmoothQuant (Xiao et al., 2023). A layer
    that narrows is left alone: it reads neurons, and no probe can tell which of them will fire.
    """
    centre, factor, smoothing = torch.zeros(weight.shape[1]), torch.ones(weight.shape[1]), torch.empty(0)
    if weight.shape[1] <= len(weight):
        centre = typical.mean(0)
        variance = (typical - centre).square().mean(0)
        factor = (
            (weight.norm(dim=0).square() / len(weight) + 1e-12) / (variance + _QUIET * variance.mean() + 1e-12)
        ) ** 0.25
        smoothing = torch.stack([-centre * factor, factor])
    shares = (_rounded(rows / factor) for rows in weight.split(_ROWS_AT_ONCE))
    codes, scales, sums = map(torch.cat, zip(*shares, strict=True))
    usual_step = _WIDE * _steps((typical - centre) * factor)[0].max()
    moved_bias = nn.functional.linear(centre, weight, bias)
    return Int8Weights(codes.contiguous(), scales, sums, moved_bias, smoothing, usual_step)


def _rounded(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Its codes, scales and sums. Overwrites `weight`."""
    scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_min(1e-12) / weight_limit()
    weight.div_(scales[:, None]).round_()
    return weight.to(torch.int8), scales, weight.sum(1) * scales


class Int8Linear(nn.Module):
    """Each output has its own scale, and so has each token, so a result does not depend on its batch."""

    int8_original_dtype = torch.float32  # open_clip asks for it, where a layer has no `weight`.

    def __init__(self, weights: Int8Weights) -> None:
        super().__init__()
        self._packed = torch.ops.onednn.qlinear_prepack(weights.codes, None)
        # Copies, or they would keep the whole of a mapped file in memory.
        self._scales, self._sums, self._bias = weights.scales.clone(), weights.sums.clone(), weights.bias.clone()
        self._smoothing, self._usual_step = list(weights.smoothing.clone()), float(weights.usual_step)
        self._zero_points = torch.zeros(len(weights.codes), dtype=torch.long)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        tokens = states.flatten(0, -2)
        if self._smoothing:
            tokens = torch.addcmul(self._smoothing[0], tokens, self._smoothing[1])
        steps, lows = _steps(tokens)
        # A text's first token is far larger than any other, and all attend to it. What rounding took from such a
        # token goes through the weights a second time.
        wide = (steps[:, 0] > self._usual_step).nonzero()[:, 0]
        exact = tokens[wide] if len(wide) else None
        codes = _encode(tokens, steps, lows, in_place=bool(self._smoothing))
        result = self._multiply(codes, steps, lows, self._bias)
        if exact is not None:
            lost = exact - (codes[wide] + lows[wide]) * steps[wide]
            steps, lows = _steps(lost)
            result.index_add_(0, wide, self._multiply(_encode(lost, steps, lows), steps, lows, torch.zeros(())))
        return result.unflatten(0, states.shape[:-1])

    def product(self, codes: torch.Tensor) -> torch.Tensor:
        weights = (self._packed, self._scales, self._zero_points)
        return torch.ops.onednn.qlinear_pointwise(codes, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], "")

    def _multiply(
        self, codes: torch.Tensor, steps: torch.Tensor, lows: torch.Tensor, bias: torch.Tensor
    ) -> torch.Tensor:
        result = self.product(codes)
        return torch.addcmul(bias, result, steps, out=result).addcmul_(lows * steps, self._sums)


def _encode(tokens: torch.Tensor, steps: torch.Tensor, lows: torch.Tensor, in_place: bool = True) -> torch.Tensor:
    """torch's own cast from float32 to uint8 takes longer than all of this."""
    scaled = torch.mul(tokens, steps.reciprocal(), out=tokens if in_place else None)
    return scaled.add_(_ROUNDER - lows).view(torch.int32).to(torch.uint8)


def missing_kernels() -> str | None:
    """What is wrong with them. No release of torch promises them, so they are tried on a known product."""
    states = torch.linspace(-1, 1, 32).view(4, 8)
    try:
        torch.testing.assert_close(Int8Linear(fit_int8(torch.eye(8), None, states))(states), states, atol=0.05, rtol=0)
    except (AttributeError, RuntimeError, TypeError, AssertionError) as error:
        return first_line(error)
    return None
