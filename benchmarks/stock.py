"""The baseline: GPT-2 with `add_cross_attention`, as transformers ships it, holding a checkpoint's weights."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

from ttllcap_hf import TTLLCapModel
from ttllcap_hf.decoder.adapters import merged_copy


@torch.no_grad()
def stock_decoder(model: TTLLCapModel) -> GPT2LMHeadModel:
    """It computes the same function as `model`. Its cross-attention has full width, so ours fills a corner of it."""
    names = ("vocab_size", "n_positions", "n_embd", "n_layer", "n_head", "attn_pdrop", "embd_pdrop", "resid_pdrop")
    same = {name: getattr(model.decoder.config, name) for name in names}
    stock = GPT2LMHeadModel(GPT2Config(**same, add_cross_attention=True))
    stock.load_state_dict(merged_copy(model.decoder).state_dict(), strict=False)
    for block, ours in zip(stock.transformer.h, model.cross_attention, strict=True):
        theirs, (width, inputs) = block.crossattention, ours.value.weight.shape
        values = slice(stock.config.n_embd, stock.config.n_embd + width)  # `c_attn` holds the keys, then the values.
        theirs.c_attn.weight[:inputs, values], theirs.c_attn.bias[values] = ours.value.weight.T, ours.value.bias
        theirs.c_proj.weight.zero_()[:width], theirs.c_proj.bias[:] = ours.output.weight.T, ours.output.bias
    stock.generation_config = model.generation_config
    return stock.eval()


def encoder_states(unit_vectors: torch.Tensor, hidden_size: int) -> torch.Tensor:
    dimensions = unit_vectors.shape[1]
    return torch.nn.functional.pad(unit_vectors * dimensions**0.5, (0, hidden_size - dimensions))[:, None]
