"""A model, its processor or both as a model repository. They are saved anew, so no pickle or stray file goes along."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from ..encoders.factory import load_encoder
from ..encoders.transformers_encoder import TransformersEncoder
from ..errors import TTLLCapError
from ..modeling_ttllcap import TTLLCapModel
from ..pretrained import is_local, public_name
from ..processing_ttllcap import DATASTORE_FOLDER, ENCODER_FOLDER, TTLLCapProcessor
from ..retrieval.layout import write_captions
from ..trained_weights import TRAINED_FILE
from .cards import model_card
from .datastores import publish_datastore, stage_datastore
from .scrubbing import scrub_configurations
from .uploading import Target


def publish_checkpoint(
    model: TTLLCapModel | None,
    processor: TTLLCapProcessor | None,
    repo_id: str,
    *,
    trained_only: bool = False,
    datastore_repo: str | None = None,
    scores: Mapping[str, Mapping[str, Any]] | None = None,
    max_shard_size: int | str = "50GB",
    **options: Any,
) -> str:
    """Returns the commit's URL. `scores` has what `ttllcap evaluate` gave, under the name of each data set."""
    target = Target(repo_id, **options)
    store = processor._store if processor else None
    store_target = None
    if datastore_repo:
        if store is None:
            raise TTLLCapError("There is no datastore to publish here; drop datastore_repo.")
        store_target = replace(target, repo_id=datastore_repo, revision=None, create_pr=False)
    if model and trained_only and is_local(decoder := model.config.text_config.name_or_path):
        raise TTLLCapError(
            f"The trained weights alone would need the decoder in {decoder}, which others lack; publish the whole "
            "model, or give the decoder's Hub id as --decoder."
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder, outdated = Path(scratch), []
        entries = _stage_encoder(processor, folder) if processor else {}
        repo_id, hub_datastore = target.open("model"), store.hub_id if store else None
        if store is not None and store_target is not None:
            commit = publish_datastore(store, store_target)
            hub_datastore = f"{commit.repo_url.repo_id}@{commit.oid}"
        if processor is not None:
            if store is not None and hub_datastore is None:
                write_captions(stage_datastore(store, folder / DATASTORE_FOLDER), folder / DATASTORE_FOLDER)
                entries["datastore"] = DATASTORE_FOLDER
            processor._write(folder, {"datastore": None, "hub_datastore": hub_datastore} | entries)
            outdated += [f"{DATASTORE_FOLDER}/*", f"{ENCODER_FOLDER}/*"]
        card = None
        if model is not None:
            model.save_pretrained(folder, trained_only=trained_only, max_shard_size=max_shard_size)
            outdated += ["model*.safetensors", "model.safetensors.index.json", TRAINED_FILE]
            card = model_card(repo_id, model, processor, target, hub_datastore, trained_only, scores or {})
        scrub_configurations(folder)
        return target.upload(repo_id, "model", folder, card, outdated).commit_url


def _stage_encoder(processor: TTLLCapProcessor, folder: Path) -> dict[str, Any]:
    """An encoder from the Hub is named. One from a folder goes along, since others could not find it."""
    name = processor._encoder_name
    if not is_local(name):
        return {}
    encoder = load_encoder(name, torch.device("cpu"))  # On a GPU, the processor's own has lost precision.
    if not isinstance(encoder, TransformersEncoder):
        raise TTLLCapError(f"The encoder {name} is on this computer alone; give its Hub id as --encoder.")
    encoder.save(folder / ENCODER_FOLDER)
    return {"encoder": public_name(name), "holds_encoder": True}
