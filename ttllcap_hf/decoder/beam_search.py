"""Beam search that finds the captions of transformers' own, but runs each prompt once and shares its cache."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ..speed.conversion import is_converted
from ..support.devices import free_bytes
from .attention import GridCache, Layout, causal_visibility, run_decoder
from .heads import ShortHead

# Generation settings that the search honours or that cannot change its result.
_HANDLED = {
    "num_beams", "num_return_sequences", "max_new_tokens", "min_new_tokens", "length_penalty", "early_stopping",
    "eos_token_id", "pad_token_id", "bos_token_id", "use_cache", "transformers_version", "_from_model_config",
}  # fmt: skip
_NEVER = -1e9
_SPARE_STEPS = 5  # The columns of dead beams are used again, so the cache seldom has to grow beyond this.
_CPU_CELLS = 640  # Prompts run in shares of this size, whose activations stay in the processor's cache.
_CPU_ROWS = 80  # A step's products are near their best speed here, and a larger batch takes more memory.
_MOST_ON_GPU = 256  # Beyond this, the work on the CPU sets the pace.
_PROMPT_TOKENS, _STEPS = 160, 32  # Generous, for a usual caption.


def supports(config: Any) -> bool:
    others = [value for name, value in config.to_diff_dict().items() if name not in _HANDLED]
    complete = None not in (config.max_new_tokens, config.eos_token_id, config.pad_token_id)
    return complete and config.early_stopping != "never" and all(value is False for value in others)


def beam_search(
    decoder: Any,
    input_ids: torch.Tensor,
    attention_mask: torch.Tensor,
    cross_terms: torch.Tensor | None,
    config: Any,
    guide: Any = None,
) -> torch.Tensor:
    """The new tokens, (images x num_return_sequences, length), each image's best first.

    If the guide has a shortlist, only those tokens are scored. If it has `stops`, each image's ends a caption too.
    """
    count, device = len(input_ids), input_ids.device
    width, limit = config.num_beams or 1, config.max_new_tokens
    length_penalty = 1.0 if config.length_penalty is None else config.length_penalty
    stops_early = config.early_stopping or width == 1  # One beam that stops early is greedy search.
    end_ids = torch.tensor(config.eos_token_id, device=device).flatten()
    stops = None if getattr(guide, "stops", None) is None else torch.from_numpy(guide.stops).to(device)
    # Enough that `width` go on even if every possible ending is among them.
    contenders = (1 + len(end_ids) + (stops is not None)) * width

    finished = torch.full((count, width, limit), config.pad_token_id, device=device)
    finished_scores = torch.full((count, width), _NEVER, device=device)
    finished_lengths = torch.zeros((count, width), dtype=torch.long, device=device)
    images = torch.arange(count, device=device)  # Those still running.
    written, scores = finished[:, :1].clone(), torch.zeros(count, 1, device=device)
    shortlist = getattr(guide, "shortlist", None)
    if shortlist and (shortlist.tokens >= 0).sum(1).min() < contenders:  # Too few to fill the beams.
        shortlist = None
    head = shortlist and ShortHead(decoder.get_output_embeddings(), shortlist, device)
    beams = _Beams(decoder, cross_terms, width, has_head=head is None)
    outputs = beams.start(input_ids, attention_mask)
    vocabulary = torch.arange(outputs.shape[2], device=device)

    for length in range(1, limit + 1):
        log_probs = outputs.float() if head is None else head(outputs, images)
        torch.log_softmax(log_probs, -1, out=log_probs)  # Fresh memory of this size costs more than the arithmetic.
        if guide is not None:
            guide.add_bonus(log_probs, images, written[:, :, : length - 1], *[shortlist] if shortlist else [])
        columns = vocabulary.expand(len(images), -1) if head is None else head.tokens[images]
        if length <= (config.min_new_tokens or 0):
            log_probs.masked_fill_(torch.isin(columns, end_ids)[:, None], -torch.inf)
        totals, parents, picks = _best_continuations(log_probs, scores, contenders)
        tokens = columns.gather(1, picks).clamp_min(0)
        written = written.take_along_dim(parents[:, :, None], dim=1)
        written[:, :, length - 1] = tokens
        ended = torch.isin(tokens, end_ids) | (length == limit)
        if stops is not None and length >= (config.min_new_tokens or 0):  # The end would follow, so its step is spared.
            ended |= tokens == stops[images, None]

        # Only an ending among the `width` best continuations counts as a finished caption.
        endings = (totals / length**length_penalty).masked_fill(~ended, 2 * _NEVER)[:, :width]
        best_scores, best = torch.cat([finished_scores[images], endings], dim=1).topk(width)
        finished_scores[images] = best_scores
        finished[images] = torch.cat([finished[images], written], dim=1).take_along_dim(best[:, :, None], dim=1)
        finished_lengths[images] = torch.where(best < width, finished_lengths[images].gather(1, best % width), length)

        scores, going_on = totals.masked_fill(ended, _NEVER).topk(width)
        worst = best_scores[:, -1]
        running = scores[:, 0] / length**length_penalty > worst
        if stops_early:
            running &= worst == _NEVER
        if length == limit or not running.any():
            break
        images, scores, going_on = images[running], scores[running], going_on[running]
        written = written[running].take_along_dim(going_on[:, :, None], dim=1)
        beams.keep(running)
        outputs = beams.advance(parents[running].gather(1, going_on), tokens[running].gather(1, going_on))

    returned = config.num_return_sequences or 1
    return finished[:, :returned, : int(finished_lengths[:, :returned].max())].flatten(0, 1)


def as_logits_processor(guide: Any, input_ids: torch.Tensor) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
    """The guide, for transformers' own loop."""
    images, prompt_length = input_ids.shape

    def process(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        guided = scores.clone().unflatten(0, (images, -1))
        guide.add_bonus(guided, torch.arange(images), tokens[:, prompt_length:].unflatten(0, guided.shape[:2]))
        return guided.flatten(0, 1)

    return process


def _best_continuations(
    log_probs: torch.Tensor, scores: torch.Tensor, count: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The total score, beam and column of each image's `count` best continuations."""
    per_beam = min(count, log_probs.shape[2])
    top, tokens = log_probs.topk(per_beam)  # (images, beams, per_beam)
    totals = (top + scores[:, :, None]).flatten(1)
    totals, picks = totals.topk(min(count, totals.shape[1]))
    return totals, picks // per_beam, tokens.flatten(1).gather(1, picks)


class _Beams:
    """Every step fills one free column per beam in its image's cache. A beam's mask shows it only its own ancestors.

    Without the head, its methods give the states in place of the logits.
    """

    def __init__(self, decoder: Any, cross_terms: torch.Tensor | None, width: int, has_head: bool) -> None:
        self.run, self.cross_terms, self.width = partial(run_decoder, decoder, has_head=has_head), cross_terms, width
        self.is_apart = is_converted(decoder)

    def start(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        """The logits, (images, 1, vocabulary), that follow each prompt."""
        present = attention_mask.bool()
        counts = present.cumsum(1)
        self.positions, self.prompt_width = counts[:, -1:], present.shape[1]
        self.visible = present[:, None].repeat(1, self.width, 1)
        self.running = torch.ones(len(present), dtype=torch.bool, device=present.device)
        self.cache = GridCache(len(present), _SPARE_STEPS * self.width)
        last = present & (counts == self.positions)
        share = max(_CPU_CELLS // present.shape[1], 1) if present.is_cpu else len(present)
        logits = []
        for first in range(0, len(present), share):
            rows = slice(first, first + share)
            layout = Layout(present[rows], causal_visibility(present[rows]), self.cache, first, is_apart=self.is_apart)
            terms = None if self.cross_terms is None else self.cross_terms[:, rows]
            logits.append(self.run(layout, input_ids[rows], counts[rows] - 1, terms, last[rows]))
        return torch.cat(logits)[:, None]

    def advance(self, parents: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """The logits after each beam becomes its parent plus its token. Both are (running images, width)."""
        present = self.running[:, None].expand(-1, self.width)
        parents, tokens = (part.new_zeros(present.shape).masked_scatter(present, part) for part in (parents, tokens))
        inherited = self.visible.take_along_dim(parents[:, :, None], dim=1)
        visible = torch.nn.functional.pad(inherited, (0, self.width))
        written = visible[:, :, self.prompt_width :].logical_and_(present[:, :, None])
        # Most of what the beams wrote has no descendant left, so its columns are free again.
        columns = self.prompt_width + written.any(1).byte().argsort(dim=1, stable=True)[:, : self.width]
        visible.scatter_(2, columns[:, :, None], True)
        self.visible = visible[:, :, : int(visible.flatten(0, 1).any(0).nonzero().max()) + 1]
        layout = Layout(present, self.visible, self.cache, columns=columns, is_apart=self.is_apart)
        logits = self.run(layout, tokens, self.positions.expand_as(tokens), self.cross_terms, present)
        self.positions = self.positions + 1
        return logits.unflatten(0, (-1, self.width))

    def keep(self, still_running: torch.Tensor) -> None:
        """Finished images leave the linear layers at once, and the cache when copying it pays."""
        self.running = self.running.masked_scatter(self.running, still_running)
        if not self.is_apart and 2 * int(self.running.sum()) <= len(self.running):
            kept = self.running
            self.cache.keep(kept)
            self.visible, self.positions, self.running = self.visible[kept], self.positions[kept], kept[kept]
            if self.cross_terms is not None:
                self.cross_terms = self.cross_terms[:, kept]


def default_batch_size(model: Any, beams: int, has_shortlist: bool = False) -> int:
    if model.device.type == "cpu":  # With a shortlist, each image has an output head of its own in memory.
        return 64 if beams <= 3 and not has_shortlist else max(min(_CPU_ROWS // beams, 24), 1)
    if model.device.type != "cuda":
        return 64
    return fitting_batch_size(model.config.get_text_config(), beams, free_bytes(model.device))


def fitting_batch_size(config: Any, beams: int, free: int) -> int:
    """So that the cache and the scores, at 4 bytes a value, take half of the `free` bytes."""
    cache = 2 * config.num_hidden_layers * config.hidden_size * (_PROMPT_TOKENS + _STEPS * beams)
    return max(min(free // 2 // (4 * (cache + 2 * beams * config.vocab_size)), _MOST_ON_GPU), 1)
