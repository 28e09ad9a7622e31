"""What a search must not write: doubtful things, banned words, and an end before `min_words`."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import torch

from ..decoder.heads import Shortlist, add_gains
from ..language.ban import Ban, ban_of
from ..language.words import LETTER, WORD, WORDS, count_words, words_of
from .ballots import ballots_of
from .evidence import Evidence, Photo
from .ground import doubt_of
from .prompt import tokenize_text

_MOSTLY = 4  # A whole word is given up only if it leads into a banned phrase this many times as often as not.
_ENDS_SENTENCE = re.compile(r"[.!?。！？।\n]")
_FORBIDDEN = 1000.0  # More than guidance gives. It is finite, so that sampling always has a token left.
_PER_DOUBT, _MOST_FOR_DOUBT, _SLIGHT_DOUBT = 16.0, 6.0, 0.06  # What a word loses, and the doubt that is let pass.
_NEAR = 32  # Captions that show what a photo is likely to be called.


def _beginnings(texts: list[str], tokenizer: Any) -> list[list[str]]:
    """For each text, what has been written after each of its tokens."""
    rows = tokenize_text(tokenizer, [" " + text for text in texts]) if texts else []
    starts = (tokenizer.batch_decode([row[:end] for end in range(1, len(row) + 1)]) for row in rows)
    return [[" ".join(words_of(text)) for text in row if WORD.search(text) and "\ufffd" not in text] for row in starts]


class Paths:
    """The banned forms and their beginnings, and the tokens that complete each. All are in lower case."""

    def __init__(self, ban: Ban, tokenizer: Any) -> None:
        self.ban, self.tokenizer, self.pieces = ban, tokenizer, pieces_of(tokenizer)
        spellings = [spelling for form in sorted(ban.forms) for spelling in (form, form.capitalize())]
        self.whole_words = {form[: space.start()] for form in ban.forms for space in re.finditer(" ", form)} - ban.forms
        self.stops = {start for row in _beginnings(spellings, tokenizer) for start in row} | ban.forms
        self.after: dict[str, list[tuple[str, str]]] = defaultdict(list)  # From a beam's end to (stop, what it lacks).
        for stop in self.stops:
            for at in range(len(stop)):
                self.after[stop[:at]].append((stop, stop[at:]))

    def closed(self, near_texts: list[str]) -> set[str]:
        """The stops that one image's beams must not reach.

        To forbid only the last token of "gir-affe" would give a misspelt giraffe, so a beginning is closed too. It
        stays open if the image's nearest captions take it to other words more often: "cat" in "cat-amaran".
        """
        banned, others, longer = Counter[str](), Counter[str](), Counter[str]()
        for text in near_texts:
            words = words_of(text)
            for at, word in enumerate(words):
                phrases = [" ".join(words[at:end]) for end in range(at + 1, at + 1 + self.ban.most_words)]
                if form := next((phrase for phrase in phrases if phrase in self.ban.forms), None):
                    banned.update(form[:end] for end in range(1, len(form) + 1))
                    continue
                others.update(set(phrases) & self.stops)
                longer[word] += any(word[:end] in self.stops for end in range(1, len(word)))
        longer = +longer
        for word, starts in zip(longer, _beginnings(list(longer), self.tokenizer), strict=True):
            others.update(dict.fromkeys(starts[:-1], longer[word]))
        pieces = {stop for stop in self.stops - self.whole_words if others[stop] <= banned[stop]}
        return pieces | {stop for stop in self.whole_words if _MOSTLY * others[stop] < banned[stop]}


@lru_cache(maxsize=4)
def paths_of(ban: Ban, tokenizer: Any) -> Paths:
    return Paths(ban, tokenizer)


class Avoidance:
    """Serves one image."""

    def __init__(self, paths: Paths, near_texts: list[str]) -> None:
        self._paths, self._closed = paths, paths.closed(near_texts)
        self._known: dict[tuple[str, bool], np.ndarray] = {}

    def forbidden(self, text: str) -> list[np.ndarray]:
        """The tokens that must not follow `text`."""
        ban = self._paths.ban
        words, is_in_word = words_of(text)[-ban.most_words :], bool(LETTER.match(text[-1:]))
        tails = [" ".join(words[at:]) for at in range(len(words))]
        before_a_word = ["", *(tail + " " for tail in tails)]
        found = [self._completing(tail, False) for tail in before_a_word if tail in self._paths.after]
        found += [self._completing(tail, True) for tail in (tails if is_in_word else before_a_word)]
        if is_in_word and not ban.forms.isdisjoint(tails):  # It must grow into a longer word.
            found.append(self._paths.pieces.ending_a_word)
        return found

    def _completing(self, tail: str, joins: bool) -> np.ndarray:
        if (tail, joins) not in self._known:
            table = self._paths.pieces.joining if joins else self._paths.pieces.opening
            rests = (rest for stop, rest in self._paths.after.get(tail, ()) if stop in self._closed)
            self._known[tail, joins] = np.array([token for rest in rests for token in table.get(rest, ())], np.int64)
        return self._known[tail, joins]


class Pieces:
    def __init__(self, tokenizer: Any) -> None:
        # Some tokenizers drop the space that opens a text, so each token is read after another.
        (lead, *_), special = tokenizer("a", add_special_tokens=False)["input_ids"], set(tokenizer.all_special_ids)
        skipped, rows = len(tokenizer.decode([lead])), [[lead, token] for token in range(len(tokenizer))]
        texts = [text[skipped:] for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]
        self.opening: dict[str, list[int]] = defaultdict(list)  # By their letters, which follow a space or a sign.
        self.joining: dict[str, list[int]] = defaultdict(list)  # By their letters, which follow those before them.
        for token, text in enumerate(texts):
            if words := words_of(text):
                (self.joining if WORD.match(text) else self.opening)[" ".join(words)].append(token)
        self.ending_a_word = np.array([token for token, text in enumerate(texts) if not WORD.match(text)])
        ends = (token for token, text in enumerate(texts) if not text or _ENDS_SENTENCE.search(text))
        self.ending = np.array(sorted(special.union(ends)))


@lru_cache(maxsize=2)
def pieces_of(tokenizer: Any) -> Pieces:
    return Pieces(tokenizer)


def _doubts(photo: Photo, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """The first tokens of the words that the nearest captions claim, and the least doubt of any use that each has."""
    if (facts := photo.facts) is None or not evidence.is_grounded:
        return np.empty(0, np.int64), np.empty(0)
    by_word = dict.fromkeys(WORDS["never_last"], 0.0)
    for term, words in dict.fromkeys(chain.from_iterable(ballot.wordings for ballot in ballots_of(photo.ballots))):
        doubt = doubt_of(term, facts, evidence.settings.fact_threshold)
        for word in words.split():
            by_word[word] = min(by_word.get(word, 1.0), doubt)
    by_token: dict[int, float] = {}
    for (token, *_), doubt in zip(evidence.wording.as_written(list(by_word)), by_word.values(), strict=True):
        by_token[token] = min(by_token.get(token, 1.0), doubt)
    doubtful = {token: doubt for token, doubt in by_token.items() if doubt > _SLIGHT_DOUBT}
    return np.fromiter(doubtful, np.int64), np.fromiter(doubtful.values(), float)


class Rules:
    def __init__(self, evidence: Evidence) -> None:
        settings, self._tokenizer = evidence.settings, evidence.wording.tokenizer
        self._min_words, ban = settings.least_words, ban_of(settings.banned).unavoidable()
        paths = paths_of(ban, self._tokenizer) if ban.forms else None
        self._avoidances = (
            [Avoidance(paths, photo.nearest[:_NEAR] or photo.prompted.texts) for photo in evidence.photos]
            if paths
            else []
        )
        self._doubts = [_doubts(photo, evidence) for photo in evidence.photos]

    def add_bonus(
        self, log_probs: torch.Tensor, images: torch.Tensor, written: torch.Tensor, shortlist: Shortlist | None
    ) -> None:
        """Takes from `log_probs`, (images, beams, columns), given each beam's tokens so far."""
        owners = images.repeat_interleave(written.shape[1]).tolist()
        tokens, doubts = zip(*(self._doubts[image] for image in owners), strict=True)
        changes = [(tokens, np.minimum(_PER_DOUBT * (np.concatenate(doubts) - _SLIGHT_DOUBT), _MOST_FOR_DOUBT))]
        if self._avoidances or self._min_words:
            rows = written.flatten(0, 1).tolist()
            texts = self._tokenizer.batch_decode(rows, skip_special_tokens=True) if rows[0] else [""] * len(rows)
            tokens = tuple(map(self._forbidden, owners, texts))
            changes.append((tokens, np.full(sum(map(len, tokens)), _FORBIDDEN)))
        for tokens, losses in changes:
            beams = np.repeat(np.arange(len(tokens)), list(map(len, tokens)))
            add_gains(log_probs, images.cpu().numpy(), beams, np.concatenate(tokens), -losses, shortlist)

    def _forbidden(self, image: int, text: str) -> np.ndarray:
        found = self._avoidances[image].forbidden(text) if self._avoidances else []
        found += [pieces_of(self._tokenizer).ending] if count_words(text) < self._min_words else []
        return np.concatenate([np.empty(0, np.int64), *found])
