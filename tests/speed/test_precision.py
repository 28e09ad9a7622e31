import shutil

import pytest
import torch
import world
from transformers import pipeline

from ttllcap_hf import Datastore, TTLLCapError, load_captioner
from ttllcap_hf.decoder.heads import Int8Head
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.speed.precision import Precision, int8_pays

CPU = torch.device("cpu")
PAYS = int8_pays(CPU)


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


@pytest.mark.parametrize(
    ("precision", "captions", "siglips_store", "clips_store"),
    [
        (Precision(), False, PAYS, False),
        (Precision(model_prefers_int8=True), PAYS, PAYS, False),
        (Precision("auto"), PAYS, PAYS, False),
        (Precision(fast=True), PAYS, PAYS, False),
        (Precision(True), True, True, True),
        (Precision(False, fast=True, model_prefers_int8=True), False, False, False),
    ],
)
def test_the_choice(precision, captions, siglips_store, clips_store):
    def choices(device):
        return precision.captions_in_int8(device), *(precision.stores_in_int8(device, keeps) for keeps in (True, False))

    assert choices(CPU) == (captions, siglips_store, clips_store) and not any(choices(torch.device("cuda")))


def test_only_the_starter_is_converted_unasked_however_many_photos_there_are(is_in_8_bits, checkpoint):
    assert is_in_8_bits(1) == is_in_8_bits(16) == PAYS
    assert not is_in_8_bits(1, "--no_int8") and not is_in_8_bits(1, "--model", checkpoint)
    assert is_in_8_bits(1, "--model", checkpoint, "--int8")


def test_every_entry_takes_the_same_precision_for_the_starter_and_a_saved_copy(starter, photo_paths, tmp_path):
    def logits(captioner):
        return captioner.model._inference_decoder()(torch.arange(3, 9)[None]).logits.tolist()

    (shipped := load_captioner(device="cpu")).save_pretrained(tmp_path)
    stock = pipeline("image-to-text", tmp_path, trust_remote_code=True, device="cpu")
    for other in (load_captioner(tmp_path, device="cpu"), stock):
        assert logits(other) == logits(shipped) and other(photo_paths) == shipped(photo_paths)
    assert (logits(load_captioner(device="cpu", int8=False)) != logits(shipped)) == PAYS


def test_fast_takes_fewer_beams_and_still_names_things(starter, checkpoint, photo_paths, tmp_path):
    many = load_captioner(checkpoint)
    many.model.generation_config.num_beams = 10
    many.save_pretrained(tmp_path)
    lighter = load_captioner(fast=True).captioner.settings
    assert (lighter.voters, lighter.consensus, lighter.voted_words) == (64, 64, 16)
    fast = load_captioner(tmp_path, fast=True, consensus=8, guidance=10.0)
    assert fast.model.generation_config.num_beams == 4 and fast.captioner.settings.shortlist
    assert fast.captioner.settings.voted_words == 0  # It turns on nothing that the checkpoint lacks.
    assert world.count_named(fast, photo_paths) >= 11
    with pytest.raises(TTLLCapError, match="drop it, or corrections"):
        load_captioner(tmp_path, fast=True, corrections=tmp_path)


def test_a_store_with_fewer_tokens_than_the_shortlist_writes_from_the_whole_vocabulary(checkpoint, photo_paths):
    captioner = load_captioner(checkpoint, datastore=["a dog", "a cat"], consensus=2, guidance=5.0, num_beams=2)
    assert captioner(photo_paths, shortlist=256) == captioner(photo_paths, shortlist=0)


@pytest.mark.parametrize("int8", [None, False])
def test_captions_are_indexed_alike_by_a_captioner_and_by_index(starter, siglip, tmp_path, int8):
    texts = ["a red square", "a blue pillar"]
    cached = load_captioner(encoder=siglip, datastore=texts, device="cpu", int8=int8).captioner.store
    built = Datastore.from_captions(texts, encoder=siglip, output=tmp_path, device="cpu", int8=int8)
    vectors, exact = cached.index.reconstruct_n(0, 2), unit(load_encoder(siglip, CPU).encode_texts(texts))
    assert (vectors == built.index.reconstruct_n(0, 2)).all()
    assert (abs(vectors - exact).max() > 1e-4) == (PAYS and int8 is None)
