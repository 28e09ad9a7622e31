"""The settings of captioning: saved with a checkpoint, and open to change at each call."""

import math
import re
from dataclasses import dataclass, fields, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .language.aspects import read_aspects
from .support.errors import TTLLCapError, refuse_unknown, require, setting

STYLES = ("short", "detailed", "tags")
ORDERS = ("descending", "ascending", "random")
MAX_NEIGHBOURS = 2048  # Also the most that FAISS returns on a GPU.
SOCRATIC_SLOTS = tuple(f"{kind}{rank}" for kind in ("place", "object") for rank in (1, 2, 3))
SLOT = re.compile(r"\{(\w*)\}")
_LONGEST_AFFIX, _LONGEST_ENTRY, _MOST_ENTRIES = 1000, 100, 2000
_VOTERS_SHARE = 0.02  # Of a store. In a small one, most captions are about other things.


@dataclass(frozen=True)
class Settings:
    # What a caption looks like.
    style: str = setting("short", "short: one sentence; detailed: up to five; tags: words with commas between them.")
    aspects: str = setting(
        "", "A file of your own aspects for a description, with lines such as 'pose: flying, perched'."
    )
    read_text: bool = setting(False, "Quote the prominent words in a picture. Needs the ocr extra.")
    prefix: str = setting("", "Text to put before each caption, such as a LoRA's trigger word.")
    suffix: str = setting("", "Text to put after each caption.")
    max_words: int = setting(0, "The most words in a caption, which still ends whole; 0 for any number.")
    min_words: int = setting(0, "The fewest words in a caption.")
    ban: str = setting("", "Words or phrases, with commas between them, that no caption or tag may hold in any form.")
    min_confidence: float = setting(0.0, "Leave a photo uncaptioned if the confidence, from 0 to 1, is below this.")

    # Retrieval and the prompt.
    k: int = setting(4, "Retrieved captions in the prompt; 0 for none.")
    voted_words: int = setting(
        0, "Words in the prompt that the nearest captions share most, with strengths; 0 for none."
    )
    voters: int = setting(128, "How many of the nearest captions vote for those words and for the facts.")
    mmr_lambda: float = setting(0.0, "MMR's weight: above 0 for diverse captions, below 0 for cohesive ones.")
    order: str = setting("descending", "Order of the captions in the prompt: descending, ascending or random.")
    order_seed: int = setting(0, "Seed of the random order.")
    retrieval_template: str = setting("Similar images show {captions}.", "The sentence that holds the captions.")
    socratic_template: str = setting(
        "Assume you are an intelligent image captioning system designed to produce accurate and concise image "
        "descriptions. The input image is perhaps showing a {place1}, {place2}, or {place3}. "
        "The image likely features an {object1}, {object2}, or {object3}.",
        "The opening of the prompt in a Socratic checkpoint.",
    )
    prompt_ending: str = setting("This image shows", "The words that the caption continues.")
    separator: str = setting(" ", "What stands between the prompt's parts, between its captions and after it.")
    projection: int = setting(
        0, "Cross-attention sees the mean of this many nearest captions; 0 for the vector itself."
    )

    # The search, and the choice among its candidates.
    consensus: int = setting(0, "Choose the candidate that agrees most with this many nearest captions; 0 for off.")
    guidance: float = setting(0.0, "How strongly the search favours the n-grams of those captions; 0 for off.")
    agreement_unit: str = setting("tokens", "What agreement counts: the decoder's tokens, or words.")
    repeat_penalty: float = setting(0.0, "With guidance: what a word's log-probability loses once it has been written.")
    similarity_weight: float = setting(0.0, "Weight of the encoder's image-text similarity in the choice.")
    finalists: int = setting(0, "That similarity is computed for only so many of the best candidates; 0 for all.")
    finished_weight: float = setting(0.0, "What a candidate loses if it ends where the store's captions go on.")
    fact_threshold: float = setting(0.0, "A caption names nothing that is less probable than this; 0 for no check.")
    naming: float = setting(0.0, "With fact_threshold: how readily the vocabulary names a subject; 0 for never.")
    consensus_share: float = setting(
        1.0, "The consensus takes at most this share of the store, and one caption or more."
    )
    shortlist: int = setting(
        0, "With guidance: write only those captions' tokens and so many of the store's commonest; 0 for any token."
    )

    def __post_init__(self) -> None:
        ban: Any = self.ban
        if isinstance(ban, list | tuple | set | frozenset) and all(isinstance(entry, str) for entry in ban):
            object.__setattr__(self, "ban", ", ".join(sorted(ban)))
        self._check_types()
        self._check_shape()
        self._check_search()

    def _check_types(self) -> None:
        for name, value in vars(self).items():
            kind = type(getattr(Settings, name))
            if kind is str:
                require(isinstance(value, str), name, value, "text")
            elif kind is bool:
                require(isinstance(value, bool), name, value, "true or false")
            elif kind is float:
                require(isinstance(value, int | float) and math.isfinite(value), name, value, "a number")
            else:
                require(isinstance(value, int) and value >= 0, name, value, "a whole number, 0 or more")

    def _check_shape(self) -> None:
        require(self.style in STYLES, "style", self.style, "short, detailed or tags")
        if self.read_text and not all(map(find_spec, ("rapidocr", "onnxruntime"))):
            raise TTLLCapError('read_text needs its extra; install it with `pip install ".[ocr]"` in a clone.')
        require(self.aspects[-1:] in ("", "\n"), "aspects", self.aspects, "the lines that were read from a file")
        require(0 <= self.min_confidence <= 1, "min_confidence", self.min_confidence, "from 0 to 1")
        fits = not self.max_words or self.min_words <= self.max_words
        require(fits, "min_words", self.min_words, f"at most max_words, which is {self.max_words}")
        for name, text in (("prefix", self.prefix), ("suffix", self.suffix)):
            require(len(text) <= _LONGEST_AFFIX, name, len(text), f"at most {_LONGEST_AFFIX} characters long")
            require(not re.search("[\ud800-\udfff]", text), name, text, "valid Unicode")
        require(len(self.banned) <= _MOST_ENTRIES, "ban", len(self.banned), f"at most {_MOST_ENTRIES} entries long")
        for entry in self.banned:
            is_words = len(entry) <= _LONGEST_ENTRY and any(map(str.isalnum, entry))
            require(is_words, "ban", entry[:_LONGEST_ENTRY], "words or short phrases with commas between them")

    def _check_search(self) -> None:
        for name in ("k", "voted_words", "voters", "projection", "consensus"):
            require(getattr(self, name) <= MAX_NEIGHBOURS, name, getattr(self, name), f"at most {MAX_NEIGHBOURS}")
        require(self.voters > 0, "voters", self.voters, "1 or more")
        require(self.agreement_unit in ("tokens", "words"), "agreement_unit", self.agreement_unit, "tokens or words")
        require(0 <= self.fact_threshold < 1, "fact_threshold", self.fact_threshold, "from 0 to below 1")
        require(self.naming >= 0, "naming", self.naming, "0 or more")
        require(0 < self.consensus_share <= 1, "consensus_share", self.consensus_share, "above 0 and at most 1")
        require(self.order in ORDERS, "order", self.order, "descending, ascending or random")
        require(bool(self.prompt_ending.strip()), "prompt_ending", self.prompt_ending, "some text")
        require(
            SLOT.findall(self.retrieval_template) == ["captions"],
            "retrieval_template",
            self.retrieval_template,
            "text with the one slot {captions}",
        )
        require(
            set(SLOT.findall(self.socratic_template)) <= set(SOCRATIC_SLOTS),
            "socratic_template",
            self.socratic_template,
            "text with no slots but {place1} to {place3} and {object1} to {object3}",
        )

    @property
    def banned(self) -> tuple[str, ...]:
        return tuple(filter(None, map(str.strip, re.split("[,;，、\n]", self.ban))))

    @property
    def least_words(self) -> int:
        """Of the first sentence. In the other styles, `min_words` counts the whole."""
        return self.min_words if self.style == "short" else 0

    @property
    def limits_words(self) -> bool:
        return bool(self.max_words or self.min_words)

    @property
    def has_rules(self) -> bool:
        """Whether the user limits what the decoder may write."""
        return self.limits_words or bool(self.banned)

    @property
    def has_choice(self) -> bool:
        """If not, the search's own best caption stands."""
        return self.has_rules or bool(
            self.consensus or self.similarity_weight or self.finished_weight or self.fact_threshold
        )

    @property
    def needs_datastore(self) -> bool:
        return bool(self.k or self.voted_words or self.projection or self.consensus)

    @property
    def needs_facts(self) -> bool:
        return bool(self.fact_threshold or self.min_confidence or self.style != "short")

    def consensus_size(self, store_size: int) -> int:
        """In a small store, most of the nearest captions are about other things, and would outvote the rest."""
        return min(self.consensus, math.ceil(self.consensus_share * store_size))

    def voters_in(self, store_size: int) -> int:
        return min(self.voters, math.ceil(_VOTERS_SHARE * store_size))

    @classmethod
    def saved_as(cls, saved: dict[str, Any]) -> "Settings":
        """A checkpoint's. Unlike `updated`, this reads no file that they name."""
        refuse_unknown(saved, SETTING_NAMES)
        return cls(**saved)

    def updated(self, **changes: Any) -> "Settings":
        """A copy with the changes that are not None."""
        refuse_unknown(changes, SETTING_NAMES)
        if isinstance(file := changes.get("aspects"), str | Path) and file and not str(file).endswith("\n"):
            changes["aspects"] = read_aspects(Path(file))  # The setting holds its lines, so a checkpoint does too.
        return replace(self, **{name: value for name, value in changes.items() if value is not None})


SETTING_NAMES = tuple(entry.name for entry in fields(Settings))
EVERYDAY_NAMES = SETTING_NAMES[: SETTING_NAMES.index("k")]
