"""What a correction changed, and the same change to another photo's caption."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..language.phrases import LOOKS, TOKEN, is_name, phrases_of
from ..language.things import Thing, lexicon
from ..language.words import DETERMINERS, LINKS, WORDS


class Phrase(NamedTuple):
    start: int
    core: int
    end: int
    name: str
    general: str
    is_plural: bool
    is_personal: bool  # Whether it has a proper name, a number, "my" or "our".
    link: str
    stems: frozenset[str]

    @property
    def kinds(self) -> set[str]:
        return {self.name, self.general}


class Parsed(NamedTuple):
    phrases: tuple[Phrase, ...]
    subject: Phrase | None
    stems: frozenset[str]


def parse(text: str) -> Parsed:
    phrases = []
    for start, core, end, head, link in phrases_of(text):
        tokens, mentions = list(TOKEN.finditer(text, start, end)), list(lexicon().mentions(text[start:end]))
        kinds = {
            start + at for found in mentions for at in range(found.start, found.end) if not found.thing.name.islower()
        }
        names = [token for token in tokens if token.start() and token.start() not in kinds and is_name(token[0])]
        names += [token for token in tokens if re.search(r"(?i)^(?:my|our)$|\d.*\w|\w.*\d", token[0])]
        noun = mentions[-1] if mentions and tokens[-1] in names else head
        is_bare = len(tokens) == 1 and start == 0 and is_name(tokens[0][0]) and not (mentions or head.is_plural)
        is_personal = bool(names) or (is_bare and not text[end:].startswith(" of "))
        name, general = noun.thing.name.lower(), noun.thing.general.lower()
        phrases.append(
            Phrase(start, core, end, name, general, noun.is_plural, is_personal, link, _stems(text[start:end]))
        )
    # Neither a trigger word before a comma nor "a photo of" is what a caption is about.
    subjects = (
        each
        for each in phrases
        if each.name not in WORDS["pictures"] | {"piece"}
        and not (each.start == 0 and re.match(r"[,:]\s*(?:an?|the|our|my)\b", text[each.end :]))
    )
    return Parsed(tuple(phrases), next(subjects, None), _stems(text))


def _stems(text: str) -> frozenset[str]:
    words = {word for word in TOKEN.findall(text.lower()) if word[-1].isalnum()}
    telling = words - DETERMINERS - LINKS - LOOKS - WORDS["pictures"] - {"piece"}
    return frozenset(re.sub(r"(?<=\w{3})(?:['’]s|ing|ers?|ed|e?s|e)$", "", word) for word in telling)


class _Renaming(NamedTuple):
    kinds: set[str]  # What other captions may call the thing.
    new: Phrase
    words: str  # The whole phrase if it is personal, and else its noun.
    is_subject: bool


def is_rewritten(original: str, corrected: str) -> bool:
    """Whether the person kept less than half of what the caption said, beside its subject."""
    before, after = map(parse, _without_label(original, corrected))
    scene = before.stems - (before.subject.stems if before.subject else set()) or before.stems
    return 2 * len(scene & after.stems) < len(scene) or not scene


def has_personal_subject(original: str, corrected: str) -> bool:
    return any(renaming.is_subject and renaming.new.is_personal for renaming in _renamings(original, corrected))


def share_subject(caption: str, other: str) -> bool:
    """Whether either mentions what the other is about."""
    one, two = map(parse, _without_label(caption, other))
    return _mentions(one, two.subject) or _mentions(two, one.subject) or len(one.stems & two.stems) > 1


def reworded(caption: str, original: str, corrected: str, is_same_scene: bool = False) -> str:
    """`caption` with the names that turned `original` into `corrected`, and with its own scene.

    A caption of the same scene is about the same thing, whatever it calls that.
    """
    for kinds, new, words, is_subject in _renamings(original, corrected):
        own = parse(caption)
        alike = (phrase for phrase in own.phrases if phrase.kinds & kinds and phrase.is_plural == new.is_plural)
        target = next(alike, own.subject if is_same_scene and is_subject and new.is_personal else None)
        if target is None or target.is_personal or re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", caption):
            continue
        lead = "" if new.is_personal else _lead(caption[target.start : target.core], words)
        caption = caption[: target.start] + _cased(lead + words, caption[target.start]) + caption[target.end :]
    return caption


def _renamings(original: str, corrected: str) -> Iterator[_Renaming]:
    """The phrases that call a thing something else. A changed colour, count or action belongs to one photo."""
    original, corrected = _without_label(original, corrected)
    before, after = parse(original), parse(corrected)
    is_in_place = [phrase.link for phrase in before.phrases] == [phrase.link for phrase in after.phrases]
    for at, new in enumerate(after.phrases):
        is_subject, words = new == after.subject, corrected[new.start : new.end]
        old = before.phrases[at] if is_in_place else before.subject if is_subject else None
        if old and any(other.kinds & old.kinds for other in after.phrases if other != new) and not is_in_place:
            old = None  # It has only moved.
        if words.lower() in original.lower():
            continue
        # As in "sks dog", a trainer's token stands where the article stood.
        if is_in_place and old and old.name == new.name and old.core > old.start and new.core == new.start:
            new = new._replace(is_personal=new.is_personal or new.stems > old.stems)
        if new.is_personal:
            is_known = new.general != new.name or not old  # "Pixel" alone tells neither its kind nor its number.
            number = new if is_known or not old else old
            kinds = new.kinds | (old.kinds if old else set())
            yield _Renaming(kinds, new._replace(is_plural=number.is_plural), words, is_subject)
        elif old and is_in_place and old.name != new.name and old.is_plural == new.is_plural:
            noun = corrected[new.core : new.end]
            yield _Renaming({old.name}, new, noun[0].lower() + noun[1:] if new.core == 0 else noun, is_subject)


def _without_label(one: str, other: str) -> tuple[str, str]:
    """Less a trigger word and its comma, where both have it."""
    label = re.match(r".*[,:] ", os.path.commonprefix([one, other]))
    start = label.end() if label and len(label[0].split()) <= 3 else 0
    return one[start:], other[start:]


def _mentions(caption: Parsed, thing: Phrase | None) -> bool:
    return thing is not None and (
        bool(thing.stems & caption.stems) or any(thing.kinds & phrase.kinds for phrase in caption.phrases)
    )


def _lead(lead: str, noun: str) -> str:
    """The article, colour and size, with "a" or "an" as the noun needs."""
    return Thing(noun, noun, takes_article=True).phrase.removesuffix(noun) if lead.lower() in ("a ", "an ") else lead


def _cased(words: str, replaced_initial: str) -> str:
    """An article takes the case of its place in the sentence. A name or a token keeps its own."""
    if not re.match(r"(?i)(an?|the|my|our) ", words):
        return words
    return (words[0].upper() if replaced_initial.isupper() else words[0].lower()) + words[1:]
