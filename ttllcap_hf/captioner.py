"""The one path from photos to captions. `prepare` and `write` list its stages, and nothing else knows their order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, starmap, zip_longest
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from .datastore.store import Datastore
from .decoder.attention import window
from .decoder.beam_search import default_batch_size
from .encoders.base import Encoder
from .encoders.factory import LazyEncoder
from .encoders.image_stream import ImageSource, stream_vectors
from .library.personal_store import EncoderId, Match, PersonalStore
from .photos.copies import sketch_of
from .photos.inputs import TakenImage
from .records import Candidate, Caption, Reading
from .settings import SETTING_NAMES, Settings
from .speed.overlap import overlapped
from .stages.choose import choose
from .stages.correct import Suggester, correct
from .stages.decode import decode
from .stages.describe import describe
from .stages.evidence import Evidence, Photo
from .stages.facts import find_facts
from .stages.ground import ground
from .stages.judge import judge
from .stages.prompt import Prompt, PromptWriter
from .stages.read import quote, read_all
from .stages.retrieve import Exclusion, Retriever, leading_added, voting_texts
from .stages.shape import shape
from .support.devices import in_shares_that_fit
from .support.errors import TTLLCapError
from .support.processes import ALONE, Processes, batched

_SHOWN_VOTERS = 4


def write(
    model: Any, arguments: Mapping[str, Any], evidence: Evidence, encoder: Callable[[], Encoder]
) -> list[Caption]:
    """The stages from the decoder on. `arguments` are its inputs, and any others of `generate`."""
    settings, wording, photos = evidence.settings, evidence.wording, evidence.photos
    drafts = decode(model, arguments, evidence)
    grounded = [ground(texts, photo, evidence) for texts, photo in zip(drafts.texts, photos, strict=True)]
    shaped = [shape(texts, settings, wording, drafts.most_tokens) for texts in grounded]
    chosen = choose(shaped, evidence, encoder, drafts.wanted)
    captions = []
    for candidates, photo in zip(chosen, photos, strict=True):
        candidates = describe(candidates, photo, evidence)
        candidates = correct(candidates, photo, evidence)[: drafts.wanted]
        caption = judge(candidates, photo, evidence)
        captions.append(quote(caption, photo.reading, settings) if photo.reading else caption)
    return captions


@dataclass(frozen=True)
class Captioner:
    lazy_encoder: LazyEncoder
    retriever: Retriever
    settings: Settings
    max_prompt_tokens: int
    model: Any = None  # A TTLLCapModel. Without one, it goes as far as `prepare`.
    generation: Mapping[str, Any] = field(default_factory=dict)  # Arguments of `generate`.
    corrections: PersonalStore | None = None

    def prepare(
        self,
        vectors: np.ndarray,
        exclusions: Sequence[Exclusion] = (),
        details: bool = False,
        readings: Sequence[Reading] = (),
        images: Sequence[ImageSource] = (),
    ) -> tuple[dict[str, np.ndarray], list[Prompt], Evidence]:
        """The stages before the decoder. They give its inputs, its prompts, and the evidence for `write`."""
        settings, store, queries = self.settings, self.store, self._queries(vectors)
        size, added_from = (0, 0) if store is None else (len(store), store.added_from)
        wording = self.retriever.wording(settings.separator, settings.agreement_unit)
        corrections = self._near_corrections(vectors, images)
        has_facts = details or settings.needs_facts or any(corrections)
        consensus, voters = settings.consensus_size(size), settings.voters_in(size) if has_facts else 0
        shown = _SHOWN_VOTERS if settings.voted_words and not settings.k else 0  # In place of the prompt's captions.

        found = self.retriever.condition(queries, self._writer(), max(consensus, voters, shown), exclusions)
        nearest = [voting_texts(each, consensus, added_from) for each in found.neighbours]
        ballots = [voting_texts(each, voters, added_from) for each in found.neighbours]
        facts = find_facts(queries, ballots, found.neighbours, self.encoder(), wording, settings) if has_facts else ()

        prompted = (
            [each.first(shown) for each in found.neighbours] if shown else [each.retrieved for each in found.prompts]
        )
        added = [leading_added(each, added_from) for each in found.neighbours]
        columns = queries, prompted, nearest, ballots, facts, corrections, readings, added
        photos = list(starmap(Photo, zip_longest(*columns)))
        encoder = self.lazy_encoder.name, self.text_preparation
        evidence = Evidence(settings, photos, wording, encoder, details, size, found.votes)
        return found.inputs(self.tokenizer.pad_token_id), found.prompts, evidence

    def configured(self, **options: Any) -> "Captioner":
        """One with a call's settings and arguments of `generate`. None leaves a value as it is."""
        settings = self.settings.updated(**{name: options.pop(name) for name in SETTING_NAMES if name in options})
        given = {name: value for name, value in options.items() if value is not None}
        return replace(self, settings=settings, generation={**self.generation, **given})

    @property
    def beams(self) -> int:
        return self.model.beams_for(self.generation)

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

    def batch_size(self) -> int:
        return default_batch_size(self.model, self.beams, self.settings.shortlist > 0)

    def encode(self, images: Iterable[ImageSource]) -> np.ndarray:
        return np.array(list(stream_vectors(self.encoder(), images)))

    def read(self, images: Sequence[ImageSource | bytes]) -> list[Reading]:
        """The words in each, if `read_text` asks for them."""
        return read_all(images) if self.settings.read_text else []

    def caption_batch(
        self,
        vectors: np.ndarray,
        exclusions: Sequence[Exclusion] = (),
        details: bool = False,
        readings: Sequence[Reading] = (),
        images: Sequence[ImageSource] = (),
    ) -> list[Caption]:
        """`details` adds the tags, and each candidate's confidence. `min_confidence` adds the confidence too.

        Words are quoted only from `readings`, which come from `read`. `images` tell copies of corrected photos.
        """

        def caption_share(span: slice) -> list[Caption]:
            inputs, _, evidence = self.prepare(vectors[span], exclusions[span], details, readings[span], images[span])
            tensors = {name: torch.from_numpy(values) for name, values in inputs.items()}
            return write(self.model, {**self.generation, **tensors}, evidence, self.encoder)

        return list(chain.from_iterable(in_shares_that_fit(len(vectors), caption_share)))

    def rate(self, vectors: np.ndarray, texts: Sequence[str]) -> list[Caption]:
        """The tags and confidence of captions that are there already, whoever wrote them."""
        _, _, evidence = self.prepare(vectors, details=True)
        rated = (
            judge([Candidate(text, is_persons=True)], photo, evidence)
            for text, photo in zip(texts, evidence.photos, strict=True)
        )
        return [replace(caption, prefix="", suffix="") for caption in rated]

    def caption_vectors(
        self,
        vectors: np.ndarray,
        batch_size: int | None = None,
        progress: str | None = None,
        processes: Processes = ALONE,
        exclusions: Sequence[Exclusion] = (),
        details: bool = False,
    ) -> list[Caption]:
        size = processes.from_main(self.batch_size) if batch_size is None else batch_size
        spans = [slice(rows[0], rows[-1] + 1) for rows in batched(range(len(vectors)), size)]

        def caption_share(own: Sequence[slice]) -> Iterator[list[Caption]]:
            return (self.caption_batch(vectors[span], exclusions[span], details) for span in own)

        captions = []
        with tqdm(desc=progress, total=len(vectors), unit="image", disable=progress is None) as bar:
            for batch in processes.share(spans, caption_share):
                captions += batch
                bar.update(len(batch))
        return captions

    def caption_photos(
        self, photos: Sequence[Any], batch_size: int | None = None, processes: Processes = ALONE, details: bool = False
    ) -> Iterator[list[Caption | TTLLCapError]]:
        """Batch by batch, with its error for a photo that can't be read. Any number of processes gives the same."""
        size, errors = batch_size or processes.from_main(self.batch_size), list[TTLLCapError]()

        def caption(batch: Sequence[Any], vectors: list[np.ndarray | None]) -> list[Caption | TTLLCapError]:
            readable = [vector for vector in vectors if vector is not None]
            images = [photo for photo, row in zip(batch, vectors, strict=True) if row is not None]
            readings = self.read(images)
            captions = iter(self.caption_batch(np.stack(readable), (), details, readings, images) if readable else ())
            # The stream reads ahead, so later errors may be there already.
            return [errors.pop(0) if vector is None else next(captions) for vector in vectors]

        def caption_share(batches: Sequence[list[Any]]) -> Iterator[list[Caption | TTLLCapError]]:
            stream = stream_vectors(self.encoder(), chain.from_iterable(batches), errors.append)
            if self.model.has_short_steps:
                return overlapped(batches, stream, caption)
            return (caption(batch, list(islice(stream, len(batch)))) for batch in batches)

        return processes.share(list(batched(photos, size)), caption_share)

    def _queries(self, vectors: np.ndarray) -> np.ndarray:
        if self.store is None and self.settings.needs_datastore:
            raise TTLLCapError(
                "Retrieval needs a datastore, and this checkpoint has none; give one from `ttllcap index`."
            )
        if self.store is not None and vectors.shape[1:] != (self.store.index.d,):
            raise TTLLCapError(f"Vectors must have the shape (images, {self.store.index.d}), not {vectors.shape}.")
        return self.retriever.queries(vectors)

    def _writer(self) -> PromptWriter:
        longest = self.generation.get("max_new_tokens")
        room = self.max_prompt_tokens if longest is None else max(window(self.model.config) - longest, 0)
        return PromptWriter(self.tokenizer, self.settings, room)

    def _near_corrections(self, vectors: np.ndarray, images: Sequence[ImageSource]) -> list[list[Match]]:
        personal = self.corrections
        if personal and personal.encoder and personal.encoder.digest != self.encoder().weights_digest:
            personal.check_encoder(EncoderId.of(self.encoder()))  # Which needs the text tower.

        def sketch_at(at: int) -> str:
            image = images[at]
            return sketch_of(image.load(self.encoder().image_size) if isinstance(image, TakenImage) else image)

        suggester = Suggester(personal.corrections.values() if personal else ())
        return suggester.near(vectors, sketch_at if images else None)
