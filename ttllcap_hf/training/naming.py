"""Teaching the decoder to use the name that its prompt gives, from text alone."""

from collections import Counter

import numpy as np

from ..language.things import renamed
from ..stages.vocabulary import Matcher

_NAMED, _REPLACED = 0.6, 0.75  # The share of the prompts that get a name, and of those, a name that is new to them.
_RELATIVES = 40


class NamingDrill:
    """A thing that most targets mention is named in the prompt, or is replaced in both by one of its relatives.

    The retrieved captions stay as they are, so the decoder learns that a name outranks them.
    """

    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._rows = matcher, {thing: row for row, thing in enumerate(matcher.things)}

    def __call__(self, targets: list[str], rng: np.random.Generator) -> tuple[str | None, list[str]]:
        """The prompt's subject, if any, and the targets that go with it."""
        matcher = self._matcher
        mentions = [{each.thing: each for each in matcher.lexicon.mentions(text) if each.is_head} for text in targets]
        counts = Counter(thing for found in mentions for thing in found).most_common(1)
        if rng.random() >= _NAMED or not counts or 2 * counts[0][1] <= len(targets):
            return None, targets
        subject = thing = counts[0][0]
        if rng.random() < _REPLACED:
            nearest = np.argsort(-matcher.similarities(matcher.vectors[self._rows[thing]]))[:_RELATIVES]
            alike = [matcher.things[at] for at in nearest if matcher.things[at].takes_article == thing.takes_article]
            subject = alike[rng.integers(len(alike))] if alike else thing
        pairs = zip(targets, mentions, strict=True)
        return subject.phrase, [renamed(text, found[thing], subject) for text, found in pairs if thing in found]
