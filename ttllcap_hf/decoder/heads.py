"""The output heads of a decoder's copies in 16 and in 8 bits."""

from functools import cached_property
from typing import Any

import torch
from torch import nn

from ..speed.kernels import Int8Linear, Int8Weights


class Float32Head(nn.Module):
    """GPT-2's logits lie near -100, where bfloat16 has steps of a half, and that changes every other caption."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.weight, self.bias = head.weight.data.float(), None if head.bias is None else head.bias.data.float()

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return nn.functional.linear(states.float(), self.weight, self.bias)


class Int8Head(nn.Module):
    """A shortlist reads single rows, so the whole is packed for multiplying only once it is needed."""

    def __init__(self, weights: Int8Weights) -> None:
        super().__init__()
        self._weights = Int8Weights(*(part.clone() for part in weights))

    @cached_property
    def _whole(self) -> list[Int8Linear]:
        return [Int8Linear(self._weights)]

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return self._whole[0](states)

    def rows(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Their weights and biases in 32 bits, for inputs that are not smoothed."""
        codes, scales, _, bias, smoothing, _ = self._weights
        smoothed = codes[tokens].float().mul_(scales[tokens, None])
        if not len(smoothing):
            return smoothed, bias[tokens]
        moved = bias[tokens] + smoothed @ smoothing[0]
        return smoothed.mul_(smoothing[1]), moved


class TiedEmbedding(nn.Module):
    """Reads an 8-bit head, so that the plain table, half of a small decoder, stays out of memory."""

    def __init__(self, head: Int8Head) -> None:
        super().__init__()
        self._rows = head.rows

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._rows(tokens)[0]


def rows_of(head: Any, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The weights and biases of some tokens, in 32 bits."""
    if isinstance(head, Int8Head):
        return head.rows(tokens)
    bias = torch.zeros_like(tokens) if head.bias is None else head.bias[tokens]
    return head.weight[tokens].float(), bias.float()
