"""Giving a caption the shape that the user asked for. This works on any text, whether a decoder wrote it or not."""

import re
from typing import NamedTuple

from ..language.ban import ban_of
from ..language.everyday import everyday_lexicon
from ..language.things import with_article, without_wrong_article
from ..language.words import UNSPACED
from ..records import Candidate
from ..settings import Settings
from .decode import Drafts
from .evidence import Evidence
from .wording import Wording


def shape(drafts: Drafts, evidence: Evidence) -> list[list[Candidate]]:
    """Each draft within every limit."""
    settings, wording, shaped = evidence.settings, evidence.wording, []
    for texts, photo in zip(drafts.texts, evidence.photos, strict=True):
        texts = [without_wrong_article(text, photo.subject) if photo.subject else text for text in texts]
        texts = texts if drafts.most_tokens is None else within_tokens(texts, drafts.most_tokens, wording)
        fits = (fitted(text, settings, wording) if settings.has_rules else (text, False) for text in texts)
        shaped.append([Candidate(text, is_flawed=is_flawed) for text, is_flawed in fits])
    return shaped


class Fitted(NamedTuple):
    text: str
    is_flawed: bool  # It is too short, or may no longer be a good sentence, so any other candidate is better.


def fitted(text: str, settings: Settings, wording: Wording) -> Fitted:
    """Without the words of `ban`, and within `max_words`."""
    ban, is_sound = ban_of(settings.banned), True
    if ban.is_in(text):
        text = ban.reworded(text)
    if span := next(ban.spans(text), None):
        start, is_whole = in_words(text, max(count_words(text[: span[0]]), 1), wording)
        is_sound = is_whole and not ban.is_in(start)
        text = start if is_sound else ban.struck_out(text)
    if settings.limits_words:
        text, is_whole = in_words(text, settings.max_words or len(text), wording)
        is_sound &= is_whole and count_words(text) >= settings.min_words
        if ban.is_in(text):  # Leaving words out has brought a phrase together.
            text, is_sound = ban.struck_out(text), False
    return Fitted(text, not is_sound)


_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}][^\s{UNSPACED}]*")
_ARTICLES = ("a", "an", "the")
_NEED_WHAT_IS_BEFORE = (*_ARTICLES, "of", "its", "his", "her", "their", "some")  # "on top | of", "riding | a"
_LEAD_IN = re.compile(r"(?i)(?:\S+ ){1,5}?(?:photo|photograph|picture|image|view|shot|close[- ]?up) of ")
_SIGNS = ",;:.!? ，、。"
_STOP = re.compile(r" ?[.!?。।]$")


def count_words(text: str) -> int:
    """As a word processor does: "black-and-white" is one, and so is each character of a script without spaces."""
    return len(_WORD.findall(text))


def in_words(text: str, most: int, wording: Wording) -> tuple[str, bool]:
    """Its longest beginning of at most so many words that reads as whole, and whether there was one."""
    found = list(_WORD.finditer(text))
    words = [word[0].rstrip(_SIGNS).lower() for word in found]
    units = [tokens or [0] for tokens in wording.as_words(words)]
    # A noun ends a phrase even if it seldom ends a caption, as "man" does.
    noun_ends = {mention.end for mention in everyday_lexicon().mentions(text) if mention.is_head}
    is_noun = [word.start() + len(word[0].rstrip(_SIGNS)) in noun_ends for word in found]
    goes_on = [not noun and wording.is_never_last(tokens[-1]) for noun, tokens in zip(is_noun, units, strict=True)]
    if not found or (len(found) <= most and not goes_on[-1]):
        return text, bool(found)

    def is_whole(count: int) -> bool:
        if count == len(words) or found[count - 1][0][-1] in ".!?。":
            return not goes_on[count - 1]
        if words[count] in _NEED_WHAT_IS_BEFORE:
            return False
        if is_noun[count - 1]:
            return True
        if wording.ending_share(units[count - 1][-1]) < OFTEN_LAST:
            return False
        if words[count] in ("and", "or"):  # Not "a black | and white cat".
            return words[max(count - 2, 0)] not in _ARTICLES or any(goes_on[count + 1 : count + 2])
        return goes_on[count]

    stop = "".join(_STOP.findall(text))
    ends = [count for count in range(1, len(words) + 1) if is_whole(count)] or [len(words)]
    if ends[0] <= most:
        count = max(count for count in ends if count <= most)
        return text[: found[count - 1].end()].rstrip(_SIGNS) + stop, is_whole(count)
    if lead_in := _LEAD_IN.match(text):
        return in_words(_in_case_of(text, text[lead_in.end() :]), most, wording)
    # Even the first phrase is too long. Its noun comes last: "A large red bus" gives "A red bus".
    keeps_article = most > 1 and words[0] in _ARTICLES
    first = ends[0] - most + keeps_article
    first = max([first, *(at + 1 for at in range(first, ends[0] - 1) if words[at] in (*_NEED_WHAT_IS_BEFORE, "and"))])
    phrase = text[found[first].start() : found[ends[0] - 1].end()].rstrip(_SIGNS) + stop
    if keeps_article and "of" not in words[:first]:
        return with_article(text[: found[1].start()], phrase), False
    return _in_case_of(text, phrase), False


def _in_case_of(text: str, part: str) -> str:
    return part[:1].upper() + part[1:] if text[0].isupper() else part


OFTEN_LAST = 0.04


def within_tokens(texts: list[str], limit: int, wording: Wording) -> list[str]:
    """Those that are too long are shortened."""
    lengths = dict(zip(texts, map(len, wording.as_written(texts)), strict=True))
    short = {text: shortened(text, limit, wording) for text, length in lengths.items() if length > limit}
    for text, tokens in zip(short, wording.as_written(list(short.values())), strict=True):
        short[text] = wording.tokenizer.decode(tokens[:limit]).strip()  # Even its first word may be too long.
    return [short.get(text, text) for text in texts]


def shortened(text: str, limit: int, wording: Wording) -> str:
    """Its longest beginning that fits and reads as whole, by where the store's captions end and where they go on."""
    if len(wording.as_written([text])[0]) <= limit:
        return text
    stop, spaces = "." if text.endswith(".") else "", [space.start() for space in re.finditer(" ", text)]
    if not spaces:  # A script without spaces.
        return wording.tokenizer.decode(wording.as_written([text])[0][:limit]).strip().rstrip("\ufffd")
    starts = [text[:at].rstrip(",;:. ") for at in (*spaces, len(text))]
    rests = wording.as_words([text[at:] for at in (*spaces, len(text))])
    articles = wording.as_words(["a", "an", "the"])
    merits = {starts[0]: (False, 0.0)}
    cuts = zip(starts, wording.as_written(starts), wording.as_words(starts), rests, strict=True)
    for start, written, words, rest in cuts:
        if words and len(written) <= limit and rest[:1] not in articles:  # Before one stands a verb or a preposition.
            share, opens_phrase = wording.ending_share(words[-1]), not rest or wording.is_never_last(rest[0])
            is_whole = opens_phrase and share >= OFTEN_LAST
            merits[start] = (is_whole, len(words) if is_whole else share * (1 + 9 * opens_phrase))
    best = max(merits, key=merits.__getitem__)
    return best + stop if len(wording.as_written([best + stop])[0]) <= limit else best
