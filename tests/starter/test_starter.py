import json
import re
import shutil

import pytest
import torch
import world
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from ttllcap_hf import Datastore, TTLLCapConfig, TTLLCapError, TTLLCapModel, load_captioner
from ttllcap_hf.corpora.captions import read_captions, text_key
from ttllcap_hf.language.aspects import own_aspects
from ttllcap_hf.language.things import read_things
from ttllcap_hf.stages.vocabulary import descriptions, directions_for, probes_of
from ttllcap_hf.starter import CAPTION_FILES, CHECKPOINT


def test_the_shipped_files_are_small_whole_and_name_public_models(root):
    package, shipped = root / "ttllcap_hf", CHECKPOINT
    files = [path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"]
    assert sum(path.stat().st_size for path in files) < 60e6
    texts, store = [caption.text for caption in read_captions(CAPTION_FILES)], Datastore(shipped / "datastore")
    assert store.dataset["caption"][:] == texts and len(set(map(text_key, texts))) == len(texts) > 25_000
    assert all(re.fullmatch(r"[A-Z][\w ,'&-]+\.", text) for text in texts)
    names = descriptions(read_things(package / "language" / "things.txt"))
    assert Datastore(shipped / "things").dataset["caption"][:] == [name.text for name in names]
    assert Datastore(shipped / "aspects").dataset["caption"][:] == [probe.text for probe in probes_of(own_aspects())]
    encoder = json.loads((shipped / "processor_config.json").read_text())["encoder"]
    assert encoder == store.info["encoder"] == "google/siglip2-base-patch16-224"
    config = TTLLCapConfig.from_pretrained(shipped)
    assert (config.text_config.name_or_path, config.cross_attention) == ("distilbert/distilgpt2", False)
    with torch.device("meta"):
        model = TTLLCapModel(config, AutoModelForCausalLM.from_config(config.text_config))
    saved = load_file(shipped / "trained.safetensors")
    assert all(saved[name].shape == weight.shape for name, weight in model.named_parameters() if weight.requires_grad)


def test_it_needs_no_model_and_indexes_nothing(starter, ttllcap, photos, photo_paths):
    status, out, err = ttllcap("caption", photos)
    assert status == 0 and "Indexing" not in err
    expected = [output[0]["generated_text"] for output in load_captioner()(photo_paths)]
    assert [line.split("\t")[1] for line in out.splitlines()] == expected
    assert world.count_named(load_captioner(), photo_paths) > 9
    assert json.loads(ttllcap("evaluate", "--model", "starter", "--data", photos, "--no_meteor")[1])["cider"] > 100


def test_a_starter_built_on_another_encoder_calls_no_photo_blank(starter):
    assert "blank" in own_aspects().keys() - directions_for(load_captioner().captioner.encoder(), "").aspects.keys()


def test_it_takes_another_encoder_and_other_captions(starter, ttllcap, other_clip, photo_paths, tmp_path):
    def retrieved(captioner):
        return {row["caption"] for row in captioner(photo_paths[0], return_details=True)[0]["retrieved"]}

    other = load_captioner(encoder=other_clip)
    assert other.captioner.store.info["encoder"] == str(other_clip) and retrieved(other) < set(world.CAPTIONS)
    own = tmp_path / "own.txt"
    for texts in ({"a blue pillar", "one stripe"}, {"the red square"}):
        own.write_text("\n".join(texts))
        assert retrieved(load_captioner(datastore=own)) == texts
    assert ttllcap("index", own, "--encoder", other_clip, "--output", tmp_path / "store")[0] == 0
    assert retrieved(load_captioner(datastore=tmp_path / "store")) == texts  # With the store's own encoder.


def test_in_a_small_store_the_nearest_caption_is_not_outvoted(starter, photos, tmp_path):
    (tmp_path / "own.txt").write_text("\n".join(["a red square at night .", *world.describe("blue", "pillar")[:2]]))
    captioner = load_captioner(datastore=tmp_path / "own.txt")
    assert captioner(str(photos / "red_square.png"))[0]["generated_text"] == "a red square at night ."


def test_it_needs_no_text_tower_until_there_is_text(starter, clip, photo_paths, tmp_path):
    encoder = shutil.copytree(clip, tmp_path / "encoder")
    (encoder / "tokenizer.json").write_text("not a tokenizer")
    assert load_captioner(encoder=encoder)(photo_paths[0], return_details=True)[0]["tags"]
    with pytest.raises(TTLLCapError, match="Could not load the encoder"):
        load_captioner(encoder=encoder, datastore=["a red square"])


def test_a_few_added_captions_lead_where_they_fit_and_change_nothing_else(starter, ttllcap, photos, tmp_path):
    def captions(*flags):
        return dict(line.split("\t") for line in ttllcap("caption", photos, *flags)[1].splitlines())

    own = ["some red square at night ."]
    (tmp_path / "own.txt").write_text(own[0])
    store = tmp_path / "store.txt"
    store.write_text("\n".join(text for thing in world.THINGS for text in world.describe(*thing)[:4]))
    flags = ["--datastore", store, "--consensus", 8, "--consensus_share", 1]
    before, after = captions(*flags), captions(*flags, "--add_captions", tmp_path / "own.txt")
    assert after["red_square.png"] == own[0] != before["red_square.png"]
    assert all(after[name] == text for name, text in before.items() if "red" not in name and "square" not in name)

    load_captioner(add_captions=own).save_pretrained(tmp_path / "saved")
    saved = load_captioner(tmp_path / "saved").captioner.store
    assert (len(saved), saved.added_from, len(load_captioner().captioner.store)) == (241, 240, 240)


def test_a_damaged_cache_is_built_again(starter, captions):
    directory = load_captioner(datastore=captions).captioner.store.directory
    (directory / "index.faiss").unlink()
    assert len(load_captioner(datastore=captions).captioner.store) == len(Datastore(directory)) == 240


def test_any_checkpoint_takes_a_file_of_captions(checkpoint, captions, captioner, photo_paths):
    assert load_captioner(checkpoint, datastore=captions)(photo_paths) == captioner(photo_paths)
