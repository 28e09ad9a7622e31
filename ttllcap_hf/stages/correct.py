"""Which corrections apply to a photo, and the caption that they give it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..language.renaming import (
    has_named_subject,
    is_rewritten,
    may_name_a_person,
    mentions_a_person,
    reworded,
    share_subject,
    style_of,
)
from ..language.words import WORDS, split_affixes, words_of
from ..library.personal_store import Correction, Match
from ..photos.copies import are_copies
from ..records import Candidate
from .evidence import Evidence, Photo
from .facts import family_of
from .judge import tags_of
from .shape import shape

# Cosines between SigLIP 2's vectors of two photos. docs/review.md says what they were chosen on.
SAME_FILE = 0.98  # A copy, where there are no pixels to compare.
SAME_SHOT = 0.96  # The next of a burst, but also a stranger in the same pose.
SAME_SCENE = 0.90
SAME_KIND = 0.80  # Zebras and giraffes come this close too, so below SAME_SCENE the tags must agree.
RELATED = 0.75  # Enough to rename a thing that both captions mention.
_AS_NEAR = 0.05  # A correction within this of the nearest has as good a claim.
_MOST_TRIED = 8
_LONGEST = 1000  # In characters. The wording of a longer text is not taken apart.


class Suggestion(NamedTuple):
    caption: str
    source: Correction
    is_copy: bool = False


class Suggester:
    def __init__(self, corrections: Iterable[Correction]) -> None:
        self._corrections = list(corrections)[::-1]  # Of two for the same photo, the later one counts.
        self._vectors = np.array([correction.vector for correction in self._corrections])

    def near(self, vectors: np.ndarray, sketch_at: Callable[[int], str | None] | None = None) -> list[list[Match]]:
        """For each photo, the corrections that may apply: those of its copies, and then the nearest. Most have none."""
        found: list[list[Match]] = [[] for _ in range(len(vectors))]
        if not self._corrections or not found:
            return found
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        similarities = vectors @ self._vectors.T / lengths
        for photo in np.flatnonzero(similarities.max(axis=1) >= RELATED).tolist():
            row, sketch = similarities[photo], sketch_at and sketch_at(photo)
            related = np.flatnonzero(row >= RELATED)
            for at in related[np.argsort(-row[related], kind="stable")[:_MOST_TRIED]]:
                correction, similarity = self._corrections[at], float(row[at])
                is_copy = (
                    are_copies(sketch, correction.sketch) if sketch and correction.sketch else similarity >= SAME_FILE
                )
                found[photo].append(Match(correction, similarity, is_copy))
            found[photo].sort(key=lambda match: not match.is_copy)
        return found


def correct(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> list[Candidate]:
    """With a person's wording first, where a correction applies. What may name a person goes only to a copy."""
    caption, settings = candidates[0].text, evidence.settings
    if not (photo.facts and photo.corrections):
        return candidates
    tags, near = tags_of(photo.facts), []

    def split(text: str) -> tuple[str, str, str]:
        return split_affixes(text, settings.prefix, settings.suffix)

    for match in photo.corrections:
        source = match.correction
        bare = source._replace(original=split(source.original)[1], caption=split(source.caption)[1])
        if match.is_copy:
            near.append(match)
        elif is_safe(bare, caption, tags):
            near.append(match._replace(correction=bare))
    if (suggestion := suggest(caption, tags, near, settings.style)) is None:
        return candidates
    before, words, after = split(suggestion.caption)
    [shaped] = shape([words], settings, evidence.wording)
    if not (shaped.text and shaped.is_whole):  # The model's own caption keeps to the rules.
        return candidates
    confidence = 1.0 if suggestion.is_copy else None  # A person has seen this very photo.
    return [Candidate(before + shaped.text + after, confidence=confidence, is_persons=True), *candidates]


def is_safe(correction: Correction, caption: str, tags: Sequence[str]) -> bool:
    """Whether its words may be written, unasked, on a similar photo with that caption and those tags."""
    if _is_too_long(caption, correction):
        return False
    shows_person = "person" in _families(correction.tags) or ("person" in tags and not mentions_a_person(caption))
    return not may_name_a_person(correction.original, correction.caption, shows_person)


def suggest(caption: str, tags: Sequence[str], near: Sequence[Match], style: str | None = None) -> Suggestion | None:
    """None if the photo's own `caption` stands. Without a `style`, that of the caption counts."""
    if near and near[0].is_copy:
        source = near[0].correction
        return None if source.caption == caption else Suggestion(source.caption, source, is_copy=True)
    style = style or style_of(caption)
    alike = [
        match
        for match in near
        if not _is_too_long(caption, match.correction)
        and (match.similarity >= SAME_SCENE or _agree(tags, match.correction.tags))
    ]
    if alike and _is_taken_whole(caption, style, alike[0]):
        source = _most_typical([match for match in alike if _is_taken_whole(caption, style, match)])
        return None if source.caption == caption else Suggestion(source.caption, source)
    for source, similarity, _ in alike:
        if style == "tags" and style_of(source.caption) != style:
            continue
        if (text := reworded(caption, source.original, source.caption, similarity >= SAME_SCENE)) != caption:
            return Suggestion(text, source)
    return None


def _families(tags: Sequence[str]) -> list[str]:
    """A store may hold specific names, such as "beagle", where a photo has "dog"."""
    return [family_of(tag)[-1] for tag in tags]


def _agree(tags: Sequence[str], others: Sequence[str]) -> bool:
    """Whether what one photo shows above all is among the things that the other shows, or neither has a thing."""
    ours, theirs = _families(tags), _families(others)
    one, two = ([tag for tag in each if tag != "person" and tag not in WORDS["no_tags"]] for each in (ours, theirs))
    if not (one or two):
        return ("person" in ours) == ("person" in theirs)
    return any(tag in two for tag in one[:1]) or any(tag in one for tag in two[:1])


def _is_taken_whole(caption: str, style: str, match: Match) -> bool:
    """A scene is copied only to its like, or where the model has missed what both photos are about."""
    original, corrected, similarity = match.correction.original, match.correction.caption, match.similarity
    if style != style_of(corrected) and not style == style_of(original) == "short":
        return False
    if similarity >= SAME_SHOT or (similarity >= SAME_SCENE and caption in ("", original)):
        return True
    if similarity < SAME_KIND or has_named_subject(corrected) or not is_rewritten(original, corrected):
        return False
    return similarity >= SAME_SCENE or not share_subject(caption, corrected)


def _most_typical(matches: list[Match]) -> Correction:
    """Of those that are about as near as the first, the one whose words the others share most."""
    if (nearest := matches[0].similarity) >= SAME_SHOT:
        return matches[0].correction
    claims = [match.correction for match in matches if match.similarity >= nearest - _AS_NEAR]
    words = [set(words_of(each.caption)) or {each.caption} for each in claims]
    shared = [round(sum(len(own & other) / len(own | other) for other in words), 6) for own in words]
    return claims[shared.index(max(shared))]


def _is_too_long(caption: str, correction: Correction) -> bool:
    return max(map(len, (caption, correction.original, correction.caption))) > _LONGEST
