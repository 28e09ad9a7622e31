"""Fitting captions to the user's limits. This works on any text, whether a decoder wrote it or not."""

import re
from collections.abc import Callable

from ..language.ban import ban_of
from ..language.phrases import phrases_of, whole_ends
from ..language.words import COUNTED_WORD, WORDS, capitalized, count_words, replaced
from ..records import Candidate
from ..settings import Settings
from .wording import Wording

_SIGNS = ",;:.!? ，、。"
_STOP = re.compile(r" ?[.!?。।]$")


def shape(texts: list[str], settings: Settings, wording: Wording, most_tokens: int | None = None) -> list[Candidate]:
    """Without the words of `ban`, and within `max_words` and `most_tokens`."""

    def fits(text: str) -> bool:
        has_room = most_tokens is None or len(wording.as_written([text])[0]) <= most_tokens
        return has_room and count_words(text) <= (settings.max_words or len(text))

    return [_fitted(text, fits, settings, wording) for text in texts]


def _fitted(text: str, fits: Callable[[str], bool], settings: Settings, wording: Wording) -> Candidate:
    ban, is_whole = ban_of(settings.banned), True
    text = ban.reworded(text)
    if span := next(ban.spans(text), None):
        most = max(count_words(text[: span[0]]), 1)
        start, is_whole = _shortened(text, lambda part: count_words(part) <= most, wording)
        is_whole &= not ban.is_in(start)
        text = start if is_whole else ban.struck_out(text, wording.is_english)
    if not fits(text) or (settings.limits_words and not wording.is_finished(text)):
        text, is_still_whole = _shortened(text, fits, wording)
        is_whole &= is_still_whole and not ban.is_in(text)  # Leaving words out may bring a phrase together.
        text = ban.struck_out(text, wording.is_english)
    return Candidate(text, is_flawed=not is_whole, is_short=count_words(text) < settings.least_words)


def _shortened(text: str, fits: Callable[[str], bool], wording: Wording) -> tuple[str, bool]:
    """Its longest beginning that fits and reads as whole, and whether there was one."""
    stop = "".join(_STOP.findall(text))
    ends = whole_ends(text) if wording.is_english else wording.usual_ends(text)
    if whole := next(filter(fits, (text[:end] + ending for end in reversed(ends) for ending in (stop, ""))), None):
        return whole, True
    if not (wording.is_english and ends):
        return _cut_off(text, fits), False
    first, *others = (phrase for phrase in phrases_of(text) if phrase.end <= ends[0])
    if others and first.head.thing.name in WORDS["pictures"]:  # "A photo of a dog" can do without its opening.
        return _shortened(_from(text, others[0].start), fits, wording)
    # Even the first phrase is too long. Its noun comes last: "A large red bus" gives "A red bus", and then "Bus".
    text, last = text[: ends[0]] + stop, (others or [first])[-1]
    starts = [word.start() for word in COUNTED_WORD.finditer(text, last.start) if word[0] != "and"]
    keeps_article = [_from(replaced(text, starts[1], start, ""), 0) for start in starts[2:]] if not others else []
    versions = [*keeps_article, *(_from(text, start) for start in starts[:1] + starts[-1:])]
    return next(filter(fits, versions), None) or _cut_off(versions[-1], fits), False


def _from(text: str, start: int) -> str:
    return capitalized(text[start:]) if text[0].isupper() else text[start:]


def _cut_off(text: str, fits: Callable[[str], bool]) -> str:
    """After the last word that fits, or else after the last letter."""
    ends = [*range(len(text.partition(" ")[0])), *(word.end() for word in COUNTED_WORD.finditer(text))]
    return next(filter(fits, (text[:end].rstrip(_SIGNS) for end in reversed(ends))), "")
