"""A processor's files in a checkpoint, with the datastore and the encoder that it holds or names."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.numpy import save_file
from transformers import AutoTokenizer

from ..captioner import Captioner
from ..datastore.store import Datastore
from ..encoders.factory import LazyEncoder
from ..settings import SETTING_NAMES, Settings
from ..stages.prompt import Vocabulary
from ..stages.retrieve import Retriever
from ..support.errors import TTLLCapError
from ..support.files import staged, staged_files
from ..support.pretrained import HUB_OPTIONS, for_other_repositories, loading
from .layout import (
    CHECKPOINT_VERSION,
    CONFIG_FILE,
    DATASTORE_FOLDER,
    ENCODER_FOLDER,
    PROCESSOR_AUTO_MAP,
    VECTORS_FILE,
    read_processor_config,
    write_shim,
)


def save_processor(captioner: Captioner, directory: Path, copy_datastore: bool) -> None:
    store, entries = captioner.store, dict[str, Any]()
    if store is not None and store.hub_id and not copy_datastore:
        entries = {"datastore": None, "hub_datastore": store.hub_id}
    elif store is not None:
        place = directory / DATASTORE_FOLDER if copy_datastore else store.directory
        if place != store.directory:
            store.copy_to(place)
        entries = {"datastore": _path_from(directory, place).as_posix()}
    if captioner.lazy_encoder.is_held:
        _copy_encoder(Path(captioner.lazy_encoder.name), directory)
        entries |= {"encoder": ENCODER_FOLDER, "holds_encoder": True}
    write_processor(captioner, directory, entries)


def _path_from(directory: Path, place: Path) -> Path:
    """No relative path leads to another of Windows' drives."""
    return Path(os.path.relpath(place, directory)) if place.drive == directory.drive else place


def _copy_encoder(source: Path, directory: Path) -> None:
    place = directory / ENCODER_FOLDER
    if place.exists() and not (directory / CONFIG_FILE).exists():
        raise TTLLCapError(f"{place} is in the way of the checkpoint's encoder; save to another folder.")
    if place != source:
        with staged(place) as draft:
            shutil.copytree(source, draft)


def write_processor(captioner: Captioner, directory: Path, entries: dict[str, Any]) -> None:
    """Its own files. `entries` say where the datastore and the encoder are."""
    with staged_files(directory, last=CONFIG_FILE) as draft:
        write_shim(draft)
        captioner.tokenizer.save_pretrained(draft)
        _save_vectors(captioner.retriever, draft / VECTORS_FILE)
        text = json.dumps(processor_config(captioner) | entries, indent=2, ensure_ascii=False)
        (draft / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")


def processor_config(captioner: Captioner) -> dict[str, Any]:
    return {
        "processor_class": "TTLLCapProcessor",
        "auto_map": PROCESSOR_AUTO_MAP,
        "format_version": CHECKPOINT_VERSION,
        "encoder": captioner.lazy_encoder.name,
        "encoder_revision": captioner.lazy_encoder.revision,
        "text_preparation": captioner.text_preparation,
        "datastore": None if captioner.store is None else str(captioner.store.directory),
        "max_prompt_tokens": captioner.max_prompt_tokens,
        "settings": vars(captioner.settings),
        "encoder_fingerprint": captioner.lazy_encoder.fingerprint,
    }


def _save_vectors(retriever: Retriever, path: Path) -> None:
    arrays = {name: mean for name in ("text_mean", "image_mean") if (mean := getattr(retriever, name)) is not None}
    arrays |= {kind: vocabulary.vectors for kind, vocabulary in retriever.vocabularies.items()}
    names = {kind: vocabulary.names for kind, vocabulary in retriever.vocabularies.items()}
    save_file(arrays, path, metadata={"class_names": json.dumps(names)})


def load_processor(name: str | Path, encoder: Any, datastore: Any, options: dict[str, Any]) -> Captioner:
    """All of a captioner but its model. `encoder` and `datastore` replace the saved ones, and False is no store."""
    directory, shared = _fetch(name, encoder, datastore, options), for_other_repositories(options)
    saved = read_processor_config(directory, name)
    own = saved["hub_datastore"] or (saved["datastore"] and directory / saved["datastore"])
    store = own if datastore is None else datastore
    store = Datastore(store, **shared) if isinstance(store, str | Path) else store or None
    if store and datastore and not saved["encoder_fingerprint"]:  # The weights suit any encoder.
        encoder = encoder or store.encoder_name
    return Captioner(
        _lazy_encoder(directory, saved, encoder, shared),
        _load_retriever(directory, _load_tokenizer(directory, saved["tokenizer"], shared), store),
        Settings.saved_as(saved["settings"]).updated(**{key: options.get(key) for key in SETTING_NAMES}),
        saved["max_prompt_tokens"],
    )


def _fetch(name: str | Path, encoder: Any, datastore: Any, options: dict[str, Any]) -> Path:
    directory = Path(name)
    if not directory.is_dir():
        replaced = {f"{DATASTORE_FOLDER}/*": datastore, f"{ENCODER_FOLDER}/*": encoder}
        skipped = ["model*.safetensors", "checkpoint-*", "last-checkpoint/*", "*.bin"]
        skipped += [pattern for pattern, part in replaced.items() if part is not None]
        hub_options = {key: options[key] for key in HUB_OPTIONS if key in options}
        directory = Path(snapshot_download(str(name), ignore_patterns=skipped, **hub_options))
    for folder in (directory / (options.get("subfolder") or ""), directory):  # A pushed step uses its run's.
        if (folder / CONFIG_FILE).is_file():
            return folder
    raise TTLLCapError(f"Could not load the model in {name}: it has no {CONFIG_FILE}, so it is no checkpoint.")


def _lazy_encoder(directory: Path, saved: dict[str, Any], other: Any, hub_options: dict[str, Any]) -> LazyEncoder:
    fingerprint, preparation = saved["encoder_fingerprint"], saved["text_preparation"]
    if other:
        return LazyEncoder(str(other), fingerprint, False, preparation if fingerprint else None, hub_options)
    if not saved["holds_encoder"]:
        revision = saved["encoder_revision"]
        return LazyEncoder(saved["encoder"], fingerprint, False, preparation, hub_options, revision=revision)
    held = directory.resolve() / ENCODER_FOLDER
    if not any(held.glob("model*.safetensors")):
        raise TTLLCapError(f"The checkpoint {directory} lacks its encoder's model.safetensors.")
    return LazyEncoder(str(held), fingerprint, True, preparation, hub_options)


def _load_tokenizer(directory: Path, decoder: str | None, hub_options: dict[str, Any]) -> Any:
    """The checkpoint's own, unless it names its decoder's."""
    if decoder is None:
        return AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    with loading("decoder", decoder, hub_options.get("cache_dir")):
        return AutoTokenizer.from_pretrained(decoder, padding_side="left", trust_remote_code=False, **hub_options)


def _load_retriever(directory: Path, tokenizer: Any, store: Datastore | None) -> Retriever:
    with safe_open(directory / VECTORS_FILE, "numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - it is not a dict
        names = json.loads(file.metadata()["class_names"])
    vocabularies = {kind: Vocabulary(listed, arrays[kind]) for kind, listed in names.items()}
    return Retriever(tokenizer, store, vocabularies, arrays.get("text_mean"), arrays.get("image_mean"))
