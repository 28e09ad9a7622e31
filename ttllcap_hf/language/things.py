"""The names of things and of people, what each is a kind of, and where a text mentions them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .words import WORDS, lists, plural_of, with_article

THINGS_FILE = Path(__file__).with_name("things.txt")
PEOPLE = lists("people")
BROADEST = ("animal", "food", "vehicle")  # Too broad for a tag, or to say what a name is a kind of.
_NAME_WORD = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+|'(?!s\b)[a-z0-9]+)*", re.IGNORECASE)
_MOST_WORDS = 5


class Thing(NamedTuple):
    name: str
    general: str  # The everyday word for it and its relatives. Each is a thing too.
    takes_article: bool = True

    @property
    def phrase(self) -> str:
        return with_article(self.name) if self.takes_article else self.name

    @property
    def plural(self) -> str:
        return plural_of(self.name) if self.takes_article else self.name


class Mention(NamedTuple):
    thing: Thing
    start: int
    end: int
    is_plural: bool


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
    """The vocabulary's things, with the people and the other words of english.toml."""

    def __init__(self, things: Sequence[Thing]) -> None:
        known = {thing.name.lower(): thing for thing in things}
        known |= {name: Thing(name, "person") for names in PEOPLE.values() for name in names}
        broader, same = lists("broader"), lists("same")
        known = {name: Thing(name, name, name != "food") for name in [*broader, *same]} | known
        self._broader = {name: broad for broad, names in broader.items() for name in names}
        self._broader |= dict.fromkeys([*PEOPLE["boys"], *PEOPLE["girls"], *PEOPLE["children"][1:]], "child")
        self._forms = {name: (thing, False) for name, thing in known.items()}
        plurals = ((thing.plural.lower(), thing) for thing in known.values())
        self._forms |= {plural: (thing, True) for plural, thing in plurals if plural != thing.name.lower()}
        for name, others in same.items():
            self._forms |= {plural_of(other): (known[name], True) for other in others}
            self._forms |= dict.fromkeys(others, (known[name], False))
        self._lineages: dict[str, list[Thing]] = {}
        self._longest: dict[str, int] = {}  # In words, of the names that begin with each word.
        for words in filter(None, map(_NAME_WORD.findall, self._forms)):
            self._longest[words[0]] = max(self._longest.get(words[0], 0), min(len(words), _MOST_WORDS))

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._forms

    def thing(self, name: str) -> Thing:
        """A word that it lacks is a thing of its own."""
        found = self._forms.get(name.lower())
        return found[0] if found else Thing(name, name)

    def lineage(self, thing: Thing) -> list[Thing]:
        """It, and ever broader words for it: a beagle, a dog, an animal."""
        if line := self._lineages.get(thing.name):
            return line
        line = [self.thing(thing.name)]
        while (broader := self.thing(self._broader.get(line[-1].name, line[-1].general))) not in line:
            line.append(broader)
        if thing.name in self:
            self._lineages[thing.name] = line
        return line

    def mentions(self, text: str) -> Iterator[Mention]:
        """From left to right, and the longest name at each place: "hot dog" mentions no dog."""
        words, at = list(_NAME_WORD.finditer(text)), 0
        while at < len(words):
            longest = self._longest.get(words[at][0].lower(), 0)
            for last in reversed(range(at, min(at + longest, len(words)))):
                start, end = words[at].start(), words[last].end()
                if found := self._forms.get(text[start:end].lower()):
                    yield Mention(found[0], start, end, found[1])
                    at = last
                    break
            at += 1


def lexicon() -> Lexicon:
    return _lexicon_of(THINGS_FILE)


@cache
def _lexicon_of(path: Path) -> Lexicon:
    return Lexicon(read_things(path))


def is_place(thing: Thing) -> bool:
    return thing.name in WORDS["places"] or thing.general in WORDS["places"]
