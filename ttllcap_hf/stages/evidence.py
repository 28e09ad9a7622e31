"""What is known of a batch of photos before the decoder writes. It holds no model and no store, so it pickles small."""

from dataclasses import dataclass

import numpy as np

from ..language.things import Thing
from ..library.personal_store import Correction
from ..records import Neighbours
from ..settings import Settings
from .vocabulary import Matches
from .wording import Wording


@dataclass(frozen=True)
class Photo:
    query: np.ndarray  # Its unit vector.
    prompted: Neighbours  # As they stand in its prompt.
    nearest: list[str]  # The captions that guide the search and the choice, most similar first.
    subject: Thing | None = None
    matches: Matches | None = None
    near_texts: list[str] | None = None
    corrections: list[tuple[float, Correction]] | None = None


@dataclass(frozen=True)
class Evidence:
    settings: Settings
    photos: list[Photo]
    wording: Wording
    encoder: tuple[str, str | None]  # Its name, and how texts are prepared for it.
    details: bool = False  # Whether tags and confidence are wanted.
