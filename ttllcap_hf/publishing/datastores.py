"""A datastore as a dataset repository: Parquet that `load_dataset` reads, and the index beside it."""

import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from huggingface_hub import CommitInfo

from ..pretrained import public_name
from ..retrieval import layout
from ..retrieval.datastore import Datastore
from .cards import datastore_card
from .scrubbing import scrub_groups
from .uploading import Target

_ROW_GROUP = 100_000  # The Hub's viewer reads a row group at a time.


def stage_datastore(store: Datastore, folder: Path) -> pa.Table:
    """Puts all but the captions in `folder`, and returns those as they may be published."""
    folder.mkdir(exist_ok=True)
    (folder / layout.INDEX_FILE).symlink_to(store.directory / layout.INDEX_FILE)  # It may be many gigabytes.
    layout.write_info(store.info | {"encoder": public_name(store.info["encoder"])}, folder)
    return scrub_groups(store.table.replace_schema_metadata())


def publish_datastore(store: Datastore, target: Target) -> CommitInfo:
    repo_id = target.open("dataset")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / layout.PARQUET_FILE).parent.mkdir()
        pyarrow.parquet.write_table(stage_datastore(store, folder), folder / layout.PARQUET_FILE, _ROW_GROUP)
        return target.upload(repo_id, "dataset", folder, datastore_card(repo_id, store, target), [])
