import re
from pathlib import Path

import numpy as np
import pytest
import world
from safetensors.torch import load_file

from ttllcap_hf import load_captioner
from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.training.arguments import parse_configuration
from ttllcap_hf.training.corpus import TrainingRows, group_captions
from ttllcap_hf.training.run import build_collator

FOLDER = Path(__file__).parents[2] / "configuration" / "paper"
MAIN = {"trains": {"lora", "cross_attention"}, "decoder": "openai-community/gpt2", "socratic": False, "oracle": False}
MAIN |= {"k": (4, 4), "mmr_lambda": (0, 0), "order": ("descending", "descending")}  # In training, and at inference.
UNTRAINED = {"trains": set(), "decoder": "facebook/opt-iml-1.3b"}
COHESIVE = {"mmr_lambda": (-0.5, -0.5)}
MEDIUM = {"decoder": "openai-community/gpt2-medium"}
ORACLE = {"oracle": True, "trains": {"lora"}}
ROWS = {
    "table1_no_training": UNTRAINED,
    "table1_no_training_socratic": UNTRAINED | {"socratic": True},
    "table1_retrieval_only": {"trains": {"lora"}},
    "table1_embedding_only": {"k": (0, 0)},
    "table1_embedding_retrieval": {},
    "table1_embedding_retrieval_socratic": {"socratic": True},
    "table1_k6_mmr_base": COHESIVE | {"k": (4, 6)},
    "table1_k8_mmr_base": COHESIVE | {"k": (4, 8)},
    "table1_k6_mmr_medium": COHESIVE | MEDIUM | {"k": (4, 6)},
    "table1_k8_mmr_medium": COHESIVE | MEDIUM | {"k": (4, 8)},
    "table2_k6": {"k": (6, 6)},
    "table2_k6_trained_with_k4": {"k": (4, 6)},
    "table2_k8_trained_with_k4": {"k": (4, 8)},
    "table3_lambda_0.15": {"mmr_lambda": (0.15, 0.15)},
    **{f"table3_lambda_minus_{size:.2f}": {"mmr_lambda": (-size, -size)} for size in (0.15, 0.3, 0.5, 0.6, 1.2)},
    "table4_ascending": {"order": ("descending", "ascending")},
    "table4_ascending_training": {"order": ("ascending", "ascending")},
    "table4_random": {"order": ("descending", "random")},
    "table4_random_training": {"order": ("random", "random")},
    "table5_oracle": ORACLE,
    "table5_oracle_mmr": ORACLE | COHESIVE,
}
PLACES, OBJECTS = [*world.COLOURS], [*world.SHAPES, "night"]


@pytest.fixture(scope="module")
def vocabularies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocabularies")
    (folder / "places.txt").write_text("\n".join(PLACES))
    (folder / "objects.txt").write_text("\n".join(OBJECTS))
    return {"places": folder / "places.txt", "objects": folder / "objects.txt"}


def socratic_opening(processor, vector):
    def nearest(names):
        classes = unit(processor.captioner().encoder().encode_texts([f"a photo of a {name}." for name in names]))
        return "{}, {}, or {}".format(*(names[at] for at in np.argsort(-classes @ vector)))

    return (
        "Assume you are an intelligent image captioning system designed to produce accurate and concise image "
        f"descriptions. The input image is perhaps showing a {nearest(PLACES)}. "
        f"The image likely features an {nearest(OBJECTS)}. Similar image shows"
    )


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_row_trains_saves_reloads_and_captions(
    path, train, train_flags, vocabularies, photos, photo_paths, tmp_path
):
    row = MAIN | ROWS[path.stem]
    assert re.match(r'# Table \d, ".+\n# Published: .*\d', path.read_text(encoding="utf-8"))
    published, _ = parse_configuration(path, ["--train_data", "x", "--output_dir", str(tmp_path), "--use_cpu"])
    assert (published.decoder, published.encoder) == (row["decoder"], "laion/CLIP-ViT-L-14-laion2B-s32B-b82K")
    assert (published.learning_rate, published.train_batch_size, published.num_train_epochs) == (1e-4, 64, 10)

    changes = vocabularies | {"train_data": photos, "max_steps": 2, "save_strategy": "no"}
    changes["per_device_train_batch_size"] = 2
    captioner = load_captioner(train(tmp_path, path, **changes))
    weights, processor = load_file(tmp_path / "model.safetensors"), captioner.processor
    starts_at_zero = {"lora": "lora_B", "cross_attention": "output.weight"}
    moved = {part for part, key in starts_at_zero.items() for name in weights if key in name and weights[name].any()}
    assert moved == row["trains"]
    assert any(parameter.requires_grad for parameter in captioner.model.parameters()) == bool(moved)

    (output,) = captioner(photo_paths[0], return_details=True, max_new_tokens=4)
    (vector,), retrieved = unit(processor.encode_images(photo_paths[0])), output["retrieved"]
    listed = " ".join(found["caption"] for found in retrieved).removesuffix(" .")
    opening = socratic_opening(processor, vector) if row["socratic"] else "Similar images show"
    expected = f"{opening} {listed}. This image shows" if retrieved else "This image shows"
    assert processor.tokenizer.decode(processor(images=photo_paths[0])["input_ids"][0]) == expected
    assert output["generated_text"] and len(retrieved) == row["k"][1]

    arguments, settings = parse_configuration(path, train_flags(tmp_path, path, **changes)[1:])
    captions = list(read_captions([str(photos)]))
    collator = build_collator(arguments, captions, processor.captioner())
    for name in ("k", "mmr_lambda", "order"):
        assert (getattr(collator.writer.settings, name), getattr(processor.settings, name)) == row[name]
    batch = collator([TrainingRows(group_captions(captions), 1, seed=world.SEED)[0]])
    assert processor.tokenizer.decode(batch["input_ids"][0]).startswith("Assume you") == row["socratic"]
    its_photo = unit(processor.encode_images(photos / "red_square.png"))
    assert np.allclose(batch["encoder_vectors"], its_photo, atol=1e-4) == row["oracle"]


def test_every_row_has_its_file_and_the_main_file_is_the_papers_row(tmp_path):
    assert {path.stem for path in FOLDER.iterdir()} == set(ROWS)
    flags = ["--train_data", "x", "--output_dir", str(tmp_path), "--use_cpu"]
    main, row = (
        parse_configuration(path, flags)
        for path in (FOLDER.parent / "ttllcap.yaml", FOLDER / "table1_embedding_retrieval.yaml")
    )
    assert (main[0].to_dict(), main[1]) == (row[0].to_dict(), row[1])
