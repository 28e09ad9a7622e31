"""Bringing a decoder's captions into line with the facts, and adding some that need no decoder."""

import re
from collections.abc import Iterator
from itertools import combinations

from ..language.ban import ban_of
from ..language.phrases import (
    GENDERS,
    NOUN_KINDS,
    Term,
    ends_on_a_verb,
    in_one_number,
    phrases_of,
    renamed,
    terms_of,
    whole_ends,
    without_gender,
    without_identity,
)
from ..language.things import BROADEST, Thing, is_place, lexicon
from ..language.words import LINKS, LOOKS, WORDS, capitalized, lists, replaced, without, words_of
from ..settings import Settings
from .evidence import Evidence, Photo
from .facts import Facts, family_of, lineage_of

_SURE_PERSON = 0.95  # From this probability, a caption must name the person.
_SURE_BESIDE_A_PERSON = 0.8
_SURE_GENDER = 0.75  # Of the votes that give one.
_LEAST_ROLE, _LEAST_AGE = 0.1, 0.35  # Of the votes for a person, those that "surfer" needs, and any word for a child.
_KNOWN_SUBJECT = 0.35  # The vote from which the nearest captions are about the subject.
_STORED_DRAFTS = 8
_GREY_OPENING = re.compile(r"(?i)(?:an? )?(?:old )?black and white (?:photo|photograph|picture|image) of ")
_PLACED_ON_IT = re.compile(r"\bwith (?:\w+ ){0,4}?(\w+ (?:on|in) (?:its \w+|top of it))\b")
_WITH_A_PERSON = {name: link for link, names in lists("with_a_person").items() for name in names}


def ground(drafts: list[str], photo: Photo, evidence: Evidence) -> list[str]:
    """The drafts and the nearest captions made as true as they can be, and the plainest true sentence."""
    facts, settings = photo.facts, evidence.settings
    if settings.style == "tags":
        return [""]
    if not (facts and evidence.is_grounded):
        return list(photo.ballots[:1]) if evidence.copies_captions else drafts
    subject, plainest = named_subject(facts, settings), _plainest(facts, settings)
    if subject and _is_new_to_the_store(subject, facts):
        return list(dict.fromkeys([plainest, f"{capitalized(subject.phrase)}."]))
    if evidence.copies_captions:
        ban = ban_of(settings.banned)
        may_break = plainest and any(ban.is_in(ban.reworded(text)) for text in photo.ballots[:1])
        return [*photo.ballots[:1], *([plainest] if may_break else [])]
    mended = [_mended(text, facts, settings) for text in dict.fromkeys([*drafts, *photo.ballots[:_STORED_DRAFTS]])]
    shortened = (part for text in mended for part in _beginnings(text))
    return list(filter(None, dict.fromkeys([*photo.added, *mended, *shortened, plainest]))) or drafts


def is_sound(text: str, photo: Photo, settings: Settings) -> bool:
    """Whether it guesses nothing, and names the subject and any person who is surely there, as far as `ban` lets it."""
    facts, ban = photo.facts, ban_of(settings.banned)
    assert facts is not None
    terms, subject = terms_of(text), named_subject(facts, settings)
    subject = subject and ban.stand_in(subject)
    wanted = [subject.name] if subject else []
    wanted += ["person"] if facts.of_noun("person") >= _SURE_PERSON and not ban.is_in("person") else []
    if text in photo.added:  # Their owner may call a beagle "Pixel", and a woman "Granny".
        wanted = []
    named = {thing.name for term in terms if term.kind in NOUN_KINDS for thing in lineage_of(term.name)}
    is_grey = "tone" in facts.aspects and bool(_GREY_OPENING.match(text))
    for term in terms[2 * is_grey :]:
        is_free = term.kind in ("action", "detail") or (subject is not None and term.name == subject.name)
        if not is_free and facts.of_term(term) < settings.fact_threshold:
            return False
    heads = [term for term in terms if term.is_head]
    is_garbled = _is_garbled(text, photo) or any(_are_one(*pair, facts) for pair in combinations(heads, 2))
    return named.issuperset(wanted) and not is_garbled


