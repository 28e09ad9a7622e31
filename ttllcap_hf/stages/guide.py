"""Steering the search toward the wording that an image's nearest captions share."""

import numpy as np
import torch

from ..decoder.heads import Shortlist, add_gains
from ..language.ban import ban_of
from .avoid import Rules
from .evidence import Evidence
from .retrieve import rank_weights
from .wording import HASH_FACTOR, ORDERS, NgramWeights, count_grams, extend_keys

_BUCKETS = 1024
_GOING_ON = 100.0  # What a second sentence costs.


def _scoped(keys: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Keys that differ between owners, so that one sorted table serves a whole batch."""
    return (keys ^ (owners.astype(np.uint64) << np.uint64(40))) * HASH_FACTOR


class Guide:
    """A token earns `strength` times the agreement that the n-grams it completes would add to its caption.

    That agreement is estimated as if the caption's norm were each neighbour's. An n-gram earns once per caption.
    """

    def __init__(
        self,
        neighbours: list[list[list[int]]],
        ngram_weights: NgramWeights,
        strength: float,
        word_forms: np.ndarray | None = None,
        repeat_penalty: float = 0.0,
        stop_and_end: tuple[int, int] | None = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        """`neighbours` holds the tokens of each image's nearest captions, most similar first.

        `stop_and_end` are the tokens of a full stop and of the end. The one then leads to the other, for an image
        whose captions are all single sentences.
        """
        self._stop_and_end, self.shortlist = stop_and_end, shortlist
        stop = stop_and_end and stop_and_end[0]
        self._is_one_sentence = np.array([not any(stop in text[:-1] for text in texts) for texts in neighbours])
        self._word_forms, self._repeat_penalty = word_forms, repeat_penalty
        self.images = len(neighbours)
        grams = count_grams([caption for captions in neighbours for caption in captions])
        weights, norms = ngram_weights.weigh(grams)
        votes = np.concatenate([rank_weights(len(captions)) for captions in neighbours])[grams.text]
        image = np.repeat(np.arange(self.images), list(map(len, neighbours)))[grams.text]
        _, first, entry = np.unique(_scoped(grams.key, image), return_index=True, return_inverse=True)
        gains = np.bincount(entry, votes * (weights / norms) ** 2 / grams.times) * strength / ORDERS

        keys, tokens = grams.key[first], grams.last_token[first]
        stems = _scoped(keys - extend_keys(np.zeros_like(keys), tokens), image[first])  # Without the last token.
        ranked = np.argsort(stems, kind="stable")
        self._stems, self._keys, self._tokens, self._gains = stems[ranked], keys[ranked], tokens[ranked], gains[ranked]

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None = None
    ) -> None:
        """Adds to `log_probs`, (images, beams, vocabulary or `shortlist`), given each beam's tokens so far."""
        width, running = written.shape[1], images.cpu().numpy()
        tokens = written.flatten(0, 1).cpu().numpy()
        beams = np.arange(len(tokens))
        keys = np.zeros((len(tokens), tokens.shape[1] + 1), np.uint64)  # Of each beam's n-grams, from n = 0.
        endings, earned = [], []
        for order in range(min(ORDERS, keys.shape[1])):
            endings.append(keys[:, -1] * HASH_FACTOR)
            keys = extend_keys(keys[:, :-1], tokens[:, order:])
            earned.append(_scoped(keys, beams[:, None]).ravel())

        stems = _scoped(np.stack(endings), running[beams // width]).ravel()
        starts = np.searchsorted(self._stems, stems)
        sizes = np.searchsorted(self._stems, stems, side="right") - starts
        entry = np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)
        beam = np.repeat(np.tile(beams, len(endings)), sizes)
        # Only an n-gram whose last token has been written can have earned, and a small table rules out most.
        is_written = np.zeros((len(beams), _BUCKETS), bool)
        is_written[beams[:, None], tokens % _BUCKETS] = True
        fresh = ~is_written[beam, self._tokens[entry] % _BUCKETS]
        fresh[~fresh] = ~np.isin(_scoped(self._keys[entry[~fresh]], beam[~fresh]), np.concatenate(earned), kind="sort")
        entry, beam = entry[fresh], beam[fresh]
        changed, gains = self._tokens[entry], self._gains[entry]
        if self._word_forms is not None:  # A word's new neighbours would earn again: "a bed and a bed".
            forms = self._word_forms.take(tokens, axis=0, mode="clip")
            beam, changed = np.append(beam, np.nonzero(forms >= 0)[0]), np.append(changed, forms[forms >= 0])
            gains = np.append(gains, np.full(len(beam) - len(gains), -self._repeat_penalty))
        add_gains(log_probs, running, beam, changed, gains, shortlist)
        if self._stop_and_end and tokens.shape[1]:
            stop, end = self._stop_and_end
            done = np.flatnonzero((tokens[:, -1] == stop) & self._is_one_sentence[running[beams // width]])
            log_probs.flatten(0, 1)[torch.from_numpy(done)] -= _GOING_ON
            add_gains(log_probs, running, done, np.full(len(done), end), np.full(len(done), _GOING_ON), shortlist)


class Steering:
    """All that changes the scores in a search: any guidance, and on top of it what must not be written."""

    def __init__(self, guide: Guide | None, rules: Rules, images: int) -> None:
        self._guide, self._rules, self.images = guide, rules, images
        self.shortlist = guide and guide.shortlist

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None = None
    ) -> None:
        if self._guide is not None:
            self._guide.add_bonus(log_probs, images, written, shortlist)
        self._rules.add_bonus(log_probs, images, written, shortlist)

    def as_logits_processor(self, prompt_length: int) -> "_Processor":
        return _Processor(self, prompt_length)


def guide_for(evidence: Evidence) -> Steering | None:
    settings = evidence.settings
    guide = _consensus_guide(evidence) if settings.consensus and settings.guidance else None
    is_steered = guide or settings.banned or settings.min_words or evidence.is_grounded
    return Steering(guide, Rules(evidence), len(evidence.photos)) if is_steered else None


def _consensus_guide(evidence: Evidence) -> Guide:
    settings, wording = evidence.settings, evidence.wording
    # Without the banned words, the nearest captions show the search what to write in their place.
    ban = ban_of(settings.banned).unavoidable()
    nearest = [wording.as_written(list(map(ban.reworded, photo.nearest))) for photo in evidence.photos]
    forms = wording.word_forms if settings.repeat_penalty else None
    stop = wording.full_stop if settings.finished_weight else None
    ending = None if stop is None else (stop, wording.tokenizer.eos_token_id)
    shortlist = None
    if settings.shortlist and settings.shortlist <= len(wording.commonest):  # A few captions lack the joining words.
        shortlist = Shortlist(nearest, [wording.tokenizer.eos_token_id, *wording.commonest[: settings.shortlist]])
    return Guide(nearest, wording.written_weights, settings.guidance, forms, settings.repeat_penalty, ending, shortlist)


class _Processor:
    def __init__(self, guide: Steering, prompt_length: int) -> None:
        self.guide, self.prompt_length = guide, prompt_length

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        by_image = (self.guide.images, len(scores) // self.guide.images)
        guided = scores.clone().unflatten(0, by_image)
        written = input_ids[:, self.prompt_length :].unflatten(0, by_image)
        self.guide.add_bonus(guided, torch.arange(self.guide.images), written)
        return guided.flatten(0, 1)
