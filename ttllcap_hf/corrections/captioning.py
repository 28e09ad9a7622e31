"""A captioner that gives the wording of a personal store to the photos that are near its corrections."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..captioner import Caption, Captioner
from ..library.personal_store import EncoderId, PersonalStore, open_corrections
from ..naming.matching import matcher_for
from ..retrieval.neighbours import Exclusion
from ..selection.choice import Candidate
from ..selection.shaping import fitted, with_affixes
from ..settings import Settings
from .suggesting import SAME_SHOT, Near, Suggester, suggest


def with_corrections(captioner: Captioner, corrections: str | Path | PersonalStore) -> Captioner:
    """`corrections` is a folder that was reviewed, a personal store's file, or what `open_corrections` made of one."""
    store = corrections if isinstance(corrections, PersonalStore) else open_corrections(corrections)
    parts = {part.name: getattr(captioner, part.name) for part in fields(Captioner) if part.init}
    return _CorrectedCaptioner(**parts, personal=store)


@dataclass(frozen=True)
class _CorrectedCaptioner(Captioner):
    personal: PersonalStore = field(kw_only=True)

    def caption_batch(
        self, vectors: np.ndarray, exclusions: Sequence[Exclusion] = (), details: bool = False, **options: Any
    ) -> list[Caption]:
        encoder = self.encoder()
        if self.personal.encoder and self.personal.encoder.digest != encoder.weights_digest:
            self.personal.check_encoder(EncoderId.of(encoder))  # Which needs the text tower.
        captions = super().caption_batch(vectors, exclusions, details, **options)
        near = Suggester(self.personal.corrections.values()).near(vectors)
        if rows := [row for row, found in enumerate(near) if found]:
            matches = matcher_for(encoder).match(self.retriever.queries(vectors[rows]))
            for row, found in zip(rows, matches, strict=True):
                self._correct(captions[row], found.tags, near[row], self.settings_of(options))
        return captions

    def _correct(self, caption: Caption, tags: list[str], near: Near, settings: Settings) -> None:
        def bare(text: str) -> str:
            return without_affixes(text, settings)

        near = [
            (value, each._replace(caption=bare(each.caption), original=bare(each.original))) for value, each in near
        ]
        if (suggestion := suggest(bare(caption.text), tags, near)) is None:
            return
        text, is_flawed = suggestion.caption, False
        if settings.has_rules:
            text, is_flawed = fitted(
                text, settings, self.retriever.wording(settings.separator, settings.agreement_unit)
            )
        if is_flawed or not text:  # The model's own caption keeps to the rules.
            return
        confidence = caption.candidates[0].confidence
        if suggestion.similarity >= SAME_SHOT and confidence is not None:  # A person has seen this very photo.
            confidence, caption.is_unsure = 1.0, False
        best = Candidate(with_affixes(text, settings), confidence=confidence)
        caption.candidates = [best, *caption.candidates[:-1]]


def without_affixes(text: str, settings: Settings) -> str:
    """A caption that was corrected in its sidecar has the prefix and the suffix already."""
    if prefix := settings.prefix.strip():
        text = re.sub(rf"(?i)^{re.escape(prefix)}(?:,\s*|\s+)", "", text)
    if (suffix := settings.suffix.strip()) and text.endswith(suffix):
        rest = text.removesuffix(suffix)
        if not (rest[-1:].isalnum() and suffix[0].isalnum()):
            text = rest.rstrip(", ")
    return text
