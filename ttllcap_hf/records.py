"""What the stages hand on, and callers get. These are plain data, and need no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .language.words import has_prefix, has_suffix, with_prefix, with_suffix, words_of

UNSURE_BELOW = 0.5


@dataclass
class Neighbours:
    rows: np.ndarray
    similarities: np.ndarray
    texts: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Sequence[int] | np.ndarray) -> "Neighbours":
        positions = np.asarray(positions, np.int64)
        return Neighbours(self.rows[positions], self.similarities[positions], [self.texts[at] for at in positions])

    def records(self) -> list[dict[str, Any]]:
        pairs = zip(self.texts, self.similarities.tolist(), strict=True)
        return [{"caption": text, "similarity": similarity} for text, similarity in pairs]

    def first(self, count: int) -> "Neighbours":
        return Neighbours(self.rows[:count], self.similarities[:count], self.texts[:count])


NO_NEIGHBOURS = Neighbours(np.empty(0, np.int64), np.empty(0, np.float32), [])


def rank_weights(count: int) -> np.ndarray:
    """Weights that fall with rank and sum to 1. Unlike similarities, ranks mean the same for images and for text."""
    weights = 1 / (np.arange(count) + 16.0)
    return weights / weights.sum()


class Claim(NamedTuple):
    """Some words of a caption, where they start in it, and the chance that the photo shows what they say."""

    words: str
    start: int
    probability: float


@dataclass(frozen=True)
class Candidate:
    text: str  # Without prefix and suffix, unless a person wrote them.
    scores: Mapping[str, float] = field(default_factory=dict)
    confidence: float | None = None  # It and the claims come only where details or `min_confidence` ask.
    claims: Sequence[Claim] = ()
    is_flawed: bool = False  # It is broken or says what is in doubt, and comes after all that are not.
    is_short: bool = False  # It has fewer words than `min_words`, and comes after the sound ones that have enough.
    is_persons: bool = False  # It was taken from a person's caption.

    @property
    def is_whole(self) -> bool:
        return not (self.is_flawed or self.is_short or self.scores.get("finished"))


class Line(NamedTuple):
    text: str
    confidence: float


class Reading(NamedTuple):
    """The words in a picture: all lines from top to bottom, and the prominent ones."""

    lines: Sequence[Line] = ()
    headline: str = ""


@dataclass(frozen=True)
class Caption:
    """All that is said of one photo."""

    candidates: Sequence[Candidate]  # Best first.
    neighbours: Neighbours = field(default_factory=lambda: NO_NEIGHBOURS)  # As they stand in the prompt.
    tags: list[str] | None = None  # Only where details are asked for.
    is_unsure: bool = False  # Whether the confidence is below `min_confidence`.
    prefix: str = ""
    suffix: str = ""
    reading: Reading | None = None  # Only with `read_text`.

    @property
    def text(self) -> str:
        best, text = self.candidates[0], self._prefixed()
        return text if best.is_persons and has_suffix(text, self.suffix) else with_suffix(text, self.suffix)

    @property
    def confidence(self) -> float | None:
        return self.candidates[0].confidence

    @property
    def claims(self) -> Sequence[Claim]:
        return self.candidates[0].claims

    @property
    def retrieved(self) -> list[dict[str, Any]]:
        return self.neighbours.records()

    def doubtful_spans(self) -> list[tuple[int, int]]:
        """Where the claims that are more likely false than true stand in `text`."""
        shift = len(self._prefixed()) - len(self.candidates[0].text)
        doubtful = (claim for claim in self.claims if claim.probability < UNSURE_BELOW)
        return [(shift + claim.start, shift + claim.start + len(claim.words)) for claim in doubtful]

    def ranked(self) -> list["Caption"]:
        """One for each candidate."""
        return [replace(self, candidates=[candidate]) for candidate in self.candidates]

    def alternatives(self) -> list["Caption"]:
        """The other candidates that are worth showing: whole, and different in more than case or punctuation."""
        distinct: dict[tuple[str, ...], Candidate] = {}
        for candidate in self.candidates:
            distinct.setdefault(tuple(words_of(candidate.text)), candidate)
        others = list(distinct.values())[1:]
        whole = (other for other in others if other.text and other.is_whole)
        return [replace(self, candidates=[other]) for other in whole]

    def details(self) -> dict[str, Any]:
        """A row of `--details`."""
        return {
            "caption": self.text,
            "confidence": self.confidence,
            "claims": [{"words": claim.words, "probability": claim.probability} for claim in self.claims],
            "tags": self.tags or [],
            "alternatives": [{"caption": other.text, "confidence": other.confidence} for other in self.alternatives()],
            "retrieved": self.retrieved,
            **({} if self.reading is None else {"text": [line._asdict() for line in self.reading.lines]}),
        }

    def _prefixed(self) -> str:
        best = self.candidates[0]
        return (
            best.text if best.is_persons and has_prefix(best.text, self.prefix) else with_prefix(best.text, self.prefix)
        )
