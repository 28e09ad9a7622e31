"""Building a datastore, or adding to one: list the captions, encode them, fill an index, and deliver it whole."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import pyarrow as pa

from ..corpora.captions import CaptionRow
from ..encoders.base import Encoder, unit
from ..support.errors import TTLLCapError, require
from ..support.processes import ALONE, Processes
from . import layout
from .building import choice
from .building.caption_list import CaptionList, list_captions, read_table
from .building.caption_list import captions_digest as captions_digest
from .building.filling import fill
from .building.recall import Survey, tune
from .building.shards import encode_shards
from .building.vectors import Part, Vectors, count_rows, file_parts, split
from .building.workspace import Workspace
from .layout import DATASTORE_VERSION
from .reader import DatastoreReader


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


AS_THE_PAPER = Plan(choice.PAPER, keep_duplicates=True)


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
            texts = read_table(build.workspace.captions)["caption"]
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
        wishes = base.info["index"].get("wishes", {})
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
        base, added = self.base, read_table(self.workspace.captions)
        if base is not None and not len(added) and self.plan.wishes == base.info["index"].get("wishes", {}):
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
                "text_preparation": self.encoder.text_preparation,
                "index": settings,
                "precomputed": bool(self.plan.vectors or (base and base.info.get("precomputed"))),
                "captions_sha256": None if base else listed.digest,
                "sources": (base.sources if base else []) + listed.sources,
                "checks": layout.checks(table, draft / layout.INDEX_FILE),
                "encoder_digest": self.encoder.weights_digest,
                "encoder_fingerprint": self.encoder.fingerprint,
            }
            if base is not None and "added_from" in base.info:
                info["added_from"] = base.added_from
            layout.write_info(info, draft)

    def _empty_index(self, count: int) -> tuple[Any, str]:
        factory = choice.choose_factory(self.plan.index or choice.AUTO, count, self.dimension, self.plan.memory)
        return choice.empty_index(factory, count, self.dimension), factory

    def _build(self, vectors: Vectors) -> tuple[Any, np.ndarray, dict[str, Any]]:
        index, factory = self._empty_index(len(vectors))
        survey = Survey.of(vectors)
        try:
            fill(index, vectors, self.encoder.device, balanced=self.plan.index in (None, choice.AUTO))
            measured = tune(index, survey, self.plan.probes)
        except RuntimeError as error:
            raise choice.unusable(factory, error) from error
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
