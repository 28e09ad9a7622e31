"""Cross-attention to one vector, added to a stock decoder from outside."""

from functools import partial
from typing import Any

import torch
from torch import nn

from ..support.errors import TTLLCapError
from .adapters import self_attention_modules


class CrossAttention(nn.Module):
    """Attention over a single key. Its softmax is always 1, so only the value and output projections remain."""

    def __init__(self, encoder_dim: int, hidden_size: int, reduction: int) -> None:
        super().__init__()
        self.value = nn.Linear(encoder_dim, max(hidden_size // reduction, 1))
        self.output = nn.Linear(self.value.out_features, hidden_size)
        nn.init.normal_(self.value.weight, std=0.02)
        for parameter in (self.value.bias, self.output.weight, self.output.bias):
            nn.init.zeros_(parameter)  # Training starts from the decoder as it was.

    def forward(self, unit_vectors: torch.Tensor) -> torch.Tensor:
        # Entries of about 1, as a layer norm would give, suit the same learning rate as the rest.
        scaled = unit_vectors.to(self.value.weight.dtype) * self.value.in_features**0.5
        return self.output(self.value(scaled))  # (images, hidden)


def attach(decoder: Any) -> int:
    """Makes block `i` add `cross_terms[i]`, a keyword of the decoder's forward, after its self-attention.

    The terms travel with the call and not in the modules, so threads and gradient checkpointing are safe.
    Returns the number of blocks.
    """
    if not decoder.is_backend_compatible():
        raise TTLLCapError(f"{type(decoder).__name__} cannot take cross-attention; set cross_attention to false.")
    modules = self_attention_modules(decoder)
    for block, module in enumerate(modules):
        module.register_forward_hook(partial(_add_term, block), with_kwargs=True)
    return len(modules)


def _add_term(block: int, module: nn.Module, args: Any, kwargs: dict[str, Any], output: tuple[Any, ...]) -> Any:
    terms = kwargs.get("cross_terms")
    if terms is None:
        return output
    term = terms[block].to(output[0])  # (images, hidden)
    layout = kwargs.get("layout")
    return (output[0] + (term[:, None] if layout is None else term.index_select(0, layout.rows)), *output[1:])
