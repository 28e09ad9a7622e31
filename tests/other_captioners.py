"""Tiny captioners of other people's architectures."""

import torch
import transformers
import world

WORDS = sorted({word for caption in world.CAPTIONS for word in caption.split()})
VISION = world.TINY_TOWER | {"image_size": 16, "patch_size": 8, "initializer_range": 0.5}
TEMPLATE = (
    "{% for part in messages[0].content %}{{ '<image>' if part.type == 'image' else part.text }} {% endfor %}"
    "{% if add_generation_prompt %}this{% endif %}"
)


def word_tokenizer():
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    inputs = ["input_ids", "attention_mask"]
    return transformers.BertTokenizer(vocab={name: at for at, name in enumerate(names)}, model_input_names=inputs)


def save(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def write_chat(folder):
    """SmolVLM's architecture."""
    torch.manual_seed(0)
    images = transformers.Idefics3ImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
    processor = transformers.Idefics3Processor(images, word_tokenizer(), image_seq_len=1, chat_template=TEMPLATE)
    text = {"model_type": "llama", "vocab_size": len(processor.tokenizer), "pad_token_id": 0, "eos_token_id": 3}
    config = transformers.Idefics3Config(
        vision_config=VISION,
        text_config=world.TINY_TOWER | text | {"initializer_range": 0.5},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    return save(folder, transformers.Idefics3ForConditionalGeneration(config), processor)
