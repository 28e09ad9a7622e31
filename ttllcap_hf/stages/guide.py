"""Steering the search toward the wording that an image's nearest captions share."""

import numpy as np
import torch

from ..decoder.heads import Shortlist, add_gains
from ..decoder.votes import Votes
from .avoid import Rules
from .evidence import Evidence
from .retrieve import without_banned

# A token whose log-probability is this far behind the best loses more, for each further step and up to a limit.
_UNLIKELY, _PER_STEP_BEHIND, _MOST_BEHIND = 2.5, 3.0, 5.0
_GOING_ON = 100.0  # What a second sentence costs.


class Guide:
    """A token earns `strength` times the agreement that the n-grams it completes would add, once per caption."""

    def __init__(
        self,
        votes: Votes,
        strength: float,
        word_forms: np.ndarray | None = None,
        repeat_penalty: float = 0.0,
        stop_and_end: tuple[int, int] | None = None,
        shortlist: Shortlist | None = None,
    ) -> None:
        """`stop_and_end` are the tokens of a full stop and of the end.

        The one then leads to the other, for an image whose captions are all single sentences.
        """
        self._votes, self._gains = votes, strength * votes.agreements
        self._stop_and_end, self.shortlist = stop_and_end, shortlist
        stop = stop_and_end and stop_and_end[0]
        self._is_one_sentence = np.array([not any(stop in text[:-1] for text in texts) for texts in votes.neighbours])
        self.stops = None if stop is None else np.where(self._is_one_sentence, stop, -1)
        self._word_forms, self._repeat_penalty = word_forms, repeat_penalty

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None = None
    ) -> None:
        """Adds to `log_probs`, (images, beams, vocabulary or `shortlist`), given each beam's tokens so far."""
        width, running = written.shape[1], images.cpu().numpy()
        tokens = written.flatten(0, 1).cpu().numpy()
        beam, entry, is_repeat = self._votes.for_beams(images, written)
        changed, gains = self._votes.tokens[entry], self._gains[entry] * ~is_repeat
        if self._word_forms is not None:  # A word's new neighbours would earn again: "a bed and a bed".
            forms = self._word_forms.take(tokens, axis=0, mode="clip")
            beam, changed = np.append(beam, np.nonzero(forms >= 0)[0]), np.append(changed, forms[forms >= 0])
            gains = np.append(gains, np.full(len(beam) - len(gains), -self._repeat_penalty))
        add_gains(log_probs, running, beam, changed, gains, shortlist)
        if self._stop_and_end and tokens.shape[1]:
            stop, end = self._stop_and_end
            done = np.flatnonzero((tokens[:, -1] == stop) & self._is_one_sentence[running.repeat(width)])
            log_probs.flatten(0, 1)[torch.from_numpy(done)] -= _GOING_ON
            add_gains(log_probs, running, done, np.full(len(done), end), np.full(len(done), _GOING_ON), shortlist)


class Steering:
    """All that changes the scores in a search: any guidance, and on top of it what must not be written."""

    def __init__(self, guide: Guide | None, evidence: Evidence) -> None:
        self._guide, self._rules, self._is_grounded = guide, Rules(evidence), evidence.is_grounded
        self.shortlist = guide and guide.shortlist
        # Ending a step sooner shifts the beams' scores, and a saved decoder without votes keeps its captions.
        self.stops = guide.stops if guide and evidence.votes else None

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None = None
    ) -> None:
        if self._is_grounded:  # Or a beam that may not end "on a table" would end "on a cheese".
            behind = log_probs.amax(-1, keepdim=True) - log_probs
            log_probs -= behind.sub_(_UNLIKELY).clamp_(0, _MOST_BEHIND).mul_(_PER_STEP_BEHIND)
        if self._guide is not None:
            self._guide.add_bonus(log_probs, images, written, shortlist)
        self._rules.add_bonus(log_probs, images, written, shortlist)


def guide_for(evidence: Evidence) -> Steering | None:
    settings = evidence.settings
    guide = _consensus_guide(evidence) if settings.consensus and settings.guidance else None
    is_steered = guide or settings.banned or settings.min_words or evidence.is_grounded
    return Steering(guide, evidence) if is_steered else None


def _consensus_guide(evidence: Evidence) -> Guide:
    """It follows the votes that the decoder reads, if it reads any."""
    settings, wording = evidence.settings, evidence.wording
    votes = evidence.votes or wording.votes([without_banned(photo.nearest, settings) for photo in evidence.photos])
    forms = wording.word_forms if settings.repeat_penalty else None
    stop = wording.full_stop if settings.finished_weight else None
    ending = None if stop is None else (stop, wording.tokenizer.eos_token_id)
    shortlist = None
    if settings.shortlist and settings.shortlist <= len(wording.commonest):  # A few captions lack the joining words.
        shared = [wording.tokenizer.eos_token_id, *wording.commonest[: settings.shortlist]]
        shortlist = Shortlist(votes.neighbours, shared)
    return Guide(votes, settings.guidance, forms, settings.repeat_penalty, ending, shortlist)
