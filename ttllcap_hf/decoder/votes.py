"""The votes of each image's nearest captions for n-grams, and the gates through which a decoder reads them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ..records import rank_weights
from .heads import Shortlist, add_gains
from .ngrams import HASH_FACTOR, ORDERS, NgramWeights, count_grams, extend_keys

_BUCKETS = 1024
_FAINT_VOTE = 0.01
_FEATURES, _HIDDEN, _FIRST_GATE = 4 + ORDERS, 64, 0.25


def _scoped(keys: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Keys that differ between owners, so that one sorted table serves a whole batch."""
    return (keys ^ (owners.astype(np.uint64) << np.uint64(40))) * HASH_FACTOR


class Continuations(NamedTuple):
    """One item for each n-gram that a text's next token could complete."""

    text: np.ndarray
    entry: np.ndarray  # In the table of votes.
    is_repeat: np.ndarray  # Whether the text has that n-gram already.


class Votes:
    """A table with an entry for each image and n-gram. A vote is the share of its captions, by rank, that have it."""

    def __init__(self, neighbours: Sequence[Sequence[Sequence[int]]], ngram_weights: NgramWeights) -> None:
        """`neighbours` holds the tokens of each image's nearest captions, most similar first."""
        self.neighbours = neighbours
        grams = count_grams([caption for captions in neighbours for caption in captions])
        weights, norms = ngram_weights.weigh(grams)
        ballots = np.concatenate([rank_weights(len(captions)) for captions in neighbours])[grams.text]
        image = np.repeat(np.arange(len(neighbours)), list(map(len, neighbours)))[grams.text]
        _, first, entry = np.unique(_scoped(grams.key, image), return_index=True, return_inverse=True)

        stems = _scoped(grams.key - extend_keys(np.zeros_like(grams.key), grams.last_token), image)[first]
        ranked = np.argsort(stems, kind="stable")  # By all but the last token, which is what a search knows.
        first = first[ranked]
        self._stems, self._keys, self.tokens = stems[ranked], grams.key[first], grams.last_token[first]
        self._orders, self._rarities = grams.order[first], weights[first] / grams.times[first]
        self._votes = np.bincount(entry, ballots)[ranked]
        # What each would add to a caption's agreement, if the caption's norm were each neighbour's.
        self.agreements = np.bincount(entry, ballots * (weights / norms.clip(1e-9)) ** 2 / grams.times)[ranked] / ORDERS

    def features(self) -> torch.Tensor:
        """(entries, features): the vote, its share among its rivals and their sum, its rarity, and its length."""
        rivals = np.cumsum(np.diff(self._stems, prepend=self._stems[:1]) != 0)
        totals = np.bincount(rivals, self._votes)[rivals]
        measures = np.log1p(self._votes / _FAINT_VOTE), self._votes / totals, np.log(totals) / 2, self._rarities / 4 - 1
        return torch.from_numpy(np.column_stack([*measures, np.eye(ORDERS)[self._orders]])).float()

    def after(self, images: np.ndarray, tokens: np.ndarray) -> Continuations:
        """Of some texts, given the image of each and its `tokens` so far, (texts, length)."""
        texts = np.arange(len(tokens))
        keys = np.zeros((len(tokens), tokens.shape[1] + 1), np.uint64)  # Of each text's n-grams, from n = 0.
        endings, written = [], []
        for order in range(min(ORDERS, keys.shape[1])):
            endings.append(keys[:, -1] * HASH_FACTOR)
            keys = extend_keys(keys[:, :-1], tokens[:, order:])
            written.append(_scoped(keys, texts[:, None]).ravel())

        stems = _scoped(np.stack(endings), images).ravel()
        starts = np.searchsorted(self._stems, stems)
        sizes = np.searchsorted(self._stems, stems, side="right") - starts
        entry = np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)
        text = np.repeat(np.tile(texts, len(endings)), sizes)
        # Only an n-gram whose last token has been written can be a repeat, and a small table rules out most.
        is_written = np.zeros((len(texts), _BUCKETS), bool)
        is_written[texts[:, None], tokens % _BUCKETS] = True
        is_repeat = is_written[text, self.tokens[entry] % _BUCKETS]
        suspects = _scoped(self._keys[entry[is_repeat]], text[is_repeat])
        is_repeat[is_repeat] = np.isin(suspects, np.concatenate(written), kind="sort")
        return Continuations(text, entry, is_repeat)

    def for_beams(self, images: torch.Tensor, written: torch.Tensor) -> Continuations:
        """`written` is (images, beams, length)."""
        return self.after(images.cpu().numpy().repeat(written.shape[1]), written.flatten(0, 1).cpu().numpy())

    def for_targets(self, targets: Sequence[Sequence[list[int]]]) -> dict[str, torch.Tensor]:
        """The arguments of `Gates.add_to`, for the logits of each image's target captions, one after another."""
        beginnings, position = defaultdict(list), 0
        for image, captions in enumerate(targets):
            for caption in captions:
                for length in range(len(caption)):
                    beginnings[length].append((image, position + length, *caption[:length]))
                position += len(caption)
        parts = []
        for rows in map(np.array, beginnings.values()):
            text, entry, is_repeat = self.after(rows[:, 0], rows[:, 2:])
            parts.append(np.stack([rows[text, 1], self.tokens[entry], entry, is_repeat]))
        return {"features": self.features(), "places": torch.from_numpy(np.concatenate(parts, axis=1))}


class Gates(nn.Module):
    """A token's logit rises with the vote of each n-gram that it completes. A small network learns by how much."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(_FEATURES, _HIDDEN), nn.Linear(_HIDDEN, 2)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(entries, 2): what a logit gains for a new n-gram, and for a repeated one."""
        features = features.to(self.hidden.weight)
        with torch.autocast(features.device.type, enabled=False):
            return (features[:, :1] * (_FIRST_GATE + self.output(self.hidden(features).relu()))).float()

    def add_to(self, logits: torch.Tensor, features: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        position, token, entry, is_repeat = places
        gains = self(features).flatten().index_select(0, 2 * entry + is_repeat)
        return logits.flatten().index_add(0, position * logits.shape[1] + token, gains).view_as(logits)


class Gated:
    """Stands before a search's guide, and makes its scores those of the decoder with its gates."""

    def __init__(self, gates: Gates, votes: Votes, guide: Any) -> None:
        self._votes, self._gains, self._guide = votes, gates(votes.features()).cpu().numpy(), guide
        self.shortlist, self.stops = guide and guide.shortlist, guide and guide.stops

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None = None
    ) -> None:
        beam, entry, is_repeat = self._votes.for_beams(images, written)
        gains = self._gains[entry, is_repeat.view(np.uint8)]
        add_gains(log_probs, images.cpu().numpy(), beam, self._votes.tokens[entry], gains, shortlist)
        torch.log_softmax(log_probs, -1, out=log_probs)
        if self._guide is not None:
            self._guide.add_bonus(log_probs, images, written, shortlist)
