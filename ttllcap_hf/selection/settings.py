"""The settings of guidance, of the choice among candidates, and of the caption's shape."""

import math
import re
from dataclasses import dataclass

from ..support.errors import require, setting

SHAPING_NAMES = ("prefix", "suffix", "max_words", "min_words", "ban", "min_confidence")
_LONGEST_AFFIX, _LONGEST_ENTRY, _MOST_ENTRIES = 1000, 100, 2000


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
    shortlist: int = setting(
        0, "With guidance: write only those captions' tokens and so many of the store's commonest; 0 for any token."
    )
    prefix: str = setting("", "Text to put before each caption, such as a LoRA's trigger word.")
    suffix: str = setting("", "Text to put after each caption.")
    max_words: int = setting(0, "The most words in a caption, which still ends whole; 0 for any number.")
    min_words: int = setting(0, "The fewest words in a caption.")
    ban: str = setting("", "Words or phrases, with commas between them, that no caption or tag may hold in any form.")
    min_confidence: float = setting(0.0, "Leave a photo uncaptioned if the confidence, from 0 to 1, is below this.")

    def __post_init__(self) -> None:
        require(0 <= self.min_confidence <= 1, "min_confidence", self.min_confidence, "from 0 to 1")
        require(self.agreement_unit in ("tokens", "words"), "agreement_unit", self.agreement_unit, "tokens or words")
        require(self.naming >= 0, "naming", self.naming, "0 or more")
        require(0 < self.consensus_share <= 1, "consensus_share", self.consensus_share, "above 0 and at most 1")
        fits = not self.max_words or self.min_words <= self.max_words
        require(fits, "min_words", self.min_words, f"at most max_words, which is {self.max_words}")
        for name, text in (("prefix", self.prefix), ("suffix", self.suffix)):
            require(len(text) <= _LONGEST_AFFIX, name, len(text), f"at most {_LONGEST_AFFIX} characters long")
            require(not re.search("[\ud800-\udfff]", text), name, text, "valid Unicode")
        require(len(self.banned) <= _MOST_ENTRIES, "ban", len(self.banned), f"at most {_MOST_ENTRIES} entries long")
        for entry in self.banned:
            is_words = len(entry) <= _LONGEST_ENTRY and any(map(str.isalnum, entry))
            require(is_words, "ban", entry[:_LONGEST_ENTRY], "words or short phrases with commas between them")

    @property
    def banned(self) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, re.split("[,;，、\n]", self.ban))))

    @property
    def limits_words(self) -> bool:
        return bool(self.max_words or self.min_words)

    @property
    def has_rules(self) -> bool:
        """Whether the user limits what the decoder may write."""
        return self.limits_words or bool(self.banned)

    @property
    def has_affixes(self) -> bool:
        return bool(self.prefix or self.suffix)

    def voters(self, store_size: int) -> int:
        """In a small store, most of the nearest captions are about other things, and would outvote the rest."""
        return min(self.consensus, math.ceil(self.consensus_share * store_size))
