"""All that `ttllcap evaluate` reports about one system on one benchmark, and what made it."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..corpora.captions import ReadCaptions, read_captions
from ..corpora.examples import Example
from ..support import VERSION
from ..support.errors import LOGGER
from . import bootstrap, checks
from .chair import count_objects
from .scores import Scores, score_captions

if TYPE_CHECKING:  # Scoring a file of captions needs no torch, which takes seconds to import.
    from ..datastore.store import Datastore
    from ..encoders.base import Encoder

Captions = Sequence[str | None]  # One for each example. None leaves the image out.

_SHARES_OF_CAPTIONS = ("absent_objects", "chair_s", "unfinished", "copied")
_MEASURES = ("image_text_score", "chair_i", "main_objects", "main_people", *_SHARES_OF_CAPTIONS)
_CLIPSCORE_PREFIX, _CLIPSCORE_WEIGHT = "A photo depicts ", 2.5
_ROWS_AT_ONCE = 65_536


@dataclass(frozen=True)
class SystemOutput:
    captions: Captions
    settings: dict[str, Any] = field(default_factory=dict)
    store: "Datastore | ReadCaptions | str | None" = None  # Or the name of one, or of a file of captions.
    encoder_fingerprint: list[float] | None = None
    commit: str | None = None


class Judge:
    """How well captions fit their photos in a dual encoder's eyes, by CLIPScore's formula (Hessel et al., 2021)."""

    def __init__(self, encoder: "Encoder", photos: Sequence[Any]) -> None:
        self.encoder, self.photos = encoder, list(photos)

    @cached_property
    def image_vectors(self) -> np.ndarray:
        from ..encoders.image_stream import encode_photos

        return encode_photos(self.encoder, self.photos, "Encoding photos")

    def scores(self, captions: Sequence[str], images: list[int]) -> np.ndarray:
        """`images` are the captions' places among the photos."""
        from ..encoders.base import unit

        vectors = self.encoder.encode_texts([_CLIPSCORE_PREFIX + text for text in captions], "Scoring captions")
        cosines = (unit(self.image_vectors[images]) * unit(vectors)).sum(axis=1, dtype=np.float64)
        return _CLIPSCORE_WEIGHT * cosines.clip(min=0)


