import pytest
import torch
from huggingface_hub import cached_assets_path
from world import count_named

from ttllcap_hf import load_captioner
from ttllcap_hf.decoder.adapters import merged_copy, quantize, shared_copy
from ttllcap_hf.decoder.heads import Int8Head
from ttllcap_hf.speed.kernels import Int8Linear, fit_int8

IDS = torch.arange(3, 87).view(7, 12)


@pytest.mark.parametrize("outputs", [40, 100])
@pytest.mark.parametrize("has_bias", [False, True])
def test_a_layer_is_close_whatever_the_size_and_sign_of_each_token(outputs, has_bias):
    weight, states = torch.randn(outputs, 64), torch.randn(1, 6, 64) * torch.logspace(0, 3, 6)[:, None]
    states[0, 1], states[0, 2] = states[0, 1].abs(), -states[0, 2].abs()
    bias, before = torch.linspace(-1, 1, outputs) if has_bias else None, states.clone()
    layer, exact = (
        Int8Linear(fit_int8(weight, bias, torch.randn(100, 64))),
        torch.nn.functional.linear(states, weight, bias),
    )
    assert ((layer(states) - exact).norm(dim=2) < 0.03 * exact.norm(dim=2)).all()
    torch.testing.assert_close(layer(states[:, :2]), layer(states)[:, :2])
    assert states.equal(before)


def test_a_layer_keeps_the_small_channels_beside_a_huge_one():
    weight, states = torch.randn(80, 64), torch.randn(106, 64)
    states[:, 0] += 300  # In every token, as before GPT-2's output layer.
    states[0, 1], weight[:, 1] = 1000, weight[:, 1] / 1e4  # In a first token alone, which the probe leaves out.
    weights = fit_int8(weight, None, states[6:])
    rows, biases = Int8Head(weights).rows(torch.arange(80))
    for found in (Int8Linear(weights)(states[:6]), states[:6] @ rows.T + biases):
        error = found - states[:6] @ weight.T
        assert (error.norm(dim=1) < 0.1 * (states[:6, 2:] @ weight[:, 2:].T).norm(dim=1)).all()


@torch.no_grad()
def test_every_kind_of_decoder_has_nearly_the_same_logits(model):
    quantize(small := shared_copy(model.decoder))
    exact = merged_copy(model.decoder)(IDS).logits
    assert 0 < (small(IDS).logits - exact).norm() < 0.2 * exact.norm()


@pytest.mark.parametrize("decoder", ["gpt2"], indirect=True)
@torch.no_grad()
def test_a_conversion_is_made_once_for_the_same_weights_and_again_if_it_is_damaged(model):
    def convert():
        is_new = quantize(small := shared_copy(model.decoder))
        return is_new, small(IDS).logits.tolist()

    folder, lora = cached_assets_path("ttllcap-hf", "int8"), model.decoder.transformer.h[0].attn.c_attn.lora_B
    _, before = convert()
    lora["default"].weight.add_(0.37)
    assert convert()[1] != before
    before, older = convert()[1], set(folder.iterdir())
    model.get_input_embeddings().weight[40] += 1
    is_new, logits = convert()
    assert is_new and logits != before and convert() == (False, logits)
    (file,) = set(folder.glob("*.safetensors")) - older
    whole = file.read_bytes()
    holes = (whole[:at] + bytes(64) + whole[at + 64 :] for at in (0, 100, len(whole) // 2, len(whole) - 64))
    for damaged in (whole[:-100], *holes):
        file.write_bytes(damaged)
        assert convert() == (True, logits)


def test_a_checkpoint_names_the_same_things_and_saves_its_original_weights(checkpoint, photo_paths, tmp_path):
    small = load_captioner(checkpoint, int8=True)
    assert count_named(small, photo_paths) >= 11  # The wording is a choice among equals, which any rounding sways.
    small.save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == (checkpoint / "model.safetensors").read_bytes()
    assert small(photo_paths[0], do_sample=True)[0]["generated_text"]
