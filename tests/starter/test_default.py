"""The starter as it ships. Only the public models that it downloads are stand-ins, under their own names."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
import torch
from huggingface_hub.constants import HF_HUB_CACHE
from PIL import Image
from running import upload
from safetensors.torch import load_file
from transformers import (
    AutoModelForCausalLM,
    BertTokenizer,
    BitImageProcessor,
    Dinov2Config,
    Dinov2Model,
    GPT2Tokenizer,
    MobileBertConfig,
    MobileBertModel,
    SiglipConfig,
    SiglipImageProcessor,
    SiglipModel,
    SiglipProcessor,
)

from ttllcap_hf import Datastore, TTLLCapConfig, load_captioner
from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.starter import CAPTION_FILES, CHECKPOINT

WIDTH = 384  # Of both towers' outputs, which the shipped heads take.


def gpt2(texts):
    """The decoder's shapes, and zeros but for the few weights by which the checkpoint knows its decoder."""
    config = TTLLCapConfig.from_pretrained(CHECKPOINT).text_config
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.to_empty(device="cpu").requires_grad_(False).tie_weights()
    sample = load_file(CHECKPOINT / "trained.safetensors")["decoder_sample"]
    for (_, weight), first in zip(sorted(model.named_parameters()), sample.split(4), strict=True):
        weight.zero_().view(-1)[:4] = first
    return model, GPT2Tokenizer().train_new_from_iterator([texts[::10]], 2000, show_progress=False)


def siglip(tokenizer):
    """Its text tower gives the shipped store's fingerprint for any text, so it passes for the store's encoder."""
    tower = {"intermediate_size": 8, "num_hidden_layers": 1}
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0}
    text, vision = tower | tokens | {"hidden_size": 12, "projection_size": 768}, tower | {"image_size": 16}
    model = SiglipModel(SiglipConfig(text_config=text, vision_config=vision)).requires_grad_(False)
    model.text_model.head.weight.zero_()
    model.text_model.head.bias.copy_(torch.tensor(Datastore(CHECKPOINT / "datastore").info["encoder_fingerprint"]))
    tokenizer.pad_token = tokenizer.eos_token
    return model, SiglipProcessor(SiglipImageProcessor(size={"height": 16, "width": 16}), tokenizer)


def vision_tower():
    config = Dinov2Config(hidden_size=WIDTH, num_hidden_layers=1, mlp_ratio=1, image_size=28)
    return Dinov2Model(config), BitImageProcessor(size={"shortest_edge": 28}, crop_size=28)


def text_tower(texts):
    """A BERT that is narrow inside, so that the shipped captions are indexed in seconds."""
    tokenizer = BertTokenizer().train_new_from_iterator([texts[::10]], 2000, show_progress=False)
    narrow = dict.fromkeys(["embedding_size", "intra_bottleneck_size", "intermediate_size"], 8)
    single = dict.fromkeys(["num_hidden_layers", "num_attention_heads", "num_feedforward_networks"], 1)
    config = MobileBertConfig(vocab_size=len(tokenizer), hidden_size=WIDTH, initializer_range=0.2, **narrow, **single)
    return MobileBertModel(config), tokenizer


@pytest.fixture
def shipped_captions(hub, english_things):
    texts = [caption.text for caption in read_captions(CAPTION_FILES)]
    decoder = gpt2(texts)
    public = {
        "distilbert/distilgpt2": decoder,
        "google/siglip2-base-patch16-224": siglip(decoder[1]),
        "facebook/dinov2-small": vision_tower(),
        "sentence-transformers/all-MiniLM-L6-v2": text_tower(texts),
    }
    for name, parts in public.items():
        forget(name)
        with tempfile.TemporaryDirectory() as folder:
            for part in parts:
                part.save_pretrained(folder)
            upload(folder, name)
    yield texts
    hub.reset()  # Or later tests would find the public models.
    for name in public:
        forget(name)


def forget(name):
    shutil.rmtree(Path(HF_HUB_CACHE, f"models--{name.replace('/', '--')}"), ignore_errors=True)


def has_weights(module, shipped):
    loaded = module.state_dict()
    return all(loaded[name].cpu().equal(weight.to(loaded[name].dtype)) for name, weight in shipped.items())


def test_the_shipped_parts_caption_a_photo_by_default_and_with_the_compact_encoder(shipped_captions, root, ttllcap):
    photo = root / "docs" / "pictures" / "cat.jpg"
    status, out, err = ttllcap("caption", photo, "--details")
    assert status == 0, err
    row = json.loads(out)
    assert "Indexing" not in err
    assert "siglip2-base-patch16-224 (1.5 GB) and distilbert/distilgpt2 (0.35 GB)" in err
    # This decoder knows no words, so the neighbours' guidance wrote them.
    assert row["caption"] and 0 <= row["confidence"] < 1 and len(row["retrieved"]) == 4
    assert {found["caption"] for found in row["retrieved"]} < set(shipped_captions)

    captioner = load_captioner(encoder="compact")
    (output,) = captioner(Image.new("RGB", (40, 30), "red"), return_details=True)
    store, encoder = captioner.captioner.store, captioner.captioner.encoder()
    assert output["generated_text"] and (len(store), store.info["encoder"]) == (len(shipped_captions), "compact")
    adapter = load_file(CHECKPOINT / "trained.safetensors")
    del adapter["decoder_sample"]
    assert has_weights(captioner.model, adapter)
    assert has_weights(encoder.model, load_file(root / "ttllcap_hf" / "encoders" / "compact_heads.safetensors"))
