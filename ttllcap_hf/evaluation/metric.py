"""The caption metrics as a module for the `evaluate` library: `evaluate.load(METRIC_PATH)`."""

# `evaluate.load` copies this file elsewhere and reads its imports as text: keep them absolute, one module a line.
from collections.abc import Sequence
from typing import Any

import datasets
import evaluate

from ttllcap_hf.evaluation.scores import check_captions, score_captions

INPUTS = """
Args:
    predictions: one caption per image.
    references: a list of captions per image.
    meteor: also compute METEOR, which needs Java and the `meteor` extra. False by default.
    tokenizer: "ptb" (the default), or "characters" for scripts written without spaces.
Returns:
    bleu1, bleu2, bleu3, bleu4, meteor, rouge_l and cider, all x100. meteor is None unless it was computed.
"""


class CaptionMetrics(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        caption = datasets.Value("string")
        return evaluate.MetricInfo(
            description="BLEU-1 to BLEU-4, METEOR, ROUGE-L and CIDEr-D, as the COCO caption evaluation computes them.",
            citation="",
            inputs_description=INPUTS,
            features=datasets.Features({"predictions": caption, "references": datasets.List(caption)}),
        )

    def add_batch(self, *, predictions: Sequence[str], references: Sequence[Sequence[str]], **kwargs: Any) -> None:
        """Adds several images to the next `compute`."""
        # Before the library's own checks, which look at the first image only and fail on an empty list.
        check_captions(predictions, references)
        super().add_batch(predictions=predictions, references=references, **kwargs)

    def _compute(
        self, predictions: list[str], references: list[list[str]], meteor: bool = False, tokenizer: str = "ptb"
    ) -> dict[str, float | None]:
        return score_captions(list(predictions), list(references), meteor=meteor, tokenizer=tokenizer).corpus
