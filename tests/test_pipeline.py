import json
from pathlib import Path

import pytest
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor, pipeline

from ttllcap_hf import TTLLCapError, TTLLCapModel, TTLLCapProcessor, load_captioner


def texts(outputs):
    return [output[0]["generated_text"] for output in outputs]


def test_a_model_trained_on_text_alone_names_what_images_show(captioner, photo_paths):
    captions = texts(captioner(photo_paths))
    named = [Path(path).stem.replace("_", " ") in text for path, text in zip(photo_paths, captions, strict=True)]
    assert sum(named) >= 11, captions


def test_output_has_the_shape_of_the_stock_pipeline(captioner, photo_paths):
    first, second = photo_paths[:2]
    both = captioner([first, Image.open(second)], batch_size=16)
    assert both == [captioner(Path(first)), captioner(second)]
    assert [list(output[0]) for output in both] == [["generated_text"]] * 2
    assert captioner([]) == []
    assert list(captioner(path for path in (first, second))) == captioner((first, second)) == both


@pytest.mark.parametrize("settings", [{}, {"order": "random", "mmr_lambda": -0.5}, {"consensus": 20, "num_beams": 5}])
def test_captions_do_not_depend_on_the_batch(captioner, photo_paths, settings):
    alone = captioner(photo_paths, batch_size=1, **settings)
    assert captioner(photo_paths, batch_size=5, **settings) == captioner(photo_paths, **settings) == alone


@pytest.mark.parametrize(
    ("defaults", "options", "size"),
    [({}, {}, 64), ({}, {"num_beams": 8}, 10), ({"num_beams": 8}, {}, 10), ({"batch_size": 5}, {"num_beams": 8}, 5)],
)
def test_more_beams_get_a_smaller_batch_unless_one_is_given(checkpoint, photo_paths, defaults, options, size):
    waiting = photo_paths * 6
    outputs = load_captioner(checkpoint, device="cpu", **defaults)((waiting.pop() for _ in range(72)), **options)
    next(iter(outputs))
    assert 72 - len(waiting) == size


def test_saving_and_moving_keep_the_captions(captioner, photo_paths, tmp_path):
    trusted = pipeline("image-to-text", model=str(captioner.model.name_or_path), trust_remote_code=True)
    trusted.save_pretrained(tmp_path / "saved")
    moved = (tmp_path / "saved").rename(tmp_path / "moved")
    assert [path.name for path in moved.glob("*.py")] == ["ttllcap_shim.py"]
    assert load_captioner(moved)(photo_paths) == trusted(photo_paths) == captioner(photo_paths)


def test_auto_classes_need_no_trust_after_the_import(checkpoint, captioner, photo_paths):
    model, processor = AutoModel.from_pretrained(checkpoint), AutoProcessor.from_pretrained(checkpoint)
    assert (type(model), type(processor)) == (TTLLCapModel, TTLLCapProcessor)
    ids = model.generate(**processor(images=photo_paths, return_tensors="pt"))
    assert processor.batch_decode(ids, skip_special_tokens=True) == texts(captioner(photo_paths))


def test_settings_of_a_call_do_not_outlast_it(captioner, photo_paths):
    def retrieved(**settings):
        return captioner(photo_paths[0], return_details=True, **settings)[0]["retrieved"]

    assert len(retrieved(k=7)) == 7
    assert retrieved(order="ascending") == retrieved()[::-1]
    assert len(retrieved()) == 4


def test_alternatives_come_best_first_with_their_scores(captioner, photo_paths):
    options = {"num_beams": 6, "consensus": 20, "similarity_weight": 0.5, "return_details": True}
    ranked = captioner(photo_paths[0], num_return_sequences=6, **options)
    scores = [candidate["score"] for candidate in ranked]
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    assert scores == pytest.approx([candidate["agreement"] + 0.5 * candidate["similarity"] for candidate in ranked])
    assert captioner(photo_paths[0], **options) == ranked[:1]
    assert json.loads(json.dumps(ranked)) == ranked


def test_samples_can_be_the_candidates(captioner, photo_paths):
    ranked = captioner(photo_paths[:2], do_sample=True, num_beams=8, consensus=20, num_return_sequences=3)
    assert [len(candidates) for candidates in ranked] == [3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"mmr_lamda": 1}, "did you mean 'mmr_lambda'"), ({"k": -1}, "'k' must be"), ({"order": "up"}, "'order' must be")],
)
def test_bad_settings_are_named(captioner, photo_paths, options, message):
    with pytest.raises(TTLLCapError, match=message):
        captioner(photo_paths[0], **options)


def test_a_longer_caption_shortens_the_prompt(captioner, photo_paths):
    def retrieved(**options):
        return len(captioner(photo_paths[0], k=200, return_details=True, **options)[0]["retrieved"])

    assert retrieved() > retrieved(max_new_tokens=300) > 0
    with pytest.raises(TTLLCapError, match="lower max_new_tokens"):
        captioner.model.generate(**captioner.processor(images=photo_paths[0], k=200), max_new_tokens=300)


def test_samples_may_outnumber_the_beams(captioner, photo_paths):
    assert len(captioner(photo_paths[0], consensus=20, do_sample=True, num_return_sequences=7)) == 7


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_names_the_same_things(checkpoint, photo_paths, dtype):
    half = load_captioner(checkpoint, device="cpu")
    half.model.decoder.to(dtype)  # Cross-attention stays in 32 bits, as on a GPU.
    captions = texts(half(photo_paths, consensus=20, guidance=50))
    assert sum(Path(at).stem.replace("_", " ") in text for at, text in zip(photo_paths, captions, strict=True)) >= 11
