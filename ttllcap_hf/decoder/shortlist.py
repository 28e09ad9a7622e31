"""The few hundred tokens that each image's search may write. The whole head is half of a small decoder's arithmetic."""

from itertools import chain
from typing import Any

import numpy as np
import torch

from .heads import rows_of


class Shortlist:
    def __init__(self, texts: list[list[list[int]]], shared: list[int]) -> None:
        """Of the tokens in each image's `texts`, and the `shared` ones."""
        rows = [sorted(set(chain(shared, *own))) for own in texts]
        self.tokens = np.full((len(rows), max(map(len, rows))), -1)  # (images, columns), padded with -1.
        self._columns = np.full((len(rows), max(row[-1] for row in rows) + 2), -1, np.int32)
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
