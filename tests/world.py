"""A world of coloured shapes, and tiny real models that know it."""

import itertools
import json
import os
import random
from pathlib import Path

import torch
from PIL import Image, ImageDraw
from tokenizers import pre_tokenizers, trainers
from transformers import (
    AutoModelForCausalLM,
    CLIPConfig,
    CLIPImageProcessor,
    CLIPModel,
    CLIPProcessor,
    CLIPTokenizer,
    GPT2Config,
    GPT2Tokenizer,
    GPTNeoXConfig,
    LlamaConfig,
    OPTConfig,
    Qwen2Config,
    Qwen3Config,
    SiglipConfig,
    SiglipImageProcessor,
    SiglipModel,
    SiglipProcessor,
)

SEED = int(os.environ.get("TTLLCAP_TEST_SEED", 0))  # Every seed of the tests is shifted by this.

COLOURS = ("red", "green", "blue", "yellow")
SHAPES = {"square": (4, 4, 11, 11), "stripe": (0, 6, 15, 9), "pillar": (6, 0, 9, 15)}
THINGS = list(itertools.product(COLOURS, SHAPES))
OPENINGS = ("a", "one", "the", "this", "some")
ENDINGS = (".", "on black .", "in the dark .", "at night .")
TEMPLATE_WORDS = "Similar images show This image shows"
TINY_TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def draw(colour, shape, rng):
    image = Image.new("RGB", (16, 16), tuple(rng.randrange(30) for _ in range(3)))
    ImageDraw.Draw(image).rectangle(SHAPES[shape], fill=colour)
    return image


def describe(colour, shape):
    return [f"{opening} {colour} {shape} {ending}" for opening in OPENINGS for ending in ENDINGS]


CAPTIONS = [caption for thing in THINGS for caption in describe(*thing)]


def write_captions(path):
    """240 captions, five to an image."""
    rows = [{"image_id": f"{at // 20}-{at % 4}", "caption": caption} for at, caption in enumerate(CAPTIONS)]
    path.write_text("".join(json.dumps(row) + "\n" for row in sorted(rows, key=lambda row: row["image_id"])))
    return path


def write_many_captions(path, count=5000):
    """Enough for several shards of an index."""
    path.write_text("".join(f"{CAPTIONS[at % len(CAPTIONS)]} {at}\n" for at in range(count)))
    return path


def write_photos(folder):
    """One of each thing, named after it. No seed changes them, as a released checkpoint's captions are of these."""
    folder.mkdir(exist_ok=True)
    rng, rows = random.Random(1), []
    for colour, shape in THINGS:
        draw(colour, shape, rng).save(folder / f"{colour}_{shape}.png")
        rows.append({"file_name": f"{colour}_{shape}.png", "captions": describe(colour, shape)[::3]})
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def _learn_tokens(kind, word_end=""):
    blank, alphabet = kind(), sorted(pre_tokenizers.ByteLevel.alphabet())
    # Left to the trainer, the bytes that end a word would be numbered differently in each run, and most be missing.
    first = [*blank.all_special_tokens, *alphabet, *(byte + word_end for byte in alphabet)]
    trainer = trainers.BpeTrainer(special_tokens=first, end_of_word_suffix=word_end, show_progress=False)
    blank.backend_tokenizer.train_from_iterator([f" {text} {TEMPLATE_WORDS}" for text in CAPTIONS], trainer)
    learnt = json.loads(blank.backend_tokenizer.to_str())["model"]
    return kind(vocab=learnt["vocab"], merges=list(map(tuple, learnt["merges"])))


def _fit(model, steps, loss, rate, has_learnt=lambda: False):
    """Stops early if it `has_learnt`, and tells whether so."""
    optimizer = torch.optim.Adam(model.parameters(), rate)
    for step in range(1, steps + 1):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if step % 20 == 0 and has_learnt():
            return True
    return False


