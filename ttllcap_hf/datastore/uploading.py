"""A datastore as a dataset repository: Parquet that `load_dataset` reads, and the index beside it."""

import hashlib
import tempfile
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
import torch
from huggingface_hub import CommitInfo, DatasetCard, DatasetCardData

from ..encoders.factory import load_encoder
from ..support.files import link_or_copy, shipped_folder, writing
from ..support.pretrained import is_local, public_name
from ..support.uploading import Target, as_text, source_text
from . import layout
from .reader import DatastoreReader

_ROW_GROUP = 100_000  # The Hub's viewer reads a row group at a time.


def stage_datastore(store: DatastoreReader, encoder: str, folder: Path) -> pa.Table:
    """Puts all but the captions in `folder`, and returns those as they may be published."""
    folder.mkdir(exist_ok=True)
    link_or_copy(store.directory / layout.INDEX_FILE, folder / layout.INDEX_FILE)
    layout.write_info(store.info | {"encoder": public_name(encoder)}, folder)
    return _without_paths(store.table.replace_schema_metadata())


def upload_datastore(
    store: DatastoreReader, target: Target, encoder: str | None = None, model_repo: str | None = None
) -> CommitInfo:
    """`encoder` is another name for the store's own. If that is a folder, `model_repo` holds a copy."""
    if encoder:
        store.check_encoder(load_encoder(encoder, torch.device("cpu")))
    encoder = encoder or store.info["encoder"]
    if is_local(encoder) and not model_repo:
        warnings.warn("The store's encoder is a folder here, so others need a copy of it to search.", stacklevel=2)
    target = target.open("dataset")
    with tempfile.TemporaryDirectory() as scratch, writing(Path(scratch)):
        folder = Path(scratch)
        (folder / layout.PARQUET_FILE).parent.mkdir()
        pyarrow.parquet.write_table(stage_datastore(store, encoder, folder), folder / layout.PARQUET_FILE, _ROW_GROUP)
        return target.upload("dataset", folder, _card(store, encoder, target, model_repo), [])


def _without_paths(table: pa.Table) -> pa.Table:
    """A caption's group may be its photo's path, of which a hash groups as well."""
    chunks = []
    for groups in table["group"].chunks:
        is_path = pc.match_substring_regex(groups, r"[/\\]").fill_null(False)
        hashes = [hashlib.sha256(path.encode()).hexdigest()[:16] for path in groups.filter(is_path).to_pylist()]
        chunks.append(pc.replace_with_mask(groups, is_path, pa.array(hashes, groups.type)) if hashes else groups)
    return table.set_column(table.column_names.index("group"), "group", pa.chunked_array(chunks))


def _card(store: DatastoreReader, encoder: str, target: Target, model_repo: str | None) -> str:
    metadata = DatasetCardData(
        license=target.license,
        task_categories=["image-to-text"],
        tags=["ttllcap", "faiss", *(target.tags or ())],
        configs=[{"config_name": "default", "data_files": [{"split": "train", "path": layout.PARQUET_FILE}]}],
    )
    return str(
        DatasetCard.from_template(
            metadata,
            str(shipped_folder("hub_cards") / "dataset.md"),
            repo_id=target.repo_id,
            revision=target.revision,
            captions=f"{len(store):,}",
            encoder=source_text(encoder, model_repo),
            index=as_text(store.describe_index()),
            sources=[(as_text(source["name"] or "(not named)"), f"{source['captions']:,}") for source in store.sources],
        )
    )
