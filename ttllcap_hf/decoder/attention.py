"""Self-attention that lets a stock decoder run without padding.

The decoder receives every real token of the batch in one long row, so its linear layers waste nothing. Only inside
attention are the tokens set out in a grid with a row per image.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface

from ..speed.conversion import products_for

IMPLEMENTATION = "ttllcap"
# In these, tokens meet nowhere but in plain causal attention. Any other decoder runs on padded batches.
MODEL_TYPES = ("gpt2", "opt", "llama", "qwen2", "qwen3", "gpt_neox")


def window(config: Any) -> int:
    """How many tokens a decoder can see."""
    return getattr(config.get_text_config(), "max_position_embeddings", 2048)


def _allocate(shape: tuple[int, ...], like: torch.Tensor) -> torch.Tensor:
    """On Linux, numpy asks for huge pages and torch does not, which spares most of a new cache's page faults."""
    if like.is_cpu and like.dtype == torch.float32:
        memory = np.empty(math.prod(shape) + 16, np.float32)
        start = -memory.ctypes.data % 64 // 4  # As torch aligns its own, since MKL's rounding depends on it.
        return torch.from_numpy(memory[start : start + math.prod(shape)]).view(shape)
    return like.new_empty(shape)


class GridCache:
    """The keys and values of all of an image's tokens, whichever beam wrote them. Beams differ only in their masks."""

    def __init__(self, images: int, spare_columns: int) -> None:
        self.images, self.spare_columns = images, spare_columns
        self.layers: dict[int, torch.Tensor] = {}  # (2, images, heads, capacity, head size)

    def extend(self, layer: int, keys: torch.Tensor, values: torch.Tensor, layout: "Layout") -> torch.Tensor:
        """Writes the grid's keys and values to their columns, and returns all that its images may see."""
        count, heads, width, head_size = keys.shape
        end, held = layout.visible.shape[2], self.layers.get(layer)
        if held is None or held.shape[3] < end:
            grown = _allocate((2, self.images, heads, end + self.spare_columns, head_size), like=keys)
            filled = end if held is None else held.shape[3]
            grown[:, :, :, filled:] = 0  # A mask would not hide a NaN.
            if held is not None:
                grown[:, :, :, :filled] = held
            held = self.layers[layer] = grown
        theirs = held[:, layout.first_image : layout.first_image + count, :, :end]
        images = torch.arange(count, device=keys.device)[:, None]
        places = (slice(None), slice(width)) if layout.columns is None else (images, layout.columns)
        for part, new in zip(theirs, (keys, values), strict=True):
            part.transpose(1, 2)[places] = new.transpose(1, 2).to(part.dtype)
        return theirs

    def keep(self, images: torch.Tensor) -> None:
        self.images = int(images.sum())
        for layer, held in self.layers.items():
            self.layers[layer] = held[:, images]


@dataclass
class Layout:
    present: torch.Tensor  # (images, width): the cells of the grid that hold a token
    visible: torch.Tensor  # (images, width, keys): what each cell attends to
    cache: GridCache | None = None
    first_image: int = 0  # Where the grid's first row is in the cache.
    columns: torch.Tensor | None = None  # (images, width): where its cells go in the cache, if not at the start.
    is_apart: bool = False  # Whether each image attends alone.

    def __post_init__(self) -> None:
        self.cells = self.present.flatten().nonzero()[:, 0]
        self.rows = self.cells // self.present.shape[1]

    @cached_property
    def images(self) -> list[tuple[int, slice, slice, torch.Tensor]]:
        """For each image that has tokens: its row, its tokens, the columns that they see, and their mask."""
        images, start = [], 0
        for image in self.rows.unique().tolist():
            seen = self.visible[image, self.present[image]]
            first, last = seen.any(0).nonzero()[[0, -1], 0].tolist()
            tokens, columns = slice(start, start + len(seen)), slice(first, last + 1)
            images.append((image, tokens, columns, seen[:, columns].float().log()))
            start = tokens.stop
        return images

    def flatten(self, grid: torch.Tensor) -> torch.Tensor:
        """(images, width, ...) to (1, tokens, ...)."""
        return grid.flatten(0, 1).index_select(0, self.cells)[None]

    def to_grid(self, states: torch.Tensor) -> torch.Tensor:
        """(1, heads, tokens, head size) to (images, heads, width, head size)."""
        tokens = states[0].transpose(0, 1)
        if len(tokens) < self.present.numel():
            tokens = tokens.new_zeros(self.present.numel(), *tokens.shape[1:]).index_copy_(0, self.cells, tokens)
        return tokens.unflatten(0, self.present.shape).transpose(1, 2)


