"""How far a caption can be trusted. The starter's card says what a value means."""

import math
from collections.abc import Sequence

from .matching import Matches

_USUAL_LEAD, _WEAK_LEAD = 4.5, 4.0
_SHARPNESS = 2.0
_NOTHING = ("TV static", "blank canvas")  # What noise and an empty image are taken for.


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
