"""Words that a user has banned: finding them in any case and number, and saying the same without them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from .everyday import ever_broader, everyday_lexicon
from .things import Mention, Thing, ends_phrase, renamed, with_article
from .words import WORD, in_any_number, words_of

_OPENS_OBJECT = re.compile(r"(?i) (?:an?|the|his|her|its|their|some|two|up|down|through|across)\b")
_BEFORE_A_VERB = re.compile(r"(?i)an? \w+ \w*[^s\W]s\b")


def _forms(words: list[str]) -> Iterator[str]:
    for head in {len(words) - 1, words.index("of", 1) - 1 if "of" in words[1:] else len(words) - 1}:
        for form in in_any_number(words[head]):
            yield " ".join(inflected := [*words[:head], form, *words[head + 1 :]])
            if len(words) == 2 and len(words[0]) > 2:  # "hotdog"
                yield "".join(inflected)


class Ban:
    def __init__(self, entries: tuple[str, ...]) -> None:
        self.forms = {form for words in map(words_of, entries) if words for form in _forms(words)}
        self.most_words = max((form.count(" ") + 1 for form in self.forms), default=0)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """From left to right, and the longest at each place."""
        found = list(WORD.finditer(text)) if self.forms else []
        words, at = [unicodedata.normalize("NFKC", word[0]).casefold() for word in found], 0
        while at < len(words):
            for end in range(min(at + self.most_words, len(words)), at, -1):
                if " ".join(words[at:end]) in self.forms:
                    yield found[at].start(), found[end - 1].end()
                    at = end - 1
                    break
            at += 1

    def is_in(self, text: str) -> bool:
        return any(self.spans(text))

    def stand_in(self, thing: Thing) -> Thing | None:
        """The thing itself, or else the nearest broader word that is allowed."""
        return next((each for each in ever_broader(thing) if not self.is_in(each.name)), None)

    def reworded(self, text: str) -> str:
        """With a general word for a banned name, and without a banned adjective. Other banned words stay."""
        for start, end in reversed(list(self.spans(text))):
            mention = next((at for at in everyday_lexicon().mentions(text) if at.end > start), None)
            if mention and mention.start <= start and end <= mention.end and _is_noun(text, mention):
                if general := self.stand_in(mention.thing):
                    text = renamed(text, mention, general)
            elif _only_describes(text, start, end):
                text = _without(text, start, end)
        return text

    def struck_out(self, text: str) -> str:
        """The last resort, as it may break the sentence."""
        while span := next(self.spans(text), None):
            text = _without(text, *span)
        return text if WORD.search(text) else ""


def _is_noun(text: str, mention: Mention) -> bool:
    return mention.is_head or mention.is_plural or not _only_describes(text, mention.start, mention.end)


def _only_describes(text: str, start: int, end: int) -> bool:
    """As "red" does in "a red bus", and as no word does in "a dog runs" or "riding a horse"."""
    is_followed = text[end : end + 1] == " " and not ends_phrase(text, end) and not _OPENS_OBJECT.match(text, end)
    is_subject = _BEFORE_A_VERB.match(text, text.rfind(" ", 0, max(start - 1, 0)) + 1)
    return is_followed and not is_subject and not text[:start].endswith(("-", " and "))


def _without(text: str, start: int, end: int) -> str:
    before, after = text[:start], re.sub(r"^(?:['’]s\b|-)?\s*", "", text[end:])
    result = with_article(before, after) if WORD.match(after) else (before.rstrip() + after).lstrip(",;: ")
    return result[:1].upper() + result[1:] if text[0].isupper() else result


@lru_cache(maxsize=8)
def ban_of(entries: tuple[str, ...]) -> Ban:
    return Ban(entries)
