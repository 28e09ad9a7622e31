"""The starter model, put together from public base models and the files beside this one."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache
from transformers import AutoTokenizer

from ..captioner import Captioner
from ..corpora.captions import read_captions
from ..datastore.derived import cached_datastore, shipped_datastore
from ..datastore.store import Datastore
from ..encoders.base import Encoder
from ..encoders.factory import LazyEncoder
from ..hub.layout import CONFIG_FILE, DATASTORE_FOLDER
from ..settings import Settings
from ..stages.retriever import Retriever
from ..support.errors import LOGGER
from ..support.pretrained import for_other_repositories, loading

STARTER = "starter"
CHECKPOINT = Path(__file__).with_name("checkpoint")
CAPTION_FILES = sorted(Path(__file__).with_name("captions").glob("*.txt"))
_DOWNLOADS = {"google/siglip2-base-patch16-224": 1.5, "distilbert/distilgpt2": 0.35}  # In gigabytes.


def is_named(model: str | Path | None) -> bool:
    return model is None or (model == STARTER and not Path(model).exists())


def starter_processor(
    encoder: str | Path | None, datastore: str | Path | Datastore | None, **hub_options: Any
) -> Captioner:
    """The adapter reads only the prompt, so any encoder serves. By default it is the one that made `datastore`."""
    saved = json.loads((CHECKPOINT / CONFIG_FILE).read_bytes())
    decoder = json.loads((CHECKPOINT / "config.json").read_bytes())["text_config"]["_name_or_path"]
    store = Datastore(datastore, **hub_options) if isinstance(datastore, str | Path) else datastore
    encoder = encoder or (saved if store is None else store.info)["encoder"]
    _announce_downloads([str(encoder), decoder], hub_options.get("cache_dir"))
    with loading("decoder", decoder):
        tokenizer = AutoTokenizer.from_pretrained(decoder, padding_side="left", **hub_options)
    settings = Settings().updated(**saved["settings"])
    return Captioner(
        LazyEncoder(str(encoder), hub_options=for_other_repositories(hub_options)),
        Retriever(tokenizer, store),
        settings,
        saved["max_prompt_tokens"],
    )


def own_store(encoder: Encoder) -> Datastore:
    """The shipped one, or for another encoder the same captions, which are indexed once."""
    shipped = shipped_datastore(CHECKPOINT / DATASTORE_FOLDER, encoder)
    return shipped or cached_datastore(list(read_captions(CAPTION_FILES)), encoder)


def _announce_downloads(names: list[str], cache_dir: str | Path | None) -> None:
    absent = [
        f"{name} ({_DOWNLOADS[name]} GB)"
        for name in names
        if name in _DOWNLOADS and not try_to_load_from_cache(name, "model.safetensors", cache_dir)
    ]
    if absent:
        LOGGER.warning(f"The starter needs {' and '.join(absent)}. The download happens once.")
