"""The noun phrases of an English caption, the words in it that claim something, and rewording them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from .things import PEOPLE, Lexicon, Mention, Thing, is_place, lexicon
from .words import DETERMINERS, LINKS, LOOKS, WORDS, capitalized, replaced, singular_of, without, words_of

Kind = Literal["thing", "person", "setting", "action", "colour", "detail"]
NOUN_KINDS = ("thing", "person", "setting")
SEXES = {"man": "male", "woman": "female"}  # The adjectives, which are nouns too.
TOKEN = re.compile(r"\w+(?:['’./-]\w+)*|[^\w\s#]|#\w*")
_BEFORE_A_NOUN = DETERMINERS | LOOKS | {"and"}
_NO_CLAIM = WORDS["pictures"] | WORDS["amounts"] | WORDS["parts"] | WORDS["adjectives"] | DETERMINERS
_NO_CLAIM -= set(SEXES.values())
_NO_DETAIL = DETERMINERS | LINKS | WORDS["sizes"] | WORDS["amounts"] | WORDS["pictures"] | {"named", "called"}
_NO_NAME = DETERMINERS | LINKS | {"i", "tv"}
_LONGEST_PHRASE = 12  # In words, beyond which a phrase is not looked back on.
_REMEMBERED = 2000  # Each stage reads the same candidates.
Token = re.Match[str]
GENDERS = dict.fromkeys(PEOPLE["men"] + PEOPLE["boys"], "male") | dict.fromkeys(
    PEOPLE["women"] + PEOPLE["girls"], "female"
)
PERSON, CHILD = Thing("person", "person"), Thing("child", "person")
_GROUPS = ("audience", "crowd", "family", "team")
_ARTICLE = re.compile(r"(?i)an?(?= )")
_SINGULAR_OPENING = re.compile(r"(?i)(?:an?(?! few| couple)|one|another|each|every|the|this|his|her|its) ")
_GOES_ON = re.compile(r"(?: up)? of\b| (?:capped|covered|filled|lined|shaped) (?!(?:by|in|like|up|with)\b)\w")
_OPENS_MORE = re.compile(r"\b(?:as|between|when|where|while)$")
_ONE_PIECE = re.compile(r"(?i)\b(?:bite|piece|slice) of $")
_MALE_PRONOUNS = ("he", "him", "himself", "his")
_NEUTRAL_PRONOUNS = {"him": "them", "hers": "theirs", "himself": "themselves", "herself": "themselves"}
_PRONOUN = re.compile(r"(?i)\b(?:he|him|himself|his|she|her|hers|herself)\b(?= ?(\w*))")
_IDENTITY = re.compile(rf"(?i)\b(?:{'|'.join(sorted(WORDS['identity'], key=len, reverse=True))})(?= )")


class Phrase(NamedTuple):
    start: int
    core: int  # Where it goes on after its article, colour and size.
    end: int
    head: Mention  # Its last noun, which the others only describe.
    link: str  # The words between it and the phrase before, in lower case.


class Term(NamedTuple):
    """Some words that a photo can bear out or not."""

    kind: Kind
    name: str  # The same for all its forms and synonyms.
    start: int
    end: int
    phrase: int = 0  # Where its noun phrase starts.
    is_plural: bool = False
    is_head: bool = False


def phrases_of(text: str) -> tuple[Phrase, ...]:
    return _parse(text, lexicon())[0]


def terms_of(text: str) -> tuple[Term, ...]:
    return _parse(text, lexicon())[1]


def whole_ends(text: str) -> list[int]:
    """Where it can be cut and stay whole: after a noun phrase, but not in "on top | of" or "while a man | cooks"."""
    nouns = (phrase for phrase in phrases_of(text) if _is_noun(phrase.head.thing.name))
    return [
        end
        for _, _, end, _, link in nouns
        if not (_GOES_ON.match(text, end) or (_OPENS_MORE.search(link) and text[end:].strip(". ")))
    ]


def _is_noun(head: str) -> bool:
    """A phrase may also end on an adjective, or on an adverb, as in "a freshly | baked pie"."""
    is_adverb = head.endswith("ly") and head not in lexicon()
    return head == "orange" or not (head in _BEFORE_A_NOUN or is_adverb)


def renamed(text: str, place: Term | Mention, thing: Thing) -> str:
    """`text` with `thing` in that place, in its number and with the right article."""
    phrase = next(each for each in phrases_of(text) if each.start <= place.start < each.end)
    start, word = place.start, text[place.start : place.end].lower()
    old = lexicon().thing(word)
    is_many = not _SINGULAR_OPENING.match(text, phrase.start)  # "Several sheep" or "a herd of sheep".
    is_plural = place.is_plural or (old.takes_article and old.plural == word and is_many)
    if is_many and not is_plural and (word in WORDS["mass_nouns"] or not old.takes_article):
        # "A box of snacks" for popcorn, but "a bowl of soup". In the first phrase, a verb has its number already.
        is_mass = thing.name.split()[-1] in WORDS["mass_nouns"] or _ONE_PIECE.search(text, 0, phrase.start)
        is_plural = not is_mass and (word.endswith("s") or phrase.start > 0)
    words = thing.plural if is_plural else thing.name
    if thing == PERSON:  # Not "a street person" for "a street vendor", nor "a person" for "a crowd".
        is_role = old.name in PEOPLE["others"] and "'" not in text[phrase.start : start]
        start = min(phrase.core, start) if is_role else start
        words = "a person" if word == "someone" else "group" if word in _GROUPS else words
    text = replaced(text, start, place.end, words)
    return text if thing.takes_article else _without_article(text, phrase)


def _without_article(text: str, phrase: Phrase) -> str:
    return replaced(text, *article.span(), "") if (article := _ARTICLE.match(text, phrase.start)) else text


def in_one_number(text: str) -> str:
    """Turns "a mannequins" into "mannequins"."""
    for phrase in reversed(phrases_of(text)):
        words = text[phrase.start : phrase.head.start].lower().split()
        if phrase.head.is_plural and phrase.head.thing.name in lexicon() and LOOKS.issuperset(words[1:]):
            text = _without_article(text, phrase)
    return text


def ends_on_a_verb(phrase: Phrase) -> bool:
    """Whether a verb may have been taken for its noun, as in "a cow tied". The words before it can't go then."""
    name = phrase.head.thing.name
    return name not in lexicon() and (name.endswith(("ed", "dden")) or (name.endswith("ing") and phrase.link != "with"))


