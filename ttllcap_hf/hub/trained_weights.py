"""A checkpoint of the trained weights alone, which loads on top of the decoder that it names."""

import copy
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM
from transformers.utils import cached_file

from ..support.errors import TTLLCapError
from ..support.files import staged_files
from ..support.pretrained import loading, pinned, portable_name
from .layout import TRAINED_FILE

_SAMPLE = "decoder_sample"  # A few of the frozen weights, by which another decoder of the same shape is told.


def _trained(model: Any) -> dict[str, torch.Tensor]:
    return {
        name: value for name, value in model.named_parameters() if "lora_" in name or not name.startswith("decoder.")
    }


def _sample(decoder: Any) -> torch.Tensor:
    weights = {
        name.replace(".base_layer", ""): value for name, value in decoder.named_parameters() if "lora_" not in name
    }
    return torch.cat([weights[name].detach().flatten()[:4] for name in sorted(weights)]).float().cpu()


def record_decoder(config: Any, name: str, options: dict[str, Any]) -> None:
    """Notes in the decoder's configuration, which is saved with ours, what `pinned` gave."""
    config.name_or_path = portable_name(name)
    config.hub_commits = {name: options["revision"]} if "revision" in options else {}


def _load_decoder(name: str, config: Any, sample: torch.Tensor, **hub_options: Any) -> Any:
    if recorded := getattr(config, "hub_commits", {}).get(name):
        hub_options["revision"] = recorded
    with loading("decoder", name, hub_options.get("cache_dir")):
        name, options = pinned(name, **hub_options)
        decoder = AutoModelForCausalLM.from_pretrained(
            name, config=config, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, **options
        )
    record_decoder(decoder.config, name, options)
    found = _sample(decoder)
    if found.shape != sample.shape or not torch.allclose(found, sample, rtol=0.01, atol=1e-4):
        raise TTLLCapError(f"The decoder {name} has other weights than this checkpoint was trained on.")
    return decoder


def name_decoder(model: Any, name: str) -> None:
    """Makes `model` name that decoder, unless its trained weights would not load on it."""
    config = model.config.text_config
    found = _load_decoder(name, copy.deepcopy(config), _sample(model.decoder)).config
    config.name_or_path, config.hub_commits = found.name_or_path, found.hub_commits


def save_trained(model: Any, directory: Path) -> None:
    if not model.config.text_config.name_or_path:
        raise TTLLCapError("The trained weights alone need the name of their decoder, and this model has none.")
    weights = {name: value.detach().cpu() for name, value in _trained(model).items()}
    config = copy.deepcopy(model.config)
    config.trained_only, config.architectures, config.dtype = True, [type(model).__name__], model.dtype
    with staged_files(directory, last="config.json") as draft:
        save_file(weights | {_SAMPLE: _sample(model.decoder)}, draft / TRAINED_FILE)
        model.generation_config.save_pretrained(draft)
        config.save_pretrained(draft)


def whole_weights(name: str | Path, decoder: str, config: Any, hub_options: dict[str, Any]) -> dict[str, torch.Tensor]:
    """The trained weights in `name` and the frozen ones of `decoder`, as a whole checkpoint would hold them."""
    with loading("model", name, hub_options.get("cache_dir")):
        weights = load_file(cached_file(name, TRAINED_FILE, **hub_options))
        sample = weights.pop(_SAMPLE)
    shared = {key: value for key, value in hub_options.items() if key not in ("revision", "subfolder")}
    frozen = _load_decoder(decoder, config.text_config, sample, **shared)
    adapted = {key.partition(".lora_")[0] for key in weights}
    for key, value in frozen.state_dict().items():
        if key not in frozen.all_tied_weights_keys:
            layer, _, kind = f"decoder.{key}".rpartition(".")
            weights[f"{layer}.base_layer.{kind}" if layer in adapted else f"{layer}.{kind}"] = value
    return weights
