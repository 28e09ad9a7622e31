"""The names in a corrected caption: whether one may be a person's, and putting them into another caption."""

import re
from collections.abc import Iterator

from .phrases import LOOKS, TOKEN, Phrase, is_name, phrases_of, renamed, terms_of
from .things import Thing, is_place, lexicon
from .words import DETERMINERS, LINKS, WORDS, singular_of, words_of

_OWN = {"my", "our"}
_PLAIN = (DETERMINERS | LINKS | LOOKS | WORDS["pictures"] | WORDS["amounts"] | WORDS["parts"]) - _OWN


def may_name_a_person(original: str, corrected: str, shows_person: bool = False) -> bool:
    """True in any doubt. A name is safe only where it is plainly that of an animal or a thing."""
    if not WORDS["relatives"].isdisjoint(map(singular_of, words_of(corrected))):
        return True
    phrases = phrases_of(corrected)
    actions = {term.start for term in terms_of(corrected) if term.kind == "action"}
    for start in actions:  # "Alfred" and "Irving" end as verbs do.
        before = "".join(words_of(corrected[:start])[-1:])
        if corrected[start].isupper() or before in (WORDS["prepositions"] - {"to", "while"}) | {"", "of"}:
            return True
    if mentions_a_person(corrected) or mentions_a_person(original):
        words = [token for token in TOKEN.finditer(corrected) if token[0][-1].isalnum()]
        is_plain = all(_is_known(word[0]) or (word.start() in actions and word[0].endswith("ing")) for word in words)
        return not (is_plain and all(_is_common(corrected, each) for each in phrases))
    if re.search(r"\w['’]s\b|s['’] ", corrected):
        return True
    pets = {new for old, new in _pairs(original, corrected) if old and _is_animal(old) and not shows_person}
    return not all(
        _is_common(corrected, each)
        or _names_a_thing(corrected, each)
        or (each in pets and corrected[each.start : each.end].isalpha() and is_name(corrected[each.start]))
        for each in phrases
    )


def mentions_a_person(text: str) -> bool:
    return any(term.kind == "person" for term in terms_of(text)) or not WORDS["pronouns"].isdisjoint(words_of(text))


def reworded(caption: str, original: str, corrected: str, is_same_scene: bool = False) -> str:
    """`caption` with the names that turned `original` into `corrected`, and with its own scene.

    A changed colour, count or action belongs to one photo. A caption of the same scene is about the same thing,
    whatever it calls that.
    """
    is_in_place = _links(original) == _links(corrected)
    for old, new in _pairs(original, corrected):
        words, noun = corrected[new.start : new.end], corrected[new.core : new.end]
        if words.lower() in original.lower() or words.lower() in caption.lower():
            continue
        own = [each for each in phrases_of(caption) if not _is_individual(caption, each)]
        if _is_individual(corrected, new):
            kinds = _kinds(corrected, new) | (_kinds(original, old) if old else set())
            alike = [each for each in own if kinds & _kinds(caption, each)]
            if is_same_scene and new == _subject(corrected) and not mentions_a_person(caption):
                alike += [each for each in own if each == _subject(caption)]
            for target in [each for each in alike if each.head.is_plural == (old or new).head.is_plural][:1]:
                caption = caption[: target.start] + _cased(words, caption[target.start]) + caption[target.end :]
        elif is_in_place and old and old.head.thing != new.head.thing and old.head.is_plural == new.head.is_plural:
            alike = [each for each in own if old.head.thing.name in _kinds(caption, each)]
            for target in [each for each in alike if each.head.is_plural == new.head.is_plural][:1]:
                noun = noun if new.core else noun[0].lower() + noun[1:]
                if noun.lower() not in caption.lower():
                    place = target.head._replace(start=target.core, is_plural=False)
                    caption = renamed(caption, place, Thing(noun, noun, new.head.thing.takes_article))
    return caption


def has_named_subject(text: str) -> bool:
    return (subject := _subject(text)) is not None and _is_individual(text, subject)


def is_rewritten(original: str, corrected: str) -> bool:
    """Whether the person kept less than half of what the caption said, beside its subject."""
    subject, terms = _subject(original), terms_of(original)
    scene = {term.name for term in terms if subject and term.start >= subject.end} or {term.name for term in terms}
    return 2 * len(scene & {term.name for term in terms_of(corrected)}) < len(scene) or not scene


def share_subject(one: str, other: str) -> bool:
    """Whether either mentions what the other is about."""
    return any(
        (subject := _subject(text)) and _kinds(text, subject) & _kinds(second, phrase)
        for text, second in ((one, other), (other, one))
        for phrase in phrases_of(second)
    )


