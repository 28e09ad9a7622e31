"""Stores that are built on first use, and kept in the Hugging Face cache."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from huggingface_hub import cached_assets_path

from ..corpora.captions import CaptionRow
from ..encoders.base import AS_WRITTEN, Encoder
from ..support.errors import LOGGER, TTLLCapError
from ..support.files import is_intact, replace, seal
from .indexing import Plan, captions_digest, index_captions
from .layout import write_info
from .store import Datastore


def cached_datastore(
    captions: Sequence[CaptionRow],
    encoder: Encoder,
    shipped: Path | None = None,
    kind: str = "captions",
    keep_duplicates: bool = False,
) -> Datastore:
    """`shipped` is a store of these captions, which serves if it was made as `encoder` would make it."""
    if shipped is not None and (store := shipped_datastore(shipped, encoder)) and len(store) == len(captions):
        return store

    def build(directory: Path) -> None:
        LOGGER.warning(f"Indexing {len(captions):,} {kind}, this once, in {directory}.")
        index_captions(captions, encoder, directory, Plan(keep_duplicates=keep_duplicates))

    preparation = None if encoder.text_preparation == AS_WRITTEN else encoder.text_preparation
    return _cached(CaptionRow(encoder.name, preparation), captions, encoder, build)


def shipped_datastore(directory: Path, encoder: Encoder) -> Datastore | None:
    """None if it is another encoder's."""
    with suppress(TTLLCapError):
        store = Datastore(directory)
        if store.text_preparation == encoder.text_preparation:
            store.check_encoder(encoder)
            return store
    return None


def with_added(base: Datastore, captions: Sequence[CaptionRow], encoder: Encoder) -> Datastore:
    """A copy of `base` with `captions` at its end, marked as added."""

    def build(directory: Path) -> None:
        LOGGER.warning(f"Adding {len(captions):,} captions to a copy of the store, this once, in {directory}.")
        draft = directory.with_suffix(".draft")  # Always the same, so that a stopped run's vectors are used again.
        base.copy_to(draft)
        write_info(base.info | {"added_from": base.added_from}, draft)
        index_captions(captions, encoder, draft, Plan(append=True, keep_duplicates=True))
        replace(draft, directory)

    return _cached(CaptionRow(json.dumps(base.info), "added"), captions, encoder, build)


def _cached(
    origin: CaptionRow, captions: Sequence[CaptionRow], encoder: Encoder, build: Callable[[Path], None]
) -> Datastore:
    precision = [CaptionRow("int8", "precision")] if encoder.stores_in_int8 else []
    key = [origin, *precision, *captions]
    directory = cached_assets_path("ttllcap-hf", "datastores") / captions_digest(key)[:24]
    with FileLock(directory.with_suffix(".lock")):  # Processes that start together wait for the first.
        if is_intact(directory):
            with suppress(TTLLCapError):  # It may be from other weights of that name.
                store = Datastore(directory)
                store.check_encoder(encoder)
                return store
        build(directory)
        seal(directory)
        return Datastore(directory)
