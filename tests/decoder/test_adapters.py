import copy
import gc
import pickle
import weakref

import pytest
import torch
from transformers import GenerationConfig

from ttllcap_hf.decoder.adapters import MergedDecoder, merged_copy

IDS = torch.tensor([[5, 6, 7, 8, 9, 10, 11]])
on_gpt2 = pytest.mark.parametrize("decoder", ["gpt2"], indirect=True)


def test_merging_lora_keeps_the_output_and_the_original(model):
    ids, before = IDS, {name: value.clone() for name, value in model.state_dict().items()}
    merged = merged_copy(model.decoder)
    assert not any("lora" in name for name in merged.state_dict())
    torch.testing.assert_close(merged(ids).logits, model.decoder(ids).logits, atol=1e-4, rtol=1e-4)
    halved = merged_copy(model.decoder, torch.bfloat16)
    assert {parameter.dtype for parameter in halved.parameters()} == {torch.bfloat16}
    assert halved(ids).logits.dtype == torch.float32
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def step(decoder, **options):
    decoder(IDS, labels=IDS).loss.backward()
    torch.optim.AdamW([weight for weight in decoder.parameters() if weight.requires_grad], 1e-6, **options).step()


def adapted(decoder):
    return decoder.transformer.h[1].attn.c_attn


def doubled(decoder):
    return {name: 2 * weight for name, weight in decoder.state_dict().items()}


CHANGES = {
    "a step": step,
    "a fused step": lambda decoder: step(decoder, fused=True),
    "loading": lambda decoder: decoder.load_state_dict(doubled(decoder)),
    "loading by assignment": lambda decoder: decoder.load_state_dict(doubled(decoder), assign=True),
    "precision": lambda decoder: decoder.to(torch.bfloat16),
    "one of LoRA's values": lambda decoder: adapted(decoder).lora_B["default"].weight.data[0, 0].add_(1),
    "one frozen value": lambda decoder: adapted(decoder).base_layer.weight.data[3, 5].add_(0.01),
    "another layer": lambda decoder: decoder.transformer.h[0].mlp.c_fc.weight.data.neg_(),
    "new data": lambda decoder: setattr(decoder.transformer.ln_f.bias, "data", torch.ones(48)),
    "LoRA's scale": lambda decoder: adapted(decoder).set_scale("default", 0.5),
    "attention": lambda decoder: decoder.set_attn_implementation("eager"),
}


@on_gpt2
@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
@pytest.mark.parametrize("change", CHANGES)
def test_the_merged_copy_is_kept_and_follows_every_change(model, change, dtype):
    merged = MergedDecoder()
    assert merged.of(model.decoder, dtype) is merged.of(model.decoder, dtype)
    CHANGES[change](model.decoder)
    kept, fresh = merged.of(model.decoder, dtype), merged_copy(model.decoder, dtype)
    torch.testing.assert_close(kept.state_dict(), fresh.state_dict(), atol=0, rtol=0)
    assert kept.config._attn_implementation == fresh.config._attn_implementation
    assert merged.of(model.decoder, dtype) is kept


@on_gpt2
def test_generate_merges_once_and_the_copy_is_neither_saved_nor_kept_in_training(model):
    model.generation_config = GenerationConfig(max_new_tokens=2, eos_token_id=1, pad_token_id=0)
    used = []
    model.decoder.register_forward_pre_hook(lambda module, _: used.append(weakref.ref(module)))

    def run(model=model):
        model.generate(IDS, encoder_vectors=torch.ones(1, 16))
        return used[-1]

    names = list(model.state_dict())
    with torch.inference_mode():
        first = run()
    assert first() is run()() is not None and list(model.state_dict()) == names
    assert pickle.dumps(model._merged) == pickle.dumps(MergedDecoder())
    twin = copy.deepcopy(model)
    assert run(twin)() not in (None, first())
    model.cpu()
    second = run()
    model.train()
    third = run()
    gc.collect()
    assert first() is second() is third() is None
