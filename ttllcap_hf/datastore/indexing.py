"""Building a datastore, or adding to one: list the captions, encode them, fill an index, and deliver it whole."""

import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa
from tqdm.auto import tqdm

from ..corpora.captions import CaptionRow, OpeningRow, text_key
from ..encoders.base import Encoder, unit
from ..support.errors import TTLLCapError, require
from ..support.processes import ALONE, Processes, batched
from . import layout
from .indexes import AUTO, PAPER, Survey, choose_factory, empty_index, fill, tune, unusable
from .layout import DATASTORE_VERSION, Workspace, read_arrow
from .reader import DatastoreReader
from .vectors import Part, Vectors, count_rows, encode_shards, file_parts, split

_SCHEMA = pa.schema({"caption": pa.large_string(), "group": pa.large_string()})
_BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Plan:
    index: str | None = None  # auto, paper or a FAISS factory string. By default auto, or as the store was built.
    probes: int | None = None
    memory: float | None = None  # In gigabytes.
    vectors: Sequence[Path] = ()  # Files that hold them, to spare the encoding.
    keep_duplicates: bool = False
    append: bool = False

    def __post_init__(self) -> None:
        probes, memory, files = self.probes, self.memory, self.vectors
        require(probes is None or (isinstance(probes, int) and probes > 0), "probes", probes, "a whole number above 0")
        require(memory is None or (isinstance(memory, int | float) and memory > 0), "memory", memory, "above 0")
        are_files = isinstance(files, list | tuple) and all(isinstance(file, str | Path) for file in files)
        require(are_files, "vectors", type(files).__name__, "a list of .npy files")

    @property
    def wishes(self) -> dict[str, Any]:
        """What was asked of the index, which the store keeps for when it grows."""
        saved = {"index": self.index, "probes": self.probes, "gigabytes": self.memory}
        return {name: value for name, value in saved.items() if value}


AS_THE_PAPER = Plan(PAPER, keep_duplicates=True)


@dataclass
class CaptionList:
    kept: np.ndarray  # For each caption read, whether it is the first of its kind.
    digest: str  # Of all that were read.
    starts: dict[int, str | None]  # The name of the source that begins at each of these rows.

    @property
    def sources(self) -> list[dict[str, Any]]:
        """As a store records them: how many captions were read from each, and how many of them it holds."""
        spans = pairwise([*self.starts, len(self.kept)])
        return [
            {"name": self.starts[start], "read": end - start, "captions": int(self.kept[start:end].sum())}
            for start, end in spans
            if end > start
        ]


def write_datastore(
    captions: Sequence[CaptionRow],
    raw_vectors: np.ndarray,
    encoder: Encoder,
    directory: Path,
    plan: Plan = AS_THE_PAPER,
) -> DatastoreReader:
    """From vectors in memory."""
    build = _Build(encoder, raw_vectors.shape[1], Workspace(directory), plan)
    with build.workspace.tidied():
        build.workspace.claim()
        listed = list_captions(captions, build.workspace.captions, plan.keep_duplicates)
        build.finish(listed, split(raw_vectors.__getitem__, len(raw_vectors), listed.kept))
    return DatastoreReader(directory)


def index_captions(
    captions: Iterable[CaptionRow], encoder: Encoder, directory: Path, plan: Plan, processes: Processes = ALONE
) -> int:
    """Returns how many duplicates were left out. All processes encode, and the main one does the rest."""
    if plan.append:
        encoder = encoder.preparing(DatastoreReader(directory).text_preparation)
    build = _Build(encoder, len(encoder.fingerprint), Workspace(directory), plan)
    with build.workspace.tidied():
        listed = processes.from_main(lambda: build.begin(captions))
        if plan.vectors:
            parts = file_parts(plan.vectors, build.dimension, listed.kept)
        else:
            texts = read_arrow(build.workspace.captions)["caption"]
            parts = file_parts(encode_shards(texts, encoder, build.workspace.shards, processes), build.dimension)
        processes.from_main(lambda: build.finish(listed, parts))
    return int((~listed.kept).sum())


