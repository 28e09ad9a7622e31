"""Scoring captions against references with the metrics of the COCO evaluation."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from ..support.errors import TTLLCapError
from .meteor import meteor_from_totals, run_meteor
from .ngrams import Corpus, bleu_from_totals, bleu_statistics, cider_per_image, rouge_l
from .tokenizer import TOKENIZERS, warn_about_script

METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider")
METRIC_PATH = str(Path(__file__).with_name("metric.py"))


@dataclass(frozen=True, eq=False)
class ImageStatistics:
    """What each image adds to each metric, a row per image."""

    bleu: np.ndarray
    meteor: np.ndarray | None
    rouge_l: np.ndarray
    cider: np.ndarray

    def __len__(self) -> int:
        return len(self.cider)

    def scores(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """Corpus scores ×100 when each image counts `weights` times: (..., images) to (...) for each metric."""
        bleu = bleu_from_totals(weights @ self.bleu)
        scores = {f"bleu{order}": score for order, score in enumerate(np.moveaxis(bleu, -1, 0), start=1)}
        if self.meteor is not None:
            scores["meteor"] = meteor_from_totals(weights @ self.meteor)
        scores["rouge_l"] = weights @ self.rouge_l / weights.sum(axis=-1)
        scores["cider"] = weights @ self.cider / weights.sum(axis=-1)
        return {name: 100 * score for name, score in scores.items()}


@dataclass(frozen=True, eq=False)
class Scores:
    """`corpus` has every name in `METRICS`, ×100; METEOR is None unless it was computed."""

    corpus: dict[str, float | None]
    statistics: ImageStatistics = field(repr=False)

    @property
    def image_cider(self) -> np.ndarray:
        """Each image's CIDEr-D, ×100."""
        return 100 * self.statistics.cider


def score_captions(
    predictions: Sequence[str], references: Sequence[Sequence[str]], *, meteor: bool = False, tokenizer: str = "ptb"
) -> Scores:
    """Scores one prediction per image against that image's references.

    `meteor` needs Java and the `meteor` extra. `tokenizer` is "ptb", or "characters" for scripts without spaces.
    """
    if tokenizer not in TOKENIZERS:
        raise TTLLCapError(f"There is no tokenizer {tokenizer!r}; choose {' or '.join(TOKENIZERS)}.")
    check_captions(predictions, references)
    warn_about_script(chain(predictions, *references), tokenizer=tokenizer, meteor=meteor)
    if len(predictions) == 1:
        warnings.warn("CIDEr needs a corpus to weigh its words, so a single image always scores 0.", stacklevel=2)

    tokenize = TOKENIZERS[tokenizer]
    predicted = [tokenize(caption) for caption in predictions]
    expected = [[tokenize(caption) for caption in group] for group in references]
    corpus = Corpus(predicted, expected)
    meteor_score, meteor_statistics = (run_meteor(predicted, expected) if meteor else None) or (None, None)
    statistics = ImageStatistics(
        bleu=bleu_statistics(corpus),
        meteor=meteor_statistics,
        rouge_l=np.array(list(map(rouge_l, predicted, expected))),
        cider=cider_per_image(corpus),
    )
    scores = {name: float(score) for name, score in statistics.scores(np.ones(len(statistics))).items()}
    if meteor_score is not None:
        scores["meteor"] = 100 * meteor_score  # the jar's own figure, not our recomputation of it
    return Scores({name: scores.get(name) for name in METRICS}, statistics)


def check_captions(predictions: Sequence[str], references: Sequence[Sequence[str]]) -> None:
    if isinstance(predictions, str):
        raise TTLLCapError("The predictions must be a list with one caption per image, not a single string.")
    if len(predictions) != len(references):
        raise TTLLCapError(f"There are {len(predictions)} predictions but references for {len(references)} images.")
    if len(predictions) == 0:
        raise TTLLCapError("There are no images to score.")
    for index, (prediction, group) in enumerate(zip(predictions, references, strict=True)):
        if not isinstance(prediction, str):
            raise TTLLCapError(f"The prediction at index {index} must be a string, not {type(prediction).__name__}.")
        if isinstance(group, str) or not isinstance(group, Iterable) or not all(isinstance(r, str) for r in group):
            raise TTLLCapError(f"The references at index {index} must be a list of strings.")
        if len(group) == 0:
            raise TTLLCapError(f"The image at index {index} has no reference caption.")
