"""BLEU (Papineni et al., 2002), CIDEr-D (Vedantam et al., 2015) and ROUGE-L (Lin, 2004), as COCO computes them.

BLEU and CIDEr share the n-gram counts of the whole corpus, as flat integer arrays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

Tokens = Sequence[str]

MAX_ORDER = 4
# BLEU's guards against 0/0. They show in the scores of very small sets, so they are kept exactly.
NUMERATOR_GUARD, DENOMINATOR_GUARD = 1e-15, 1e-9
CIDER_LENGTH_SIGMA, PERFECT_CIDER = 6.0, 10.0
ROUGE_RECALL_WEIGHT = 1.2**2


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


def bleu_statistics(corpus: Corpus) -> np.ndarray:
    """A row per image: clipped matches of each order, predicted n-grams of each order, the reference length."""
    matches = []
    for counts in corpus.orders:
        clipped = np.minimum(counts.count, counts.predicted_count) * counts.in_reference
        best = np.maximum.reduceat(clipped, counts.group_starts)
        matches.append(np.bincount(counts.image[counts.group_starts], best, corpus.image_count))
    lengths = corpus.lengths[corpus.prediction_of_image]
    predicted = [np.maximum(lengths - shortfall, 0) for shortfall in range(MAX_ORDER)]
    return np.column_stack([*matches, *predicted, _closest_reference_lengths(corpus)]).astype(np.float64)


def bleu_from_totals(totals: np.ndarray) -> np.ndarray:
    """BLEU-1 to BLEU-4, from 0 to 1, of summed statistics: (..., 9) to (..., 4)."""
    matches, predicted, reference_length = np.split(totals, [MAX_ORDER, 2 * MAX_ORDER], axis=-1)
    precisions = (matches + NUMERATOR_GUARD) / (predicted + DENOMINATOR_GUARD)
    geometric_means = np.cumprod(precisions, axis=-1) ** (1 / np.arange(1, MAX_ORDER + 1))
    length = predicted[..., :1]
    log_brevity = np.minimum(1 - (reference_length + DENOMINATOR_GUARD) / (length + NUMERATOR_GUARD), 0)
    return geometric_means * np.exp(log_brevity)


def _closest_reference_lengths(corpus: Corpus) -> np.ndarray:
    image, lengths = corpus.image_of_caption[corpus.is_reference], corpus.lengths[corpus.is_reference]
    distance = np.abs(lengths - corpus.lengths[corpus.prediction_of_image][image])
    ranked = np.lexsort((lengths, distance, image))  # a tie goes to the shorter reference
    return lengths[ranked[np.cumsum(corpus.reference_counts) - corpus.reference_counts]]


def cider_per_image(corpus: Corpus) -> np.ndarray:
    """Each image's score, from 0 to 10. Document frequencies come from the references being scored."""
    prediction = corpus.prediction_of_image[corpus.image_of_caption]
    similarity = sum(_clipped_cosines(corpus, counts, prediction) for counts in corpus.orders) / MAX_ORDER
    # The COCO evaluation measures length in bigrams, so an empty caption is as long as a one-word caption.
    bigrams = np.maximum(corpus.lengths - 1, 0)
    length_penalty = np.exp(-((bigrams - bigrams[prediction]) ** 2) / (2 * CIDER_LENGTH_SIGMA**2))
    totals = np.bincount(corpus.image_of_caption, similarity * length_penalty * corpus.is_reference)
    return PERFECT_CIDER * totals / corpus.reference_counts


def _clipped_cosines(corpus: Corpus, counts: Counts, prediction: np.ndarray) -> np.ndarray:
    """The TF-IDF similarity of every caption to its image's prediction."""
    in_any_reference = np.logical_or.reduceat(counts.in_reference, counts.group_starts)
    document_frequency = np.bincount(counts.ngram[counts.group_starts], in_any_reference)
    idf = np.log(corpus.image_count / np.maximum(document_frequency, 1))[counts.ngram]
    weight = counts.count * idf
    clipped_weight = np.minimum(counts.count, counts.predicted_count) * idf
    caption_count = len(corpus.lengths)
    overlap = np.bincount(counts.caption, clipped_weight * weight, caption_count)
    norm = np.sqrt(np.bincount(counts.caption, weight**2, caption_count))
    scale = norm * norm[prediction]
    return np.divide(overlap, scale, out=np.zeros(caption_count), where=scale > 0)


def rouge_l(prediction: Tokens, references: Sequence[Tokens]) -> float:
    """One image's score, from 0 to 1, by the best precision and the best recall over the references."""
    common = common_subsequence_lengths(prediction, references)
    if not any(common):
        return 0.0
    precision = max(common) / len(prediction)
    recall = max(length / len(reference) for length, reference in zip(common, references, strict=True) if length)
    return (1 + ROUGE_RECALL_WEIGHT) * precision * recall / (recall + ROUGE_RECALL_WEIGHT * precision)


def common_subsequence_lengths(prediction: Tokens, references: Sequence[Tokens]) -> list[int]:
    """The length of the prediction's longest common subsequence with each reference.

    Bit-parallel: one integer stands for a row of the usual table, with a zero bit wherever the row steps up.
    """
    positions: dict[str, int] = {}
    for position, word in enumerate(prediction):
        positions[word] = positions.get(word, 0) | 1 << position
    all_positions = (1 << len(prediction)) - 1
    lengths = []
    for reference in references:
        row = all_positions
        for word_positions in filter(None, map(positions.get, reference)):
            matched = row & word_positions
            row = (row + matched) | (row - matched)
        lengths.append(len(prediction) - (row & all_positions).bit_count())
    return lengths
