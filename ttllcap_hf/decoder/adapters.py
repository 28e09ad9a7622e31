"""rsLoRA on a stock decoder's queries, keys and values, and the copies for inference: merged, and in 8 bits."""

import copy
from functools import partial
from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import nn
from transformers.pytorch_utils import Conv1D

from ..speed.conversion import checksum, convert, fit_layers
from ..speed.kernels import Int8Weights
from ..support.errors import TTLLCapError
from .heads import Float32Head, Int8Head, TiedEmbedding

QKV_NAMES = ("c_attn", "q_proj", "k_proj", "v_proj", "qkv_proj", "query_key_value")


def self_attention_modules(decoder: nn.Module) -> list[nn.Module]:
    found = [module for module in decoder.modules() if any(name in QKV_NAMES for name, _ in module.named_children())]
    if not found:
        raise TTLLCapError(
            f"{type(decoder).__name__} has no attention layers that this package can adapt; "
            "use it with lora_rank 0 and cross_attention false, or choose another decoder."
        )
    return found


def add_lora(decoder: nn.Module, rank: int, alpha: float) -> None:
    layers = {name: layer for name, layer in self_attention_modules(decoder)[0].named_children() if name in QKV_NAMES}
    config = LoraConfig(
        r=rank,
        lora_alpha=alpha,
        use_rslora=True,
        target_modules=list(layers),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in layers.values()),
    )
    inject_adapter_in_model(config, decoder)


def shared_copy(decoder: nn.Module, dtype: torch.dtype | None = None) -> Any:
    """Other modules around the same weights, as far as `dtype` leaves them."""
    shared = {id(weight): nn.Parameter(weight.data.to(dtype), requires_grad=False) for weight in decoder.parameters()}
    return copy.deepcopy(decoder, shared | {id(buffer): buffer for buffer in decoder.buffers()}).eval()


@torch.no_grad()
def merged_copy(decoder: Any, dtype: torch.dtype | None = None) -> Any:
    """The decoder with LoRA folded into its weights, sharing every weight that neither that nor `dtype` changes.

    Merging in place and unmerging would round the frozen weights differently after each validation.
    """
    merged = shared_copy(decoder, dtype)
    for name, layer in decoder.named_modules():
        if isinstance(layer, LoraLayer):
            weight = layer.get_base_layer().weight + layer.get_delta_weight("default")
            plain: Any = merged.get_submodule(f"{name}.base_layer")
            plain.weight = nn.Parameter(weight.to(plain.weight.dtype), requires_grad=False)
            merged.set_submodule(name, plain)
    if dtype in (torch.float16, torch.bfloat16):
        merged.set_output_embeddings(Float32Head(decoder.get_output_embeddings()))
    return merged


class MergedDecoder:
    """Keeps a `merged_copy` for as long as it is true. It is no module, and pickles as empty, so it is never saved."""

    def __init__(self) -> None:
        self._kept: tuple[list[Any], torch.Tensor, Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return MergedDecoder, ()

    def release(self) -> None:
        self._kept = None

    def of(self, decoder: Any, dtype: torch.dtype | None) -> Any:
        with torch.autocast(decoder.device.type, enabled=False):  # The copy outlives the caller's context.
            layout, values = _fingerprint(decoder, dtype)
            kept = self._kept
            if kept is None or kept[0] != layout or not kept[1].equal(values):
                kept = self._kept = None  # Or two copies would be in memory at once.
                kept = self._kept = layout, values, merged_copy(decoder, dtype)
        return kept[2]


@torch.no_grad()
def _fingerprint(decoder: Any, dtype: torch.dtype | None) -> tuple[list[Any], torch.Tensor]:
    """All that a merged copy depends on: where the tensors that it shares lie, and the values of the others.

    Values are compared, because fused optimizers and writes to `.data` leave no other trace.
    """
    layout: list[Any] = [dtype, decoder.config._attn_implementation, [part.data_ptr() for part in decoder.buffers()]]
    layout += [dict(layer.scaling) for layer in decoder.modules() if isinstance(layer, LoraLayer)]
    values, device = [torch.zeros(1)], decoder.device
    for name, weight in decoder.named_parameters():
        is_shared = dtype in (None, weight.dtype) and "lora_" not in name and "base_layer" not in name
        layout.append((weight.shape, weight.dtype, weight.device, is_shared and weight.data_ptr()))
        if is_shared:
            continue
        if weight.ndim == 2 and "lora_" not in name:  # Too large to keep twice, so a product stands for it.
            weight = weight @ torch.arange(weight.shape[1], device=weight.device).cos().to(weight.dtype)
        values.append(weight.flatten())
    return layout, torch.cat([part.to(device, torch.float32) for part in values])


def quantize(decoder: Any, origin: str | None = None) -> bool:
    """Replaces the linear layers of a decoder, LoRA and all. The result is `convert`'s.

    `origin` names the files that the weights were just loaded from. Without it they may have been edited anywhere, so
    all are read to tell them apart.
    """
    # The large channels are the same for any text, so random tokens serve in every language.
    ids = torch.randint(decoder.config.vocab_size, (4, 32), generator=torch.Generator().manual_seed(0))

    def fit() -> dict[str, Int8Weights]:
        merged = merged_copy(decoder)  # Only now, since merging reads the plain weights.
        probe = partial(merged, input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
        return fit_layers(merged, probe, first_token=1)  # A first token is like no other.

    scales = [dict(layer.scaling) for layer in decoder.modules() if isinstance(layer, LoraLayer)]
    head, table = decoder.get_output_embeddings(), decoder.get_input_embeddings()
    is_new = convert(decoder, fit, f"{scales} {checksum(decoder) if origin is None else origin}", {head: Int8Head})
    if isinstance(converted := decoder.get_output_embeddings(), Int8Head) and head.weight is table.weight:
        decoder.set_input_embeddings(TiedEmbedding(converted))
    return is_new
