"""The processor's settings: saved with a checkpoint, and open to change at each call."""

import difflib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from .errors import TTLLCapError

DEFAULT_ENCODER = "laion/CLIP-ViT-L-14-laion2B-s32B-b82K"
ORDERS = ("descending", "ascending", "random")
MAX_NEIGHBOURS = 2048  # Also the most that FAISS returns on a GPU.
SOCRATIC_SLOTS = tuple(f"{kind}{rank}" for kind in ("place", "object") for rank in (1, 2, 3))
SLOT = re.compile(r"\{(\w*)\}")


def setting(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


def refuse_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise TTLLCapError(f"Unknown setting '{name}'" + (f"; did you mean '{close[0]}'?" if close else "."))


def require(condition: bool, name: str, value: object, expected: str) -> None:
    if not condition:
        raise TTLLCapError(f"The setting '{name}' must be {expected}, not {value!r}.")


@dataclass(frozen=True)
class Settings:
    k: int = setting(4, "Retrieved captions in the prompt; 0 for none.")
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
    consensus: int = setting(0, "Choose the candidate that agrees most with this many nearest captions; 0 for off.")
    guidance: float = setting(0.0, "How strongly the search favours the n-grams of those captions; 0 for off.")
    similarity_weight: float = setting(0.0, "Weight of the encoder's image-text similarity in the choice.")
    consensus_share: float = setting(
        1.0, "The consensus takes at most this share of the store, and one caption or more."
    )

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            kind = type(getattr(Settings, name))
            if kind is str:
                require(isinstance(value, str), name, value, "text")
            elif kind is float:
                require(isinstance(value, int | float) and math.isfinite(value), name, value, "a number")
            else:
                require(isinstance(value, int) and value >= 0, name, value, "a whole number, 0 or more")
        for name in ("k", "projection", "consensus"):
            require(getattr(self, name) <= MAX_NEIGHBOURS, name, getattr(self, name), f"at most {MAX_NEIGHBOURS}")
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
    def needs_datastore(self) -> bool:
        return bool(self.k or self.projection or self.consensus)

    @property
    def chooses(self) -> bool:
        return bool(self.consensus or self.similarity_weight)

    def for_store(self, size: int) -> "Settings":
        """In a small store, most of the nearest captions are about other things, and would outvote the rest."""
        return replace(self, consensus=min(self.consensus, math.ceil(self.consensus_share * size)))

    def updated(self, **changes: Any) -> "Settings":
        """A copy with the changes that are not None."""
        refuse_unknown(changes, SETTING_NAMES)
        return replace(self, **{name: value for name, value in changes.items() if value is not None})


SETTING_NAMES = tuple(entry.name for entry in fields(Settings))
