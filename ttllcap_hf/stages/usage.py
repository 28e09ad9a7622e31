"""How often a store's captions use each token and n-gram. Counting takes a second, so the counts are cached."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain

import numpy as np
from safetensors.numpy import load_file, save_file
from xxhash import xxh3_128_hexdigest

from ..decoder.ngrams import NgramWeights
from ..support.cache import read_cached, write_cached
from ..support.processes import batched

Split = Callable[[list[str]], Sequence[Sequence[int]]]
_METHOD = 1  # Raise it when the counting or the n-grams' keys change, so that no earlier counts are used.
_AT_ONCE = 1000  # Texts that are split together.
_WORTH_CACHING = 2000


class Usage:
    def __init__(self, sample: list[str], split: Split, splitter: str) -> None:
        """`splitter` tells this way of splitting from any other."""
        name = xxh3_128_hexdigest(repr((_METHOD, splitter, sample)).encode()) + ".safetensors"
        if not (counts := read_cached("wording", name, load_file)):
            counts = _count([tokens for texts in batched(sample, _AT_ONCE) for tokens in split(texts)])
            if len(sample) >= _WORTH_CACHING:
                write_cached("wording", name, partial(save_file, counts))
        self.weights = NgramWeights(counts["keys"], counts["rarities"])
        self.uses = Counter(dict(counts["uses"].tolist()))  # By token.
        self.endings = Counter(dict(counts["endings"].tolist()))  # By token: the captions that end with it.


def _count(captions: list[Sequence[int]]) -> dict[str, np.ndarray]:
    def table(counter: Counter[int]) -> np.ndarray:
        return np.array(list(counter.items()), np.int64).reshape(-1, 2)

    uses, endings = Counter(chain.from_iterable(captions)), Counter(tokens[-1] for tokens in captions if tokens)
    return NgramWeights.of(captions)._asdict() | {"uses": table(uses), "endings": table(endings)}
