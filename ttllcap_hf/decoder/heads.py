"""A decoder's output head in 16 and in 8 bits, and over the few hundred tokens that each image's search may write."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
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


class Shortlist:
    """The whole head is half of a small decoder's arithmetic."""

    def __init__(self, texts: Sequence[Sequence[Sequence[int]]], shared: list[int]) -> None:
        """Of the tokens in each image's `texts`, and the `shared` ones."""
        self.shared = list(dict.fromkeys(shared))  # The first columns.
        rows = [self.shared + sorted(set(chain(*own)).difference(shared)) for own in texts]
        self.tokens = np.full((len(rows), max(map(len, rows))), -1)  # (images, columns), padded with -1.
        self._columns = np.full((len(rows), max(map(max, rows)) + 2), -1, np.int32)
        for image, row in enumerate(rows):
            self.tokens[image, : len(row)], self._columns[image, row] = row, np.arange(len(row))

    def columns(self, images: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """-1 for a token that its image lacks."""
        return self._columns[images, np.minimum(tokens, self._columns.shape[1] - 1)]


def add_gains(
    log_probs: torch.Tensor,
    images: np.ndarray,
    beams: np.ndarray,
    tokens: np.ndarray,
    gains: np.ndarray,
    shortlist: Shortlist | None,
) -> None:
    """`log_probs` is (images, beams, columns), and `beams` counts through its first two axes."""
    _, width, columns = log_probs.shape
    if shortlist is not None:
        tokens = shortlist.columns(images[beams // width], tokens)
        beams, gains, tokens = beams[tokens >= 0], gains[tokens >= 0], tokens[tokens >= 0]
    places = torch.from_numpy(beams * columns + tokens).to(log_probs.device)
    log_probs.view(-1).index_add_(0, places, torch.from_numpy(gains).to(log_probs))


class ShortHead:
    def __init__(self, head: Any, shortlist: Shortlist, device: torch.device) -> None:
        self.tokens, shared = torch.from_numpy(shortlist.tokens).to(device), len(shortlist.shared)
        self._shared, own = rows_of(head, self.tokens[0, :shared]), self.tokens[:, shared:]
        self._weights, bias = rows_of(head, own.clamp_min(0))  # (images, columns, hidden), (images, columns)
        self._bias = bias.masked_fill(own < 0, -torch.inf)[:, None]

    def __call__(self, states: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        """The logits, (images, beams, columns), from the states of those images."""
        grid = states.new_zeros((len(self.tokens), *states.shape[1:]), dtype=torch.float32)
        grid[images] = states.float()  # Cheaper than copying the weights of those that still run.
        with torch.autocast(states.device.type, enabled=False):
            own = torch.baddbmm(self._bias, grid, self._weights.mT)[images]
            return torch.cat([nn.functional.linear(states.float(), *self._shared), own], dim=2)
