"""The captions nearest to each query, less those that training must not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..corpora.captions import text_key
from ..datastore.store import Datastore

_FIRST_MARGIN = 16  # Room for a typical group, so that one search is usually enough.
_NEAR_SHARE, _NEAR_RANKS = 1 / 800, (4, 32)  # Of the store: the ranks in which an added caption fits the image.


@dataclass(frozen=True)
class Exclusion:
    text_keys: frozenset[str]
    group: str | None = None

    def allows(self, text: str, group: str | None) -> bool:
        return (group is None or group != self.group) and text_key(text) not in self.text_keys


@dataclass
class Neighbours:
    rows: np.ndarray
    similarities: np.ndarray
    texts: list[str]

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: Sequence[int] | np.ndarray) -> "Neighbours":
        positions = np.asarray(positions, np.int64)
        return Neighbours(self.rows[positions], self.similarities[positions], [self.texts[at] for at in positions])

    def records(self) -> list[dict[str, Any]]:
        pairs = zip(self.texts, self.similarities.tolist(), strict=True)
        return [{"caption": text, "similarity": similarity} for text, similarity in pairs]

    def first(self, count: int) -> "Neighbours":
        return Neighbours(self.rows[:count], self.similarities[:count], self.texts[:count])


NO_NEIGHBOURS = Neighbours(np.empty(0, np.int64), np.empty(0, np.float32), [])


def find_neighbours(
    store: Datastore, queries: np.ndarray, count: int, exclusions: Sequence[Exclusion] | None = None
) -> list[Neighbours]:
    """Up to `count` per query, most similar first."""
    found = [NO_NEIGHBOURS] * len(queries)
    pending, fetch = list(range(len(queries))), count + (_FIRST_MARGIN if exclusions else 0)
    while pending:
        similarities, rows = store.search(queries[pending], fetch)
        real = rows >= 0  # FAISS pads with -1, which would read as the last row.
        texts = store.column("caption", rows[real])
        groups = store.column("group", rows[real]) if exclusions else []
        ends = real.sum(1).cumsum()
        short = []
        for line, query in enumerate(pending):
            span = slice(ends[line] - real[line].sum(), ends[line])
            neighbours = Neighbours(rows[line, real[line]], similarities[line, real[line]], texts[span])
            exhausted = len(neighbours) < fetch
            if exclusions:
                allowed = map(exclusions[query].allows, neighbours.texts, groups[span])
                neighbours = neighbours.take(np.flatnonzero(list(allowed)))
            found[query] = neighbours.first(count)
            if len(neighbours) < count and not exhausted:
                short.append(query)
        pending, fetch = short, 4 * fetch
    return found


def added_first(neighbours: Neighbours, added_from: int) -> Neighbours:
    """Added captions that are among the very nearest go to the front."""
    is_near = (neighbours.rows >= added_from) & (
        np.arange(len(neighbours)) < np.clip(_NEAR_SHARE * added_from, *_NEAR_RANKS)
    )
    return neighbours.take(np.argsort(~is_near, kind="stable")) if is_near.any() else neighbours


def voting_texts(neighbours: Neighbours, count: int, added_from: int) -> list[str]:
    """Added captions at the front are repeated until they hold about half of the votes, so that a few can steer."""
    leading = int(np.cumprod(neighbours.rows >= added_from).sum())
    repeated = [neighbours.texts[at % leading] for at in range(count // 4)] if leading else []
    return (repeated + neighbours.texts)[:count]


def rank_weights(count: int) -> np.ndarray:
    """Weights that fall with rank and sum to 1. Unlike similarities, ranks mean the same for images and for text."""
    weights = 1 / (np.arange(count) + 16.0)
    return weights / weights.sum()
