"""A finished caption's claims, its confidence and its tags."""

import re
import warnings
from dataclasses import replace

from ..language.ban import ban_of
from ..language.phrases import NOUN_KINDS, terms_of
from ..language.things import Thing, is_place, lexicon
from ..language.words import WORDS, has_prefix, has_suffix
from ..records import Candidate, Caption, Claim
from .ballots import key_of
from .evidence import Evidence, Photo
from .facts import Facts, family_of, lineage_of

# The probability that a tag needs. A wrong animal, dish or dress beside a person can be an insult, and the words
# that the vocabulary can't check, such as places, rest on the votes alone.
_SURE_THING, _SURE_BESIDE_A_PERSON, _SURE_KIND, _SURE_WORD = 0.7, 0.8, 0.85, 0.9
_MOST_TAGS = 10


def judge(candidates: list[Candidate], photo: Photo, evidence: Evidence) -> Caption:
    """With tags and confidence where they are wanted."""
    settings, facts = evidence.settings, photo.facts
    if candidates[0].is_short:
        warnings.warn("Some captions have fewer words than min_words, as more would be guesses.", stacklevel=1)
    caption = Caption(candidates, photo.prompted, prefix=settings.prefix, suffix=settings.suffix)
    if facts is None or not (evidence.details or settings.min_confidence):
        return caption
    judged = [_judged(candidate, facts, evidence) for candidate in candidates]
    tags = tags_of(facts, settings.banned) if evidence.details else None
    is_unsure = (judged[0].confidence or 0) < settings.min_confidence
    return replace(caption, candidates=judged, tags=tags, is_unsure=is_unsure)


def tags_of(facts: Facts, banned: tuple[str, ...] = ()) -> list[str]:
    """The general words first, and then at most one kind of each."""
    ban, general, kinds = ban_of(banned), list[str](), dict[str, str]()
    for thing in facts.nouns(_SURE_THING):
        line = [name for name in family_of(thing.name) if name not in WORDS["no_tags"]]
        if not line or facts.of_noun(thing.name) < _least_for(thing, facts):
            continue
        if line[-1] not in general and _has_likelier_rival(thing, general, facts):
            continue
        general += [line[-1]] * (line[-1] not in general)
        if len(line) > 1 and kinds.get(line[-1], line[-1]) in line and not ban.is_in(thing.name):
            kinds[line[-1]] = thing.name
    tags = [*general, *kinds.values()][:_MOST_TAGS] + facts.users_phrases()
    return [tag for tag in tags if not ban.is_in(tag)]


def _least_for(thing: Thing, facts: Facts) -> float:
    if thing.name == "person":
        return _SURE_THING
    is_subject = thing.name in family_of(facts.subject.thing.name)
    if not is_subject and (is_place(thing) or thing.name not in lexicon()):
        return _SURE_WORD
    if not is_subject and len(family_of(thing.name)) > 1:
        return _SURE_KIND
    can_offend = is_subject or lineage_of(thing.name)[-1].name in ("animal", "food", "flower", "plant")
    return _SURE_BESIDE_A_PERSON if can_offend and facts.of_noun("person") >= _SURE_THING else _SURE_THING


def _has_likelier_rival(thing: Thing, tagged: list[str], facts: Facts) -> bool:
    """Only the likeliest tag counts, as the lesser things of a scene seldom share a caption."""
    first = next((name for name in tagged if name != "person" and not is_place(lexicon().thing(name))), None)
    return first is not None and not is_place(thing) and facts.are_rivals(first, thing.name)


def _judged(candidate: Candidate, facts: Facts, evidence: Evidence) -> Candidate:
    """A caption is as sure as its weakest claim. One that has its confidence already was seen by a person."""
    if candidate.confidence is not None:
        return candidate
    text = candidate.text
    claims = claims_of(text, facts) if evidence.wording.is_english else []
    if candidate.is_persons:  # A trigger word claims nothing.
        start = len(prefix.strip()) if has_prefix(text, prefix := evidence.settings.prefix) else 0
        end = len(text) - (len(suffix.strip()) if has_suffix(text, suffix := evidence.settings.suffix) else 0)
        claims = [claim for claim in claims if start <= claim.start < end]
    confidence = min((claim.probability for claim in claims), default=facts.trust if text else 0.0)
    return replace(candidate, claims=claims, confidence=confidence)


def claims_of(text: str, facts: Facts) -> list[Claim]:
    claims = [
        Claim(found[0], found.start(), probability)
        for name, (phrase, probability) in facts.aspects.items()
        for found in re.finditer(rf"\b{re.escape(phrase.removeprefix('a '))}\b", text)
        if name not in ("setting", "colour") and phrase != "a photo"
    ]
    covered = {at for claim in claims for at in range(claim.start, claim.start + len(claim.words))}
    for term in terms_of(text):
        # A word that neither the vocabulary nor a near caption has, such as a pet's name, can't be judged.
        is_known = term.kind not in NOUN_KINDS or term.name in lexicon() or key_of(term) in facts.votes
        if is_known and term.kind != "detail" and term.start not in covered:
            claims.append(Claim(text[term.start : term.end], term.start, facts.of_term(term)))
    return sorted(claims, key=lambda claim: claim.start)
