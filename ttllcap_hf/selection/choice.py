"""Choosing among an image's candidate captions, by a weighted sum of scorers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch

from ..encoders.base import Encoder
from ..naming.things import without_wrong_article
from ..support.errors import require
from . import agreement, finished, named, similarity, supported
from .evidence import Evidence
from .sequences import rewritten, texts_of
from .settings import SelectionSettings
from .shaping import fitted
from .shortening import within_tokens


class Scorer(Protocol):
    """A module of this folder, listed in SCORERS."""

    NAME: str  # Its key in a caption's details.

    def weight(self, settings: SelectionSettings) -> float:
        """0 turns it off."""

    def score(self, candidates: list[list[str]], evidence: Evidence, encoder: Callable[[], Encoder]) -> np.ndarray:
        """(images, candidates). The encoder is loaded when it is called for."""


SCORERS: tuple[Scorer, ...] = (agreement, similarity, supported, finished, named)
_COSTLY: tuple[Scorer, ...] = (similarity,)  # These see the finalists alone.


@dataclass
class Candidate:
    text: str
    scores: dict[str, float] = field(default_factory=dict)
    confidence: float | None = None  # Only where details or `min_confidence` ask for it.
    is_flawed: bool = False  # It suffered from `ban` or a limit on words, and comes after all that did not.

    def details(self) -> dict[str, float | None]:
        """The total and each scorer's part, which is None if it was off, and the confidence."""
        scores = {name: self.scores.get(name) for name in ("score", *(scorer.NAME for scorer in SCORERS))}
        return scores | {"confidence": self.confidence}


def active_scorers(settings: SelectionSettings) -> list[Scorer]:
    return [scorer for scorer in SCORERS if scorer.weight(settings)]


def has_choice(settings: SelectionSettings) -> bool:
    """If not, the search's own best caption stands."""
    return settings.has_rules or bool(active_scorers(settings))


@dataclass
class Ranker:
    """Serves one batch of images. `generate` calls it with all their beams or samples."""

    evidence: Evidence
    encoder: Callable[[], Encoder]
    chosen: list[list[Candidate]] = field(default_factory=list)  # What it returned, with the scores.
    limit: int | None = None  # In tokens. Longer candidates are shortened.

    def __call__(self, sequences: torch.Tensor, returned: int) -> torch.Tensor:
        """Each image's `returned` best sequences, best first."""
        wording = self.evidence.wording
        written = texts_of(sequences, wording)
        rows = self.choose(written, returned)
        texts = [candidate.text for candidates in self.chosen for candidate in candidates]
        return rewritten(sequences[rows, : self.limit], [written[row] for row in rows], texts, wording)

    def limit_to(self, max_new_tokens: int) -> None:
        """Takes that limit over from the search, if captions must end whole."""
        settings = self.evidence.settings
        fits = settings.min_words <= max_new_tokens
        require(fits, "min_words", settings.min_words, f"at most max_new_tokens, which is {max_new_tokens}")
        if settings.finished_weight or settings.limits_words:
            self.limit = max_new_tokens

    def choose(self, texts: list[str], returned: int) -> list[int]:
        """Fills `chosen` from any texts, equally many for each image in turn, and gives the places of those chosen."""
        texts, flaws = self._mended(texts)
        by_image = np.array(texts, object).reshape(len(self.evidence.queries), -1)
        is_flawed = np.reshape(flaws, by_image.shape)
        parts, totals = self._scores(by_image, is_flawed)
        is_out = np.isnan(sum(parts.values(), totals))
        parts |= {"score": totals} if parts else {}
        best = np.lexsort((-totals, is_out, is_flawed))[:, :returned]
        best += by_image.shape[1] * np.arange(len(totals))[:, None]

        def candidate(at: int) -> Candidate:
            scores = {name: float(part.flat[at]) for name, part in parts.items() if not np.isnan(part.flat[at])}
            return Candidate(texts[at], scores, is_flawed=flaws[at])

        self.chosen = [list(map(candidate, row)) for row in best]
        return best.ravel().tolist()

    def _scores(self, by_image: np.ndarray, is_flawed: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each scorer's part, which is NaN where it was not asked, and the totals."""
        settings, parts, totals = self.evidence.settings, {}, np.zeros(by_image.shape)
        places = np.tile(np.arange(by_image.shape[1]), (len(totals), 1))
        for scorer in sorted(active_scorers(settings), key=_COSTLY.__contains__):
            if scorer in _COSTLY and settings.finalists:
                places = np.lexsort((-totals, is_flawed))[:, : settings.finalists]
            part = parts[scorer.NAME] = np.full(by_image.shape, np.nan)
            scores = scorer.score(np.take_along_axis(by_image, places, 1).tolist(), self.evidence, self.encoder)
            np.put_along_axis(part, places, scores, 1)
            totals += scorer.weight(settings) * np.nan_to_num(part)
        return parts, totals

    def _mended(self, texts: list[str]) -> tuple[list[str], list[bool]]:
        """With the subject's article put right and within every limit, and whether each is flawed."""
        settings, wording = self.evidence.settings, self.evidence.wording
        subjects = (
            self.evidence.subjects[row * len(self.evidence.subjects) // len(texts)] for row in range(len(texts))
        )
        pairs = zip(texts, subjects, strict=True)
        texts = [without_wrong_article(text, subject) if subject else text for text, subject in pairs]
        texts = texts if self.limit is None else within_tokens(texts, self.limit, wording)
        if not settings.has_rules:
            return texts, [False] * len(texts)
        shaped = [fitted(text, settings, wording) for text in texts]
        return [each.text for each in shaped], [each.is_flawed for each in shaped]
