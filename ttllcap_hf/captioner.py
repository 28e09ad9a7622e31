"""The one path from images to captions. Nothing else knows the order of its stages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from .corpora.captions import text_key
from .datastore.store import Datastore
from .decoder.attention import window
from .decoder.batch_size import default_batch_size
from .encoders.base import Encoder
from .encoders.factory import LazyEncoder
from .encoders.image_stream import ImageSource, stream_vectors
from .naming.ban import ban_of
from .naming.confidence import confidences
from .naming.matching import Matches, matcher_for
from .naming.subjects import Subjects
from .retrieval.neighbours import Exclusion, voting_texts
from .retrieval.prompts import Prompt, PromptWriter
from .retrieval.retriever import Retriever
from .selection.choice import Candidate, Ranker, has_choice
from .selection.evidence import Evidence
from .selection.guidance import guide_for
from .selection.shaping import with_affixes
from .settings import SETTING_NAMES, Settings
from .support.devices import in_shares_that_fit
from .support.errors import TTLLCapError
from .support.processes import ALONE, Processes, batched


@dataclass
class Caption:
    candidates: list[Candidate]  # Best first.
    prompt: Prompt
    tags: list[str] | None = None  # Only where details are asked for.
    is_unsure: bool = False  # Whether the best candidate's confidence is below `min_confidence`.

    @property
    def text(self) -> str:
        return self.candidates[0].text

    def judge(self, matches: Matches, min_confidence: float) -> None:
        """Gives each candidate its confidence."""
        nearest = max(self.prompt.retrieved.similarities.tolist(), default=None)
        values = confidences([candidate.text for candidate in self.candidates], matches, nearest)
        for candidate, value in zip(self.candidates, values, strict=True):
            candidate.confidence = value
        self.is_unsure = values[0] < min_confidence

    def alternatives(self) -> list[Candidate]:
        """The other candidates that are worth showing: whole, and different in more than case or punctuation."""
        distinct: dict[str, Candidate] = {}
        for candidate in self.candidates:
            distinct.setdefault(text_key(candidate.text), candidate)
        others = list(distinct.values())[1:]
        return [other for other in others if other.text and not other.is_flawed and not other.scores.get("finished")]


@dataclass(frozen=True)
class Captioner:
    """The `options` of its methods are settings, and arguments of `generate`, for that call."""

    lazy_encoder: LazyEncoder
    retriever: Retriever
    settings: Settings
    max_prompt_tokens: int
    model: Any = None  # A TTLLCapModel. Without one, it goes as far as `prepare`.

    @property
    def tokenizer(self) -> Any:
        return self.retriever.tokenizer

    @property
    def store(self) -> Datastore | None:
        return self.retriever.store

    @property
    def text_preparation(self) -> str | None:
        """New texts are compared with the store's, so they are prepared as those were."""
        return self.lazy_encoder.text_preparation if self.store is None else self.store.text_preparation

    def encoder(self) -> Encoder:
        """Loads it at the first call, and refuses one that did not make the store."""
        encoder = self.lazy_encoder.get()
        if self.store is not None:
            self.store.check_encoder(encoder)
        return encoder.preparing(self.text_preparation)

    def to(self, device: torch.device) -> "Captioner":
        """Moves the encoder and, where it can be, the search."""
        self.lazy_encoder.to(device)
        if self.store is not None:
            self.store.to(device)
        return self

    def with_store(self, store: Datastore) -> "Captioner":
        """One that shares this one's models, and retrieves from `store`."""
        return replace(self, retriever=replace(self.retriever, store=store.to(self.lazy_encoder.device)))

    def settings_of(self, options: dict[str, Any]) -> Settings:
        return self.settings.updated(**{name: options.get(name) for name in SETTING_NAMES})

    def batch_size(self, num_beams: int | None = None) -> int:
        """The default. `num_beams` is the call's, where it replaces the checkpoint's."""
        return default_batch_size(self.model, num_beams or self.model.generation_config.num_beams or 1)

    def encode(self, images: Iterable[ImageSource]) -> np.ndarray:
        return np.array(list(stream_vectors(self.encoder(), images)))

    def prepare(
        self,
        image_vectors: np.ndarray,
        settings: Settings,
        room: int | None = None,
        exclusions: Sequence[Exclusion] = (),
        matches: Sequence[Matches] = (),
    ) -> tuple[dict[str, np.ndarray], list[Prompt], Evidence | None]:
        """The decoder's inputs, its prompts, and the evidence if there is a choice to make or text to add.

        `matches` are the images' own, where the caller has them already.
        """
        store, retriever = self.store, self.retriever
        if settings.needs_datastore and store is None:
            raise TTLLCapError(
                "Retrieval needs a datastore, and this checkpoint has none; give one from `ttllcap index`."
            )
        queries, voters = self._queries(image_vectors), settings.voters(len(store or ()))
        writer = PromptWriter(self.tokenizer, settings, self.max_prompt_tokens if room is None else room)
        added_from = 0 if store is None else store.added_from
        matches = (matches or self._match(queries)) if settings.naming else []
        subjects = Subjects(matches, settings.naming, added_from, ban_of(settings.banned))
        found = retriever.condition(queries, writer, voters, exclusions, subjects.choose)
        rows = [prompt.token_ids for prompt in found.prompts]
        width, pad = max(map(len, rows)), self.tokenizer.pad_token_id
        inputs = {
            "input_ids": np.array([[pad] * (width - len(ids)) + ids for ids in rows]),
            "attention_mask": np.array([[0] * (width - len(ids)) + [1] * len(ids) for ids in rows]),
            "encoder_vectors": found.vectors,
        }
        if not (has_choice(settings) or settings.has_affixes):
            return inputs, found.prompts, None
        if settings.similarity_weight:
            self.encoder()  # The evidence only names it, so it is checked and held here.
        texts = subjects.reword([voting_texts(near, voters, added_from) for near in found.neighbours])
        wording = retriever.wording(settings.separator, settings.agreement_unit)
        encoder = self.lazy_encoder.name, self.text_preparation
        near = subjects.near_texts(found.neighbours) if settings.ban else []
        return inputs, found.prompts, Evidence(settings, queries, texts, subjects.chosen, wording, *encoder, near)

    def _queries(self, vectors: np.ndarray) -> np.ndarray:
        if self.store is not None and vectors.shape[1:] != (self.store.index.d,):
            raise TTLLCapError(f"Vectors must have the shape (images, {self.store.index.d}), not {vectors.shape}.")
        return self.retriever.queries(vectors)

    def _match(self, queries: np.ndarray) -> list[Matches]:
        return matcher_for(self.encoder()).match(queries)

    def caption_batch(
        self, vectors: np.ndarray, exclusions: Sequence[Exclusion] = (), details: bool = False, **options: Any
    ) -> list[Caption]:
        """`details` adds the tags, and each candidate's confidence. `min_confidence` adds the confidence too."""
        settings = self.settings_of(options)
        matches = self._match(self._queries(vectors)) if details or settings.min_confidence else []

        def write(span: slice) -> list[Caption]:
            return self._write(vectors[span], exclusions[span], matches[span], options)

        captions = list(chain.from_iterable(in_shares_that_fit(len(vectors), write)))
        for caption, found in zip(captions, matches, strict=False):
            caption.judge(found, settings.min_confidence)
            caption.tags = found.tags_without(ban_of(settings.banned).is_in) if details else None
        for candidate in (candidate for caption in captions for candidate in caption.candidates):
            candidate.text = with_affixes(candidate.text, settings)  # Last, so that nothing else counts them.
        return captions

    def _write(
        self, vectors: np.ndarray, exclusions: Sequence[Exclusion], matches: Sequence[Matches], options: dict[str, Any]
    ) -> list[Caption]:
        generation = {name: value for name, value in options.items() if name not in SETTING_NAMES}
        longest = generation.get("max_new_tokens")
        room = None if longest is None else max(window(self.model.config) - longest, 0)
        inputs, prompts, evidence = self.prepare(vectors, self.settings_of(options), room, exclusions, matches)
        generation |= {name: torch.from_numpy(values) for name, values in inputs.items()}
        if evidence is None or not has_choice(evidence.settings):
            texts = self.tokenizer.batch_decode(self.model.generate(**generation), skip_special_tokens=True)
            candidates = batched((Candidate(text.strip()) for text in texts), len(texts) // len(vectors))
            return list(map(Caption, candidates, prompts))
        ranker = Ranker(evidence, self.encoder)
        self.model.generate(**generation, ranker=ranker, guide=guide_for(evidence))
        return list(map(Caption, ranker.chosen, prompts))

    def caption_vectors(
        self,
        vectors: np.ndarray,
        batch_size: int | None = None,
        progress: str | None = None,
        processes: Processes = ALONE,
        exclusions: Sequence[Exclusion] = (),
        **options: Any,
    ) -> list[Caption]:
        default = partial(self.batch_size, options.get("num_beams"))
        size = processes.from_main(default) if batch_size is None else batch_size
        spans = [slice(rows[0], rows[-1] + 1) for rows in batched(range(len(vectors)), size)]

        def caption_share(own: Sequence[slice]) -> Iterator[list[Caption]]:
            return (self.caption_batch(vectors[span], exclusions[span], **options) for span in own)

        captions = []
        with tqdm(desc=progress, total=len(vectors), unit="image", disable=progress is None) as bar:
            for batch in processes.share(spans, caption_share):
                captions += batch
                bar.update(len(batch))
        return captions

    def caption_photos(
        self, photos: Sequence[Any], batch_size: int | None = None, processes: Processes = ALONE, **options: Any
    ) -> Iterator[list[Caption | TTLLCapError]]:
        """Batch by batch, with its error for a photo that can't be read. Any number of processes gives the same."""
        size = batch_size or processes.from_main(lambda: self.batch_size(options.get("num_beams")))

        def caption_share(batches: Sequence[list[Any]]) -> Iterator[list[Caption | TTLLCapError]]:
            errors: list[TTLLCapError] = []
            stream = stream_vectors(self.encoder(), (photo for batch in batches for photo in batch), errors.append)
            for batch in batches:
                vectors = list(islice(stream, len(batch)))
                readable = [vector for vector in vectors if vector is not None]
                captions = iter(self.caption_batch(np.stack(readable), **options) if readable else ())
                # The stream reads ahead, so later errors may be there already.
                yield [errors.pop(0) if vector is None else next(captions) for vector in vectors]

        return processes.share(list(batched(photos, size)), caption_share)
