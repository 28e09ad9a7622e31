"""Counting a caption's words, and fitting it into fewer of them without leaving it cut off."""

import re

from ..naming.ban import UNSPACED
from ..naming.everyday import everyday_lexicon
from ..naming.things import with_article
from ..retrieval.wording import Wording
from .shortening import OFTEN_LAST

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