def _is_garbled(text: str, photo: Photo) -> bool:
    """The slips of a decoder that has to go on where the facts give it little to say."""
    for phrase in phrases_of(text):
        noun, words = phrase.head.thing, text[phrase.start : phrase.end].lower()
        if phrase.link == "with" and noun.name in WORDS["pictures"]:  # As if the picture were in the picture.
            return True
        is_uncounted = not noun.takes_article or noun.name in WORDS["uncounted"]
        is_counted = words.startswith(("a ", "an ")) and _ends_a_phrase(text[phrase.end :])
        if is_uncounted and is_counted and not any(_has_phrase(caption, words) for caption in photo.ballots):
            return True  # "A lake with a water", where some near caption would have "a beer".
    # "A ball in its mouth" is in some near caption, and "a shell on its head" is in none.
    return any(not any(words in caption for caption in photo.ballots) for words in _PLACED_ON_IT.findall(text))


def _ends_a_phrase(rest: str) -> bool:
    """Whether the noun before it is surely the last, unlike that of "a snow covered slope"."""
    return LINKS.issuperset(words_of(rest)[:1])


def _has_phrase(caption: str, words: str) -> bool:
    phrases = phrases_of(caption) if words in (lower := caption.lower()) else ()
    return any(lower[phrase.start : phrase.end] == words for phrase in phrases)


def _are_one(term: Term, other: Term, facts: Facts) -> bool:
    """Whether one thing has two names in a caption, as in "a parrot on top of a bird"."""
    are_rivals = term.kind == other.kind != "setting" and facts.are_rivals(term.name, other.name)
    return are_rivals or _is_kind_of(term, other) or _is_kind_of(other, term)


def _is_kind_of(term: Term, other: Term) -> bool:
    is_broad_food = other.name == "food"  # "A plate of food with rice" names nothing twice.
    return not is_broad_food and any(thing.name == other.name for thing in lineage_of(term.name))


def _is_new_to_the_store(subject: Thing, facts: Facts) -> bool:
    """The nearest captions are then about other things, and so is all that the decoder takes from them."""
    vote = facts.votes.get(("noun", family_of(subject.name)[-1]), 0.0)
    return vote < _KNOWN_SUBJECT and facts.subject.advantage > 1 and facts.of_noun("person") < _SURE_PERSON


def doubt_of(term: Term, facts: Facts, least: float) -> float:
    """From 0 to 1, of a noun or of the broader word that would stand in for it."""
    if term.kind not in NOUN_KINDS:
        return 0.0
    if (thing := _backed(term, facts, least)) is None:
        return 1.0
    return 0.0 if term.kind == "setting" else 1 - facts.of_noun("person" if term.kind == "person" else thing.name)


def named_subject(facts: Facts, settings: Settings) -> Thing | None:
    """The vocabulary's, if the store knows nothing as near, and it is likely or the best guess that there is."""
    thing, advantage = facts.subject
    is_likely = facts.of_noun(thing.name) >= settings.fact_threshold or not facts.nouns(settings.fact_threshold)
    if (
        facts.of_noun("person") >= _SURE_PERSON
    ):  # The vocabulary has no people, so it reaches for whatever is like them.
        is_likely = facts.of_noun(thing.name) >= _SURE_BESIDE_A_PERSON and not is_place(thing)
    return thing if settings.naming * advantage > 1 and is_likely else None


def person_phrase(facts: Facts) -> str:
    """The most telling words for the photo's people that are not a guess."""
    is_child = facts.share(("noun", "child"), "person") > 0.5
    names = ("boy", "girl", "child") if is_child else ("man", "woman", "person")
    if facts.share(("plural", "person"), "person") > 0.5:
        return lexicon().thing(names[-1]).plural
    return lexicon().thing(next(name for name in names if facts.gender_share(name) >= _SURE_GENDER)).phrase


def _mended(text: str, facts: Facts, settings: Settings) -> str:
    least, subject = settings.fact_threshold, named_subject(facts, settings)
    original = text
    text = in_one_number(without_identity(text if "tone" in facts.aspects else without_grey(text)))
    guesses = sorted(_guessed_descriptions(text, facts, least), key=lambda term: term.start)
    for term in reversed(guesses):  # From the end, so that the rest stay in place.
        text = without(text, term.start, term.end)
    for term in reversed(terms_of(text)):
        if term.is_head and (thing := _backed(term, facts, least)) and thing.name != term.name:
            text = renamed(text, term, thing)
    text = _sharpened(text, subject) if subject else text
    return text if text == original else without_gender(text)


