"""How much a candidate agrees with retrieved captions: CIDEr-D, with the datastore as its corpus.

It counts the decoder's tokens and not words, so it needs to know nothing of the language.
"""

import unicodedata
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .prompts import tokenize_text

ORDERS = 4
LENGTH_SIGMA = 6.0
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class Grams(NamedTuple):
    """One entry for each distinct n-gram of each text."""

    text: np.ndarray
    order: np.ndarray  # n - 1
    key: np.ndarray
    count: np.ndarray


@cache
def _without_punctuation() -> dict[int, None]:
    return {code: None for code in range(0x10000) if unicodedata.category(chr(code)).startswith("P")}


def count_grams(sequences: list[list[int]]) -> Grams:
    tokens = np.fromiter(chain.from_iterable(sequences), np.uint64) + np.uint64(1)
    owner = np.repeat(np.arange(len(sequences)), [len(sequence) for sequence in sequences])
    parts, keys = [], tokens
    for order in range(ORDERS):
        whole = owner[: len(keys)] == owner[order:]
        parts.append((owner[order:][whole], np.full(whole.sum(), order), keys[whole]))
        keys = keys[:-1] * _HASH_FACTOR + tokens[order + 1 :]
    text, orders, key = map(np.concatenate, zip(*parts, strict=True))
    ranked = np.lexsort((key, text))
    text, orders, key = text[ranked], orders[ranked], key[ranked]
    first = np.ones(len(key), bool)
    first[1:] = (key[1:] != key[:-1]) | (text[1:] != text[:-1])
    return Grams(text[first], orders[first], key[first], np.diff(np.flatnonzero(first), append=len(key)))


class Agreement:
    def __init__(self, tokenizer: Any, corpus: list[str]) -> None:
        self._tokenizer = tokenizer
        keys, frequencies = np.unique(count_grams(self._tokenize(corpus)).key, return_counts=True)
        # The last entry is for the n-grams that the corpus lacks.
        self._keys = np.append(keys, np.iinfo(np.uint64).max)
        self._rarity = np.log((len(corpus) + 1) / np.append(frequencies, 1))

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        words = (text.casefold().translate(_without_punctuation()).split() for text in texts)
        return tokenize_text(self._tokenizer, ["".join(" " + word for word in text) for text in words])

    def __call__(self, candidates: list[str], neighbours: list[str]) -> np.ndarray:
        """(candidates, neighbours), from 0 to 1."""
        sequences = self._tokenize(candidates + neighbours)
        grams, split = count_grams(sequences), len(candidates)
        places = np.searchsorted(self._keys, grams.key)
        weights = grams.count * self._rarity[np.where(self._keys[places] == grams.key, places, -1)]
        slots = grams.text * ORDERS + grams.order
        scaled = 1 / np.sqrt(np.bincount(slots, weights**2)[slots])

        # Only n-grams that both sides hold can add to a score.
        shared = np.intersect1d(grams.key[grams.text < split], grams.key[grams.text >= split])
        used = np.isin(grams.key, shared)
        table = np.zeros((2, len(sequences), len(shared)), np.float32)
        table[:, grams.text[used], np.searchsorted(shared, grams.key[used])] = weights[used], scaled[used]
        (weight, scale), (their_weight, their_scale) = table[:, :split], table[:, split:]
        theirs = their_weight * their_scale
        overlap = [(np.minimum(row, their_weight) * theirs) @ by for row, by in zip(weight, scale, strict=True)]

        lengths = np.array([len(sequence) for sequence in sequences])
        closeness = np.exp(-((lengths[:split, None] - lengths[split:]) ** 2) / (2 * LENGTH_SIGMA**2))
        return np.array(overlap) * closeness / ORDERS
