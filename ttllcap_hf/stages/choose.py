"""Ranking a photo's candidates by a weighted sum of scores."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..decoder.ngrams import ORDERS, count_grams
from ..encoders.base import Encoder, unit
from ..language.phrases import terms_of
from ..records import Candidate, rank_weights
from .evidence import Evidence, Photo
from .ground import is_sound
from .wording import Wording

Scorer = Callable[[list[str], Photo, Evidence], np.ndarray]
SCORE_NAMES = ("score", "agreement", "similarity", "finished", "facts")
LENGTH_SIGMA = 6.0  # CIDEr-D's.
_FACTS_WEIGHT = 0.15  # Agreement is about 0.1.
_BREAK_EVEN = 0.87  # A likelier thing adds to a caption's score.


def choose(
    candidates: list[list[Candidate]], evidence: Evidence, encoder: Callable[[], Encoder], wanted: int
) -> list[list[Candidate]]:
    """Up to so many of each photo's candidates, with their scores, best first."""
    ranked = [_ranked(own, photo, evidence) for own, photo in zip(candidates, evidence.photos, strict=True)]
    if evidence.settings.similarity_weight:
        ranked = _by_similarity(ranked, evidence, encoder())
    if evidence.settings.fact_threshold:  # An alternative that is not true and whole is none.
        ranked = [_distinct([best, *(other for other in others if other.is_whole)]) for best, *others in ranked]
    return [own[:wanted] for own in ranked]


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """Shaping may give several the same text."""
    first: dict[str, Candidate] = {}
    return [each for each in candidates if first.setdefault(each.text, each) is each]


def _scorers(evidence: Evidence) -> dict[str, tuple[float, Scorer]]:
    """Those that are on, by their name in a caption's details, with their weights."""
    settings = evidence.settings
    weighted: dict[str, tuple[float, Scorer]] = {
        "agreement": (float(settings.consensus > 0), agreement),
        "finished": (settings.finished_weight, finished),
        "facts": (_FACTS_WEIGHT * evidence.is_grounded, coverage),
    }
    return {name: entry for name, entry in weighted.items() if entry[0]}


def _ranked(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> list[Candidate]:
    texts = [candidate.text for candidate in candidates]
    if photo.facts and evidence.is_grounded and not evidence.copies_captions:
        are_sound = [is_sound(text, photo, evidence.settings) for text in texts]
        candidates = [
            replace(each, is_flawed=each.is_flawed or not sound)
            for each, sound in zip(candidates, are_sound, strict=True)
        ]
    for name, (weight, scorer) in _scorers(evidence).items():
        values = scorer(texts, photo, evidence).tolist()
        candidates = [_scored(each, name, value, weight) for each, value in zip(candidates, values, strict=True)]
    return sorted(candidates, key=_rank)


def _by_similarity(ranked: list[list[Candidate]], evidence: Evidence, encoder: Encoder) -> list[list[Candidate]]:
    """Each finalist costs a text encoding, so they are scored last, and all photos' together."""
    settings, result = evidence.settings, []
    finalists = [own[: settings.finalists or None] for own in ranked]
    vectors = iter(unit(encoder.encode_texts([each.text for own in finalists for each in own])))
    for own, best, photo in zip(ranked, finalists, evidence.photos, strict=True):
        scored = [
            _scored(each, "similarity", float(next(vectors) @ photo.query), settings.similarity_weight) for each in best
        ]
        result.append(sorted(sorted(scored, key=_rank) + own[len(best) :], key=lambda each: _rank(each)[:2]))
    return result


def _scored(candidate: Candidate, name: str, value: float, weight: float) -> Candidate:
    total = candidate.scores.get("score", 0.0) + weight * value
    return replace(candidate, scores={**candidate.scores, name: value, "score": total})


def _rank(candidate: Candidate) -> tuple[bool, bool, float]:
    return candidate.is_flawed, candidate.is_short, -candidate.scores.get("score", 0.0)


def agreement(texts: list[str], photo: Photo, evidence: Evidence) -> np.ndarray:
    """CIDEr-D against the nearest captions, weighted by their rank, with the store as corpus."""
    nearest = photo.nearest
    return pairwise(texts, nearest, evidence.wording) @ rank_weights(len(nearest))


def finished(texts: list[str], photo: Photo, evidence: Evidence) -> np.ndarray:
    """-1 for a text that ends where the store's captions go on. Agreement alone would take "a cat on top of a"."""
    return np.array([-float(not evidence.wording.is_finished(text)) for text in texts])


def coverage(texts: list[str], photo: Photo, evidence: Evidence) -> np.ndarray:
    """What the things and people of a text are worth: a sure one adds. A doubtful one, or action, takes away."""
    facts, worths = photo.facts, []
    assert facts is not None
    for text in texts:
        gains = {term[:2]: facts.of_term(term) - _BREAK_EVEN for term in terms_of(text)}
        things = sum(gain for (kind, _), gain in gains.items() if kind in ("thing", "person"))
        worths.append(things + sum(min(gain, 0) for (kind, _), gain in gains.items() if kind == "action"))
    return np.array(worths, float)


def pairwise(candidates: list[str], neighbours: list[str], wording: Wording) -> np.ndarray:
    """(candidates, neighbours), from 0 to 1."""
    sequences = wording.as_words(candidates + neighbours)
    grams, split = count_grams(sequences), len(candidates)
    weights, norms = wording.words.weights.weigh(grams)

    # Only n-grams that both sides hold can add to a score.
    shared = np.intersect1d(grams.key[grams.text < split], grams.key[grams.text >= split])
    used = np.isin(grams.key, shared)
    table = np.zeros((2, len(sequences), len(shared)), np.float32)
    table[:, grams.text[used], np.searchsorted(shared, grams.key[used])] = weights[used], 1 / norms[used]
    (our_weight, scale), (their_weight, their_scale) = table[:, :split], table[:, split:]
    theirs = their_weight * their_scale
    overlap = [(np.minimum(row, their_weight) * theirs) @ by for row, by in zip(our_weight, scale, strict=True)]

    lengths = np.array([len(sequence) for sequence in sequences])
    closeness = np.exp(-((lengths[:split, None] - lengths[split:]) ** 2) / (2 * LENGTH_SIGMA**2))
    return np.array(overlap) * closeness / ORDERS