def _guessed_descriptions(text: str, facts: Facts, least: float) -> Iterator[Term]:
    """The words before a noun that are in doubt, and any that may form a compound with them."""
    terms, unclear = terms_of(text), {phrase.start for phrase in phrases_of(text) if ends_on_a_verb(phrase)}
    verbs = {found.end + 1 for found in lexicon().mentions(text) if found.is_plural}  # "Two workers install panels".
    genders = (term for term in terms if term.kind == "person" and not term.is_head)  # "A male surfer".
    yield from (term for term in genders if facts.gender_share(term.name) < _SURE_GENDER)
    for head in (term for term in terms if term.is_head and term.phrase not in unclear):
        own = (term for term in terms if term.phrase == head.phrase and term.kind != "action")
        describing = [term for term in own if not (term.is_head or term.start in verbs)]
        yield from (term for term in describing if term.kind == "colour" and facts.of_term(term) < least)
        others = [term for term in describing if term.kind not in ("colour", "person")]
        doubtful = [term for term in others if facts.of_term(term) < least]
        if head.name in lexicon() and head.name not in WORDS["vague_nouns"] and _backed(head, facts, least):
            yield from others if doubtful else ()  # "A flat screen television" is no "screen television".
        elif all(term.name in LOOKS for term in others):
            yield from doubtful


def without_grey(text: str) -> str:
    opening = _GREY_OPENING.match(text)
    return replaced(text, 0, opening.end(), "") if opening else text


def _backed(term: Term, facts: Facts, least: float) -> Thing | None:
    """The noun itself, or else the nearest broader word that the facts back: "a cat" for "a kitten"."""
    line = lineage_of(term.name)
    if term.kind == "person":
        fitting = (thing for thing in line if _suits_the_person(thing.name, facts))
        return next(fitting) if facts.of_noun("person") >= least else None
    # A runway is no kind of airport, though that is its general word.
    are_kinds = line[-1].name in BROADEST
    kinds = (thing for thing in line if thing.name not in BROADEST and (are_kinds or term.name.endswith(thing.name)))
    return next((thing for thing in [line[0], *kinds] if facts.of_noun(thing.name) >= least), None)


def _suits_the_person(name: str, facts: Facts) -> bool:
    is_voted = name == "person" or facts.share(("noun", name), "person") >= _LEAST_ROLE
    if "child" in family_of(name):
        is_voted &= facts.share(("noun", "child"), "person") >= _LEAST_AGE
    return is_voted and (name not in GENDERS or facts.gender_share(name) >= _SURE_GENDER)


def _sharpened(text: str, subject: Thing) -> str:
    """With the subject in the place of the first noun that it is a kind of."""
    broader, heads = (
        [thing.name for thing in lineage_of(subject.name)],
        [term for term in terms_of(text) if term.is_head],
    )
    if any(subject.name in (thing.name for thing in lineage_of(term.name)) for term in heads):
        return text
    noun = next((term for term in heads if term.name in broader and term.kind == "thing"), None)
    if noun is None:
        return text
    # A noun before it goes too, or "a mouse trap" would become "a mouse mousetrap".
    start = min(term.start for term in terms_of(text) if term.phrase == noun.phrase and term.kind in NOUN_KINDS)
    return renamed(text, noun._replace(start=start), subject)


def _beginnings(text: str) -> list[str]:
    """Those that end whole, on a thing or a place, and not within a list."""
    nouns = {term.end for term in terms_of(text) if term.is_head}
    ends = (end for end in whole_ends(text) if end in nouns and "," not in text[:end] and text[end:].strip(". "))
    return [text[:end] + "." * text.endswith(".") for end in ends]


def _plainest(facts: Facts, settings: Settings) -> str:
    """Such as "A newt on sand." or "A woman wearing a feather boa."."""
    ban, strong = ban_of(settings.banned), facts.nouns(settings.fact_threshold)
    things = [
        named_subject(facts, settings),
        *(each for each in strong if each.name != "person" and not is_place(each)),
    ]
    thing = next((each for each in things if each and ban.stand_in(each)), None)
    person = person_phrase(facts) if facts.of_noun("person") >= _SURE_PERSON else ""
    words = [thing.phrase] if thing else []
    if person and not ban.is_in(ban.reworded(person)):
        words = [person, *([_WITH_A_PERSON.get(thing.general, "with")] if thing else []), *words]
    if thing and not is_place(thing):
        words += filter(None, [facts.setting_beside(thing.name)])
    if not words and (person or any(things)):  # They are all banned.
        places = (each.phrase for each in strong if is_place(each) and each.name not in WORDS["no_tags"])
        words = [next((place for place in places if not ban.is_in(place)), "a picture")]
    return capitalized(" ".join(words)) + "." if words else ""
