"""The starter model, put together from public base models and the files beside this one."""

import json
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

from ..configuration_ttllcap import TTLLCapConfig
from ..pretrained import loading
from ..processing_ttllcap import TTLLCapProcessor
from ..processor_files import CONFIG_FILE
from ..retrieval.datastore import Datastore

STARTER = "starter"
CHECKPOINT = Path(__file__).with_name("checkpoint")
CAPTION_FILES = sorted(Path(__file__).with_name("captions").glob("*.jsonl"))


def starter_processor(encoder: str | Path | None, datastore: str | Path | None, **hub_options: Any) -> TTLLCapProcessor:
    """The adapter reads only the prompt, so any encoder serves. By default it is the one that made `datastore`."""
    saved = json.loads((CHECKPOINT / CONFIG_FILE).read_bytes())
    decoder = TTLLCapConfig.from_pretrained(CHECKPOINT).text_config.name_or_path
    with loading("decoder", decoder):
        tokenizer = AutoTokenizer.from_pretrained(decoder, padding_side="left", **hub_options)
    store = None if datastore is None else Datastore(datastore, **hub_options)
    encoder = encoder or (saved if store is None else store.info)["encoder"]
    return TTLLCapProcessor(tokenizer, encoder, store, saved["max_prompt_tokens"], **saved["settings"])