@dataclass
class _Build:
    encoder: Encoder
    dimension: int
    workspace: Workspace
    plan: Plan
    base: DatastoreReader | None = None  # The store that is added to.

    def begin(self, captions: Iterable[CaptionRow]) -> CaptionList:
        """Lists the captions, and fails for all that can be known before they are encoded."""
        given = sum(count_rows(path, self.dimension) for path in self.plan.vectors)
        self.workspace.claim()
        if self.plan.append:
            self._take_up(DatastoreReader(self.workspace.destination))
        plan, base = self.plan, self.base
        listed = list_captions(captions, self.workspace.captions, plan.keep_duplicates, base.table if base else None)
        if plan.vectors and given != len(listed.kept):
            raise TTLLCapError(
                f"There are {given:,} vectors for {len(listed.kept):,} captions; give one for each caption that is not "
                "empty, in the same order."
            )
        if base is None or not base.is_compressed:
            self._empty_index(int(listed.kept.sum()) + len(base or ()))
        return listed

    def _take_up(self, base: DatastoreReader) -> None:
        base.check_encoder(self.encoder)
        wishes = base.info["index"]["wishes"]
        if base.is_compressed and not self.plan.wishes.items() <= wishes.items():
            raise TTLLCapError("A compressed store keeps its index when it grows; drop --index, --probes and --memory.")
        if isinstance(layout.inverted_lists(base.index), faiss.IndexIVFRaBitQFastScan):
            raise TTLLCapError("FAISS spoils the vectors that are added to a saved RaBitQfs index; build it again.")
        both = (wishes | self.plan.wishes).get
        self.base, self.plan = (
            base,
            replace(self.plan, index=both("index"), probes=both("probes"), memory=both("gigabytes")),
        )

    def finish(self, listed: CaptionList, parts: list[Part]) -> None:
        base, added = self.base, read_arrow(self.workspace.captions)
        if base is not None and not len(added) and self.plan.wishes == base.info["index"]["wishes"]:
            return
        if self.plan.vectors and len(added):
            self._compare_with_encoder(added, Vectors(parts))
        if base is not None and base.is_compressed:
            index, lengths, settings = self._extend(base, Vectors(parts))
        else:
            index, lengths, settings = self._build(
                Vectors((split(base.raw_vectors, len(base)) if base else []) + parts)
            )
        added = added.append_column("length", [lengths[len(lengths) - len(added) :]])
        table = added if base is None else pa.concat_tables([base.table.cast(added.schema), added])
        with self.workspace.delivery() as draft:
            layout.write_index(index, draft)
            del index  # Writing the captions brings them all into memory.
            layout.write_captions(table, draft)
            info = {
                "format_version": DATASTORE_VERSION,
                "encoder": self.encoder.name,
                "encoder_revision": self.encoder.revision,
                "text_preparation": self.encoder.text_preparation,
                "index": settings,
                "precomputed": bool(self.plan.vectors or (base and base.info["precomputed"])),
                "captions_sha256": None if base else listed.digest,
                "sources": (base.info["sources"] if base else []) + listed.sources,
                "added_from": base.info["added_from"] if base else None,
                "checks": layout.checks(table, draft / layout.INDEX_FILE),
                "encoder_digest": self.encoder.weights_digest,
                "encoder_fingerprint": self.encoder.fingerprint,
            }
            layout.write_info(info, draft)

    def _empty_index(self, count: int) -> tuple[Any, str]:
        factory = choose_factory(self.plan.index or AUTO, count, self.dimension, self.plan.memory)
        return empty_index(factory, count, self.dimension), factory

    def _build(self, vectors: Vectors) -> tuple[Any, np.ndarray, dict[str, Any]]:
        index, factory = self._empty_index(len(vectors))
        survey = Survey.of(vectors)
        try:
            fill(index, vectors, self.encoder.device, balanced=self.plan.index in (None, AUTO))
            measured = tune(index, survey, self.plan.probes)
        except RuntimeError as error:
            raise unusable(factory, error) from error
        settings = {"factory": factory, "wishes": self.plan.wishes, **measured, "measured_at": len(vectors)}
        return index, survey.lengths, settings

    def _extend(self, base: DatastoreReader, vectors: Vectors) -> tuple[Any, np.ndarray, dict[str, Any]]:
        """The exact vectors are gone, so the index keeps its clusters, and the recall is not measured again."""
        lengths = Survey.of(vectors).lengths
        index = layout.read_index(base.directory / layout.INDEX_FILE, mapped=False)
        fill(index, vectors, self.encoder.device)
        return index, lengths, base.info["index"]

    def _compare_with_encoder(self, captions: pa.Table, vectors: Vectors) -> None:
        rows, given = vectors.sample(16)
        own = unit(self.encoder.encode_texts([captions["caption"][row].as_py() for row in rows.tolist()]))
        if (cosine := float(np.einsum("nd,nd->n", own, given).mean())) < 0.98:
            warnings.warn(
                f"The given vectors are not what {self.encoder.name} makes of these captions (cosine {cosine:.2f}); "
                "check the encoder and their order.",
                stacklevel=2,
            )


def captions_digest(captions: Iterable[CaptionRow]) -> str:
    digest = hashlib.sha256()
    for caption in captions:
        digest.update(json.dumps(caption).encode())
    return digest.hexdigest()


def list_captions(
    captions: Iterable[CaptionRow], path: Path, keep_duplicates: bool = False, known: pa.Table | None = None
) -> CaptionList:
    """Writes `captions` to `path`, but not those that repeat an earlier one or one of `known`."""
    everything = path.with_suffix(".all")
    starts: dict[int, str | None] = {0: None}
    digest = captions_digest(_passing_to(everything, _noting(starts, captions)))
    table = read_arrow(everything)
    kept = np.ones(len(table), bool)
    if not keep_duplicates:
        keys = _keys([table] if known is None else [known, table])
        first = np.zeros(len(keys), bool)
        first[np.unique(keys, return_index=True)[1]] = True
        kept = first[len(keys) - len(table) :]
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer:
        for start in range(0, len(table), _BATCH_ROWS):
            writer.write_table(table.slice(start, _BATCH_ROWS).filter(kept[start : start + _BATCH_ROWS]))
    everything.unlink()
    return CaptionList(kept, digest, starts)


def _noting(starts: dict[int, str | None], captions: Iterable[CaptionRow]) -> Iterator[CaptionRow]:
    for number, row in enumerate(captions):
        if isinstance(row, OpeningRow):
            starts[number] = row.source
        yield row


def _passing_to(path: Path, captions: Iterable[CaptionRow]) -> Iterator[CaptionRow]:
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer, tqdm(desc="Reading", unit="caption", delay=2) as bar:
        for batch in batched(captions, _BATCH_ROWS):
            writer.write_batch(pa.record_batch([[row.text for row in batch], [row.group for row in batch]], _SCHEMA))
            bar.update(len(batch))
            yield from batch


def _keys(tables: list[pa.Table]) -> np.ndarray:
    """Eight bytes of each `text_key`. Among 13 million captions, two others share them once in 200,000 builds."""
    keys = bytearray()
    for batch in (batch for table in tables for batch in table.to_batches(_BATCH_ROWS)):
        for text in batch["caption"].to_pylist():
            keys += hashlib.blake2b(text_key(text).encode(), digest_size=8).digest()
    return np.frombuffer(keys, np.uint64)
