"""Naming an image's subject where the vocabulary knows it better than the store does."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..retrieval.neighbours import Neighbours
from .matching import Matches
from .things import Thing

_BACKERS = 16
_VOTERS_PER_NAME = 64  # The bare name votes too, for when no neighbour mentions anything like it.


@dataclass
class Subjects:
    """Serves one batch of images."""

    matches: Sequence[Matches]  # Empty if nothing is to be named.
    readiness: float
    added_from: int
    chosen: list[Thing | None] = field(default_factory=list)

    def choose(self, neighbours: list[Neighbours]) -> list[str | None]:
        """The names for the prompts."""
        self.chosen = list(map(self._subject, self.matches, neighbours)) or [None] * len(neighbours)
        return [subject and subject.phrase for subject in self.chosen]

    def _subject(self, matches: Matches, near: Neighbours) -> Thing | None:
        if not len(near):
            return matches.subject()
        if near.rows[0] >= self.added_from:  # The user's own wording comes first.
            return None
        is_better = self.readiness * matches.best_lead > matches.lead(float(near.similarities[0]))
        return matches.subject(near.texts[:_BACKERS]) if is_better else None

    def reword(self, voters: list[list[str]]) -> list[list[str]]:
        """The nearest captions as if they were about the subject, so that guidance and agreement back its name."""
        reworded = list(voters)
        for at, (subject, texts) in enumerate(zip(self.chosen, voters, strict=True)):
            if subject and texts:
                bare = subject.phrase[0].upper() + subject.phrase[1:]
                reworded[at] = [bare] * (len(texts) // _VOTERS_PER_NAME) + [
                    self.matches[at].about(subject, text) for text in texts
                ]
        return reworded