def is_english(texts: list[str]) -> bool:
    """Whether over a third of their words are known here. In English captions, two thirds are."""
    words = [word for text in texts for word in words_of(text)]
    return 3 * sum(word in _BEFORE_A_NOUN or word in LINKS or word in lexicon() for word in words) > len(words)


@lru_cache(maxsize=_REMEMBERED)
def _parse(text: str, known: Lexicon) -> tuple[tuple[Phrase, ...], tuple[Term, ...]]:
    mentions, phrases, terms = list(known.mentions(text)), list[Phrase](), list[Term]()
    for tokens, is_verb in _chunks(text, mentions):
        start, end, last = tokens[0].start(), tokens[-1].end(), tokens[-1][0].lower()
        if is_verb:
            terms += [] if last in WORDS["idle_verbs"] else [Term("action", _stem(last), start, end)]
            continue
        nouns = [found for found in mentions if start <= found.start and found.end <= end]
        if not nouns or nouns[-1].end < end:
            nouns.append(Mention(Thing(name := singular_of(last), name), tokens[-1].start(), end, name != last))
        core = next((token for token in tokens if token[0].lower() not in _BEFORE_A_NOUN), tokens[-1])
        link = text[phrases[-1].end if phrases else 0 : start].strip().lower()
        phrases.append(Phrase(start, core.start(), end, nouns[-1], link))
        terms += _terms(tokens, nouns)
    return tuple(phrases), tuple(terms)


def _terms(tokens: list[Token], nouns: list[Mention]) -> Iterator[Term]:
    for token in tokens:
        word, is_last = token[0].lower(), token is tokens[-1]
        if word not in WORDS["colours"] and (is_last or word in _NO_DETAIL):
            continue
        start, end = token.span()
        around = [noun for noun in nouns if noun.start <= start < noun.end]
        in_name = any(noun.end > end or is_last for noun in around)
        if word in WORDS["colours"] and not (in_name and (not is_last or word == "orange")):
            yield Term("colour", word.replace("grey", "gray"), start, end, tokens[0].start())
        elif not (is_last or word in _NO_DETAIL or around) and word.isalpha():
            yield Term("detail", word, start, end, tokens[0].start())  # "sliced", "outdoor"
    for noun in nouns:
        name, is_head = noun.thing.name, noun is nouns[-1]
        if name in _NO_CLAIM or (name in WORDS["colours"] and not (is_head and name == "orange")):
            continue
        later = {other.thing.general for other in nouns if other.start > noun.start}
        gives_gender = name in SEXES.values() and "person" in later  # "a male surfer"
        if noun.thing.general == "person" and not (is_head or gives_gender):  # "a passenger train", "a baby elephant"
            continue
        kind: Kind = "person" if noun.thing.general == "person" else "setting" if is_place(noun.thing) else "thing"
        yield Term(kind, name, noun.start, noun.end, tokens[0].start(), noun.is_plural, is_head)


