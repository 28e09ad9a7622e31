"""What a photo shows, each with a probability: from its nearest captions' votes and from the vocabulary.

A word's vote is the share of those captions that hold it, weighted by rank. docs/design.md says where the constants
come from.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from ..encoders.base import Encoder
from ..language.aspects import Option, own_aspects
from ..language.phrases import GENDERS, NOUN_KINDS, Term, terms_of
from ..language.things import BROADEST, Thing, is_place, lexicon
from ..language.words import WORDS
from ..records import Neighbours, rank_weights
from ..settings import Settings
from ..support.errors import require
from .ballots import Key, ballots_of, key_of
from .vocabulary import Matches, directions_for, vocabulary_for
from .wording import Wording

_SILENT_VOTERS = 4  # They vote for nothing, so that one caption of a small store is not taken for certain.
_LEAST_VOTE = 0.01
_NAMES_CONSIDERED = 32
BLANK = Thing("blank picture", "blank picture")
_NOTHING = ("TV static", "blank canvas")  # What noise and an empty picture are taken for.


class Odds(NamedTuple):
    """The log odds that a word is true: a base, and a weight for each kind of evidence."""

    base: float
    per_vote: float  # For the log odds of its vote.
    per_margin: float  # For how much better the nearest caption with it matches than the nearest without.
    per_match: float = 0.0  # For the match of its name in the vocabulary.

    def of(self, vote: float, margin: float = 0.0, match: float = 0.0) -> float:
        vote, margin = max(vote, _LEAST_VOTE), min(max(margin, -_WIDEST_MARGIN), _WIDEST_MARGIN)
        return (
            self.base + self.per_vote * math.log(vote / (1 - vote)) + self.per_margin * margin + self.per_match * match
        )


_ODDS = {
    "named": Odds(-0.9, 0.6, 2.1, 4.7),  # A thing that the vocabulary has.
    "person": Odds(3.4, 1.1, 5.0),
    "noun": Odds(5.3, 2.0, 1.0),
    "action": Odds(4.3, 1.0, 1.0),
    "detail": Odds(5.0, 1.3, 1.0),
    "colour": Odds(5.0, 2.0, 0.6),
}
_WIDEST_MARGIN = 0.4
_FAR_STORE = 4.3  # The log odds that a vote loses as the best name outmatches the nearest caption.
_FITTING_STORE, _STORE_SLOPE = 0.55, 13.0  # At this match, the nearest caption is as likely to fit as not.
_FITTING_NAME, _NAME_SLOPE = 0.83, 9.5  # Likewise for the best name.
_SHARPNESS = 9.0  # Of the softmax over the names' matches.
_BACKING = 0.23  # The match that a name gains if all the nearest captions mention its general word.
_RIVALS_WEIGHT = 0.25  # Small, since the other names that match are often in the photo too.
_SURE_WORD, _SURE_KIND = 0.6, 0.75  # The share of a broader word's that "beetle" needs to be named, and "stag beetle".


class Subject(NamedTuple):
    """What the vocabulary takes the photo to be about."""

    thing: Thing
    advantage: float  # Its match over that of the nearest caption. Above 1, the store knows nothing as near.


@dataclass(frozen=True)
class Facts:
    probabilities: Mapping[Key, float]
    votes: Mapping[Key, float]
    subject: Subject
    trust: float  # The chance that the nearest captions are about this photo at all.
    companies: frozenset[frozenset[str]]  # For each near caption, the likely nouns that it has.
    aspects: Mapping[str, tuple[str, float]] = field(default_factory=dict)  # By name: a phrase and its probability.
    implied: Mapping[Key, float] = field(default_factory=dict)  # The words of its setting and its colour.

    def of_noun(self, name: str) -> float:
        return self.probabilities.get(("noun", name), 0.0)

    def of_term(self, term: Term) -> float:
        if term.kind == "person":
            return self.of_noun("person") * (1 - (1 - self.gender_share(term.name)) ** 2)
        unvoted = self.trust * _sigmoid(_ODDS[key_of(term)[0]].of(_LEAST_VOTE))
        return max(self.probabilities.get(key_of(term), unvoted), self.implied.get(key_of(term), 0.0))

    def share(self, part: Key, name: str) -> float:
        """Of the votes for a noun, the share that is also for `part`."""
        return self.votes.get(part, 0.0) / max(self.votes.get(("noun", name), 0.0), _LEAST_VOTE)

    def gender_share(self, name: str) -> float:
        """Of the captions that give a gender, the share that give this word's. A word without one has 1."""
        if name not in GENDERS:
            return 1.0
        return self.votes.get(("gender", GENDERS[name]), 0.0) / max(self.votes.get(("gender",), 0.0), _LEAST_VOTE)

    def users_phrases(self) -> list[str]:
        return [phrase for name, (phrase, _) in self.aspects.items() if name not in own_aspects()]

    def are_rivals(self, one: str, other: str) -> bool:
        """Whether the near captions have each but never both, as with skis and a snowboard."""
        found = {(one in nouns, other in nouns) for nouns in self.companies}
        return found >= {(True, False), (False, True)} and (True, True) not in found

    def setting_beside(self, text: str) -> str:
        """Such as "on sand", unless `text` names that already. A daisy is not "on a flower"."""
        setting, _ = self.aspects.get("setting", ("", 0.0))
        named = {thing.name for term in terms_of(text) if term.kind in NOUN_KINDS for thing in lineage_of(term.name)}
        return setting if named.isdisjoint(term.name for term in terms_of(setting)) else ""

    def nouns(self, least: float) -> list[Thing]:
        """The things, places and "person" that are at least so probable, the likeliest first."""
        found = ((value, key[1]) for key, value in self.probabilities.items() if key[0] == "noun" and value >= least)
        nouns = (lexicon().thing(name) for _, name in sorted(found, reverse=True) if name not in BROADEST)
        return [thing for thing in nouns if thing.general != "person" or thing.name == "person"]


