import json
import shutil

import numpy as np
import open_clip
import pytest
import torch
import world
from PIL import Image
from running import upload
from safetensors.torch import save_file
from transformers import (
    CLIPModel,
    CLIPProcessor,
)

from ttllcap_hf import Datastore, TTLLCapError, load_captioner
from ttllcap_hf.encoders.base import paper_noise, relative_noise, spread, unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.encoders.image_stream import stream_vectors

CPU = torch.device("cpu")
TEXTS = ["one blue pillar in the dark .", "a red square"]
OPEN_CLIP = {
    "embed_dim": 16,
    "vision_cfg": {"image_size": 16, "patch_size": 8, "width": 32, "head_width": 16, "layers": 1},
    "text_cfg": {"context_length": 24, "width": 16, "heads": 2, "layers": 1},
}


@pytest.fixture(scope="module")
def open_clip_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open_clip")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": OPEN_CLIP}))
    save_file(open_clip.CLIP(**OPEN_CLIP).state_dict(), folder / "open_clip_model.safetensors")
    return folder


def test_a_clip_model_gives_its_own_vectors(clip, photo_paths):
    encoder, images = load_encoder(clip, CPU), list(map(Image.open, photo_paths))
    inputs = CLIPProcessor.from_pretrained(clip)(text=TEXTS, images=images, padding=True, return_tensors="pt")
    with torch.no_grad():
        expected = CLIPModel.from_pretrained(clip)(**inputs)
    np.testing.assert_allclose(unit(encoder.encode_texts(TEXTS)), expected.text_embeds, atol=1e-5)
    np.testing.assert_allclose(
        unit(np.stack([*stream_vectors(encoder, photo_paths)])), expected.image_embeds, atol=1e-5
    )


@pytest.mark.parametrize("kind", ["clip", "siglip", "open_clip_folder"])
def test_each_kind_of_encoder_trains_and_captions(request, kind, train, photo_paths, tmp_path):
    folder = request.getfixturevalue(kind)
    encoder = load_encoder(folder, CPU)
    np.testing.assert_allclose(encoder.encode_texts(TEXTS)[1:], encoder.encode_texts(TEXTS[1:]), atol=1e-4)
    with pytest.warns(UserWarning, match="1 of the texts"):
        encoder.encode_texts(["a red square", "red " * 100], progress="Encoding")
    (output,) = load_captioner(train(tmp_path, encoder=folder))(photo_paths[0], return_details=True)
    assert len(output["retrieved"]) == 4 and output["generated_text"]


@pytest.mark.parametrize("kind", ["clip", "siglip", "open_clip_folder"])
def test_a_store_made_in_8_bits_serves_the_plain_encoder(request, kind, ttllcap, captions, tmp_path):
    folder = request.getfixturevalue(kind)
    assert ttllcap("index", captions, "--encoder", folder, "--output", tmp_path, "--int8")[0] == 0
    store, plain = Datastore(tmp_path), load_encoder(folder, CPU)
    store.check_encoder(plain)
    exact, close = unit(plain.encode_texts(store.dataset["caption"][:])), store.vectors(np.arange(len(store)))
    assert (exact * close).sum(1).min() > 0.99 and not np.allclose(exact, close, atol=1e-5)


def test_open_clip_from_the_hub_is_pinned_and_never_a_pickle(hub, open_clip_folder, tmp_path):
    encoder = load_encoder(f"open_clip:{upload(open_clip_folder, 'user/open')}", CPU)
    assert encoder.revision == hub.repositories["user/open"].branches["main"]
    shutil.copy(open_clip_folder / "open_clip_config.json", tmp_path)
    torch.save(encoder.model.state_dict(), tmp_path / "open_clip_pytorch_model.bin")
    upload(tmp_path, "laion/CLIP-ViT-B-32-laion2B-s34B-b79K")
    for name in ("laion/CLIP-ViT-B-32-laion2B-s34B-b79K", "ViT-B-32:laion2b_s34b_b79k"):
        with pytest.raises(TTLLCapError, match="pickle from the Hub is never loaded"):
            load_encoder(f"open_clip:{name}", CPU)


def test_open_clip_by_architecture_and_tag(open_clip_folder, tmp_path):
    (tmp_path / "Tiny.json").write_text(json.dumps(OPEN_CLIP))
    open_clip.add_model_config(tmp_path)
    named = load_encoder(f"open_clip:Tiny:{open_clip_folder / 'open_clip_model.safetensors'}", CPU)
    assert named.fingerprint == load_encoder(open_clip_folder, CPU).fingerprint


def test_an_encoder_without_weights_or_of_one_modality_is_refused(open_clip_folder, gpt2, tmp_path):
    shutil.copy(open_clip_folder / "open_clip_config.json", tmp_path)
    for name, message in [(tmp_path, "Could not load"), ("open_clip:ViT-B-32", "no weights"), (gpt2, "both images")]:
        with pytest.raises(TTLLCapError, match=message):
            load_encoder(name, CPU)


def test_the_papers_noise_has_one_uniform_scale_per_vector_and_meets_the_raw_vector():
    rng, raw = np.random.default_rng(world.SEED), np.eye(1, 2000)[0] * 1000
    noisy = np.stack([paper_noise(raw, 1.0, rng) for _ in range(400)])
    scales = noisy[:, 1:].std(1) / noisy[:, 0] * 1000
    np.testing.assert_allclose(np.quantile(scales, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.08)


@pytest.mark.parametrize("dimensions", [64, 1024])
@pytest.mark.parametrize("narrowness", [0.0, 3.0])
def test_relative_noise_disturbs_any_encoder_alike(dimensions, narrowness):
    rng = np.random.default_rng(world.SEED)
    corpus = unit(unit(rng.standard_normal((500, dimensions))) + narrowness * np.eye(1, dimensions))
    noisy = relative_noise(corpus, 0.1, spread(corpus), rng)
    noise = noisy / (noisy * corpus).sum(1, keepdims=True) - corpus
    apart = np.roll(corpus, 1, axis=0) - np.roll(corpus, 2, axis=0)
    assert (noise * apart).sum(1).std() / np.square(apart).sum(1).mean() == pytest.approx(0.1 / 2**0.5, rel=0.15)
