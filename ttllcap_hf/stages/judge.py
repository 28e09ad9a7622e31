"""A finished caption's claims, its confidence and its tags."""

import re
import warnings
from dataclasses import replace

from ..language.affixes import has_prefix, has_suffix
from ..language.ban import ban_of
from ..language.phrases import NOUN_KINDS, terms_of
from ..language.things import lexicon
from ..language.words import WORDS
from ..records import Candidate, Caption, Claim
from .evidence import Evidence, Photo
from .facts import Facts, family_of, key_of

_SURE_TAG, _SURE_KIND = 0.69, 0.85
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


def tags_of(facts: Facts, banned: tuple[str, ...] = (), least: float = _SURE_TAG) -> list[str]:
    """The general words first, and then at most one kind of each."""
    ban, general, kinds = ban_of(banned), dict[str, None](), dict[str, str]()
    for thing in facts.nouns(least):
        if not (line := [name for name in family_of(thing.name) if name not in WORDS["no_tags"]]):
            continue
        if facts.of_noun(line[-1]) >= least and not ban.is_in(line[-1]):
            general[line[-1]] = None
        is_sharper = line[-1] not in kinds or kinds[line[-1]] in line
        is_sure = thing == facts.subject.thing or facts.of_noun(thing.name) >= _SURE_KIND
        if len(line) > 1 and is_sharper and is_sure and not ban.is_in(thing.name):
            kinds[line[-1]] = thing.name
    return [*general, *kinds.values()][:_MOST_TAGS] + [each for each in facts.users_phrases() if not ban.is_in(each)]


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
        Claim(found[0], found.start(), probability * (1 - facts.blankness))
        for name, (phrase, probability) in facts.aspects.items()
        for found in re.finditer(rf"\b{re.escape(phrase.removeprefix('a '))}\b", text)
        if name not in ("medium", "setting", "colour")
    ]
    covered = {at for claim in claims for at in range(claim.start, claim.start + len(claim.words))}
    for term in terms_of(text):
        # A word that neither the vocabulary nor a near caption has, such as a pet's name, can't be judged.
        is_known = term.kind not in NOUN_KINDS or term.name in lexicon() or key_of(term) in facts.votes
        if is_known and term.start not in covered:
            claims.append(Claim(text[term.start : term.end], term.start, facts.of_term(term)))
    return sorted(claims, key=lambda claim: claim.start)
