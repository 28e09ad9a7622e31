"""The other styles: a description that goes on from the short caption, and a line of tags."""

from collections.abc import Iterator
from dataclasses import replace

from ..language.ban import Ban, ban_of
from ..language.phrases import NOUN_KINDS, terms_of
from ..language.things import Thing, is_place, lexicon
from ..language.words import WORDS, count_words, listed, lists, replaced, with_article, words_of
from ..records import Candidate
from ..settings import Settings
from .evidence import Evidence, Photo
from .facts import Facts, family_of, lineage_of
from .ground import person_phrase, without_grey
from .judge import tags_of

_WORTH_SAYING = 0.85  # The probability of a thing that the short caption left out.
_MOST_THINGS = 5
_DEPICTIONS = ("a photo", "a drawing", "a painting", "a cartoon")  # In other media, a thing may only be written about.
_USUAL_COLOUR, _BACKED_COLOUR = 0.3, 0.1  # Of a thing's votes: alone, and where the photo's own colour agrees.
_UNSAID_AFTER = {phrase: Ban(tuple(words)) for phrase, words in lists("unsaid_after").items()}


def describe(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> list[Candidate]:
    settings, facts = evidence.settings, photo.facts
    if facts is None or settings.style == "short":
        return candidates
    if settings.style == "tags":
        return [_joined(tags_of(facts, settings.banned), ", ", settings)]
    users = photo.ballots[:1] if evidence.copies_captions else photo.added
    descriptions = (
        _joined(_sentences(each.text, each.text in users, facts, settings), " ", settings) for each in candidates
    )
    return [
        replace(each, text=new.text, is_short=new.is_short) for each, new in zip(candidates, descriptions, strict=True)
    ]


def _joined(parts: list[str], separator: str, settings: Settings) -> Candidate:
    """Those that `max_words` has room for."""
    kept: list[str] = []
    for part in parts:
        kept += [part] if not 0 < settings.max_words < count_words(" ".join([*kept, part])) else []
    return Candidate(text := separator.join(kept), is_short=count_words(text) < settings.min_words)


def _sentences(caption: str, is_users: bool, facts: Facts, settings: Settings) -> list[str]:
    ban = ban_of(settings.banned)
    said = {name: phrase for name, (phrase, _) in facts.aspects.items() if not ban.is_in(phrase)}
    colour = "" if "tone" in facts.aspects else said.get("colour", "")
    first = without_grey(caption) if "tone" in facts.aspects else _coloured(caption, facts, colour)
    if is_users or ban.is_in(first) or 0 < settings.max_words < count_words(first):
        first = caption
    first += "." * first[-1:].isalnum()
    said = _news_after(first, said)
    scene = _scene(first, facts, said, ban)
    others = list(_others(f"{first} {scene}", facts, ban))[:_MOST_THINGS] if said.get("medium") in _DEPICTIONS else []
    users = [phrase for phrase in facts.users_phrases() if not ban.is_in(phrase) and phrase not in first]
    has_colour = not WORDS["colours"].isdisjoint(words_of(first))
    if said.get("medium", "a photo") != "a photo" and said["medium"].partition(" ")[2] in words_of(first):
        del said["medium"]
    sentences = [
        first,
        f"It is {listed(users)}." if users else "",
        f"The picture also shows {listed(others)}." if others else "",
        scene,
        _medium(said, "" if has_colour else colour, is_grey="tone" in facts.aspects),
    ]
    return [sentence for sentence in sentences if sentence and not ban.is_in(sentence)]


def _news_after(caption: str, said: dict[str, str]) -> dict[str, str]:
    """The aspects that neither repeat nor contradict the caption or an earlier aspect."""
    news: dict[str, str] = {}
    for name, phrase in said.items():
        if not (phrase in _UNSAID_AFTER and _UNSAID_AFTER[phrase].is_in(" ".join([caption, *news.values()]))):
            news[name] = phrase
    return news


def _coloured(caption: str, facts: Facts, photos_colour: str) -> str:
    """With the colours of its things. The photo's own colour is that of its subject, unless that is a person."""
    terms = terms_of(caption)
    heads = [term for term in terms if term.is_head]
    for term in reversed(heads):
        words = caption[term.start : term.end].lower().split()
        is_plain = not any(other.phrase == term.phrase and other != term and other.kind != "detail" for other in terms)
        if term.kind != "thing" or not is_plain or not WORDS["colours"].isdisjoint(words) or not term.start:
            continue
        if words[0] == "the" or caption.endswith(("playing ", "plays ", "play "), 0, term.start):
            continue  # "The moon" and "playing frisbee" have no place for one.
        share, colour = max((facts.share(("coloured", term.name, each), term.name), each) for each in WORDS["colours"])
        is_backed = facts.share(("coloured", term.name, photos_colour), term.name) >= _BACKED_COLOUR
        # Nobody gives a zebra or a pizza a colour, but a thing that the store lacks has nobody to ask.
        is_new_subject = term.name == facts.subject.thing.name and facts.subject.advantage > 1 and term == heads[0]
        if photos_colour and photos_colour not in caption and (is_backed or is_new_subject):
            caption = replaced(caption, term.start, term.start, f"{photos_colour} ")
        elif share >= _USUAL_COLOUR and colour not in caption:
            caption = replaced(caption, term.start, term.start, f"{colour} ")
    return caption


def _others(text: str, facts: Facts, ban: Ban) -> Iterator[str]:
    """The things and people that `text` leaves out, each under its most general likely name."""
    named = {thing.name for term in terms_of(text) if term.kind in NOUN_KINDS for thing in lineage_of(term.name)}
    things = {term.name for term in terms_of(text) if term.kind == "thing"}
    for thing in facts.nouns(_WORTH_SAYING):
        family = set(family_of(thing.name))
        if is_place(thing) or family & named or ban.is_in(thing.name) or thing.name not in lexicon():
            continue
        if any(name.endswith(thing.name) or facts.are_rivals(name, thing.name) for name in things):
            continue  # Another name for a thing that has been named.
        things.add(thing.name)
        named |= {each.name for each in lineage_of(thing.name)}
        words = person_phrase(facts) if thing.name == "person" else _in_its_number(thing, facts)
        yield ban.reworded(words)


def _in_its_number(thing: Thing, facts: Facts) -> str:
    return thing.plural if facts.share(("plural", thing.name), thing.name) > 0.5 else thing.phrase


def _scene(caption: str, facts: Facts, said: dict[str, str], ban: Ban) -> str:
    setting = facts.setting_beside(caption)
    is_place_too = _has_a_place(setting) and not _has_a_place(caption)
    parts = [said.get("place"), setting if is_place_too else "", said.get("light")]
    parts = [part for part in parts if part and part not in caption and not ban.is_in(part)]
    return f"The scene is {', '.join(map(str, parts))}." if parts else ""


def _has_a_place(text: str) -> bool:
    return any(term.kind == "setting" for term in terms_of(text))


def _medium(said: dict[str, str], colour: str, is_grey: bool) -> str:
    looks = [said[name] for name in ("exposure", "focus", "tone") if name in said]
    medium = said.get("medium", "a picture").partition(" ")[2]
    looks = looks if medium == "photo" or "blurred" in looks else []
    looks = looks or ["color"] * (medium == "photo" and not is_grey)
    taken = " ".join(said[name] for name in ("framing", "background") if name in said)
    if not (looks or taken or colour or "medium" in said):
        return ""
    noun = with_article(" ".join(filter(None, [", ".join(looks), medium])))
    return f"It is {noun}{taken and f' taken {taken}'}{colour and f', in which {colour} is prominent'}."