def lineage_of(name: str) -> list[Thing]:
    return lexicon().lineage(lexicon().thing(name))


def family_of(name: str) -> list[str]:
    """It and its broader words, up to the last that still says what it is: a newt, a salamander."""
    own, *broader = (thing.name for thing in lineage_of(name))
    return [own, *(each for each in broader if each not in BROADEST)]


def find_facts(
    queries: np.ndarray,
    ballots: list[list[str]],
    neighbours: list[Neighbours],
    encoder: Encoder,
    wording: Wording,
    settings: Settings,
) -> list[Facts]:
    """The stage. `ballots` are each photo's captions as they vote, and `neighbours` as they were found."""
    if not wording.is_english:  # Its words can't be told apart, so the vocabulary alone gives facts.
        require(
            settings.style != "detailed", "style", settings.style, "short or tags for a store that is not in English"
        )
        ballots = [[] for _ in ballots]
    cosines = [dict(zip(found.texts, found.similarities.tolist(), strict=True)) for found in neighbours]
    fitting = list(map(directions_for(encoder, settings.aspects).fitting, queries))
    are_blank = ["blank" in own for own in fitting]
    facts = map(facts_of, ballots, cosines, vocabulary_for(encoder).match(queries), are_blank)
    return list(map(with_aspects, facts, fitting))


def with_aspects(facts: Facts, fitting: dict[str, tuple[Option, float]]) -> Facts:
    if facts.subject.thing == BLANK:
        return facts
    holding = {option.phrase for option, _ in fitting.values()} | {""}
    aspects = {
        name: (option.phrase, probability)
        for name, (option, probability) in fitting.items()
        if option.needs in holding or facts.of_noun(lexicon().thing(option.needs).name) >= 0.5
    }
    implied = {
        key: probability
        for phrase, probability in filter(None, map(aspects.get, ("setting", "colour")))
        for key in ([("colour", phrase)] if phrase in WORDS["colours"] else map(key_of, terms_of(phrase)))
    }
    return replace(facts, aspects=aspects, implied=implied)


