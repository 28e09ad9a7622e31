"""The things of the vocabulary, and their names in English text."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

THINGS_FILE = Path(__file__).with_name("things.txt")
_WORD = re.compile(r"[a-z0-9]+(?:['-][a-z0-9]+)*", re.IGNORECASE)
_ARTICLE_AT_END = re.compile(r"\b(an?) $", re.IGNORECASE)
# By the first sound: a vowel that is not said "you" or "one", a silent h, or a letter that is spelled out.
_TAKES_AN = re.compile(
    r"(?i:(?!uni(?!n)|u[lr]y|us[be]|u[ka-]|ut[ei]|ur[iao]|eu|ew|one)[aeiou]|hour|heir)|(?!RAM|SIM|MIDI)[FHLMNRSX][A-Z-]"
)
_AFTER_HEAD = re.compile(
    r"(?i)\s*(?:$|[,.;]|(?:\w+(?:ing|ed)|is|are|has|have|that|which|and|or|with|in|inside|on|at|by|of|for|from|to|near"
    r"|next|under|over|above|behind|beside|against|outside|atop|full|sits?|stands?|lies|lays|rests|hangs|looks)\b)"
)
_MOST_WORDS = 5
_PLURALS = {
    "ox": "oxen", "person": "people", "child": "children", "man": "men", "woman": "women", "gentleman": "gentlemen",
}  # fmt: skip
_PLURAL_ENDINGS = {
    "fish": "fish", "sheep": "sheep", "deer": "deer", "moose": "moose", "bison": "bison", "craft": "craft",
    "trout": "trout", "salmon": "salmon", "mongoose": "mongooses", "goose": "geese", "mouse": "mice", "tooth": "teeth",
    "knife": "knives", "lf": "lves", "leaf": "leaves", "loaf": "loaves", "scarf": "scarves", "ato": "atoes",
    "snowman": "snowmen", "musk ox": "musk oxen", "s": "ses", "x": "xes", "z": "zes", "ch": "ches", "sh": "shes",
}  # fmt: skip


class Thing(NamedTuple):
    name: str
    general: str  # The everyday word for it and its relatives. Each is a thing too.
    takes_article: bool

    @property
    def phrase(self) -> str:
        return f"{_article(self.name)} {self.name}" if self.takes_article else self.name

    @property
    def plural(self) -> str:
        if not self.takes_article:
            return self.name
        if self.name in _PLURALS:
            return _PLURALS[self.name]
        head, of, rest = self.name.partition(" of ")
        if of:
            return self._replace(name=head).plural + of + rest
        for ending, plural in _PLURAL_ENDINGS.items():
            if self.name.endswith(ending):
                return self.name.removesuffix(ending) + plural
        return re.sub(r"(?<=[^aeiou])y$", "ie", self.name) + "s"


class Mention(NamedTuple):
    thing: Thing
    start: int
    end: int
    is_plural: bool
    is_head: bool  # False where it may only qualify the next word, as in "a baseball player".


def _article(word: str) -> str:
    return "an" if _TAKES_AN.match(word) else "a"


def with_article(before: str, after: str) -> str:
    """The two joined, and an "a" or "an" at the end of the first made to suit the second."""
    if article := _ARTICLE_AT_END.search(before):
        before = f"{before[: article.start() + 1]}{_article(after)[1:]} "
    return before + after


def ends_phrase(text: str, end: int) -> bool:
    """Whether what follows shows that the word before `end` does not just qualify the next."""
    return bool(_AFTER_HEAD.match(text, end))


@cache
def read_things(path: Path) -> list[Thing]:
    """Lines of `general word: name, name`. A star marks what takes no article, and a name's first line counts."""
    lines = [re.split("[:,]", line) for line in path.read_text(encoding="utf-8").splitlines()]
    things: dict[str, Thing] = {}
    for general, *names in lines:
        for written in filter(None, map(str.strip, [*names, general])):
            name = written.lstrip("*")
            things.setdefault(name.lower(), Thing(name, general.lstrip("*"), name == written))
    return list(things.values())


class Lexicon:
    def __init__(self, things: Collection[Thing]) -> None:
        self._forms = {thing.plural.lower(): (thing, True) for thing in things}
        self._forms |= {thing.name.lower(): (thing, False) for thing in things}
        self._longest: dict[str, int] = {}  # In words, of the names that begin with each word.
        for words in filter(None, map(_WORD.findall, self._forms)):
            self._longest[words[0]] = max(self._longest.get(words[0], 0), min(len(words), _MOST_WORDS))

    def mentions(self, text: str) -> Iterator[Mention]:
        """From left to right, and the longest name at each place: "hot dog" mentions no dog."""
        words, at = list(_WORD.finditer(text)), 0
        while at < len(words):
            longest = self._longest.get(words[at][0].lower(), 0)
            for last in reversed(range(at, min(at + longest, len(words)))):
                start, end = words[at].start(), words[last].end()
                if found := self._forms.get(text[start:end].lower()):
                    yield Mention(found[0], start, end, found[1], ends_phrase(text, end))
                    at = last
                    break
            at += 1


def renamed(text: str, mention: Mention, thing: Thing) -> str:
    """`text` with `thing` in the place of `mention`, in its number and with the right article."""
    before, name = text[: mention.start], thing.plural if mention.is_plural else thing.name
    if article := _ARTICLE_AT_END.search(before):
        before, name = before[: article.start()], thing.phrase
    result = before + name + text[mention.end :]
    return result[0].upper() + result[1:] if text[0].isupper() else result


def without_wrong_article(text: str, thing: Thing) -> str:
    """A decoder cannot know which rare names take none: "a tights"."""
    if thing.takes_article:
        return text
    mended = re.sub(rf"(?i)\ban? (?={re.escape(thing.name)}\b{_AFTER_HEAD.pattern.removeprefix('(?i)')})", "", text)
    return mended[0].upper() + mended[1:] if text[:1].isupper() else mended
