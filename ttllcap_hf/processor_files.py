"""A processor's files in a checkpoint, with the datastore and the encoder that it holds or names."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from .errors import TTLLCapError
from .files import staged, staged_files
from .formats import CHECKPOINT_VERSION, check_version
from .pretrained import HUB_OPTIONS
from .retrieval.anchors import ANCHORS_FILE, Anchors
from .retrieval.datastore import Datastore
from .settings import SETTING_NAMES
from .shim import write_shim

CONFIG_FILE, DATASTORE_FOLDER, ENCODER_FOLDER = "processor_config.json", "datastore", "encoder"


def save_processor(processor: Any, directory: Path, copy_datastore: bool) -> None:
    store, entries = processor._store, dict[str, Any]()
    if store is not None and store.hub_id and not copy_datastore:
        entries = {"datastore": None, "hub_datastore": store.hub_id}
    elif store is not None:
        place = directory / DATASTORE_FOLDER if copy_datastore else store.directory
        if place != store.directory:
            store.copy_to(place)
        entries = {"datastore": Path(os.path.relpath(place, directory)).as_posix()}
    if processor._holds_encoder:
        _copy_encoder(Path(processor._encoder_name), directory)
        entries |= {"encoder": ENCODER_FOLDER, "holds_encoder": True}
    write_processor(processor, directory, entries)


def _copy_encoder(source: Path, directory: Path) -> None:
    place = directory / ENCODER_FOLDER
    if place.exists() and not (directory / CONFIG_FILE).exists():
        raise TTLLCapError(f"{place} is in the way of the checkpoint's encoder; save to another folder.")
    if place != source:
        with staged(place) as draft:
            shutil.copytree(source, draft)


def write_processor(processor: Any, directory: Path, entries: dict[str, Any]) -> None:
    """Its own files. `entries` say where the datastore and the encoder are."""
    with staged_files(directory, last=CONFIG_FILE) as draft:
        write_shim(draft)
        processor.tokenizer.save_pretrained(draft)
        processor._anchors.save(draft / ANCHORS_FILE)
        text = json.dumps(processor.to_dict() | entries, indent=2, ensure_ascii=False)
        (draft / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")


def load_processor(kind: Any, name: str | Path, encoder: Any, datastore: Any, options: dict[str, Any]) -> Any:
    hub_options = {key: options[key] for key in HUB_OPTIONS if key in options}
    directory = Path(name)
    if not directory.is_dir():
        replaced = {f"{DATASTORE_FOLDER}/*": datastore, f"{ENCODER_FOLDER}/*": encoder}
        skipped = ["model*.safetensors", "checkpoint-*", "*.bin"]
        skipped += [pattern for pattern, part in replaced.items() if part is not None]
        directory = Path(snapshot_download(str(name), ignore_patterns=skipped, **hub_options))
    directory /= options.get("subfolder") or ""
    if not (directory / CONFIG_FILE).is_file():
        raise TTLLCapError(f"Could not load the model in {name}: it has no {CONFIG_FILE}, so it is no checkpoint.")
    saved = json.loads((directory / CONFIG_FILE).read_bytes())
    check_version(f"The checkpoint {name}", saved.get("format_version"), CHECKPOINT_VERSION)
    if datastore is None:
        datastore = saved.get("hub_datastore") or (saved["datastore"] and directory / saved["datastore"])
    if isinstance(datastore, str | Path):
        datastore = Datastore(datastore, **{key: hub_options[key] for key in hub_options.keys() - {"revision"}})
    held = None if encoder or not saved.get("holds_encoder") else directory.resolve() / ENCODER_FOLDER
    if held and not any(held.glob("model*.safetensors")):
        raise TTLLCapError(f"The checkpoint {name} lacks its encoder's model.safetensors.")
    processor = kind(
        AutoTokenizer.from_pretrained(directory, trust_remote_code=False),
        encoder or held or saved["encoder"],
        datastore or None,
        saved["max_prompt_tokens"],
        **saved["settings"] | {key: options[key] for key in SETTING_NAMES if options.get(key) is not None},
    )
    processor._holds_encoder = held is not None
    processor._anchors = Anchors.load(directory / ANCHORS_FILE)
    processor._required_fingerprint = saved["encoder_fingerprint"]
    return processor
