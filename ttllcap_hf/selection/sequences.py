"""Putting changed captions back into the tokens that `generate` returns."""

import torch

from ..retrieval.wording import Wording
from .evidence import Evidence
from .shaping import with_affixes


def texts_of(sequences: torch.Tensor, wording: Wording) -> list[str]:
    return [text.strip() for text in wording.tokenizer.batch_decode(sequences, skip_special_tokens=True)]


def rewritten(sequences: torch.Tensor, old: list[str], new: list[str], wording: Wording) -> torch.Tensor:
    """The rows whose text has changed spell the new one."""
    changed = [row for row, text in enumerate(new) if text != old[row]]
    if not changed:
        return sequences
    spellings, pad = wording.as_written([new[row] for row in changed]), wording.tokenizer.pad_token_id
    result = sequences.new_full((len(sequences), max([sequences.shape[1], *map(len, spellings)])), pad)
    result[:, : sequences.shape[1]] = sequences
    for row, tokens in zip(changed, spellings, strict=True):
        result[row] = result.new_tensor(tokens + [pad] * (result.shape[1] - len(tokens)))
    return result


def with_affix_tokens(sequences: torch.Tensor, evidence: Evidence) -> torch.Tensor:
    texts = texts_of(sequences, evidence.wording)
    return rewritten(sequences, texts, [with_affixes(text, evidence.settings) for text in texts], evidence.wording)
