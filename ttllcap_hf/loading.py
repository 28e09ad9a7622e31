"""From a checkpoint's name to its captioner, with the user's store and at the speed that they ask for."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from .captioner import Captioner
from .corpora.captions import CaptionRow
from .datastore.derived import cached_datastore, with_added
from .hub.processor_files import load_processor
from .modeling_ttllcap import TTLLCapModel
from .settings import Settings
from .speed.conversion import load_converted
from .speed.precision import Precision
from .starter import loading as starter
from .support.errors import TTLLCapError
from .support.pretrained import loading

_FAST_BEAMS, _FAST_K, _FAST_VOTERS, _FAST_SHORTLIST = 5, 3, 32, 64


@dataclass(frozen=True)
class Sources:
    """What replaces the checkpoint's own parts. `captions` stand in place of a `datastore`."""

    encoder: str | Path | None
    datastore: Any
    captions: list[CaptionRow] | None
    added: list[CaptionRow] | None


def load_parts(
    name: str | Path | None, sources: Sources, device: torch.device, int8: bool | str, fast: bool, **hub_options: Any
) -> Captioner:
    """`int8` may be `auto`, for wherever it is known to pay."""
    captions, datastore = sources.captions, sources.datastore
    if is_starter := starter.is_named(name):
        name, captioner = starter.CHECKPOINT, starter.starter_processor(sources.encoder, datastore, **hub_options)
    else:
        name = name or ""
        with loading("model", name):
            captioner = load_processor(name, sources.encoder, False if captions else datastore, hub_options)
    precision = captioner.lazy_encoder.precision = Precision(int8, fast, is_starter)
    is_demanded, wants_int8 = precision.is_demanded, precision.captions_in_int8(device)
    if is_starter and datastore is None and captions is None:
        captioner = captioner.with_store(starter.own_store(captioner.to(device).encoder()))
    elif is_starter:  # Everyday names would override the wording that the user chose.
        captioner = replace(captioner, settings=captioner.settings.updated(naming=0.0))

    def load_model() -> TTLLCapModel:
        with loading("model", name):
            return TTLLCapModel.from_pretrained(name, use_safetensors=True, **hub_options).to(device)

    def convert(model: TTLLCapModel) -> bool:
        if not (is_demanded or (wants_int8 and model.runs_unpadded)):
            return False
        origin = [path.stat().st_mtime_ns for path in sorted(Path(name).glob("model*.safetensors"))]
        return model.use_int8(origin=str(origin)).is_newly_converted

    captioner = replace(captioner, model=load_converted(load_model, convert))
    if fast:
        config = captioner.model.generation_config
        config.num_beams = min(config.num_beams or 1, _FAST_BEAMS)
        captioner = replace(captioner, settings=_hastened(captioner.settings))
    return _with_captions(captioner, sources, device)


def _hastened(settings: Settings) -> Settings:
    is_guided = settings.consensus and settings.guidance  # Otherwise the prompt is all that the decoder has.
    return settings.updated(
        k=min(settings.k, _FAST_K) if is_guided else settings.k,
        consensus=min(settings.consensus, _FAST_VOTERS),
        shortlist=_FAST_SHORTLIST,
        similarity_weight=0.0,
    )


def _with_captions(captioner: Captioner, sources: Sources, device: torch.device) -> Captioner:
    if sources.captions:
        captioner = captioner.with_store(cached_datastore(sources.captions, captioner.to(device).encoder()))
    if not sources.added:
        return captioner
    if captioner.store is None:
        raise TTLLCapError("This checkpoint has no datastore to add captions to; give them as the datastore.")
    return captioner.with_store(with_added(captioner.store, sources.added, captioner.to(device).encoder()))
