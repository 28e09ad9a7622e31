"""Which device to run on, in what precision, and how much at a time."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .errors import LOGGER, TTLLCapError, first_line

Result = TypeVar("Result")


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """By default CUDA or the CPU. Apple's MPS must be named: our shapes change at every step, and it plans for each."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise TTLLCapError(f"The device '{name}' is not available ({first_line(error)}).") from error


def half_precision(device: torch.device) -> torch.dtype | None:
    """The 16-bit type to infer in, or None where 32 bits are the better choice."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def steady_attention(device: torch.device) -> AbstractContextManager:
    """A context without cuDNN's attention, which plans anew for each shape. Ours change at every step."""
    if device.type != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def free_bytes(device: torch.device) -> int:
    """Of a GPU, with what torch holds there and does not use."""
    idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + idle


def in_shares_that_fit(count: int, work: Callable[[slice], Result]) -> list[Result]:
    """The results for all of `count` items at once, or for shares that are halved while the GPU's memory runs out."""
    results, start, size = [], 0, count
    while start < count:
        try:
            results.append(work(slice(start, min(start + size, count))))
            start += size
        except torch.OutOfMemoryError:
            if size == 1:
                raise TTLLCapError("The GPU has too little free memory; free some, or pass --device cpu.") from None
            size = (size + 1) // 2
            LOGGER.info(f"The GPU's memory ran out, so {size:,} are taken at a time.")
    return results


def can_compile(device: torch.device, backend: str | None = None) -> bool:
    """`torch.compile` needs a C++ compiler, and Triton on a GPU. Without them it would fail at the first step."""
    try:
        torch.compile(lambda values: values.sin() + 1, backend=backend or "inductor")(torch.ones(2, device=device))
    except Exception as error:  # Dynamo, Inductor and Triton each raise their own types.
        warnings.warn(f"torch.compile fails here ({first_line(error)}), so the model runs uncompiled.", stacklevel=2)
        return False
    return True