def _chunks(text: str, mentions: list[Mention]) -> Iterator[tuple[list[Token], bool]]:
    """The tokens of each noun phrase and of each verb, and which of the two it is."""
    long_names = {at for _, start, end, _ in mentions if " " in text[start:end] for at in range(start, end)}
    names, tokens = {found.start for found in mentions}, list(TOKEN.finditer(text))
    plurals = {found.end for found in mentions if found.is_plural}
    words, first = [token[0].lower() for token in tokens] + [""], 0
    for at, token in enumerate(tokens):
        word, before = words[at], words[max(first, at - _LONGEST_PHRASE) : at]
        if token.start() in long_names or (before and _joins(word, before, text[token.end() : token.end() + 20])):
            continue
        is_link = word in LINKS or not word[-1].isalnum()
        is_noun = token.start() in names or (at > 0 and token[0].istitle())
        # "to eat" and "two men fly", but "a fruit fly".
        is_plain = word in WORDS["verbs"] and (words[at - 1] == "to" or token.start() - 1 in plurals)
        is_verb = not is_link and (is_plain or _is_verb(word, before, words[at + 1], is_noun))
        if is_link or is_verb or (before and word in DETERMINERS and before[-1] not in DETERMINERS):
            if before:
                yield tokens[first:at], False
            if is_verb:
                yield [token], True
            first = at + (is_link or is_verb)
    if tokens[first:]:
        yield tokens[first:], False


def _joins(word: str, before: list[str], rest: str) -> bool:
    """As in "black and white", "a beagle named Pixel" and "our beagle, Pixel"."""
    if word not in ("and", ",", "named", "called") or not (following := TOKEN.search(rest)):
        return False
    if before[-1] in LOOKS and following[0].lower() in LOOKS:
        return True
    return word != "and" and before[0] in DETERMINERS and is_name(following[0])


def _is_verb(word: str, before: list[str], following: str, is_noun: bool) -> bool:
    # "A smiling girl", but "a female rides".
    lacks_a_noun = before and _BEFORE_A_NOUN.issuperset(before) and before[-1] not in SEXES.values()
    if word in _BEFORE_A_NOUN or lacks_a_noun:
        return False
    stem = singular_of(word)
    if before and before[0] in WORDS["singular_determiners"] and stem != word:  # "A dog runs", but "a tennis net".
        return not is_noun or stem in WORDS["verbs"] or following in DETERMINERS
    if stem in WORDS["verbs"] and before:
        return not is_noun or following in DETERMINERS
    is_inflected = len(word) > 4 and word.endswith(("ing", "ed"))
    return word in WORDS["participles"] or (is_inflected and (not is_noun or following in DETERMINERS))


@lru_cache(maxsize=_REMEMBERED)
def _stem(verb: str) -> str:
    """Cut roughly: "rides", "riding" and "ride" have one."""
    return re.sub(r"(\w)\1$", r"\1", re.sub(r"(?<=\w{2})(?:ing|ed|e)$", "", singular_of(verb)))


def is_name(word: str) -> bool:
    return word[:1].isupper() and word.lower() not in _NO_NAME


def without_gender(text: str) -> str:
    """With neutral words for the pronouns of a gender that none of its people has."""
    people = {found.thing for found in lexicon().mentions(text) if found.thing.general == "person"}
    if text.lower().startswith(("he ", "she ")):
        people.add(PERSON)
    genders = {GENDERS.get(person.name) for person in people}
    are_children = all(CHILD in lexicon().lineage(person) for person in people)
    for found in reversed(list(_PRONOUN.finditer(text)) if people else []):
        pronoun, following = found[0].lower(), found[1]
        if ("male" if pronoun in _MALE_PRONOUNS else "female") in genders:
            continue
        if pronoun in ("he", "she"):  # "They" would need other verbs.
            words = "the child" if are_children else "the person"
        elif pronoun == "her" and (not following or following in LINKS | DETERMINERS):
            words = "them"
        else:
            words = _NEUTRAL_PRONOUNS.get(pronoun, "their")
        text = replaced(text, *found.span(), capitalized(words) if found[0].istitle() else words)
    return text


def without_identity(text: str) -> str:
    """Turns "an Asian woman" into "a woman", and "a monk" into "a person"."""
    for phrase in reversed(phrases_of(text)):
        if phrase.head.thing.general != "person":
            continue
        if phrase.head.thing.name in PEOPLE["faiths"]:
            text = renamed(text, phrase.head, PERSON)
        for found in reversed(list(_IDENTITY.finditer(text, phrase.start, phrase.head.start))):
            text = without(text, *found.span())
    return text
