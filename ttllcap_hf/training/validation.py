"""What a run is validated on: photos with references, or captions that were held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..captioner import Captioner
from ..evaluation.scores import score_captions
from ..evaluation.tokenizer import is_unspaced
from ..stages.retrieve import Exclusion
from ..support.processes import ALONE, Processes
from .collator import Collator
from .corpus import Row

_USUAL_SIZE = 500
_FEWEST = 20  # Of fewer images, the best score would be chance.
_UNSHAPED: dict[str, Any] = {"style": "short", "prefix": "", "suffix": "", "min_confidence": 0.0}


@dataclass
class Validation:
    vectors: np.ndarray  # The encoder is frozen, so they are computed once.
    references: list[tuple[str, ...]]
    exclusions: Sequence[Exclusion] = ()  # For held-out captions, which the store holds and a photo's would not be in.

    def __len__(self) -> int:
        return len(self.references)

    def scores(
        self,
        captioner: Captioner,
        tokenizer: str = "ptb",
        batch_size: int | None = None,
        progress: str | None = None,
        processes: Processes = ALONE,
    ) -> dict[str, float | None]:
        if self.exclusions:  # Texts have no gap to be moved across.
            captioner = replace(captioner, retriever=replace(captioner.retriever, image_mean=None))
            if is_unspaced(text for texts in self.references for text in texts):  # Or every score would be 0.
                tokenizer = "characters"
        captions = captioner.configured(**_UNSHAPED).caption_vectors(
            self.vectors, batch_size, progress, processes, self.exclusions
        )
        return score_captions([caption.text for caption in captions], self.references, tokenizer=tokenizer).corpus


def hold_out(groups: list[list[int]], share: float, most: int | None) -> tuple[list[list[int]], list[list[int]]]:
    """The groups to train on, and those held out. They are the same for every seed, so that runs compare."""
    if int(share * len(groups)) < min(most or _FEWEST, _FEWEST):
        return groups, []
    count = min(int(share * len(groups)), most or _USUAL_SIZE)
    held = set(np.random.default_rng(0).permutation(len(groups))[:count].tolist())
    return [group for at, group in enumerate(groups) if at not in held], [groups[at] for at in sorted(held)]


def from_held_out(groups: list[list[int]], collator: Collator) -> Validation:
    """Each image's captions make a noised query as in training, and are its references."""
    rng, captions = np.random.default_rng(0), collator.captions
    rows = [Row(group, group, ()) for group in groups]
    return Validation(
        np.stack([collator.queries.draw(row, rng)[1] for row in rows]),
        [tuple(captions[number].text for number in group) for group in groups],
        list(map(collator.exclusion, rows)),
    )
