"""The settings of guidance and of the choice among candidates."""

import math
from dataclasses import dataclass

from ..support.errors import require, setting


@dataclass(frozen=True)
class SelectionSettings:
    consensus: int = setting(0, "Choose the candidate that agrees most with this many nearest captions; 0 for off.")
    guidance: float = setting(0.0, "How strongly the search favours the n-grams of those captions; 0 for off.")
    agreement_unit: str = setting("tokens", "What agreement counts: the decoder's tokens, or words.")
    repeat_penalty: float = setting(0.0, "With guidance: what a word's log-probability loses once it has been written.")
    similarity_weight: float = setting(0.0, "Weight of the encoder's image-text similarity in the choice.")
    finalists: int = setting(0, "That similarity is computed for only so many of the best candidates; 0 for all.")
    supported_weight: float = setting(
        0.0, "With consensus: what a candidate loses for a word that those captions lack."
    )
    finished_weight: float = setting(0.0, "What a candidate loses if it ends where the store's captions go on.")
    naming: float = setting(0.0, "How readily a subject is named from the vocabulary of things; 0 for never.")
    consensus_share: float = setting(
        1.0, "The consensus takes at most this share of the store, and one caption or more."
    )
    min_confidence: float = setting(0.0, "Leave a photo uncaptioned if the confidence, from 0 to 1, is below this.")

    def __post_init__(self) -> None:
        require(0 <= self.min_confidence <= 1, "min_confidence", self.min_confidence, "from 0 to 1")
        require(self.agreement_unit in ("tokens", "words"), "agreement_unit", self.agreement_unit, "tokens or words")
        require(self.naming >= 0, "naming", self.naming, "0 or more")
        require(0 < self.consensus_share <= 1, "consensus_share", self.consensus_share, "above 0 and at most 1")

    def voters(self, store_size: int) -> int:
        """In a small store, most of the nearest captions are about other things, and would outvote the rest."""
        return min(self.consensus, math.ceil(self.consensus_share * store_size))
