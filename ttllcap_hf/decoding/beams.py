"""The decoder's state during a beam search: each prompt is run once, and the cache is never reordered."""

from typing import Any

import torch

from .attention import GridCache, Layout, causal_visibility, run_decoder

_SPARE_STEPS = 16  # Most captions end within this, so the cache seldom has to grow.
_CPU_CELLS = 640  # Prompts run in shares of this size, whose activations stay in the processor's cache.


class Beams:
    """Every step appends one column per beam to its image's cache. A beam's mask shows it only its own ancestors."""

    def __init__(self, decoder: Any, cross_terms: torch.Tensor | None, width: int) -> None:
        self.decoder, self.cross_terms, self.width = decoder, cross_terms, width

    def start(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        """The logits, (images, 1, vocabulary), that follow each prompt."""
        present = attention_mask.bool()
        counts = present.cumsum(1)
        self.positions = counts[:, -1:]
        self.visible = present[:, None].repeat(1, self.width, 1)
        self.running = torch.ones(len(present), dtype=torch.bool, device=present.device)
        self.cache = GridCache(len(present), _SPARE_STEPS * self.width)
        last = present & (counts == self.positions)
        share = max(_CPU_CELLS // present.shape[1], 1) if present.is_cpu else len(present)
        logits = []
        for first in range(0, len(present), share):
            rows = slice(first, first + share)
            layout = Layout(present[rows], causal_visibility(present[rows]), self.cache, first)
            terms = None if self.cross_terms is None else self.cross_terms[:, rows]
            logits.append(run_decoder(self.decoder, layout, input_ids[rows], counts[rows] - 1, terms, last[rows]))
        return torch.cat(logits)[:, None]

    def advance(self, parents: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """The logits after each beam becomes its parent plus its token. Both are (running images, width)."""
        present = self.running[:, None].expand(-1, self.width)
        parents, tokens = (part.new_zeros(present.shape).masked_scatter(present, part) for part in (parents, tokens))
        inherited = self.visible.take_along_dim(parents[:, :, None], dim=1)
        own = torch.eye(self.width, dtype=torch.bool, device=tokens.device).expand(len(present), -1, -1)
        self.visible = torch.cat([inherited, own], dim=2)
        layout = Layout(present, self.visible, self.cache)
        logits = run_decoder(self.decoder, layout, tokens, self.positions.expand_as(tokens), self.cross_terms, present)
        self.positions = self.positions + 1
        return logits.unflatten(0, (-1, self.width))

    def keep(self, still_running: torch.Tensor) -> None:
        """Finished images leave the linear layers at once, and the cache when copying it pays."""
        self.running = self.running.masked_scatter(self.running, still_running)
        if 2 * int(self.running.sum()) <= len(self.running):
            kept = self.running
            self.cache.keep(kept)
            self.visible, self.positions, self.running = self.visible[kept], self.positions[kept], kept[kept]
            if self.cross_terms is not None:
                self.cross_terms = self.cross_terms[:, kept]
