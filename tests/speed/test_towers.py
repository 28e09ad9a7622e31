import pickle
import shutil

import numpy as np
import pytest
import torch
import world
from transformers import AutoConfig, AutoModel

from ttllcap_hf import Datastore
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import LazyEncoder, load_encoder
from ttllcap_hf.encoders.image_stream import stream_vectors, to_pixels
from ttllcap_hf.speed.precision import Precision, int8_pays
from ttllcap_hf.speed.towers import PhotoTower, TextTower, merged

CPU = torch.device("cpu")
MANY = [f"{caption} {number}" for number in range(200) for caption in world.CAPTIONS[number % 9 :: 999]]


@pytest.fixture(scope="module")
def siglip(siglip, tmp_path_factory):
    """The shared one, with a random photo tower of several blocks and many tokens."""
    folder, config = (
        shutil.copytree(siglip, tmp_path_factory.mktemp("deep") / "siglip"),
        AutoConfig.from_pretrained(siglip),
    )
    config.vision_config.update({"patch_size": 4, "num_hidden_layers": 5})
    model = AutoModel.from_config(config)
    model.text_model = AutoModel.from_pretrained(siglip).text_model
    model.save_pretrained(folder)
    return folder


@torch.no_grad()
def test_the_towers_compute_what_the_stock_ones_do(siglip, photo_paths):
    encoder = load_encoder(siglip, CPU)
    model, ids = encoder.model, torch.randint(20, (5, 16))
    pixels = torch.cat([to_pixels(encoder, path)["pixel_values"] for path in photo_paths])
    expected = model.get_image_features(pixel_values=pixels).pooler_output
    torch.testing.assert_close(PhotoTower(model.vision_model)(pixels), expected, atol=5e-3, rtol=0)
    for mask in (None, (torch.arange(16) < torch.arange(3, 8)[:, None]).long()):
        expected = model.get_text_features(input_ids=ids, attention_mask=mask).pooler_output
        torch.testing.assert_close(TextTower(model.text_model)(ids, mask), expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize(("int8", "fewer_tokens", "least"), [(True, False, 0.99), (False, True, 0.8)])
def test_photos_in_the_faster_tower_stay_close_whatever_their_batch(siglip, photo_paths, int8, fewer_tokens, least):
    encoder = load_encoder(siglip, CPU)
    exact = unit(np.array(list(stream_vectors(encoder, photo_paths))))
    encoder = load_encoder(siglip, CPU, Precision(int8, fewer_tokens))
    close = unit(np.array(list(stream_vectors(encoder, photo_paths))))
    assert (exact * close).sum(1).mean() > least and not np.allclose(exact, close, atol=1e-4)
    alone = unit(np.array([next(stream_vectors(encoder, [path])) for path in photo_paths]))
    np.testing.assert_allclose(alone, close, atol=1e-6 if int8 else 2e-3)


def test_merging_joins_the_most_alike_tokens_and_keeps_the_sum():
    states, sizes = torch.randn(3, 9, 16), torch.randint(1, 5, (3, 9, 1)).float()
    states[:, 4] = states[:, 7]
    fewer, new_sizes = merged(states, sizes, states, 1)
    torch.testing.assert_close((fewer * new_sizes).sum(1), (states * sizes).sum(1))
    torch.testing.assert_close(fewer[:, -1], states[:, 7])
    assert fewer.shape == (3, 8, 16) and new_sizes[:, -1].equal(sizes[:, 4] + sizes[:, 7])


def test_few_or_many_captions_are_indexed_in_8_bits_where_that_pays_unless_it_is_refused(siglip, tmp_path):
    plain = load_encoder(siglip, CPU)

    def is_exact(captions, **options):
        store = Datastore.from_captions(captions, encoder=siglip, output=tmp_path / "store", overwrite=True, **options)
        store.check_encoder(plain)
        exact, found = unit(plain.encode_texts(captions)), store.vectors(np.arange(len(store)))
        assert (exact * found).sum(1).min() > 0.99
        return np.allclose(exact, found, atol=1e-5)

    assert is_exact(MANY, int8=False)
    assert is_exact(MANY[:2]) == is_exact(MANY) != int8_pays(CPU)


def test_an_encoder_in_8_bits_goes_to_another_process(siglip, photo_paths):
    lazy = LazyEncoder(str(siglip), precision=Precision(True))
    vector = next(stream_vectors(lazy.get(), photo_paths))
    np.testing.assert_array_equal(next(stream_vectors(pickle.loads(pickle.dumps(lazy)).get(), photo_paths)), vector)
