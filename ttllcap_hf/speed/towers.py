"""SigLIP's towers with less arithmetic. They share the stock model's weights until they are put into 8 bits."""

from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn
from torch.nn.functional import gelu, linear, scaled_dot_product_attention

from .conversion import SideBySide

CPU_PHOTOS = 4  # In a batch.
# By a block's depth, as a share of all: the share of its tokens that it takes away. Any earlier, and captions suffer.
_MERGED = {0.42: 0.2, 0.6: 0.35}


def suits(config: Any) -> bool:
    towers = (config.vision_config, config.text_config) if config.model_type == "siglip" else ()
    return {tower.hidden_act for tower in towers} == {"gelu_pytorch_tanh"}


class _Block(nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        attention, self.heads = layer.self_attn, layer.self_attn.num_heads
        self.norm1, self.output = layer.layer_norm1, attention.out_proj
        self.query_key_value = SideBySide(attention.q_proj, attention.k_proj, attention.v_proj)
        self.norm2, self.up, self.down = layer.layer_norm2, layer.mlp.fc1, layer.mlp.fc2

    def attend(
        self, states: torch.Tensor, mask: torch.Tensor | None, wanted: slice = slice(None)
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The new states of the `wanted` tokens, and the keys, (rows, heads, tokens, head size)."""
        parts = self.query_key_value(self.norm1(states))
        query, key, value = parts.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(query[:, :, wanted], key, value, mask)
        return self.output(attended.transpose(1, 2).flatten(2)).add_(states[:, wanted]), key

    def feed_forward(self, states: torch.Tensor) -> torch.Tensor:
        # The exact GELU is within 0.0005 of SigLIP's approximation, and takes a third of its time.
        return self.down(gelu(self.up(self.norm2(states)))).add_(states)


class TextTower(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.embeddings, self.norm, self.head = stock.embeddings, stock.final_layer_norm, stock.head
        self.blocks: Any = nn.ModuleList(map(_Block, stock.encoder.layers))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None) -> torch.Tensor:
        mask = None if attention_mask is None else attention_mask.bool()[:, None, None]
        states = self.embeddings(input_ids=input_ids)
        *blocks, last = self.blocks
        for block in blocks:
            states = block.feed_forward(block.attend(states, mask)[0])
        states = last.feed_forward(last.attend(states, mask, slice(-1, None))[0])  # Only the last position is pooled.
        return self.head(self.norm(states[:, 0]))


class PhotoTower(nn.Module):
    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.embeddings, self.norm, self.head = stock.embeddings, stock.post_layernorm, stock.head
        self.blocks: Any = nn.ModuleList(map(_Block, stock.encoder.layers))

    def forward(self, pixel_values: torch.Tensor, merges: bool = False) -> torch.Tensor:
        # With so few photos for each thread, a layer's outputs are still in the processor's cache for the next.
        at_once = 2 * torch.get_num_threads() if pixel_values.is_cpu else len(pixel_values)
        parts = (self._tokens(share, merges) for share in pixel_values.split(at_once))
        states, sizes = map(torch.cat, zip(*parts, strict=True))
        rows = torch.arange(len(states) + -len(states) % CPU_PHOTOS, device=states.device) % len(states)
        pooled = self._pool(states[rows], sizes[rows])  # A full batch, since a lone row rounds otherwise.
        return (pooled + self.head.mlp(self.head.layernorm(pooled)))[: len(states)]

    def _tokens(self, pixel_values: torch.Tensor, merges: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """Their last states, and how many patches each stands for."""
        shares = {int(depth * len(self.blocks)): share for depth, share in _MERGED.items()} if merges else {}
        states = self.embeddings(pixel_values).contiguous()
        sizes, mask = states.new_ones(*states.shape[:2], 1), None
        for depth, block in enumerate(self.blocks):
            states, keys = block.attend(states, mask)
            if count := int(shares.get(depth, 0) * states.shape[1]):
                states, sizes = merged(states, sizes, keys.transpose(1, 2).flatten(2), count)
                mask = sizes.log().mT[:, None].contiguous()  # A token draws the attention of all that it stands for.
            states = block.feed_forward(states)
        return self.norm(states), sizes

    def _pool(self, states: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
        """Attention with one fixed query, which can meet the keys' weights before any token does."""
        attention = self.head.attention
        weights, biases = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
        query = linear(self.head.probe.flatten(), weights[0], biases[0]).view(attention.num_heads, 1, -1)
        keys, values = (weight.unflatten(0, (attention.num_heads, -1)) for weight in weights[1:])
        scores = (query @ keys)[:, 0] @ states.mT / query.shape[2] ** 0.5  # (images, heads, tokens)
        shares = (scores + sizes.log().mT).softmax(2)
        return attention.out_proj(torch.einsum("ihd,hed->ihe", shares @ states, values).flatten(1) + biases[2])


def drawn_picture() -> Image.Image:
    """Overlapping shapes of all sizes, which have a photo's statistics. So no photo calibrates the 8 bits."""
    random, picture = np.random.default_rng(0), Image.new("RGB", (448, 448))
    canvas, tint = ImageDraw.Draw(picture), random.uniform(60, 200, 3)
    for size in 4 / np.sqrt(np.sort(random.uniform(0.0002, 1, 3000))):
        (x, y), shape = random.uniform(0, 448, 2), canvas.ellipse if random.random() < 0.5 else canvas.rectangle
        colour = np.clip(tint + random.normal(0, 60) + random.normal(0, 25, 3), 0, 255).astype(int)
        shape([x - size, y - size * random.uniform(0.3, 2), x + size, y + size], fill=tuple(colour))
    return picture


def merged(
    states: torch.Tensor, sizes: torch.Tensor, keys: torch.Tensor, count: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """The states and sizes once the `count` even tokens whose keys are most like an odd one's have joined that one.

    This is Token Merging (Bolya et al., 2023). `sizes`, (images, tokens, 1), is how many patches each token stands for.
    """
    keys = torch.nn.functional.normalize(keys, dim=2)
    likeness, partners = (keys[:, ::2] @ keys[:, 1::2].mT).max(2)
    order = likeness.argsort(dim=1, descending=True, stable=True)
    joining, staying = order[:, :count], order[:, count:]
    images = torch.arange(len(states), device=states.device)[:, None]

    def gathered(values: torch.Tensor) -> torch.Tensor:
        even, odd = values[:, ::2], values[:, 1::2].clone()
        odd.index_put_((images, partners.gather(1, joining)), even[images, joining], accumulate=True)
        return torch.cat([even[images, staying], odd], dim=1)

    new_sizes = gathered(sizes)
    return gathered(states * sizes).div_(new_sizes), new_sizes
