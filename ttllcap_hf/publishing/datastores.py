"""A datastore as a dataset repository: Parquet that `load_dataset` reads, and the index beside it."""

import tempfile
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import torch
from huggingface_hub import CommitInfo

from ..encoders.factory import load_encoder
from ..pretrained import is_local, public_name
from ..retrieval import layout
from ..retrieval.datastore import Datastore
from .cards import datastore_card
from .scrubbing import scrub_groups
from .uploading import Target

_ROW_GROUP = 100_000  # The Hub's viewer reads a row group at a time.


def stage_datastore(store: Datastore, encoder: str, folder: Path) -> pa.Table:
    """Puts all but the captions in `folder`, and returns those as they may be published."""
    folder.mkdir(exist_ok=True)
    (folder / layout.INDEX_FILE).symlink_to(store.directory / layout.INDEX_FILE)  # It may be many gigabytes.
    layout.write_info(store.info | {"encoder": public_name(encoder)}, folder)
    return scrub_groups(store.table.replace_schema_metadata())


def publish_datastore(
    store: Datastore, target: Target, encoder: str | None = None, model_repo: str | None = None
) -> CommitInfo:
    """`encoder` is another name for the store's own. If that is a folder, `model_repo` holds a copy."""
    if encoder:
        store.check_encoder(load_encoder(encoder, torch.device("cpu")))
    encoder = encoder or store.info["encoder"]
    if is_local(encoder) and not model_repo:
        warnings.warn("The store's encoder is a folder here, so others need a copy of it to search.", stacklevel=2)
    target = target.open("dataset")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / layout.PARQUET_FILE).parent.mkdir()
        pyarrow.parquet.write_table(stage_datastore(store, encoder, folder), folder / layout.PARQUET_FILE, _ROW_GROUP)
        return target.upload("dataset", folder, datastore_card(store, encoder, target, model_repo), [])
