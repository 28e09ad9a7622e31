"""Which corrections apply to a photo, and the caption that they give it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..library.personal_store import Correction
from ..records import Candidate
from .evidence import Evidence, Photo
from .judge import tags_of
from .renaming import has_personal_subject, is_rewritten, reworded, share_subject
from .shape import shape

# Cosines between SigLIP 2's vectors of two photos. docs/review.md says what they were chosen on.
SAME_SHOT = 0.96  # The photo itself, resized, or the next of a burst.
SAME_SCENE = 0.90
SAME_KIND = 0.80  # Zebras and giraffes come this close too, so below SAME_SCENE the tags must agree.
RELATED = 0.75  # Enough to rename a thing that both captions mention.
_AS_NEAR = 0.05  # A correction within this of the nearest has as good a claim.
_MOST_TRIED = 8
_LONGEST = 1000  # In characters. The wording of a longer text is not taken apart.


class Suggestion(NamedTuple):
    caption: str
    source: Correction
    similarity: float


Near = list[tuple[float, Correction]]


class Suggester:
    def __init__(self, corrections: Iterable[Correction]) -> None:
        self._corrections = list(corrections)[::-1]  # Of two for the same photo, the later one counts.
        self._vectors = np.array([correction.vector for correction in self._corrections])

    def near(self, vectors: np.ndarray) -> list[Near]:
        """For each photo, the corrections that may apply, nearest first. Most photos have none."""
        found: list[Near] = [[] for _ in range(len(vectors))]
        if not self._corrections or not found:
            return found
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        similarities = vectors @ self._vectors.T / lengths
        for photo in np.flatnonzero(similarities.max(axis=1) >= RELATED):
            row = similarities[photo]
            related = np.flatnonzero(row >= RELATED)
            best = related[np.argsort(-row[related], kind="stable")[:_MOST_TRIED]]
            found[photo] = [(float(row[at]), self._corrections[at]) for at in best]
        return found


def correct(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> list[Candidate]:
    """With a person's wording first, where a correction applies."""
    best, settings = candidates[0], evidence.settings
    if not (photo.facts and photo.corrections):
        return candidates
    if (suggestion := suggest(best.text, tags_of(photo.facts), photo.corrections)) is None:
        return candidates
    [shaped] = shape([suggestion.caption], settings, evidence.wording)
    if not (shaped.text and shaped.is_whole):  # The model's own caption keeps to the rules.
        return candidates
    is_seen = suggestion.similarity >= SAME_SHOT  # A person has seen this very photo.
    return [Candidate(shaped.text, confidence=1.0 if is_seen else None, is_persons=True), *candidates]


def suggest(caption: str, tags: Sequence[str], near: Near) -> Suggestion | None:
    """None if the photo's own `caption` stands."""
    alike = [(similarity, each) for similarity, each in near if similarity >= SAME_SCENE or _agree(tags, each.tags)]
    for rank, (similarity, correction) in enumerate(alike):
        original, corrected = correction.original, correction.caption
        if similarity >= SAME_SHOT and rank == 0:
            return None if corrected == caption else Suggestion(corrected, correction, similarity)
        if _is_too_long(caption, correction):
            continue
        if rank == 0 and _is_taken_whole(caption, correction, similarity):
            similarity, correction = _most_typical(caption, alike)
            return None if correction.caption == caption else Suggestion(correction.caption, correction, similarity)
        if (text := reworded(caption, original, corrected, similarity >= SAME_SCENE)) != caption:
            return Suggestion(text, correction, similarity)
    return None


def _agree(tags: Sequence[str], others: Sequence[str]) -> bool:
    """Whether what one photo shows above all is among the things that the other shows."""
    return any(tag in others for tag in tags[:1]) or any(tag in tags for tag in others[:1])


def _is_taken_whole(caption: str, correction: Correction, similarity: float) -> bool:
    """A scene is copied only to its like, or where the model has missed what both photos are about."""
    original, corrected = correction.original, correction.caption
    if _is_too_long(caption, correction):
        return False
    if similarity >= SAME_SCENE and caption in ("", original):
        return True
    if similarity < SAME_KIND or has_personal_subject(original, corrected) or not is_rewritten(original, corrected):
        return False
    return similarity >= SAME_SCENE or not share_subject(caption, corrected)


def _most_typical(caption: str, alike: Near) -> tuple[float, Correction]:
    """Of the corrections that could be taken whole, the one whose words the others share most; else the nearest."""
    claims = [(value, each) for value, each in alike if value >= alike[0][0] - _AS_NEAR]
    claims = [(value, each) for value, each in claims if _is_taken_whole(caption, each, value)]
    words = [set(re.findall(r"\w+", each.caption.casefold())) or {each.caption} for _, each in claims]
    shared = [round(sum(len(own & other) / len(own | other) for other in words), 6) for own in words]
    return claims[shared.index(max(shared))]


def _is_too_long(caption: str, correction: Correction) -> bool:
    return max(map(len, (caption, correction.original, correction.caption))) > _LONGEST
