"""The noun phrases of an English caption, told apart by the small words and the verbs between them."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from .things import Lexicon, read_things


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TOKEN = re.compile(r"\w+(?:['’./-]\w+)*|[^\w\s#]|#\w*")
_SINGULAR, _OWN = _words("a an one another"), _words("my our")
_DETERMINERS = _SINGULAR | _OWN | _words("the his her its their your some several many two three four five six")
_LINKS = _words(
    "about above across against alone along among and are around as asleep at atop be behind below beneath beside "
    "between but by down during for from full has have here in inside into is it lies near next of off on onto or out "
    "outside over past runs seen sit sits sleeps stand stands that there these this through to together toward towards "
    "under underneath up was were where which while who with within without"
)
# What may differ between two photos of one kind of thing.
_LOOKS = _words(
    "black blue brown dark gray green grey orange pink purple red silver tan white yellow big large little old small "
    "tall tiny young"
)
_FRAMES = _words("close close-up closeup image photo photograph picture piece portrait shot view")
_PEOPLE = _words("boy child children girl guy kid kids lady man men people person player woman women")
_NOT_NAMES = _words("i tv")


class Phrase(NamedTuple):
    start: int
    core: int  # Where it goes on after its article, colour and size.
    end: int
    name: str  # Of the thing, in lower case.
    general: str  # The everyday word for that thing, or its name again.
    is_plural: bool
    is_personal: bool  # Whether it has a proper name, a number, "my" or "our".
    link: str  # The words between it and the phrase before.
    stems: frozenset[str]

    @property
    def kinds(self) -> set[str]:
        return {self.name, self.general}


class Parsed(NamedTuple):
    phrases: tuple[Phrase, ...]
    subject: Phrase | None
    stems: frozenset[str]


@cache
def _lexicon() -> Lexicon:
    return Lexicon(read_things(Path(str(files("ttllcap_hf.language") / "things.txt"))))


@lru_cache(maxsize=4096)
def parse(text: str) -> Parsed:
    phrases: list[Phrase] = []
    for tokens in _chunks(text):
        phrases.append(_phrase(text, tokens, phrases[-1].end if phrases else 0))
    # Neither a trigger word before a comma nor "a photo of" is what a caption is about.
    subjects = (phrase for phrase in phrases if phrase.name not in _FRAMES and not _is_label(text, phrase))
    return Parsed(tuple(phrases), next(subjects, None), _stems(text))


def _stems(text: str) -> frozenset[str]:
    """Of the words that name a thing or an action, cut roughly: "skis", "skier" and "skiing" have one."""
    words = {word for word in _TOKEN.findall(text.lower()) if word[-1].isalnum()}
    telling = words - _DETERMINERS - _LINKS - _LOOKS - _FRAMES
    return frozenset(re.sub(r"(?<=\w{3})(?:['’]s|ing|ers?|ed|e?s|e)$", "", word) for word in telling)


def _is_label(text: str, phrase: Phrase) -> bool:
    following = re.match(r"[,:]\s*(\w+)", text[phrase.end :])
    return phrase.start == 0 and following is not None and following[1].lower() in _DETERMINERS


def _chunks(text: str) -> Iterator[list[re.Match[str]]]:
    named = {at for found in _lexicon().mentions(text) for at in range(found.start, found.end)}
    tokens, chunk = list(_TOKEN.finditer(text)), list[re.Match[str]]()
    for at, token in enumerate(tokens):
        word, before = token[0].lower(), [earlier[0].lower() for earlier in chunk]
        following = tokens[at + 1][0] if at + 1 < len(tokens) else ""
        is_noun = token.start() in named or _is_name(token[0]) and at > 0
        is_link = not _joins(word, before, following) and (
            word in _LINKS or not word[-1].isalnum() or not is_noun and _is_verb(word, before)
        )
        if chunk and (is_link or word in _DETERMINERS and before[-1] not in _DETERMINERS):
            yield chunk
            chunk = []
        if not is_link:
            chunk.append(token)
    if chunk:
        yield chunk


def _joins(word: str, before: list[str], following: str) -> bool:
    """As in "black and white", "a beagle named Pixel" and "our beagle, Pixel"."""
    if not before:
        return False
    if word == "and":
        return before[-1] in _LOOKS and following.lower() in _LOOKS
    return word in ("named", "called", ",") and before[0] in _DETERMINERS and _is_name(following)


def _is_verb(word: str, before: list[str]) -> bool:
    if before and all(earlier in _DETERMINERS | _LOOKS for earlier in before):  # "A smiling girl".
        return False
    is_third_person = bool(before) and before[0] in _SINGULAR and re.search(r"[^su'’]s$", word) is not None
    return is_third_person or len(word) > 4 and word.endswith(("ing", "ed"))


def _is_name(word: str) -> bool:
    return word[:1].isupper() and word.lower() not in _NOT_NAMES | _DETERMINERS | _LINKS


def _phrase(text: str, tokens: list[re.Match[str]], previous_end: int) -> Phrase:
    start, end = tokens[0].start(), tokens[-1].end()
    core = next((token for token in tokens if token[0].lower() not in _DETERMINERS | _LOOKS | {"and"}), tokens[-1])
    mentions = list(_lexicon().mentions(text[start:end]))
    named = {start + at for found in mentions for at in range(found.start, found.end) if not found.thing.name.islower()}
    # A capital tells nothing at a sentence's start, or in the name of a kind, such as "Labrador retriever".
    names = [token for token in tokens if token.start() and token.start() not in named and _is_name(token[0])]
    names += [token for token in tokens if token[0].lower() in _OWN or re.search(r"\d.*\w|\w.*\d", token[0])]
    last = next((token for token in reversed(tokens) if token not in names), tokens[-1])
    name, general, is_plural = last[0].lower(), last[0].lower(), re.search(r"[^su]s$", last[0]) is not None
    if found := next((found for found in mentions if found.start <= last.start() - start < found.end), None):
        name, general, is_plural = found.thing.name.lower(), found.thing.general.lower(), found.is_plural
    link = text[previous_end:start].strip().lower()
    # "Pixel asleep on the porch" starts with a name, since a common word in the singular would have its article.
    is_bare = len(tokens) == 1 and start == 0 and _is_name(tokens[0][0]) and not (mentions or is_plural)
    is_named = is_bare and name not in _PEOPLE | _FRAMES and not text[end:].startswith(" of ")
    is_personal = bool(names) or is_named
    return Phrase(start, core.start(), end, name, general, is_plural, is_personal, link, _stems(text[start:end]))