def style_of(text: str) -> str:
    """The value of `style` that gives texts of its form."""
    if re.search(r"\w{3}[.!?] +[A-Z]", text):
        return "detailed"
    is_list = "," in text or len(words_of(text)) < 3
    return "tags" if is_list and text[-1:].isalnum() and (DETERMINERS | LINKS).isdisjoint(words_of(text)) else "short"


def _pairs(original: str, corrected: str) -> Iterator[tuple[Phrase | None, Phrase]]:
    """Each phrase of `corrected` after the one that it replaced. In a new sentence only the subject has one."""
    if _links(original) == _links(corrected):
        yield from zip(phrases_of(original), phrases_of(corrected), strict=True)
    elif new := _subject(corrected):
        old, others = _subject(original), [each for each in phrases_of(corrected) if each != new]
        has_moved = old and any(_kinds(original, old) & _kinds(corrected, each) for each in others)
        yield None if has_moved else old, new
        yield from ((None, each) for each in others)


def _links(text: str) -> list[str]:
    return [phrase.link for phrase in phrases_of(text)]


def _subject(text: str) -> Phrase | None:
    """Neither a trigger word before a comma nor "a photo of" is what a caption is about."""
    phrases = [each for each in phrases_of(text) if each.head.thing.name not in WORDS["pictures"] | WORDS["amounts"]]
    has_label = len(phrases) > 1 and phrases[1].link in (",", ":") and text[: phrases[0].end] not in lexicon()
    return next(iter(phrases[has_label and len(text[: phrases[0].end].split()) == 1 :]), None)


def _noun(text: str, phrase: Phrase) -> Thing:
    """In "our beagle Pixel" it is not the last word."""
    words = text[phrase.start : phrase.end]
    common = [each.thing for each in lexicon().mentions(words)]
    return common[0] if common and is_name(words.split()[-1]) else phrase.head.thing


def _kinds(text: str, phrase: Phrase) -> set[str]:
    return {(noun := _noun(text, phrase)).name, noun.general}


def _is_animal(phrase: Phrase) -> bool:
    return lexicon().lineage(phrase.head.thing)[-1].name == "animal"


def _is_known(word: str) -> bool:
    word = word.lower()
    return word in _PLAIN or word in lexicon() or word in WORDS["idle_verbs"] or singular_of(word) in WORDS["verbs"]


def _is_individual(text: str, phrase: Phrase) -> bool:
    """Whether it has a capital, a number, "my" or "our", or a token where the article would stand, as in "sks dog"."""
    first, *others = tokens = list(TOKEN.finditer(text, phrase.start, phrase.end))
    head = phrase.head
    kind = head.start if head.thing.name in lexicon() and not head.thing.name.islower() else phrase.end
    if any(word[0].lower() in _OWN or re.search(r"\d", word[0]) and not word[0].isdigit() for word in tokens):
        return True
    if any(is_name(word[0]) and 0 < word.start() < kind for word in tokens):
        return True
    if head.is_plural or _is_known(first[0]) or first.start() >= kind:
        return False
    return head.thing.name in lexicon() and head.thing.takes_article if others else is_name(first[0])


def _is_common(text: str, phrase: Phrase) -> bool:
    """A singular noun without an article may be a name, in whatever case: "bob", "Rose"."""
    words, noun = words_of(text[phrase.start : phrase.end]), phrase.head.thing
    if _is_individual(text, phrase) or not words:
        return False
    if words[0] in DETERMINERS or _PLAIN.issuperset(map(singular_of, words)):
        return True
    if phrase.link == "are" or (phrase.link.endswith("ed") and words[0].endswith("ly")):  # "parked neatly"
        return True
    if noun.name in lexicon():
        return all(map(_is_known, words)) and (phrase.head.is_plural or is_place(noun) or not noun.takes_article)
    before = words_of(text[: phrase.start])[-2:]
    is_counted = before[1:] == ["of"] and singular_of(before[0]) in WORDS["amounts"]
    return is_counted or (words[0] in WORDS["colours"] and phrase.head.is_plural)


def _names_a_thing(text: str, phrase: Phrase) -> bool:
    """As "our beagle Pixel", "my car" and "XK-200 valve" do. "Anna Rose" does not."""
    words = text[phrase.start : phrase.end]
    nouns = [each for each in lexicon().mentions(words) if each.start and words[each.start : each.end].islower()]
    if nouns and nouns[-1].end == len(words):
        return sum(word.lower() not in _PLAIN | _OWN for word in words[: nouns[0].start].split()) < 2
    return any(lexicon().lineage(each.thing)[-1].name == "animal" for each in nouns)


def _cased(words: str, replaced_initial: str) -> str:
    """An article takes the case of its place in the sentence. A name or a token keeps its own."""
    if not re.match(r"(?i)(an?|the|my|our) ", words):
        return words
    return (words[0].upper() if replaced_initial.isupper() else words[0].lower()) + words[1:]
