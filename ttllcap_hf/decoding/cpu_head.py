"""The output layer through oneDNN. On AMD processors, MKL multiplies a few rows by a whole vocabulary at half speed."""

from typing import Any

import torch
from torch import nn

_FEWEST_BEAMS = 16  # Below this, copying the weights costs more than it saves.


class OneDnnLinear(nn.Module):
    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        self._weight = weight.to_mkldnn()

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        rows = states.reshape(-1, states.shape[-1]).to_mkldnn()
        return nn.functional.linear(rows, self._weight).to_dense().unflatten(0, states.shape[:-1])


def speed_up_head(decoder: Any, beams: int) -> None:
    """Replaces the output layer of a decoder that was copied for inference, where that pays."""
    head = decoder.get_output_embeddings()
    plain = isinstance(head, nn.Linear) and head.bias is None and head.weight.dtype == torch.float32
    if plain and head.weight.is_cpu and beams >= _FEWEST_BEAMS and torch.backends.mkldnn.is_available():
        decoder.set_output_embeddings(OneDnnLinear(head.weight))
