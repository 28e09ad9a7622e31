"""The public class: a store that can also build and publish itself."""

import hashlib
import tempfile
import warnings
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import torch
from huggingface_hub import CommitInfo, DatasetCard, DatasetCardData

from ..corpora.captions import as_sources, holds_captions, read_captions
from ..encoders.factory import load_encoder
from ..speed.precision import Int8Flag, Precision
from ..support.devices import choose_device
from ..support.errors import LOGGER, TTLLCapError, refuse_unknown
from ..support.files import link_or_copy, refuse_loop, shipped_folder, writing
from ..support.pretrained import DEFAULT_ENCODER, HUB_OPTIONS, for_other_repositories, is_local, public_name
from ..support.processes import join_processes
from ..support.uploading import Target, as_text, source_text
from . import layout
from .indexing import Plan, index_captions
from .layout import INFO_FILE, check_destination
from .reader import DatastoreReader

_PLAN_NAMES = ("index", "probes", "memory", "vectors", "keep_duplicates")
_ROW_GROUP = 100_000  # The Hub's viewer reads a row group at a time.


class Datastore(DatastoreReader):
    """A folder from `ttllcap index`, or a published one as `owner/name` or `owner/name@revision`."""

    @classmethod
    def from_captions(
        cls,
        captions: Any,
        *,
        output: str | Path,
        encoder: str | Path | None = None,
        append: bool = False,
        overwrite: bool = False,
        caption_column: str | None = None,
        split: str = "train",
        encoding: str | None = None,
        device: Any = None,
        int8: Int8Flag = None,
        **options: Any,
    ) -> "Datastore":
        """Builds a store in `output` from a list of captions, a Dataset, or a file, as `ttllcap index` does.

        `options` are that command's other flags, and the Hub's `token`, `cache_dir` and `local_files_only`.
        """
        refuse_unknown(options, [*_PLAN_NAMES, *(name for name in HUB_OPTIONS if name != "revision")])
        refuse_loop(Path(output))
        if append and overwrite:
            raise TTLLCapError("Pass either --append or --overwrite.")
        plan = Plan(append=append, **{name: options[name] for name in _PLAN_NAMES if name in options})
        directory, precision = Path(output).resolve(), Precision(int8)
        processes = join_processes(precision.device(device))
        rows = read_captions(as_sources(captions), split=split, column=caption_column, encoding=encoding)
        processes.from_main(lambda: check_destination(Path(output), overwrite or append))
        if append and not encoder:
            encoder = (base := cls(directory)).encoder_name or base.info["encoder"]
        hub_options = for_other_repositories(options)
        loaded = load_encoder(encoder or DEFAULT_ENCODER, choose_device(processes.device), precision, **hub_options)
        duplicates = index_captions(rows, loaded, directory, plan, processes)
        store = cls(directory)
        if processes.is_main:
            left_out = f", leaving out {duplicates:,} duplicates" if duplicates else ""
            LOGGER.info(f"{output} holds {len(store):,} captions{left_out}. {store.describe_index()}")
        return store

    def push_to_hub(self, repo_id: str, *, encoder: str | None = None, **options: Any) -> str:
        """Publishes it as a dataset repository, and returns the commit's URL. docs/publishing.md has the options."""
        return upload_datastore(self, Target(repo_id, **options), encoder).commit_url


def is_store(source: Any) -> bool:
    """Whether `source` is or names a store, and not captions that have yet to be indexed."""
    if not isinstance(source, str | Path):
        return isinstance(source, Datastore)
    return (Path(source) / INFO_FILE).is_file() or not holds_captions(Path(source))


def stage_datastore(store: DatastoreReader, encoder: str, folder: Path) -> pa.Table:
    """Puts all but the captions in `folder`, and returns those as they may be published."""
    folder.mkdir(exist_ok=True)
    link_or_copy(store.directory / layout.INDEX_FILE, folder / layout.INDEX_FILE)
    revision = store.info["encoder_revision"] if encoder == store.info["encoder"] else None
    layout.write_info(store.info | {"encoder": public_name(encoder), "encoder_revision": revision}, folder)
    return _without_paths(store.table.replace_schema_metadata())


def upload_datastore(
    store: DatastoreReader, target: Target, encoder: str | None = None, model_repo: str | None = None
) -> CommitInfo:
    """`encoder` is another name for the store's own. If that is a folder, `model_repo` holds a copy."""
    import pyarrow.parquet  # Captioning does without its 13 MB.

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
            sources=[
                (as_text(source["name"] or "(not named)"), f"{source['captions']:,}")
                for source in store.info["sources"]
            ],
        )
    )
