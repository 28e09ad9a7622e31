"""How a store's captions are worded: their n-grams, commonest tokens and endings, in any language."""

import sys
import unicodedata
import zlib
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from ..decoder.votes import Votes
from ..language.phrases import is_english
from ..language.words import COUNTED_WORD, WORDS
from ..records import rank_weights
from .prompt import tokenize_text
from .usage import Split, Usage

_RARELY_LAST, _OFTEN_LAST, _FEW_USES = 0.02, 0.04, 5
_SMALL_STORE = 2000
_TRIED_TEXTS = 200
_MOST_REMEMBERED = 25_000
_FORMS, _REPEATABLE = 4, ("the", "and")


@cache
def _without_punctuation() -> dict[int, None]:
    return {code: None for code in range(0x10000) if unicodedata.category(chr(code)).startswith("P")}


def plain_words(text: str) -> str:
    """Without case and punctuation, and with a space before each word."""
    return "".join(" " + word for word in text.casefold().translate(_without_punctuation()).split())


@lru_cache(maxsize=_MOST_REMEMBERED)
def _distinct_words(text: str, is_spaced: bool) -> tuple[str, ...]:
    words = plain_words(text).split()
    return tuple(dict.fromkeys(map(sys.intern, words if is_spaced else "".join(words))))


def _remembered(known: dict[str, Sequence[int]], texts: list[str], split: Split) -> list[Sequence[int]]:
    """The same captions are near many images. Arrays take a quarter of the memory of lists."""
    unknown = [text for text in dict.fromkeys(texts) if text not in known]
    new = dict(zip(unknown, map(partial(array, "I"), split(unknown)), strict=True)) if unknown else {}
    if len(known) < _MOST_REMEMBERED:
        known.update(new)
    return [new[text] if text in new else known[text] for text in texts]


@dataclass(frozen=True)
class Wording:
    """How a store's captions are worded, in the decoder's tokens. Each table is built on first use."""

    tokenizer: Any
    separator: str
    sample: list[str]
    unit: str = "tokens"  # What `as_words` counts.
    _written: dict[str, Sequence[int]] = field(default_factory=dict, init=False, repr=False, compare=False)
    _words: dict[str, Sequence[int]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def as_written(self, texts: list[str]) -> list[Sequence[int]]:
        """As the decoder would write them after its prompt."""
        return _remembered(self._written, texts, self._write)

    def as_words(self, texts: list[str]) -> list[Sequence[int]]:
        """Without case and punctuation."""
        return _remembered(self._words, texts, self._split)

    def votes(self, nearest: list[list[str]]) -> Votes:
        """For the n-grams of each image's nearest captions."""
        return Votes(list(map(self.as_written, nearest)), self.written.weights)

    def most_voted(self, nearest: list[str], count: int) -> list[tuple[str, float]]:
        """So many of one image's words, with their votes. In a script without spaces, they are characters."""
        votes = defaultdict[str, float](float)
        for text, weight in zip(nearest, rank_weights(len(nearest)).tolist(), strict=True):
            for word in _distinct_words(text, self._is_spaced):
                votes[word] += weight
        return sorted(votes.items(), key=lambda item: -item[1])[:count]

    def _write(self, texts: list[str]) -> list[list[int]]:
        return tokenize_text(self.tokenizer, [self.separator + text for text in texts])

    def _split(self, texts: list[str]) -> list[list[int]]:
        plain = list(map(plain_words, texts))
        if self._counts_words:
            return [[zlib.crc32(word.encode(errors="replace")) for word in text.split()] for text in plain]
        return tokenize_text(self.tokenizer, plain)

    @cached_property
    def _counts_words(self) -> bool:
        """A script without spaces has only its tokens."""
        return self.unit == "words" and self._is_spaced

    @cached_property
    def _is_spaced(self) -> bool:
        return sum(" " in text for text in self.sample) > len(self.sample) / 2

    @cached_property
    def word_forms(self) -> np.ndarray:
        """For each token that opens a word, the tokens of that word in any case and number, padded with -1.

        Short words have none, as they are the ones that a caption may well repeat.
        """
        tokens = sorted(self.written.uses)
        by_stem = defaultdict(list)
        for token, text in zip(tokens, self.tokenizer.batch_decode([[token] for token in tokens]), strict=True):
            if text.startswith(" ") and text[1:].isalpha() and len(stem := text[1:].lower().removesuffix("s")) >= 3:
                by_stem[stem].append(token)
        forms = np.full((len(self.tokenizer), _FORMS), -1, np.int32)
        for stem, alike in by_stem.items():
            if stem not in _REPEATABLE:
                forms[alike, : min(len(alike), _FORMS)] = alike[:_FORMS]
        return forms

    @cached_property
    def full_stop(self) -> int | None:
        """The token that ends most captions, if it is a sign and no word."""
        ((token, _),) = self.written.endings.most_common(1)
        return token if self.tokenizer.decode([token]).strip() in (".", "。", "।") else None

    @cached_property
    def commonest(self) -> list[int]:
        """All tokens that are written, the commonest first."""
        return [token for token, _ in self.written.uses.most_common()]

    @cached_property
    def written(self) -> Usage:
        return Usage(self.sample, self._write, f"written after {self.separator!r} in {self._tokenizers_digest}")

    @cached_property
    def words(self) -> Usage:
        return Usage(self.sample, self._split, "words" if self._counts_words else f"plain {self._tokenizers_digest}")

    @cached_property
    def _tokenizers_digest(self) -> str:
        """By what it does, since two of one name may differ."""
        tried = self.sample[:: len(self.sample) // _TRIED_TEXTS + 1] or [""]
        return f"{len(self.tokenizer)} {zlib.crc32(str(tokenize_text(self.tokenizer, tried)).encode())}"

    @cached_property
    def is_english(self) -> bool:
        """A captioner with no store writes English, as its prompt does."""
        return not self.sample or is_english(self.sample[:200])

    def is_finished(self, text: str) -> bool:
        """Whether it ends as the store's captions do, and not as "a cat on top of a"."""
        (words,) = self.as_words([text])
        return bool(words) and not self._is_never_last(words[-1])

    def usual_ends(self, text: str) -> list[int]:
        """Where any language may be cut: after a word that often ends a caption, and before one that never does."""
        found = list(COUNTED_WORD.finditer(text))
        words = [tokens or [0] for tokens in self.as_words([word[0] for word in found])]
        return [
            word.start() + len(word[0].rstrip(",;:.!?"))
            for word, own, following in zip(found, words, words[1:], strict=False)
            if self._ending_share(own[-1]) >= _OFTEN_LAST and self._is_never_last(following[-1])
        ]

    def _is_never_last(self, token: int) -> bool:
        is_seldom_seen = self.words.uses[token] < 1 / _RARELY_LAST and len(self.sample) < _SMALL_STORE
        return self._ending_share(token) < _RARELY_LAST or (is_seldom_seen and token in self._english_links)

    def _ending_share(self, token: int) -> float:
        """How often a caption ends with this token, of the times that it is used. A rare token is given the benefit."""
        return (self.words.endings[token] + 1) / max(self.words.uses[token], _FEW_USES)

    @cached_property
    def _english_links(self) -> set[int]:
        """A few captions can't show where sentences end."""
        return {tokens[0] for tokens in self.as_words(sorted(WORDS["never_last"])) if len(tokens) == 1}