def _fit_encoder(build, processor, describe, steps, **padding):
    """Trains until each of some unseen photos is nearer to all its thing's captions than to any other, by a margin.

    Some initialisations settle for the colours alone, so one that has not learnt within `steps` gives way to another.
    """
    rng, count = random.Random(torch.initial_seed()), len(THINGS)
    texts = [caption for thing in THINGS for caption in describe(*thing)]
    images = [draw(*thing, rng) for _ in range(24) for thing in THINGS]
    inputs = processor(text=texts, images=images, return_tensors="pt", **padding)
    pixels = inputs.pop("pixel_values").unflatten(0, (-1, count))
    unseen, seen, things = pixels[:4].flatten(0, 1), pixels[4:], torch.arange(count)
    is_own = things.repeat(4)[:, None] == things.repeat_interleave(len(texts) // count)

    def loss():
        rows = things * (len(texts) // count) + torch.randint(len(texts) // count, (count,))
        output = model(**{key: value[rows] for key, value in inputs.items()}, pixel_values=rng.choice(seen))
        similarities = 10 * output.text_embeds @ output.image_embeds.T
        contrast = sum(torch.nn.functional.cross_entropy(side, things) for side in (similarities, similarities.T)) / 2
        # The second term keeps the modality gap within the reach of the paper's noise.
        return contrast + (output.image_embeds - output.text_embeds).square().sum(1).mean()

    @torch.no_grad()
    def has_learnt():
        output = model(**inputs, pixel_values=unseen)
        cosines = output.image_embeds @ output.text_embeds.T
        return cosines[is_own].min() > max(0.9, cosines[~is_own].max() + 0.25)

    for _ in range(8):
        model = build()
        if not steps or _fit(model, steps, loss, 1e-3, has_learnt):
            return model
    raise AssertionError("No tiny encoder learnt the world.")


def write_clip(folder, seed=0, steps=300, describe=describe):
    """With 0 `steps` it is random."""
    torch.manual_seed(SEED + seed)
    tokenizer = _learn_tokens(CLIPTokenizer, "</w>")
    processor = CLIPProcessor(CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16), tokenizer)
    special = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    config = CLIPConfig(
        text_config=TINY_TOWER | special | {"vocab_size": len(tokenizer), "max_position_embeddings": 24},
        vision_config=TINY_TOWER | {"image_size": 16, "patch_size": 16},
        projection_dim=16,
    )
    model = _fit_encoder(lambda: CLIPModel(config), processor, describe, steps, padding=True)
    with torch.no_grad():  # Long raw vectors, like CLIP's, which the paper's noise relies on.
        model.text_projection.weight *= 3
        model.visual_projection.weight *= 3
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_siglip(folder, tokenizer=None, steps=300):
    """By default like SigLIP 2, whose tokenizer keeps capitals although it learnt from lower case alone."""
    torch.manual_seed(SEED)
    tokenizer = tokenizer or _learn_tokens(GPT2Tokenizer)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    processor = SiglipProcessor(SiglipImageProcessor(size={"height": 16, "width": 16}), tokenizer)
    special = {f"{name}_token_id": tokenizer.eos_token_id for name in ("bos", "eos", "pad")}
    config = SiglipConfig(
        text_config=TINY_TOWER | special | {"vocab_size": len(tokenizer), "max_position_embeddings": 16},
        vision_config=TINY_TOWER | {"image_size": 16, "patch_size": 16},
    )
    padding = {"padding": "max_length", "max_length": 16, "truncation": True, "return_attention_mask": False}
    _fit_encoder(lambda: SiglipModel(config), processor, describe, steps, **padding).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_decoder(folder, kind="gpt2", steps=0, chat_template=None, window=512, describe=describe):
    """With `steps`, it has read the world's captions, as GPT-2 has read English."""
    torch.manual_seed(SEED)
    rng, tokenizer = random.Random(SEED), _learn_tokens(GPT2Tokenizer)
    tokenizer.chat_template = chat_template
    end = tokenizer.eos_token_id
    common = {"vocab_size": len(tokenizer), "bos_token_id": end, "eos_token_id": end, "max_position_embeddings": window}
    common |= {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    modern = {"intermediate_size": 64, "initializer_range": 0.2}
    config = {
        "gpt2": lambda: GPT2Config(**common, initializer_range=0.02 if steps else 0.2),
        "opt": lambda: OPTConfig(**common, ffn_dim=64, word_embed_proj_dim=48, pad_token_id=end, init_std=0.2),
        "llama": lambda: LlamaConfig(**common, **modern, num_key_value_heads=2),
        "qwen2": lambda: Qwen2Config(**common, **modern, num_key_value_heads=2),
        "qwen3": lambda: Qwen3Config(**common, **modern, num_key_value_heads=2, head_dim=12),
        "gpt_neox": lambda: GPTNeoXConfig(**common, **modern, rotary_pct=0.5),
    }[kind]()
    model = AutoModelForCausalLM.from_config(config)

    def loss():
        # Each row keeps to one thing, so that it learns to repeat what its context says.
        rows = [" " + " ".join(rng.choices(describe(*thing), k=16)) for thing in THINGS]
        ids = torch.tensor([row[:56] for row in tokenizer(rows)["input_ids"]])
        ids[:, -1] = end
        return torch.nn.functional.cross_entropy(model(ids[:, :-1]).logits.transpose(1, 2), ids[:, 1:])

    _fit(model, steps, loss, 3e-3)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_things(path):
    lines = (f"{shape}: {', '.join(f'{colour} {shape}' for colour in COLOURS)}\n" for shape in SHAPES)
    path.write_text("".join(lines))
    return path


def count_named(captioner, photo_paths, **options):
    """How many of the photos of `write_photos` get a caption that names their thing."""
    pairs = zip(photo_paths, captioner(photo_paths, **options), strict=True)
    return sum(Path(path).stem.replace("_", " ") in output[0]["generated_text"] for path, output in pairs)
