"""From query vectors to the nearest captions and the prompt. Training and inference share this stage."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..corpora.captions import text_key
from ..datastore.store import Datastore
from ..decoder.votes import Votes
from ..encoders.base import unit
from ..language.ban import ban_of
from ..records import NO_NEIGHBOURS, Neighbours, rank_weights
from ..settings import Settings
from .prompt import Prompt, PromptWriter, Slots, Vocabulary, VotedWords, detect_classes
from .wording import Wording

_FIRST_MARGIN = 16  # Room for a typical group, so that one search is usually enough.
_NEAR_SHARE, _NEAR_RANKS = 1 / 800, (4, 32)  # Of the store: the ranks in which an added caption fits the image.
MMR_POOL = 50
_WORDING_SAMPLE = 25_000  # Captions enough to tell common n-grams from rare ones.
_MEAN_SAMPLE = 50_000


@dataclass(frozen=True)
class Exclusion:
    text_keys: frozenset[str]
    group: str | None = None

    def allows(self, text: str, group: str | None) -> bool:
        return (group is None or group != self.group) and text_key(text) not in self.text_keys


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


def leading_added(neighbours: Neighbours, added_from: int) -> list[str]:
    return neighbours.texts[: int(np.cumprod(neighbours.rows >= added_from).sum())]


def voting_texts(neighbours: Neighbours, count: int, added_from: int) -> list[str]:
    """Added captions at the front are repeated until they hold about half of the votes, so that a few can steer."""
    leading = leading_added(neighbours, added_from)
    repeated = [leading[at % len(leading)] for at in range(count // 4)] if leading else []
    return (repeated + neighbours.texts)[:count]


def without_banned(texts: list[str], settings: Settings) -> list[str]:
    """Reworded, the nearest captions show the decoder what to write in the place of a banned word."""
    return list(map(ban_of(settings.banned).unavoidable().reworded, texts)) if settings.banned else texts


def mmr(similarities: np.ndarray, vectors: np.ndarray, k: int, weight: float) -> np.ndarray:
    """The paper's equation 1 for a batch: (queries, k) positions in the order picked, and -1 once none are left.

    `similarities` is (queries, pool), with -inf for padding, and `vectors` is (queries, pool, dimensions).
    """
    queries = np.arange(len(similarities))
    remaining = similarities.copy()
    closest_picked = np.zeros_like(similarities)
    picks = np.full((len(queries), k), -1)
    for step in range(min(k, similarities.shape[1])):
        pick = (remaining - weight * closest_picked).argmax(1)
        picks[:, step] = np.where(np.isfinite(remaining[queries, pick]), pick, -1)
        remaining[queries, pick] = -np.inf
        to_pick = np.einsum("qpd,qd->qp", vectors, vectors[queries, pick])
        closest_picked = to_pick if step == 0 else np.maximum(closest_picked, to_pick)
    return picks


def select(store: Datastore, pools: Sequence[Neighbours], k: int, mmr_lambda: float) -> list[Neighbours]:
    """Each pool's `k` captions, most similar to the query first."""
    if not (k and mmr_lambda):
        return [pool.first(k) for pool in pools]
    size = max(k, MMR_POOL)
    similarities = np.full((len(pools), size), -np.inf, np.float32)
    rows = np.zeros((len(pools), size), np.int64)
    for line, pool in enumerate(pools):
        top = pool.first(size)
        similarities[line, : len(top)], rows[line, : len(top)] = top.similarities, top.rows
    picks = mmr(similarities, store.vectors(rows.ravel()).reshape(*rows.shape, -1), k, mmr_lambda)
    return [pool.take(np.sort(picked[picked >= 0])) for pool, picked in zip(pools, picks, strict=True)]