def causal_visibility(present: torch.Tensor, segment_ids: torch.Tensor | None = None) -> torch.Tensor:
    """A token sees the earlier ones of its row that are in segment 0, the prompt, or in its own segment."""
    columns = torch.arange(present.shape[1], device=present.device)
    visible = (columns[:, None] > columns) & present[:, None]
    if segment_ids is not None:
        visible &= (segment_ids[:, None] == 0) | (segment_ids[:, None] == segment_ids[:, :, None])
    return visible | (columns[:, None] == columns)  # An empty cell sees itself, so that its softmax is defined.


def run_decoder(
    decoder: Any,
    layout: Layout,
    input_ids: torch.Tensor,
    position_ids: torch.Tensor,
    cross_terms: torch.Tensor | None,
    wanted: torch.Tensor,
    has_head: bool = True,
) -> torch.Tensor:
    """The logits, (cells, vocabulary), of the grid's `wanted` cells, or without the head what it would read."""
    inputs = {
        "input_ids": layout.flatten(input_ids),
        "position_ids": layout.flatten(position_ids),
        # The decoder passes a 4-D mask on untouched, where it would otherwise build one of tokens x tokens.
        "attention_mask": torch.zeros(1, 1, 1, 1, device=input_ids.device),
        "use_cache": False,
        "layout": layout,
        "cross_terms": cross_terms,
    }
    kept = layout.flatten(wanted)[0].nonzero()[:, 0]
    with products_for(decoder, input_ids.device, decoder.training and decoder.is_activation_checkpointing):
        if has_head:
            return decoder(**inputs, logits_to_keep=kept).logits[0]
        return decoder.base_model(**inputs).last_hidden_state[0, kept]


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    layout: Layout | None = None,
    **kwargs: Any,
) -> tuple[torch.Tensor, None]:
    if layout is None:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **kwargs)
    key, value = layout.to_grid(key), layout.to_grid(value)
    if layout.cache is not None:
        key, value = layout.cache.extend(module.layer_idx, key, value, layout)
    if layout.is_apart:
        return _attend_apart(query, key, value, layout, kwargs.get("scaling")), None
    query = layout.to_grid(query)
    if query.is_cpu and torch.is_autocast_enabled("cpu"):  # The CPU's 16-bit kernel takes three times as long.
        query, key, value = query.float(), key.float(), value.float()
    with torch.autocast("cpu", enabled=False):
        attended = scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=layout.visible[:, None],
            dropout_p=kwargs.get("dropout", 0.0),
            scale=kwargs.get("scaling"),
            enable_gqa=query.shape[1] != key.shape[1],
        )
    return layout.flatten(attended.transpose(1, 2)), None


def _attend_apart(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, layout: Layout, scale: float | None
) -> torch.Tensor:
    """Other images' padding would change the order of the sums, and rounding to 8 bits magnifies the least change."""
    (_, heads, _, size), key_heads = query.shape, key.shape[1]
    queries, keys, scale = query[0], key.mT, scale or size**-0.5
    attended = []
    for image, tokens, columns, mask in layout.images:  # For so few queries, the fused kernel takes half as long again.
        # Heads that share their keys become more rows of one head.
        rows, mask = queries[:, tokens].reshape(key_heads, -1, size), mask.expand(heads // key_heads, -1, -1)
        scores = torch.baddbmm(mask.flatten(0, 1), rows, keys[image, :, :, columns], alpha=scale)
        attended.append(torch.bmm(scores.softmax(2), value[image, :, columns]).view(heads, -1, size))
    return torch.cat(attended, dim=1).transpose(0, 1)[None].contiguous()


AttentionInterface.register(IMPLEMENTATION, _attend)
AttentionMaskInterface.register(IMPLEMENTATION, AttentionMaskInterface()["sdpa"])
