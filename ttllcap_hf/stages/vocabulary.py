"""Which things of the vocabulary an image shows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ..corpora.captions import CaptionRow
from ..datastore.derived import cached_datastore
from ..encoders.base import Encoder
from ..language import things as vocabulary
from ..language.things import Lexicon, Thing, read_things, renamed

VECTORS = Path(__file__).parents[1] / "starter" / "checkpoint" / "things"
TAGS = 5
_CONSIDERED = 32
_AT_ONCE = 1000  # The vectors are kept in 16 bits, and widened so many at a time.
_SHARPNESS = 3.0  # Of the softmax over leads.
_SURE = 0.7  # The share of the probability from which a name is used.
_BACKING = 0.6  # The lead that a thing gains if a near caption mentions it.
_matchers: dict[tuple[str, str, Path], "Matcher"] = {}


@dataclass(frozen=True)
class Matches:
    """One image's best matches. A lead is a similarity in standard deviations above the vocabulary's mean.

    Unlike a cosine, a lead means about the same with any encoder.
    """

    things: list[Thing]
    similarities: np.ndarray
    mean: float
    deviation: float
    lexicon: Lexicon

    def lead(self, similarity: float) -> float:
        return (similarity - self.mean) / self.deviation

    @property
    def best_lead(self) -> float:
        return self.lead(float(self.similarities[0]))

    @property
    def tags(self) -> list[str]:
        return self.tags_without(lambda _: False)

    def tags_without(self, is_banned: Callable[[str], bool]) -> list[str]:
        return list(islice((thing.name for thing in self.things if not is_banned(thing.name)), TAGS))

    def probabilities(self, sharpness: float = _SHARPNESS) -> Counter[str]:
        """By name. A general word has those of its kinds as well as its own."""
        weights = np.exp(sharpness * (self.similarities - self.similarities[0]) / self.deviation)
        shares: Counter[str] = Counter()
        for thing, share in zip(self.things, (weights / weights.sum()).tolist(), strict=True):
            for name in {thing.name, thing.general}:
                shares[name] += share
        return shares

    def _backed_by(self, captions: Sequence[str]) -> "Matches":
        """Among thousands of rare names one fits by chance, so those that the nearest captions use count for more."""
        mentioned = {found.thing for text in captions for found in self.lexicon.mentions(text) if found.is_head}
        raised = self.similarities + _BACKING * self.deviation * np.array([thing in mentioned for thing in self.things])
        order = np.argsort(-raised, kind="stable")
        return replace(self, things=[self.things[at] for at in order], similarities=raised[order])

    def subject(self, near_captions: Sequence[str] = ()) -> Thing:
        """The best match or, if it is in doubt, the likeliest general word."""
        backed = self._backed_by(near_captions)
        shares = backed.probabilities()
        general = max((thing.general for thing in backed.things), key=shares.__getitem__)
        if (best := self.things[0]).general == general and self.probabilities()[best.name] >= _SURE:
            return best
        if shares[backed.things[0].name] >= _SURE:
            return backed.things[0]
        return next((found.thing for found in self.lexicon.mentions(general)), best)

    @cached_property
    def _alike(self) -> set[str]:
        return {name for thing in self.things for name in (thing.name, thing.general)}

    def about(self, subject: Thing, caption: str) -> str:
        """`caption` with `subject` in the place of the first thing that it could be mistaken for."""
        mentions = list(self.lexicon.mentions(caption))
        if any(found.thing == subject for found in mentions):
            return caption
        for found in mentions:
            if found.is_head and (found.thing.name in self._alike or found.thing.general == subject.general):
                return renamed(caption, found, subject)
        return caption


class Matcher:
    def __init__(self, things: list[Thing], vectors: np.ndarray) -> None:
        self.things, self.vectors, self.lexicon = things, vectors, Lexicon(things)

    def similarities(self, queries: np.ndarray) -> np.ndarray:
        """(queries, things)"""
        shares = torch.from_numpy(self.vectors).split(_AT_ONCE)
        return np.concatenate([np.float32(queries) @ share.float().numpy().T for share in shares], axis=-1)

    def match(self, queries: np.ndarray) -> list[Matches]:
        matches = []
        for row in self.similarities(queries):
            near = np.flatnonzero(row >= np.sort(row)[-_CONSIDERED:][0])
            best = near[np.argsort(-row[near], kind="stable")][:_CONSIDERED]
            things, deviation = [self.things[at] for at in best], max(float(row.std()), 1e-6)
            matches.append(Matches(things, row[best], float(row.mean()), deviation, self.lexicon))
        return matches


def descriptions(things: list[Thing]) -> list[CaptionRow]:
    return [CaptionRow(f"a photo of {thing.phrase}.", None) for thing in things]


def matcher_for(encoder: Encoder) -> Matcher:
    """The starter's encoder has its vectors in the package. Another's are computed once, and cached."""
    encoder = encoder.preparing(None)  # Names meet only photos, so the store's way with text does not bind them.
    key = encoder.weights_digest, encoder.text_preparation, vocabulary.THINGS_FILE
    if key not in _matchers:
        things = read_things(vocabulary.THINGS_FILE)
        store = cached_datastore(descriptions(things), encoder, VECTORS, "names of things", keep_duplicates=True)
        _matchers.clear()
        shares = np.array_split(np.arange(len(store)), len(store) // _AT_ONCE + 1)
        _matchers[key] = Matcher(things, np.concatenate([store.vectors(rows).astype(np.float16) for rows in shares]))
    return _matchers[key]
