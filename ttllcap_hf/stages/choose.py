"""Ranking a photo's candidates by a weighted sum of scores."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..encoders.base import Encoder, unit
from ..records import Candidate
from ..settings import Settings
from .evidence import Evidence, Photo
from .ngrams import ORDERS, count_grams, plain_words
from .retrieve import rank_weights
from .wording import Wording

Scorer = Callable[[list[str], Photo, Wording], np.ndarray]
SCORE_NAMES = ("score", "agreement", "similarity", "supported", "finished", "named")
LENGTH_SIGMA = 6.0  # CIDEr-D's.
_DESCRIBERS = 5


def choose(
    candidates: list[list[Candidate]], evidence: Evidence, encoder: Callable[[], Encoder]
) -> list[list[Candidate]]:
    """Each photo's candidates with their scores, best first."""
    ranked = [_ranked(own, photo, evidence) for own, photo in zip(candidates, evidence.photos, strict=True)]
    return _by_similarity(ranked, evidence, encoder()) if evidence.settings.similarity_weight else ranked


def _scorers(settings: Settings) -> dict[str, tuple[float, Scorer]]:
    """Those that are on, by their name in a caption's details, with their weights."""
    weighted: dict[str, tuple[float, Scorer]] = {
        "agreement": (float(settings.consensus > 0), agreement),
        "supported": (settings.supported_weight * bool(settings.consensus), supported),
        "finished": (settings.finished_weight, finished),
        "named": (0.5 * bool(settings.naming), named),
    }
    return {name: entry for name, entry in weighted.items() if entry[0]}


def _ranked(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> list[Candidate]:
    texts = [candidate.text for candidate in candidates]
    for name, (weight, scorer) in _scorers(evidence.settings).items():
        values = scorer(texts, photo, evidence.wording).tolist()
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
        result.append(sorted(sorted(scored, key=_rank) + own[len(best) :], key=lambda each: each.is_flawed))
    return result


def _scored(candidate: Candidate, name: str, value: float, weight: float) -> Candidate:
    total = candidate.scores.get("score", 0.0) + weight * value
    return replace(candidate, scores={**candidate.scores, name: value, "score": total})


def _rank(candidate: Candidate) -> tuple[bool, float]:
    return candidate.is_flawed, -candidate.scores.get("score", 0.0)


def agreement(texts: list[str], photo: Photo, wording: Wording) -> np.ndarray:
    """CIDEr-D against the nearest captions, weighted by their rank, with the store as corpus."""
    return pairwise(texts, photo.nearest, wording) @ rank_weights(len(photo.nearest))


def supported(texts: list[str], photo: Photo, wording: Wording) -> np.ndarray:
    """Less the number of uncommon words that five of the nearest captions, drawn by rank, are expected to lack."""
    shares: Counter[int] = Counter()
    for words, vote in zip(wording.as_words(photo.nearest), rank_weights(len(photo.nearest)), strict=True):
        shares.update(dict.fromkeys(words, vote))
    uncommon = ([word for word in set(words) if not wording.is_common(word)] for words in wording.as_words(texts))
    return np.array([-sum((1 - shares[word]) ** _DESCRIBERS for word in words) for words in uncommon], float)


def finished(texts: list[str], photo: Photo, wording: Wording) -> np.ndarray:
    """-1 for a text that ends where the store's captions go on. Agreement alone would take "a cat on top of a"."""
    return np.array([-float(not words or wording.is_never_last(words[-1])) for words in wording.as_words(texts)])


def named(texts: list[str], photo: Photo, wording: Wording) -> np.ndarray:
    subject = photo.subject
    forms = [plain_words(name) + " " for name in (subject.name, subject.plural)] if subject else [""]
    return np.array([-float(not any(form in plain_words(text) + " " for form in forms)) for text in texts])


def pairwise(candidates: list[str], neighbours: list[str], wording: Wording) -> np.ndarray:
    """(candidates, neighbours), from 0 to 1."""
    sequences = wording.as_words(candidates + neighbours)
    grams, split = count_grams(sequences), len(candidates)
    weights, norms = wording.word_weights.weigh(grams)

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
