import pytest
import torch
from transformers import AutoModel, GenerationConfig

from ttllcap_hf import TTLLCapError, TTLLCapModel


@pytest.fixture(scope="module")
def trained_only(captioner, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained_only")
    captioner.model.save_pretrained(folder, trained_only=True)
    return folder


def test_trained_weights_load_on_their_own_decoder_only(model, gpt2, tmp_path):
    model.save_pretrained(tmp_path, trained_only=True)
    loaded = TTLLCapModel.from_pretrained(tmp_path)
    assert loaded.state_dict().keys() == model.state_dict().keys() and not loaded.config.trained_only
    assert all(weight.equal(model.state_dict()[name]) for name, weight in loaded.state_dict().items())
    ids, vectors = torch.tensor([[5, 6, 7]]), torch.ones(1, 16)
    torch.testing.assert_close(
        *(each(ids, encoder_vectors=vectors).logits for each in (loaded, model)), atol=1e-4, rtol=0
    )
    assert len(list(loaded.parameters())) == len(list(model.parameters()))  # What was tied still is.
    with pytest.raises(TTLLCapError, match="other weights"):
        TTLLCapModel.from_pretrained(tmp_path, decoder=gpt2)


def described(model):
    return {
        "lora_alpha": model.decoder.transformer.h[0].attn.c_attn.lora_alpha["default"],
        "attention": model.decoder.config._attn_implementation,
        "dropout": model.decoder.transformer.drop.p,
        "beams": model.generation_config.num_beams,
        "dtype": model.dtype,
        "decoder": model.config.text_config.name_or_path,
        "weights": {name: (weight.dtype, weight.requires_grad) for name, weight in model.named_parameters()},
        "training": model.training,
    }


@pytest.mark.parametrize("loader", [TTLLCapModel, AutoModel])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, {"dtype": torch.float32, "attention": "ttllcap", "beams": 3}),
        ({"lora_alpha": 4.0, "text_config": {"embd_pdrop": 0.25}}, {"lora_alpha": 4.0, "dropout": 0.25}),
        ({"attn_implementation": "eager"}, {"attention": "eager"}),
        ({"torch_dtype": torch.bfloat16}, {"dtype": torch.bfloat16}),
        ({"dtype": "float16", "device_map": {"decoder": "cpu", "cross_attention": "cpu"}}, {"dtype": torch.float16}),
        ({"generation_config": GenerationConfig(num_beams=7)}, {"beams": 7}),
    ],
)
def test_arguments_act_as_on_a_whole_checkpoint(checkpoint, trained_only, loader, arguments, expected):
    small, whole = (loader.from_pretrained(folder, **arguments) for folder in (trained_only, checkpoint))
    assert described(small) == described(whole) == described(whole) | expected
    assert small.name_or_path == str(trained_only)


def test_bad_arguments_are_refused_as_for_a_whole_checkpoint(checkpoint, trained_only):
    for folder in (checkpoint, trained_only):
        with pytest.raises(TypeError, match="lora_ranc"):
            TTLLCapModel.from_pretrained(folder, lora_ranc=2)
        with pytest.raises(ValueError, match="device_map"):
            TTLLCapModel.from_pretrained(folder, device_map="nowhere")
        with pytest.raises(RuntimeError, match="ignore_mismatched_sizes"):
            TTLLCapModel.from_pretrained(folder, lora_rank=2)


def test_the_saved_precision_is_kept(checkpoint, tmp_path):
    TTLLCapModel.from_pretrained(checkpoint).bfloat16().save_pretrained(tmp_path, trained_only=True)
    assert TTLLCapModel.from_pretrained(tmp_path).dtype == torch.bfloat16
