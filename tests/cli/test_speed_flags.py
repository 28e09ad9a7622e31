import shutil

import pytest
import torch
import world

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.decoder.heads import Int8Head
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.speed.int8 import int8_pays


@pytest.fixture
def is_in_8_bits(starter, ttllcap, photo_paths, tmp_path):
    """Whether `caption` runs any 8-bit product."""

    def run(count, *flags):
        (folder := tmp_path / str(count)).mkdir(exist_ok=True)
        for number in range(count):
            shutil.copy(photo_paths[number % 12], folder / f"{number}.png")
        kinds = set()
        with torch.nn.modules.module.register_module_forward_hook(lambda module, *_: kinds.add(type(module))):
            status, out, _ = ttllcap("caption", folder, "--device=cpu", *flags)
        assert status == 0 and len(out.splitlines()) == count
        return Int8Head in kinds

    return run


def test_only_the_starter_is_converted_unasked_and_only_for_many_photos(is_in_8_bits, checkpoint):
    assert is_in_8_bits(16) == int8_pays(torch.device("cpu"))
    assert not is_in_8_bits(15) and not is_in_8_bits(16, "--no_int8") and not is_in_8_bits(16, "--model", checkpoint)
    assert is_in_8_bits(1, "--int8")


def test_fast_takes_fewer_beams_and_still_names_things(starter, checkpoint, photo_paths, ttllcap, tmp_path):
    many = load_captioner(checkpoint)
    many.model.generation_config.num_beams = 10
    many.save_pretrained(tmp_path)
    fast = load_captioner(tmp_path, fast=True, consensus=8, guidance=10.0)
    assert fast.model.generation_config.num_beams == 5 and fast.captioner.settings.shortlist
    assert (fast.captioner.settings.k, load_captioner(fast=True).captioner.settings.k) == (4, 3)
    assert world.count_named(fast, photo_paths) >= 11
    with pytest.raises(TTLLCapError, match="drop it, or corrections"):
        load_captioner(tmp_path, fast=True, corrections=tmp_path)
    assert "either --fast or --no_int8" in ttllcap("caption", photo_paths[0], "--fast", "--no_int8")[2]


def test_a_store_with_fewer_tokens_than_the_shortlist_writes_from_the_whole_vocabulary(checkpoint, photo_paths):
    captioner = load_captioner(checkpoint, datastore=["a dog", "a cat"], consensus=2, guidance=5.0, num_beams=2)
    assert captioner(photo_paths, shortlist=256) == captioner(photo_paths, shortlist=0)


def test_a_file_of_captions_is_indexed_in_the_captioners_precision_whoever_came_first(starter, siglip, captions):
    def vectors(int8):
        store = load_captioner(encoder=siglip, datastore=captions, device="cpu", int8=int8).captioner.store
        return store.index.reconstruct_n(0, len(store)), store.dataset["caption"][:]

    (rounded, _), (plain, texts) = vectors(True), vectors(False)
    exact = unit(load_encoder(siglip, torch.device("cpu")).encode_texts(texts))
    assert abs(plain - exact).max() < 1e-5
    assert (abs(rounded - exact).max() > 1e-4) == int8_pays(torch.device("cpu"))


def test_many_captions_make_a_long_job(is_in_8_bits, captions):
    assert is_in_8_bits(1, "--datastore", captions) == int8_pays(torch.device("cpu"))
    assert not is_in_8_bits(1, "--datastore", captions, "--no_int8")
