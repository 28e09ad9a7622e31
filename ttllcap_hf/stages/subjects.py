"""Naming an image's subject where the vocabulary knows it better than the store does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from ..language.ban import Ban
from ..language.things import Thing
from ..records import Neighbours
from .vocabulary import Matches

_BACKERS = 16
_NEAR = 32
_VOTERS_PER_NAME = 64  # The bare name votes too, for when no neighbour mentions anything like it.


@dataclass
class Subjects:
    """Serves one batch of images."""

    matches: Sequence[Matches]  # Empty if nothing is to be named.
    readiness: float
    added_from: int
    ban: Ban
    chosen: list[Thing | None] = field(default_factory=list)

    def choose(self, neighbours: list[Neighbours]) -> list[str | None]:
        """The names for the prompts."""
        found = list(map(self._subject, self.matches, neighbours)) or [None] * len(neighbours)
        self.chosen = [subject and self.ban.stand_in(subject) for subject in found]
        return [subject and subject.phrase for subject in self.chosen]

    def _subject(self, matches: Matches, near: Neighbours) -> Thing | None:
        if not len(near):
            return matches.subject()
        if near.rows[0] >= self.added_from:  # The user's own wording comes first.
            return None
        is_better = self.readiness * matches.best_lead > matches.lead(float(near.similarities[0]))
        return matches.subject(near.texts[:_BACKERS]) if is_better else None

    def reword(self, voters: list[list[str]]) -> list[list[str]]:
        """The nearest captions as if they were about the subject, so that guidance and agreement back its name.

        They also do without banned words where they can, which shows the search what to write in their place.
        """
        reworded = list(voters)
        for at, (subject, texts) in enumerate(zip(self.chosen, voters, strict=True)):
            if subject and texts:
                bare = subject.phrase[0].upper() + subject.phrase[1:]
                reworded[at] = [bare] * (len(texts) // _VOTERS_PER_NAME) + [
                    self.matches[at].about(subject, text) for text in texts
                ]
        if not self.ban.forms:
            return reworded
        allowed = {text: self.ban.reworded(text) for text in set(chain.from_iterable(reworded))}
        return [[allowed[text] for text in texts] for texts in reworded]

    def near_texts(self, neighbours: list[Neighbours]) -> list[list[str]]:
        """What each image is likely to be called, with the subject counting for as much as the captions."""
        pairs = zip(self.chosen, neighbours, strict=True)
        return [near.texts[:_NEAR] + ([subject.name] * _NEAR if subject else []) for subject, near in pairs]
