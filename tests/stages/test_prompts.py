import numpy as np
import pytest
from transformers import AutoTokenizer

from ttllcap_hf import TTLLCapError
from ttllcap_hf.records import Neighbours
from ttllcap_hf.settings import Settings
from ttllcap_hf.stages.prompt import PromptWriter, Slots

CHAT = "{% for m in messages %}<|endoftext|>{{ m.role }}: {{ m.content }}\n{% endfor %}<|endoftext|>assistant: "
CLASSES = {f"{kind}{rank}": f"{kind} {rank}" for kind in ("place", "object") for rank in (1, 2, 3)}


@pytest.fixture
def tokenizer(gpt2):
    return AutoTokenizer.from_pretrained(gpt2)


def write(tokenizer, captions, classes=None, max_tokens=500, words=(), **settings):
    writer = PromptWriter(tokenizer, Settings(**settings), max_tokens)
    found = Neighbours(np.arange(len(captions)), np.linspace(1, 0, len(captions)), captions)
    (prompt,) = writer.write([found], [Slots(classes, words)])
    return writer, prompt, tokenizer.decode(prompt.token_ids)


def test_voted_words_follow_their_strengths_beside_any_captions(tokenizer):
    words = [("a", 1.0), ("dog", 0.85), ("beach", 0.4), ("sand", 0.1), ("running", 0.095)]
    assert write(tokenizer, [], words=words)[2] == "9 a dog 6 beach 3 sand running This image shows"
    assert write(tokenizer, ["A dog."], words=words[:2])[2] == "Similar images show A dog. 9 a dog This image shows"


def test_a_prompt_that_is_too_long_drops_its_least_voted_words(tokenizer):
    words = [("red", 1.0), ("square", 0.9), ("x" * 80, 0.1), ("y" * 80, 0.1)]
    assert write(tokenizer, [], max_tokens=40, words=words)[2] == "9 red square This image shows"


def test_prompts_equal_the_papers_templates(tokenizer):
    captions = ["A dog runs.", "a cat", "Two birds ."]
    assert write(tokenizer, [])[2] == "This image shows"
    assert write(tokenizer, captions)[2] == "Similar images show A dog runs. a cat Two birds. This image shows"
    assert write(tokenizer, captions, CLASSES, retrieval_template="Similar image shows {captions}.")[2] == (
        "Assume you are an intelligent image captioning system designed to produce accurate and concise image "
        "descriptions. The input image is perhaps showing a place 1, place 2, or place 3. The image likely features "
        "an object 1, object 2, or object 3. Similar image shows A dog runs. a cat Two birds. This image shows"
    )


def test_a_chat_template_leaves_the_ending_to_the_assistant(tokenizer):
    tokenizer.chat_template = CHAT
    _, prompt, text = write(tokenizer, ["a cat"])
    assert text == "<|endoftext|>user: Similar images show a cat.\n<|endoftext|>assistant: This image shows"
    assert prompt.token_ids.count(tokenizer.eos_token_id) == 2


@pytest.mark.parametrize("chat_template", [None, CHAT])
def test_braces_and_special_tokens_in_a_caption_stay_text(tokenizer, chat_template):
    tokenizer.chat_template = chat_template
    _, prompt, text = write(tokenizer, ["{captions} {place1} {{ x }} <|endoftext|> \\1"], CLASSES)
    assert "show {captions} {place1} {{ x }} <|endoftext|> \\1." in text
    assert prompt.token_ids.count(tokenizer.eos_token_id) == (2 if chat_template else 0)


@pytest.mark.parametrize("order", ["descending", "ascending", "random"])
def test_a_long_prompt_drops_its_least_similar_captions_and_never_the_ending(tokenizer, order):
    captions = [f"a {colour} square on black" for colour in ("red", "green", "blue", "yellow")]
    for kept in range(5):
        room = len(write(tokenizer, captions[:kept], order=order)[1].token_ids)
        _, prompt, text = write(tokenizer, captions, max_tokens=room, order=order)
        assert sorted(prompt.retrieved.texts) == sorted(captions[:kept])
        assert text.endswith("This image shows")
    with pytest.raises(TTLLCapError, match="templates alone"):
        write(tokenizer, captions, max_tokens=1)


@pytest.mark.parametrize("chat_template", [None, CHAT])
def test_each_captions_tokens_are_found(tokenizer, chat_template):
    tokenizer.chat_template = chat_template
    writer, prompt, _ = write(tokenizer, ["image", "a red square .", "a red square", "one blue pillar ."], CLASSES)
    spans = [tokenizer.decode([prompt.token_ids[at] for at in span]) for span in writer.caption_positions(prompt)]
    assert spans == [" image", " a red square .", " a red square", " one blue pillar"]
