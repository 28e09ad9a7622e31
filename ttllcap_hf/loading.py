"""From a checkpoint's name to its captioner, with the user's store and in the precision that applies."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from . import starter
from .captioner import Captioner
from .corpora.captions import CaptionRow
from .datastore.derived import cached_datastore, with_added
from .hub.processor_files import load_processor
from .modeling_ttllcap import TTLLCapModel
from .speed.conversion import load_converted
from .speed.precision import Precision
from .support.errors import TTLLCapError
from .support.pretrained import loading

_FAST_BEAMS = 4
_FAST_SHORTLIST = 128
_FAST_AT_MOST = {"voters": 64, "consensus": 64, "voted_words": 16, "similarity_weight": 0.0}


@dataclass(frozen=True)
class Sources:
    """What replaces the checkpoint's own parts. `captions` stand in place of a `datastore`."""

    encoder: str | Path | None
    datastore: Any
    captions: list[CaptionRow] | None
    added: list[CaptionRow] | None


def load_parts(
    name: str | Path | None, sources: Sources, device: torch.device, precision: Precision, **hub_options: Any
) -> Captioner:
    is_starter, cache_dir = starter.is_named(name), hub_options.get("cache_dir")
    name = starter.CHECKPOINT if is_starter else name or ""
    with loading("model", name, cache_dir):
        captioner = load_processor(name, sources.encoder, False if sources.captions else sources.datastore, hub_options)
    if is_starter:
        starter.announce_downloads([captioner.lazy_encoder.name, captioner.tokenizer.name_or_path], cache_dir)

    def load_model() -> TTLLCapModel:
        with loading("model", name, cache_dir):
            return TTLLCapModel.from_pretrained(name, **hub_options).to(device)

    def convert(model: TTLLCapModel) -> bool:
        origin = [path.stat().st_mtime_ns for path in sorted(Path(name).glob("model*.safetensors"))]
        return set_precision(replace(captioner, model=model), precision, str(origin))

    captioner = replace(captioner, model=load_converted(load_model, convert))
    if is_starter:
        captioner = _as_starter(captioner, sources, device)
    if precision.fast:
        config = captioner.model.generation_config
        config.num_beams = min(config.num_beams or 1, _FAST_BEAMS)
        lighter = {name: min(getattr(captioner.settings, name), most) for name, most in _FAST_AT_MOST.items()}
        captioner = captioner.configured(shortlist=_FAST_SHORTLIST, **lighter)
    return _with_captions(captioner, sources, device)


def set_precision(captioner: Captioner, precision: Precision, origin: str | None = None) -> bool:
    """Of the decoder, and of the encoder when it loads. True if the decoder was converted and not found cached."""
    model = captioner.model
    precision = captioner.lazy_encoder.precision = replace(precision, model_prefers_int8=model.config.int8_on_cpu)
    if not precision.captions_in_int8(model.device):
        return False
    captioner.lazy_encoder.loaded = None
    return (model.runs_unpadded or precision.is_demanded) and model.use_int8(origin=origin).is_newly_converted


def _as_starter(captioner: Captioner, sources: Sources, device: torch.device) -> Captioner:
    if sources.datastore is not None or sources.captions:  # Everyday names would override the user's wording.
        return replace(captioner, settings=captioner.settings.updated(naming=0.0))
    if not sources.encoder or (own := captioner.store) is None:
        return captioner
    captioner.lazy_encoder.to(device)  # The adapter reads only the prompt, so any encoder serves, with its own index.
    captions = [CaptionRow(text, None) for text in own.table["caption"].to_pylist()]
    return captioner.with_store(cached_datastore(captions, captioner.lazy_encoder.get(), own.directory))


def _with_captions(captioner: Captioner, sources: Sources, device: torch.device) -> Captioner:
    if sources.captions:
        captioner = captioner.with_store(cached_datastore(sources.captions, captioner.to(device).encoder()))
    if not sources.added:
        return captioner
    if captioner.store is None:
        raise TTLLCapError("This checkpoint has no datastore to add captions to; give them as the datastore.")
    return captioner.with_store(with_added(captioner.store, sources.added, captioner.to(device).encoder()))
