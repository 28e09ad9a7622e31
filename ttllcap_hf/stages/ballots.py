"""What each of a photo's nearest captions votes for."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from ..language.phrases import GENDERS, NOUN_KINDS, Kind, Term, terms_of
from ..language.things import Lexicon, lexicon

_REMEMBERED = 30_000  # The same captions are near many photos.
# "noun", "action" or "colour", and a name; or "plural" and a name; or "coloured", a name and a colour.
Key = tuple[str, ...]


class Ballot(NamedTuple):
    keys: tuple[Key, ...]
    wordings: tuple[tuple[Term, str], ...]  # Each term, without its place, and its words.


def key_of(term: Term) -> Key:
    return "noun" if term.kind in NOUN_KINDS else term.kind, term.name


def ballots_of(texts: Sequence[str]) -> list[Ballot]:
    return list(map(_ballot, texts, repeat(lexicon())))


@lru_cache(maxsize=_REMEMBERED)
def _ballot(text: str, known: Lexicon) -> Ballot:
    """A caption with "a brown beagle" votes for a dog too, and for a brown dog."""
    keys, colours, terms = set[Key](), list[Term](), terms_of(text)
    for term in terms:
        keys.add(key_of(term))
        colours += [term] if term.kind == "colour" else []
        if term.name in GENDERS:
            keys |= {("gender",), ("gender", GENDERS[term.name])}
        for name in (thing.name for thing in known.lineage(known.thing(term.name)) if term.kind in NOUN_KINDS):
            keys.update([("noun", name), ("plural", name)] if term.is_plural else [("noun", name)])
            if colours and term.is_head:
                keys.update(("coloured", name, colour.name) for colour in colours if colour.phrase == term.phrase)
    wordings = (_wording(term.kind, term.name, text[term.start : term.end]) for term in terms)
    return Ballot(tuple(sorted(map(_shared, keys))), tuple(wordings))


@lru_cache(maxsize=_REMEMBERED)
def _shared(key: Key) -> Key:
    """One copy of each, as many captions are remembered."""
    return key


@lru_cache(maxsize=_REMEMBERED)
def _wording(kind: Kind, name: str, words: str) -> tuple[Term, str]:
    return Term(kind, name, 0, 0), words