@dataclass
class Conditioning:
    prompts: list[Prompt]
    vectors: np.ndarray  # For cross-attention.
    neighbours: list[Neighbours]  # All that were searched for, in their order of rank.
    votes: Votes | None  # For the gates of a decoder that reads them.

    def inputs(self, pad_token: int) -> dict[str, np.ndarray]:
        """The decoder's, padded on the left."""
        rows = [prompt.token_ids for prompt in self.prompts]
        width = max(map(len, rows))
        return {
            "input_ids": np.array([[pad_token] * (width - len(ids)) + ids for ids in rows]),
            "attention_mask": np.array([[0] * (width - len(ids)) + [1] * len(ids) for ids in rows]),
            "encoder_vectors": self.vectors,
        }


@dataclass(frozen=True)
class Retriever:
    """Owns a store and all that is derived from it. For another store, `dataclasses.replace` makes a new one."""

    tokenizer: Any
    store: Datastore | None = None
    vocabularies: dict[str, Vocabulary] = field(default_factory=dict)
    text_mean: np.ndarray | None = None  # Of the unit vectors of the store that the decoder was trained with.
    image_mean: np.ndarray | None = None  # Of unlabelled photos' unit vectors, for calibration.
    _wordings: dict[tuple[str, str], Wording] = field(default_factory=dict, init=False, repr=False)

    def store_mean(self) -> np.ndarray | None:
        return None if self.store is None else self.store.vectors(self.store.sample_rows(_MEAN_SAMPLE)).mean(0)

    def wording(self, separator: str, unit: str = "tokens") -> Wording:
        if (separator, unit) not in self._wordings:
            store = self.store
            sample = [] if store is None else store.column("caption", store.sample_rows(_WORDING_SAMPLE))
            self._wordings[separator, unit] = Wording(self.tokenizer, separator, sample, unit)
        return self._wordings[separator, unit]

    def queries(self, image_vectors: np.ndarray) -> np.ndarray:
        """Unit vectors, moved across the modality gap if there is a calibration."""
        vectors = unit(image_vectors)
        if self.image_mean is None or self.text_mean is None:
            return vectors
        return unit(vectors - self.image_mean + self.text_mean)

    def condition(
        self,
        queries: np.ndarray,
        writer: PromptWriter,
        wanted: int = 0,
        exclusions: Sequence[Exclusion] | None = None,
    ) -> Conditioning:
        """`wanted` is how many neighbours are wanted beside those for the decoder."""
        settings, store = writer.settings, self.store
        neighbours = retrieved = [NO_NEIGHBOURS] * len(queries)
        vectors, votes = queries, None
        words: Sequence[VotedWords] = [()] * len(queries)
        voters = settings.voters_in(len(store)) if store is not None and settings.voted_words else 0
        if store is not None and (count := max(settings.k, settings.projection, voters, wanted)):
            neighbours = find_neighbours(store, queries, max(count, MMR_POOL if settings.mmr_lambda else 0), exclusions)
            neighbours = [added_first(found, store.added_from) for found in neighbours]
            retrieved = select(store, neighbours, settings.k, settings.mmr_lambda)
            if settings.projection:
                vectors = np.stack([self._project(store, found.first(settings.projection)) for found in neighbours])
            if voters:
                wording = self.wording(settings.separator, settings.agreement_unit)
                ballots = [
                    without_banned(voting_texts(each, voters, store.added_from), settings) for each in neighbours
                ]
                votes, words = (
                    wording.votes(ballots),
                    [wording.most_voted(own, settings.voted_words) for own in ballots],
                )
        slots = list(map(Slots, detect_classes(self.vocabularies, queries), words))
        return Conditioning(writer.write(retrieved, slots), vectors, neighbours, votes)

    def _project(self, store: Datastore, neighbours: Neighbours) -> np.ndarray:
        """A weighted mean of captions, so that the decoder never meets a vector from the images' side of the gap."""
        if not len(neighbours):
            return np.zeros(store.index.d, np.float32)
        mean = rank_weights(len(neighbours)) @ store.vectors(neighbours.rows)
        # Averaging leaves mostly what all captions share; without that part, the rest fills the vector.
        return unit(mean if self.text_mean is None else mean - self.text_mean)
