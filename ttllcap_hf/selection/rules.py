"""Keeping the search from banned words, and from ending before `min_words`."""

import numpy as np
import torch

from ..naming.ban import ban_of
from .avoidance import Avoidance, paths_of
from .evidence import Evidence
from .pieces import pieces_of
from .shortlist import Shortlist, add_gains
from .word_limits import count_words

_FORBIDDEN = 1000.0  # More than guidance gives. It is finite, so that sampling always has a token left.


class Rules:
    def __init__(self, evidence: Evidence) -> None:
        settings, self._tokenizer = evidence.settings, evidence.wording.tokenizer
        self._min_words, self._ending = settings.min_words, pieces_of(self._tokenizer).ending
        paths = paths_of(ban_of(settings.banned), self._tokenizer) if settings.banned else None
        self._avoidances = [Avoidance(paths, texts) for texts in evidence.near_texts] if paths else []

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None
    ) -> None:
        """Takes from `log_probs`, (images, beams, columns), given each beam's tokens so far."""
        width, rows = written.shape[1], written.flatten(0, 1).tolist()
        texts = self._tokenizer.batch_decode(rows, skip_special_tokens=True) if written.shape[2] else [""] * len(rows)
        beams, tokens = list[int](), list[np.ndarray]()
        for beam, (image, text) in enumerate(zip(images.repeat_interleave(width).tolist(), texts, strict=True)):
            found = self._avoidances[image].forbidden(text) if self._avoidances else []
            found += [self._ending] if count_words(text) < self._min_words else []
            beams += [beam] * len(found)
            tokens += found
        if tokens:
            owners = np.repeat(beams, list(map(len, tokens)))
            losses = np.full(len(owners), -_FORBIDDEN)
            add_gains(log_probs, images.cpu().numpy(), owners, np.concatenate(tokens), losses, shortlist)
