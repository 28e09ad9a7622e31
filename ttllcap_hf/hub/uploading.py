"""A model, its processor or both as a model repository. They are saved anew, so no pickle or stray file goes along."""

import json
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch

from ..captioner import Captioner
from ..datastore.layout import write_captions
from ..datastore.store import stage_datastore, upload_datastore
from ..encoders.factory import load_encoder
from ..encoders.transformers_encoder import TransformersEncoder
from ..support.errors import TTLLCapError
from ..support.files import link_or_copy, writing
from ..support.pretrained import is_local, public_name
from ..support.uploading import Target
from .card import measured, model_card
from .layout import DATASTORE_FOLDER, ENCODER_FOLDER, TRAINED_FILE
from .processor_files import write_processor
from .trained_weights import name_decoder

_WEIGHT_FILES = ("model*.safetensors", "model.safetensors.index.json", TRAINED_FILE)
_ENDPOINT_FILES = {"wheels/ttllcap_hf-*.whl": "", "handler.py": "ttllcap_hf.web", "requirements.txt": "+endpoint."}
_PUSH_OPTIONS = (*(entry.name for entry in fields(Target)), "datastore_repo", "scores")


def take_push_options(directory: str | Path, options: dict[str, Any]) -> dict[str, Any] | None:
    """Takes the arguments of `push_to_hub` out of those of a `save_pretrained`. None if it is not to push."""
    pushes = options.pop("push_to_hub", False) and options.get("is_main_process", True)
    taken = {name: options.pop(name) for name in _PUSH_OPTIONS if name in options}
    taken |= {name: options[name] for name in ("trained_only", "max_shard_size") if name in options}
    return {"repo_id": Path(directory).resolve().name} | taken if pushes else None


def publish_checkpoint(model: Any, captioner: Captioner | None, repo_id: str, **options: Any) -> str:
    """Returns the commit's URL."""
    with tempfile.TemporaryDirectory() as scratch, writing(Path(scratch)):
        return stage_checkpoint(Path(scratch), model, captioner, repo_id, **options)()


def stage_checkpoint(
    folder: Path,
    model: Any,
    captioner: Captioner | None,
    repo_id: str,
    *,
    trained_only: bool = False,
    datastore_repo: str | None = None,
    scores: Mapping[str, Mapping[str, Any]] | None = None,
    max_shard_size: int | str = "50GB",
    is_update: bool = False,
    weights_folder: str | None = None,
    **options: Any,
) -> Callable[[], str]:
    """Saves to `folder`, and returns the upload, which needs the model no more and gives the commit's URL.

    `scores` has what `ttllcap evaluate` gave, under the name of each data set. With `is_update`, the repository has
    this processor already, and its decoder was checked. `weights_folder` there gets a second copy of the model.
    """
    target = Target(repo_id, **options)
    record = (model.config.training_record if model else None) or {}
    results = {name: measured(name, values) for name, values in (record.get("scores", {}) | dict(scores or {})).items()}
    store = captioner.store if captioner else None
    if datastore_repo:
        if store is None:
            raise TTLLCapError("There is no datastore to publish here; drop datastore_repo.")
        replace(target, repo_id=datastore_repo).check("dataset")
    if model and trained_only and not is_update:
        _check_decoder(model)
    entries = _stage_encoder(captioner, folder) if captioner and not is_update else {}
    target, outdated, card = target.open("model"), [], None
    if captioner is not None and not is_update:
        entries |= _place_datastore(captioner, folder, target, datastore_repo)
        write_processor(captioner, folder, entries)
        outdated += [f"{DATASTORE_FOLDER}/*", f"{ENCODER_FOLDER}/*"]
    if model is not None:
        model.save_pretrained(folder, trained_only=trained_only, max_shard_size=max_shard_size)
        outdated += _WEIGHT_FILES
        outdated += [] if is_update else _endpoint_files(target)
        hub_datastore = entries.get("hub_datastore", None if store is None else store.hub_id)
        card = model_card(model, captioner, target, hub_datastore, trained_only, results)
    _scrub_configurations(folder)

    def upload() -> str:
        url = target.upload("model", folder, card, outdated).commit_url
        if weights_folder:
            _upload_copy(folder, target, weights_folder)
        return url

    return upload


def _upload_copy(folder: Path, target: Target, subfolder: str) -> None:
    """In a commit of its own, by when the Hub has the weights' bytes and does not ask for them again."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, subfolder).mkdir()
        for pattern in (*_WEIGHT_FILES, "config.json", "generation_config.json"):
            for path in folder.glob(pattern):
                link_or_copy(path, Path(scratch, subfolder, path.name))
        target.upload("model", Path(scratch), None, [f"{subfolder}/*"])


def _endpoint_files(target: Target) -> list[str]:
    """What earlier releases published for Inference Endpoints, unless the owner has replaced it."""
    return [name for name, sign in _ENDPOINT_FILES.items() if not sign or sign in target.read("model", name)]


def _check_decoder(model: Any) -> None:
    name = model.config.text_config.name_or_path
    if not name or is_local(name):
        raise TTLLCapError(
            "The trained weights alone need a decoder that others can download; publish the whole model, or give the "
            "decoder's Hub id as --decoder."
        )
    name_decoder(model, name)


def _place_datastore(captioner: Captioner, folder: Path, target: Target, repo_id: str | None) -> dict[str, Any]:
    """The processor's entries for a store that is published apart, is on the Hub already, or goes into `folder`."""
    store, encoder = captioner.store, captioner.lazy_encoder.name
    if store is None:
        return {}
    if repo_id:  # As private as the model's repository is.
        commit = upload_datastore(store, replace(target, repo_id=repo_id), encoder, target.repo_id)
        return {"datastore": None, "hub_datastore": f"{commit.repo_url.repo_id}@{commit.oid}"}
    if store.hub_id:
        return {"datastore": None, "hub_datastore": store.hub_id}
    write_captions(stage_datastore(store, encoder, folder / DATASTORE_FOLDER), folder / DATASTORE_FOLDER)
    return {"datastore": DATASTORE_FOLDER}


def _stage_encoder(captioner: Captioner, folder: Path) -> dict[str, Any]:
    """An encoder from the Hub is named. One from a folder goes along, since others could not find it."""
    name = captioner.lazy_encoder.name
    if not is_local(name):
        return {}
    encoder = load_encoder(name, torch.device("cpu"))  # On a GPU, the processor's own has lost precision.
    if not isinstance(encoder, TransformersEncoder):
        raise TTLLCapError(f"The encoder {name} is on this computer alone; give its Hub id as --encoder.")
    encoder.save(folder / ENCODER_FOLDER)
    return {"encoder": public_name(name), "holds_encoder": True}


def _scrub_configurations(folder: Path) -> None:
    """transformers notes in them where a model or a tokenizer was loaded from."""

    def without_paths(entries: dict[str, Any]) -> dict[str, Any]:
        return {
            key: value
            for key, value in entries.items()
            if not (
                isinstance(value, str)
                and (
                    (key.endswith("name_or_path") and is_local(value))
                    or (key.endswith("_file") and ("/" in value or "\\" in value))
                )
            )
        }

    for path in folder.rglob("*config.json"):
        cleaned = json.loads(path.read_bytes(), object_hook=without_paths)
        path.write_text(json.dumps(cleaned, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
