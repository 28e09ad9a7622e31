import io
import json

import numpy as np
import pytest
import sentencepiece
import torch
import world
from transformers import AutoModel, AutoProcessor, SiglipTokenizer

from ttllcap_hf import Datastore, TTLLCapError, load_captioner, train
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.speed.precision import Precision

CPU = torch.device("cpu")
TEXTS = ["A RED square at Night .", "One blue pillar"]


def test_text_is_lower_cased_and_padded_as_in_siglips_training(siglip):
    lowered = [text.lower() for text in TEXTS]
    tokens = AutoProcessor.from_pretrained(siglip)(
        text=lowered, padding="max_length", max_length=16, return_tensors="pt"
    )
    expected = AutoModel.from_pretrained(siglip).get_text_features(**tokens).pooler_output.detach()
    encoder = load_encoder(siglip, CPU)
    np.testing.assert_allclose(encoder.encode_texts(TEXTS), expected, atol=1e-5)
    assert not np.allclose(encoder.preparing("as_written").encode_texts(TEXTS), expected, atol=1e-2)
    np.testing.assert_allclose(encoder.preparing("as_written").preparing(None).encode_texts(TEXTS), expected, atol=1e-5)
    with pytest.raises(TTLLCapError, match="upgrade"):
        encoder.preparing("from_the_future")


def test_clip_gets_its_text_as_written(clip):
    assert load_encoder(clip, CPU).text_preparation == "as_written"


def test_the_first_siglip_reads_its_sentencepiece_model(tmp_path):
    model = io.BytesIO()
    options = {"vocab_size": 40, "hard_vocab_limit": False, "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(world.CAPTIONS), model_writer=model, **options)
    (tmp_path / "spiece.model").write_bytes(model.getvalue())
    folder = world.write_siglip(tmp_path / "siglip", SiglipTokenizer(str(tmp_path / "spiece.model")), steps=0)
    vectors = load_encoder(folder, CPU).encode_texts(["A red square.", "a red square", "a blue pillar"])
    assert np.allclose(vectors[0], vectors[1], atol=1e-5) and not np.allclose(vectors[0], vectors[2], atol=1e-3)


def test_new_stores_and_checkpoints_record_the_preparation(siglip, gpt2, tmp_path):
    options = {"encoder": siglip, "decoder": gpt2, "max_steps": 1}
    captioner = train("paper/table1_embedding_only", train_data=TEXTS, output_dir=tmp_path / "run", **options)
    assert json.loads((tmp_path / "run" / "processor_config.json").read_bytes())["text_preparation"] == "lower_case"
    store = Datastore.from_captions(TEXTS, encoder=siglip, output=tmp_path / "store")
    assert store.info["text_preparation"] == "lower_case" and store.dataset["caption"] == TEXTS
    expected = captioner.captioner.encoder().for_stores().encode_texts([text.lower() for text in TEXTS])
    np.testing.assert_allclose(store.raw_vectors(np.arange(2)), expected, atol=1e-4)
    indexed = load_captioner(tmp_path / "run", datastore=TEXTS).captioner.store
    np.testing.assert_allclose(indexed.raw_vectors(np.arange(2)), expected, atol=1e-4)


def test_without_torchs_8_bit_kernels_the_plain_layers_stay(siglip, monkeypatch):
    encoder = load_encoder(siglip, CPU, Precision(True))
    before = encoder.encode_texts(TEXTS)
    monkeypatch.setattr(torch.ops, "onednn", object())
    with pytest.warns(UserWarning, match="lacks 8-bit kernels"):
        after = encoder.for_stores().encode_texts(TEXTS)
    np.testing.assert_allclose(after, before, atol=2e-3)


def test_best_keeps_working_with_clip_stores(train_flags, ttllcap, datastore, other_clip, captions, photos, tmp_path):
    flags = [flag for flag in train_flags(tmp_path / "run", "best.yaml") if not flag.startswith("--encoder")]
    assert ttllcap("train", *flags, "--datastore", datastore)[0] == 0
    assert load_captioner(tmp_path / "run").captioner.encoder().name == Datastore(datastore).info["encoder"]
    assert ttllcap("index", captions, "--encoder", other_clip, "--output", tmp_path / "other")[0] == 0
    status, out, _ = ttllcap("caption", photos, "--model", tmp_path / "run", "--datastore", tmp_path / "other")
    assert status == 0 and len(out.splitlines()) == 12
