"""What is known of a batch of photos before the decoder writes. It holds no model and no store, so it pickles small."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..decoder.votes import Votes
from ..library.personal_store import Match
from ..records import Neighbours, Reading
from ..settings import Settings
from .facts import Facts
from .wording import Wording

_SMALL_STORE = 200


@dataclass(frozen=True)
class Photo:
    query: np.ndarray  # Its unit vector.
    prompted: Neighbours  # As they stand in its prompt, or the first few that voted for its words.
    nearest: list[str]  # The captions that guide the search and the choice, most similar first.
    ballots: Sequence[str] = ()  # Those that voted for its facts.
    facts: Facts | None = None  # Only where something asks for them.
    corrections: Sequence[Match] = ()
    reading: Reading | None = None  # The words in it.
    added: Sequence[str] = ()  # The user's added captions that are among its very nearest.


@dataclass(frozen=True)
class Evidence:
    settings: Settings
    photos: list[Photo]
    wording: Wording
    encoder: tuple[str, str | None]  # Its name, and how texts are prepared for it.
    details: bool = False  # Whether tags and confidence are wanted.
    store_size: int = 0
    votes: Votes | None = None  # For a decoder that reads them.

    @property
    def is_grounded(self) -> bool:
        """Whether captions are held to the facts, which needs English."""
        return bool(self.settings.fact_threshold) and self.wording.is_english

    @property
    def copies_captions(self) -> bool:
        """Whether the store is too small to piece a true caption together from, so that its nearest is taken whole."""
        return bool(self.settings.fact_threshold) and 0 < self.store_size < _SMALL_STORE
