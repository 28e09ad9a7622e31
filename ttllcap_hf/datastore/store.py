"""The public class: a store that can also build and publish itself."""

from pathlib import Path
from typing import Any, Literal

from ..corpora.captions import as_sources, read_captions
from ..corpora.sources import holds_captions
from ..encoders.factory import load_encoder
from ..support.devices import choose_device
from ..support.errors import LOGGER, TTLLCapError, refuse_unknown
from ..support.files import refuse_loop
from ..support.pretrained import DEFAULT_ENCODER, HUB_OPTIONS, for_other_repositories
from ..support.processes import join_processes
from ..support.uploading import Target
from .building.workspace import check_destination
from .indexing import Plan, index_captions
from .layout import INFO_FILE
from .reader import DatastoreReader
from .uploading import upload_datastore

_PLAN_NAMES = ("index", "probes", "memory", "vectors", "keep_duplicates")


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
        int8: bool | Literal["auto"] = "auto",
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
        is_demanded = bool(int8) and int8 != "auto"
        directory = Path(output).resolve()
        processes = join_processes("cpu" if is_demanded and device is None else device)
        rows = read_captions(as_sources(captions), split=split, column=caption_column, encoding=encoding)
        processes.from_main(lambda: check_destination(Path(output), overwrite or append))
        name = encoder or (cls(directory).info["encoder"] if append else DEFAULT_ENCODER)
        loaded = load_encoder(name, choose_device(processes.device), **for_other_repositories(options))
        loaded.may_choose_int8 = bool(int8)
        if is_demanded:
            loaded.use_int8_text()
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
