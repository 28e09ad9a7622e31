"""Captioning a benchmark's photos with a model of ours or of others, and noting how it was done."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import hf_hub_download
from tqdm.auto import tqdm
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from ..captioner import Captioner
from ..configuration_ttllcap import TTLLCapConfig
from ..starter import STARTER
from ..support.errors import TTLLCapError
from ..support.pretrained import loading
from ..support.processes import Processes
from .foreign import ForeignCaptioner
from .report import SystemOutput


class ModelKind(NamedTuple):
    is_ours: bool
    commit: str | None = None  # Of a model on the Hub.


def identify(model: str) -> ModelKind:
    """By its config's `model_type`. A path without a config counts as ours, as our loader says best what it lacks."""
    is_here, config = Path(model).exists(), Path(model, "config.json")
    if not config.is_file() and (is_here or model == STARTER):
        return ModelKind(True)
    with loading("model", model):
        config = config if is_here else Path(hf_hub_download(model, config.name))
        model_type = json.loads(config.read_bytes()).get("model_type")
        is_ours = model_type == TTLLCapConfig.model_type
        if not is_ours and model_type not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
            raise TTLLCapError(
                f"{model} has the model type {model_type!r}, so it is no checkpoint of ours, nor a captioner that "
                "transformers' image-text-to-text pipeline runs without remote code."
            )
    return ModelKind(is_ours, None if is_here else config.parent.name)


def run_ours(
    captioner: Captioner, photos: Sequence[Any], batch_size: int | None, processes: Processes, **changes: Any
) -> SystemOutput:
    captioner, captions = captioner.configured(**changes), []
    batches = captioner.caption_photos(photos, batch_size, processes)
    for outcome in _with_progress(batches, len(photos), processes):
        if isinstance(outcome, TTLLCapError):
            raise outcome
        captions.append("" if outcome.is_unsure else outcome.text)
    model, encoder = captioner.model, captioner.encoder()
    settings = {
        "encoder": encoder.name,
        **vars(captioner.settings),
        **{name: changes.get(name, getattr(model.generation_config, name)) for name in ("num_beams", "max_new_tokens")},
        "device": model.device.type,
        "batch_size": batch_size or captioner.batch_size(),
    }
    return SystemOutput(captions, settings, captioner.store, encoder.fingerprint)


def run_foreign(captioner: ForeignCaptioner, photos: Sequence[Any], processes: Processes) -> SystemOutput:
    batches = captioner.caption_photos(photos, processes)
    return SystemOutput(list(_with_progress(batches, len(photos), processes)), captioner.settings)


def _with_progress(batches: Iterable[list[Any]], total: int, processes: Processes) -> Iterable[Any]:
    return tqdm(chain.from_iterable(batches), "Captioning", total, disable=not processes.is_main)
