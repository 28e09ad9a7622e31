"""Words that a user has banned: finding them in any case and number, and saying the same without them."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from .phrases import GENDERS, SEXES, TOKEN, Phrase, ends_on_a_verb, phrases_of, renamed, without_gender
from .things import Thing, lexicon
from .words import LINKS, WORD, in_any_number, replaced, without, words_of

_TWICE = re.compile(r"\b[Aa]n? (person|child|animal) and an? \1\b(?!['’])")


def _forms(words: list[str]) -> Iterator[str]:
    for head in {len(words) - 1, words.index("of", 1) - 1 if "of" in words[1:] else len(words) - 1}:
        for form in in_any_number(words[head]):
            yield " ".join(inflected := [*words[:head], form, *words[head + 1 :]])
            if len(words) == 2 and len(words[0]) > 2:  # "hotdog"
                yield "".join(inflected)


class Ban:
    def __init__(self, entries: tuple[str, ...]) -> None:
        self.entries = entries
        self.forms = {form for words in map(words_of, entries) if words for form in _forms(words)}
        self._bans_a_gender = not self.forms.isdisjoint(SEXES)
        self.forms |= {form for noun in self.forms & SEXES.keys() for form in _forms([SEXES[noun]])}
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
        return next((each for each in lexicon().lineage(thing) if not self.is_in(each.name)), None)

    def unavoidable(self) -> "Ban":
        """The entries that nothing can stand in for. A search that shunned "woman" would write "man" instead."""
        return ban_of(tuple(entry for entry in self.entries if not self.stand_in(lexicon().thing(entry))))

    def reworded(self, text: str) -> str:
        """With a broader word for a banned noun, and without a banned adjective. Other banned words stay."""
        while self.forms and (
            change := next(filter(None, (self._without_span(text, *span) for span in self.spans(text))), None)
        ):
            text = change
            if (twice := _TWICE.search(text)) and not self.is_in(both := f"two {lexicon().thing(twice[1]).plural}"):
                text = replaced(text, *twice.span(), both)
        return without_gender(text) if self._bans_a_gender else text

    def _without_span(self, text: str, start: int, end: int) -> str | None:
        if (phrase := _phrase_around(text, start, end)) is None:
            return None
        noun = phrase.head
        if start < noun.start:
            if end >= noun.start:
                return None
            own = next((each for each in lexicon().mentions(text) if (each.start, each.end) == (start, end)), None)
            # In "a woman's face", "a woman cook" and "a cow tied", it does more than describe what follows.
            is_person = own is not None and own.thing.name in GENDERS.keys() - SEXES.values()
            if own and (is_person or text[end] in "'’" or ends_on_a_verb(phrase)) and text[end] != "-":
                noun = own
            else:
                word = next(token for token in TOKEN.finditer(text) if token.end() > start)
                return None if ends_on_a_verb(phrase) else without(text, word.start(), end)
        if (general := self.stand_in(noun.thing)) is None or self.is_in(general.plural):
            return None
        text = renamed(text, noun, general)
        return without_gender(text) if general.general == "person" else text

    def struck_out(self, text: str, is_english: bool = False) -> str:
        """The last resort, as it may break the sentence. In English, a noun takes its whole phrase with it."""
        while span := next(self.spans(text), None):
            if is_english and (phrase := _phrase_around(text, *span)) and span[1] > phrase.head.start:
                before = (text[: phrase.start].split() or [""])[-1]
                if text.startswith(" of ", phrase.end):
                    span = phrase.start, phrase.end + len(" of")
                else:
                    is_alone = before in LINKS and not text.startswith((" and ", ","), phrase.end)
                    span = phrase.start - len(f"{before} ") * is_alone, phrase.end
            text = without(text, *span)
        return text if WORD.search(text) else ""


def _phrase_around(text: str, start: int, end: int) -> Phrase | None:
    return next((each for each in phrases_of(text) if each.start <= start and end <= each.end), None)


@lru_cache(maxsize=8)
def ban_of(entries: tuple[str, ...]) -> Ban:
    return Ban(entries)
