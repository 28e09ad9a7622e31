"""How much a candidate agrees with retrieved captions: CIDEr-D on the decoder's tokens, with the store as corpus."""

import unicodedata
from functools import cache
from typing import Any

import numpy as np

from .grams import ORDERS, Rarity, count_grams
from .prompts import tokenize_text

LENGTH_SIGMA = 6.0


@cache
def _without_punctuation() -> dict[int, None]:
    return {code: None for code in range(0x10000) if unicodedata.category(chr(code)).startswith("P")}


class Agreement:
    def __init__(self, tokenizer: Any, corpus: list[str]) -> None:
        self._tokenizer = tokenizer
        self._rarity = Rarity(self._tokenize(corpus))

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        words = (text.casefold().translate(_without_punctuation()).split() for text in texts)
        return tokenize_text(self._tokenizer, ["".join(" " + word for word in text) for text in words])

    def __call__(self, candidates: list[str], neighbours: list[str]) -> np.ndarray:
        """(candidates, neighbours), from 0 to 1."""
        sequences = self._tokenize(candidates + neighbours)
        grams, split = count_grams(sequences), len(candidates)
        weights, norms = self._rarity.weigh(grams)

        # Only n-grams that both sides hold can add to a score.
        shared = np.intersect1d(grams.key[grams.text < split], grams.key[grams.text >= split])
        used = np.isin(grams.key, shared)
        table = np.zeros((2, len(sequences), len(shared)), np.float32)
        table[:, grams.text[used], np.searchsorted(shared, grams.key[used])] = weights[used], 1 / norms[used]
        (weight, scale), (their_weight, their_scale) = table[:, :split], table[:, split:]
        theirs = their_weight * their_scale
        overlap = [(np.minimum(row, their_weight) * theirs) @ by for row, by in zip(weight, scale, strict=True)]

        lengths = np.array([len(sequence) for sequence in sequences])
        closeness = np.exp(-((lengths[:split, None] - lengths[split:]) ** 2) / (2 * LENGTH_SIGMA**2))
        return np.array(overlap) * closeness / ORDERS
