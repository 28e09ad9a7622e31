"""Choosing among an image's candidate captions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ..encoders.base import Encoder, unit
from ..settings import Settings
from .agreement import Agreement
from .neighbours import Neighbours, rank_weights


@dataclass
class Candidate:
    text: str
    score: float | None = None
    agreement: float | None = None
    similarity: float | None = None

    def scores(self) -> dict[str, Any]:
        return {"score": self.score, "agreement": self.agreement, "similarity": self.similarity}


@dataclass
class Ranker:
    """Made by the processor for one batch of images, and called by `generate` with all their beams or samples."""

    tokenizer: Any
    settings: Settings
    queries: np.ndarray
    neighbours: list[Neighbours]
    agreement: Agreement | None
    encoder: Encoder | None
    chosen: list[list[Candidate]] = field(default_factory=list)  # What the last call returned, with the scores.

    def __call__(self, sequences: torch.Tensor, returned: int) -> torch.Tensor:
        """Each image's `returned` best sequences, best first."""
        texts = [text.strip() for text in self.tokenizer.batch_decode(sequences, skip_special_tokens=True)]
        width = len(texts) // len(self.queries)
        scores = np.zeros((len(self.queries), width))
        parts = {}
        if self.agreement is not None:
            parts["agreement"] = np.stack(
                [self._agree(self.agreement, texts[at * width : (at + 1) * width], at) for at in range(len(scores))]
            )
            scores += parts["agreement"]
        if self.encoder is not None:
            vectors = unit(self.encoder.encode_texts(texts)).reshape(*scores.shape, -1)
            parts["similarity"] = np.einsum("icd,id->ic", vectors, self.queries)
            scores += self.settings.similarity_weight * parts["similarity"]
        parts["score"] = scores
        best = np.argsort(-scores, axis=1, kind="stable")[:, :returned] + width * np.arange(len(scores))[:, None]
        self.chosen = [
            [Candidate(texts[at], **{name: float(part.flat[at]) for name, part in parts.items()}) for at in row]
            for row in best
        ]
        return sequences[best.ravel().tolist()]

    def _agree(self, agreement: Agreement, texts: list[str], image: int) -> np.ndarray:
        voters = self.neighbours[image].first(self.settings.consensus)
        return agreement(texts, voters.texts) @ rank_weights(len(voters))
