"""Counting the n-grams of token sequences, by hashed keys."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

ORDERS = 4
HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_AT_ONCE = 1000  # Texts. Counting takes about five kilobytes for each.


class Grams(NamedTuple):
    """One entry for each distinct n-gram of each text."""

    text: np.ndarray
    order: np.ndarray  # n - 1
    key: np.ndarray
    last_token: np.ndarray
    times: np.ndarray


def extend_keys(keys: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The keys of n-grams with one more token. The empty n-gram's key is 0."""
    return keys * HASH_FACTOR + tokens.astype(np.uint64) + np.uint64(1)


def count_grams(sequences: Sequence[Sequence[int]]) -> Grams:
    tokens = np.fromiter(chain.from_iterable(sequences), np.int64)
    owner = np.repeat(np.arange(len(sequences)), [len(sequence) for sequence in sequences])
    parts, keys = [], np.zeros(len(tokens) + 1, np.uint64)
    for order in range(ORDERS):
        keys = extend_keys(keys[:-1], tokens[order:])
        whole = owner[: len(keys)] == owner[order:]
        parts.append((owner[order:][whole], np.full(whole.sum(), order), keys[whole], tokens[order:][whole]))
    columns = list(map(np.concatenate, zip(*parts, strict=True)))
    ranked = np.lexsort((columns[2], columns[0]))
    text, orders, key, last = (column[ranked] for column in columns)
    first = np.ones(len(key), bool)
    first[1:] = (key[1:] != key[:-1]) | (text[1:] != text[:-1])
    return Grams(text[first], orders[first], key[first], last[first], np.diff(np.flatnonzero(first), append=len(key)))


class NgramWeights(NamedTuple):
    """Inverse document frequencies in a corpus. The last entry is for the n-grams that it lacks."""

    keys: np.ndarray
    rarities: np.ndarray

    @classmethod
    def of(cls, corpus: Sequence[Sequence[int]]) -> "NgramWeights":
        shares = (corpus[start : start + _AT_ONCE] for start in range(0, len(corpus) or 1, _AT_ONCE))
        keys, frequencies = np.unique(np.concatenate([count_grams(share).key for share in shares]), return_counts=True)
        return cls(np.append(keys, np.iinfo(np.uint64).max), np.log((len(corpus) + 1) / np.append(frequencies, 1)))

    def weigh(self, grams: Grams) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's tf-idf weight, and the norm of the weights of its text and order."""
        keys, entries = np.unique(grams.key, return_inverse=True)  # Few and in order, they are found much sooner.
        places = np.searchsorted(self.keys, keys)
        weights = grams.times * self.rarities[np.where(self.keys[places] == keys, places, -1)][entries]
        slots = grams.text * ORDERS + grams.order
        return weights, np.sqrt(np.bincount(slots, weights**2)[slots])
