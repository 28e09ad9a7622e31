"""How far a caption can be trusted. The starter's card says what a value means."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..language.ban import ban_of
from ..records import Candidate, Caption
from .evidence import Evidence, Photo
from .vocabulary import Matches

_USUAL_LEAD, _WEAK_LEAD = 4.5, 4.0
_SHARPNESS = 2.0
_NOTHING = ("TV static", "blank canvas")  # What noise and an empty image are taken for.


def judge(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> Caption:
    """The finished caption, with tags and confidence where they are wanted."""
    settings = evidence.settings
    caption = Caption(candidates, photo.prompted, prefix=settings.prefix, suffix=settings.suffix)
    if photo.matches is None or not (evidence.details or settings.min_confidence):
        return caption
    nearest = max(photo.prompted.similarities.tolist(), default=None)
    values = confidences([each.text for each in candidates], photo.matches, nearest)
    judged = [
        replace(each, confidence=each.confidence or value) for each, value in zip(candidates, values, strict=True)
    ]
    tags = photo.matches.tags_without(ban_of(settings.banned).is_in) if evidence.details else None
    return replace(
        caption, candidates=judged, tags=tags, is_unsure=(judged[0].confidence or 0) < settings.min_confidence
    )


def confidences(captions: Sequence[str], matches: Matches, nearest_similarity: float | None) -> list[float]:
    """Of one image's captions. High if one names what the vocabulary sees, and some text stands out as a match.

    `nearest_similarity` is that of the store's nearest caption.
    """
    shares, usual_shares = matches.probabilities(_SHARPNESS), matches.probabilities()
    lead = max(matches.best_lead, 0 if nearest_similarity is None else matches.lead(nearest_similarity))
    image_odds = 0.3 * (lead - _USUAL_LEAD) + 1.5 * min(matches.best_lead - _WEAK_LEAD, 0)
    something = max(1 - sum(usual_shares[name] for name in _NOTHING), 0)
    supports = (
        max((shares[found.thing.name] for found in matches.lexicon.mentions(text)), default=0.0) for text in captions
    )
    return [something / (1 + math.exp(-2.5 * (support - 0.1) - image_odds)) for support in supports]
