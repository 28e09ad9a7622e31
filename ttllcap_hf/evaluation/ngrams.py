"""The n-gram counts of a whole corpus as flat integer arrays, shared by BLEU and CIDEr."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

MAX_ORDER = 4
Tokens = Sequence[str]


@dataclass(frozen=True)
class Counts:
    """The n-grams of one order. There is a row for each distinct n-gram of each caption."""

    caption: np.ndarray
    image: np.ndarray
    ngram: np.ndarray
    count: np.ndarray
    in_reference: np.ndarray  # False in the rows of predictions
    predicted_count: np.ndarray  # how often the image's prediction has this n-gram
    group_starts: np.ndarray  # rows that share an n-gram and an image are adjacent; these are the first of each


class Corpus:
    """Captions in one sequence: each image's prediction, then its references."""

    def __init__(self, predictions: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> None:
        captions = [text for first, rest in zip(predictions, references, strict=True) for text in (first, *rest)]
        sizes = np.array([1 + len(group) for group in references])
        self.image_count = len(predictions)
        self.reference_counts = sizes - 1
        self.prediction_of_image = np.cumsum(sizes) - sizes
        self.image_of_caption = np.repeat(np.arange(self.image_count), sizes)
        self.is_reference = np.ones(len(captions), dtype=bool)
        self.is_reference[self.prediction_of_image] = False
        self.lengths = np.fromiter(map(len, captions), np.int64, len(captions))
        self.orders = list(self._count_orders(list(chain.from_iterable(captions))))

    def _count_orders(self, tokens: list[str]) -> Iterator[Counts]:
        vocabulary = {word: number for number, word in enumerate(dict.fromkeys(tokens))}
        words = np.fromiter(map(vocabulary.__getitem__, tokens), np.int64, len(tokens))
        caption_of_token = np.repeat(np.arange(len(self.lengths)), self.lengths)
        caption_end = np.cumsum(self.lengths)[caption_of_token]
        starts, ngrams = np.arange(len(words)), words
        for order in range(1, MAX_ORDER + 1):
            if order > 1:
                fits = starts + order <= caption_end[starts]
                starts = starts[fits]
                # Renumbering at each order keeps the ids below the token count, so the products can't overflow.
                extended = ngrams[fits] * len(vocabulary) + words[starts + order - 1]
                ngrams = np.unique(extended, return_inverse=True)[1]
            yield self._count(ngrams, caption_of_token[starts])

    def _count(self, ngrams: np.ndarray, captions: np.ndarray) -> Counts:
        keys, count = np.unique(ngrams * len(self.lengths) + captions, return_counts=True)
        ngram, caption = np.divmod(keys, len(self.lengths))
        image, in_reference = self.image_of_caption[caption], self.is_reference[caption]
        opens_group = np.diff(ngram * self.image_count + image, prepend=-1) != 0
        group_starts = np.flatnonzero(opens_group)
        # A prediction sorts before its references, so its row, if there is one, opens the group.
        predicted = np.where(in_reference, 0, count)[group_starts]
        return Counts(caption, image, ngram, count, in_reference, predicted[np.cumsum(opens_group) - 1], group_starts)