@dataclass
class Benchmark:
    examples: Sequence[Example]
    meteor: bool = False
    tokenizer: str = "ptb"
    labels: Sequence[Collection[str]] | None = None
    judge: Judge | None = None

    @property
    def has_references(self) -> bool:
        return all(example.references for example in self.examples)

    def report(self, output: SystemOutput, rival: Captions | None, names: dict[str, Any]) -> dict[str, Any]:
        """`names` are those of the model and the files, as the user gave them."""
        if self.judge and output.encoder_fingerprint and self.judge.encoder.matches(output.encoder_fingerprint):
            LOGGER.warning("The model found its captions with the encoder that scores them, which flatters it.")
        stored = None if output.store is None else _stored_captions(output.store)
        return self.summarize(output.captions, rival, stored) | {"made_with": self._made_with(output, names)}

    def summarize(
        self, captions: Captions, rival: Captions | None = None, stored: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """Each measure ×100, or None where it does not apply. A comparison covers the images that both captioned."""
        images = [at for at, caption in enumerate(captions) if caption is not None]
        texts = [caption for caption in captions if caption is not None]
        scores = self._score(captions, images, self.meteor) if self.has_references else None
        counts = self._count(captions, images)
        if stored is not None:
            counts["copied"] = _per_caption(checks.is_copied(texts, stored))

        summary: dict[str, Any] = dict(scores.corpus) if scores else {}
        summary |= {name: bootstrap.ratio(counts[name]) if name in counts else None for name in _MEASURES}
        summary |= {"distinct": 100 * sum(checks.is_first_of_its_text(texts)) / len(texts), "images": len(texts)}
        summary["intervals"] = bootstrap.confidence_intervals(scores) if scores else {}
        summary["intervals"] |= {name: _interval(name, rows) for name, rows in counts.items()}
        if scores and (domains := self._domains(captions, images)):
            summary["domains"] = domains
        if rival is not None:
            is_common = [rival[at] is not None for at in images]
            common = [at for at in images if rival[at] is not None]
            summary["comparison"] = {}
            if scores:
                meteor = scores.corpus["meteor"] is not None
                ours = scores if common == images else self._score(captions, common, meteor)
                summary["comparison"] |= bootstrap.compare(ours, self._score(rival, common, meteor))
            for name, theirs in self._count(rival, common).items():
                if name in counts and counts[name][is_common, 1].any():
                    summary["comparison"][name] = bootstrap.compare_ratios(counts[name][is_common], theirs)
        return summary

    def _score(self, captions: Sequence[Any], images: list[int], meteor: bool = False) -> Scores:
        references = [self.examples[at].references for at in images]
        return score_captions([captions[at] for at in images], references, meteor=meteor, tokenizer=self.tokenizer)

    def _count(self, captions: Sequence[Any], images: list[int]) -> dict[str, np.ndarray]:
        """For each measure that applies, a row per image: its part, and its whole."""
        texts, references = [captions[at] for at in images], [self.examples[at].references for at in images]
        counts = {"image_text_score": _per_caption(self.judge.scores(texts, images))} if self.judge else {}
        if checks.is_english(chain(texts, *references)):
            counts["unfinished"] = _per_caption(list(map(checks.is_unfinished, texts)))
            if self.has_references:
                counts |= count_objects(texts, references, self.labels and [self.labels[at] for at in images])
        return {name: rows for name, rows in counts.items() if rows[:, 1].any()}

    def _domains(self, captions: Captions, images: list[int]) -> dict[str, Any]:
        """Each domain is a corpus of its own, with its own n-gram weights."""
        domains = {}
        for domain in sorted({self.examples[at].domain or "" for at in images} - {""}):
            part = [at for at in images if self.examples[at].domain == domain]
            scores = self._score(captions, part)
            computed = {name: value for name, value in scores.corpus.items() if value is not None}
            domains[domain] = computed | {"images": len(part), "intervals": bootstrap.confidence_intervals(scores)}
        return domains

    def _made_with(self, output: SystemOutput, names: dict[str, Any]) -> dict[str, Any]:
        """The time is left out, so that a rerun gives the same file."""
        facts = names | {"model_commit": output.commit, "settings": output.settings}
        if not isinstance(output.store, ReadCaptions | str | None):
            facts["datastore"] = output.store.hub_id or names.get("datastore")
            facts["datastore_captions"] = len(output.store)
        rows = sorted((str(example.image_id), sorted(example.references)) for example in self.examples)
        return {name: fact for name, fact in facts.items() if fact} | {
            "data_checksum": hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16],
            "versions": {"ttllcap-hf": VERSION} | {name: version(name) for name in ("transformers", "torch")},
        }


def _per_caption(values: Sequence[bool] | np.ndarray) -> np.ndarray:
    return np.column_stack([values, np.ones(len(values))])


def _interval(name: str, counts: np.ndarray) -> tuple[float, float]:
    if name in _SHARES_OF_CAPTIONS:
        return bootstrap.share_interval(int(counts[:, 0].sum()), len(counts))
    return bootstrap.ratio_interval(counts)


def _stored_captions(source: "Datastore | ReadCaptions | str") -> Iterator[str]:
    """A stream of those in a store, in a store's folder or Hub id, or in a file of captions."""
    from ..datastore.store import Datastore

    if isinstance(source, ReadCaptions):
        return (row.text for row in source.rows)
    if not isinstance(source, Datastore) and Path(source).is_file():
        return (row.text for row in read_captions([source]))
    store = source if isinstance(source, Datastore) else Datastore(source)
    batches = store.table.select(["caption"]).to_batches(_ROWS_AT_ONCE)
    return (text for batch in batches for text in batch.column(0).to_pylist())