def facts_of(nearest: Sequence[str], cosines: Mapping[str, float], matches: Matches, is_blank: bool = False) -> Facts:
    ballots = [ballot.keys for ballot in ballots_of(nearest)]
    votes, names = _votes(ballots), matches.best(_NAMES_CONSIDERED)
    backed = {thing: match + _BACKING * votes.get(("noun", thing.general), 0.0) for thing, match in names.items()}
    shares = _shares(backed)
    subject = _subject(backed, shares)
    if is_blank or subject.name in _NOTHING:  # Every photo has nearest captions, and these would be pure guesses.
        return Facts({}, {}, Subject(BLANK, math.inf), 0.0, frozenset())
    family = family_of(subject.name)
    own_match = max(match for thing, match in names.items() if subject.name in family_of(thing.name))
    near_match = matches.of_cosine(max(cosines.values())) if cosines else 0.0

    trust = _sigmoid(_STORE_SLOPE * (near_match - _FITTING_STORE))
    doubt = _FAR_STORE * max(own_match - near_match, 0)
    probabilities = {
        key: trust * _sigmoid(_log_odds(key, votes[key], margin, matches) - doubt * (key[1] not in family))
        for key, margin in _margins(ballots, [matches.of_cosine(cosines[text]) for text in nearest]).items()
        if key[0] in _ODDS
    }
    is_there = _sigmoid(_NAME_SLOPE * (max(backed.values()) - _FITTING_NAME))
    is_there *= shares[family[-1]] ** _RIVALS_WEIGHT
    for name in _mistaken_for(family, ballots):
        probabilities["noun", name] *= 1 - is_there
    for name in family:
        own = is_there * (shares[name] / shares[family[-1]]) ** 0.5
        probabilities["noun", name] = max(probabilities.get(("noun", name), 0.0), own)
    for (kind, name), probability in list(probabilities.items()):  # Where there is a beagle, there is a dog.
        for broader in family_of(name)[1:] if kind == "noun" and lexicon().thing(name).general != "person" else ():
            probabilities["noun", broader] = max(probabilities.get(("noun", broader), 0.0), probability)
    likely = frozenset(key for key, probability in probabilities.items() if key[0] == "noun" and probability >= 0.5)
    companies = frozenset(frozenset(name for _, name in own) for own in set(map(likely.intersection, ballots)))
    advantage = own_match / max(near_match, 1e-6)
    return Facts(probabilities, dict(votes), Subject(subject, advantage), trust, companies)


def _mistaken_for(family: list[str], ballots: Sequence[Sequence[Key]]) -> set[str]:
    """If the subject is an animal, the other animals that no near caption has beside it: a wolf's are about dogs."""
    if lineage_of(family[-1])[-1].name != "animal":
        return set()
    alone, beside = set[str](), set[str]()
    for ballot in ballots:
        nouns = {key[1] for key in ballot if key[0] == "noun"}
        (beside if family[-1] in nouns else alone).update(nouns if "animal" in nouns else ())
    return {name for name in alone - beside - {*family, "animal"} if lineage_of(name)[-1].name == "animal"}


def _votes(ballots: Sequence[Sequence[Key]]) -> dict[Key, float]:
    votes = defaultdict[Key, float](float)
    weights = rank_weights(len(ballots)) * len(ballots) / (len(ballots) + _SILENT_VOTERS)
    for ballot, weight in zip(ballots, weights.tolist(), strict=True):
        for key in ballot:
            votes[key] += weight
    return votes


def _margins(ballots: Sequence[Sequence[Key]], matches: Sequence[float]) -> dict[Key, float]:
    margins = dict[Key, float]()
    for ballot, match in zip(ballots[::-1], matches[::-1], strict=True):
        margins |= dict.fromkeys(ballot, match - matches[0])
    for key in ballots[0] if ballots else ():
        margins[key] = matches[0] - next(
            (match for own, match in zip(ballots, matches, strict=True) if key not in own), matches[-1]
        )
    return margins


def _log_odds(key: Key, vote: float, margin: float, matches: Matches) -> float:
    match = matches.of_name(key[1]) if key[0] == "noun" and not is_place(lexicon().thing(key[1])) else None
    odds = _ODDS["person" if key == ("noun", "person") else key[0] if match is None else "named"]
    return odds.of(vote, margin, match or 0.0)


def _shares(matches: Mapping[Thing, float]) -> dict[str, float]:
    """A softmax over the names, in which a broader word has its kinds' shares as well as its own."""
    best, shares = max(matches.values()), defaultdict[str, float](float)
    weights = {thing: math.exp(_SHARPNESS * (match - best)) for thing, match in matches.items()}
    total = sum(weights.values())
    for thing, weight in weights.items():
        for name in family_of(thing.name):
            shares[name] += weight / total
    return shares


def _subject(names: Iterable[Thing], shares: Mapping[str, float]) -> Thing:
    """From the likeliest general word down through its kinds, for as long as one is beyond doubt."""
    lines, subject = [family_of(thing.name)[::-1] for thing in names], ""
    for depth in count():
        kind = max((line[depth] for line in lines if line[depth:]), key=shares.__getitem__, default=None)
        is_everyday = kind is not None and lexicon().thing(kind).general == kind
        if kind is None or (subject and shares[kind] < (_SURE_WORD if is_everyday else _SURE_KIND) * shares[subject]):
            break
        subject, lines = kind, [line for line in lines if line[depth : depth + 1] == [kind]]
    return lexicon().thing(subject)


def _sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
