"""An output head over a few hundred tokens for each image. The whole one is half of a small decoder's arithmetic."""

from typing import Any

import torch

from .heads import rows_of


class ShortHead:
    def __init__(self, head: Any, tokens: torch.Tensor) -> None:
        """`tokens` is (images, columns), padded with -1."""
        self.tokens = tokens
        self._weights, bias = rows_of(head, self.tokens.clamp_min(0))  # (images, columns, hidden), (images, columns)
        self._bias = bias.masked_fill(self.tokens < 0, -torch.inf)[:, None]

    def __call__(self, states: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        """The logits, (images, beams, columns), from the states of those images."""
        grid = states.new_zeros((len(self.tokens), *states.shape[1:]), dtype=torch.float32)
        grid[images] = states.float()  # Cheaper than copying the weights of those that still run.
        with torch.autocast(states.device.type, enabled=False):
            return torch.baddbmm(self._bias, grid, self._weights.mT)[images]
