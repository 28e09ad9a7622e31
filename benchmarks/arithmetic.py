"""A stage's floor: the time that its matrix products would take at the best rate that this machine reaches."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from measuring import now
from torch.overrides import TorchFunctionMode

from ttllcap_hf.speed import kernels
from ttllcap_hf.speed.kernels import fastest_products

_SECONDS_OF_TRIES = 0.4  # Long enough to outlast a pause of a virtual machine.
_FUNCTIONS = torch.nn.functional
_LEFT_FACTOR = {"linear": 0, "matmul": 0, "__matmul__": 0, "bmm": 0, "addmm": 1, "baddbmm": 1, "qlinear_pointwise": 0}


class Operations(TorchFunctionMode):
    """Counts multiplications and additions by precision, for whichever stage is named."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[tuple[str, torch.dtype]] = Counter()
        self.stage = ""

    @contextmanager
    def counting(self) -> Iterator[None]:
        """With oneDNN off, so that no product is routed past the count."""
        was_enabled, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
        with self:
            yield
        torch.backends.mkldnn.enabled = was_enabled

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        outer, self.stage = self.stage, stage
        yield
        self.stage = outer

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **kwargs or {}), getattr(function, "__name__", "")
        if name in _LEFT_FACTOR:
            left = args[_LEFT_FACTOR[name]]
            self.counts[self.stage, left.dtype] += 2 * result.numel() * left.shape[-1]
        elif function is _FUNCTIONS.scaled_dot_product_attention:
            self.counts[self.stage, result.dtype] += 4 * result.numel() * args[1].shape[-2]
        elif function is torch.conv2d:
            self.counts[self.stage, result.dtype] += 2 * result.numel() * args[1][0].numel()
        return result

    def floors(self, device: torch.device) -> Counter[str]:
        seconds: Counter[str] = Counter()
        for (stage, dtype), count in self.counts.items():
            seconds[stage] += count / best_rate(dtype, device)
        return seconds


@cache
@torch.no_grad()
def best_rate(dtype: torch.dtype, device: torch.device) -> float:
    """Operations a second, in the fastest of several products that fit the caches."""
    rows, inner, outer = (256, 3072, 768) if device.type == "cpu" else (8192, 8192, 8192)
    left, right = torch.ones(rows, inner, device=device, dtype=dtype), torch.ones(outer, inner, device=device)
    if dtype == torch.uint8:
        product = kernels.Int8Linear(kernels.fit_int8(right, None, left.float())).product
    else:
        right = right.to(dtype)

        def product(states: torch.Tensor) -> torch.Tensor:
            return _FUNCTIONS.linear(states, right, None)

    times: list[float] = []
    with fastest_products(device):
        while sum(times) < _SECONDS_OF_TRIES:
            start = now()
            product(left)
            times.append(now() - start)
    return 2 * rows * inner * outer / min(times)
