"""The prompt's text and tokens."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..corpora.vocabularies import read_vocabulary
from ..encoders.base import Encoder, unit
from ..records import Neighbours
from ..settings import SLOT, Settings
from ..support.errors import TTLLCapError

_MESSAGE = "\ue000"  # A private-use character, to find where a chat template puts the user's message.
_NAMED = 3


VotedWords = Sequence[tuple[str, float]]  # With their votes, the highest first.


class Slots(NamedTuple):
    """What a prompt says beside the retrieved captions."""

    classes: Mapping[str, str] | None = None  # For the Socratic opening.
    words: VotedWords = ()


@dataclass
class Prompt:
    token_ids: list[int]
    retrieved: Neighbours  # As they stand in the prompt.
    text: str  # Without what a chat template adds.


def arrange(neighbours: Neighbours, order: str, seed: int) -> Neighbours:
    positions = np.arange(len(neighbours))
    if order == "ascending":
        positions = positions[::-1]
    elif order == "random":
        # Seeding with the rows makes an image's order independent of the batch that it comes in.
        np.random.default_rng([seed, *np.sort(neighbours.rows)]).shuffle(positions)
    return neighbours.take(positions)


def with_strengths(words: VotedWords) -> str:
    """Such as "9 a dog 6 beach 3 sand running". A digit is ten times the root of a vote, to tell low ones apart."""
    tiers = groupby(words, key=lambda voted: min(int(10 * math.sqrt(voted[1])), 9))
    return " ".join(f"{digit} " + " ".join(word for word, _ in tier) for digit, tier in tiers)


def prompt_context(settings: Settings, captions: Sequence[str], slots: Slots | None = None) -> list[str]:
    """The parts that come before the prompt's ending."""
    classes, words = slots or Slots()
    parts = [SLOT.sub(lambda slot: classes[slot[1]], settings.socratic_template)] if classes else []
    if captions:
        before, after = settings.retrieval_template.split("{captions}")
        listed = settings.separator.join(captions)
        if after and not after[0].isalnum():  # The template's full stop takes the place of the last caption's.
            listed = listed.removesuffix(after[0]).rstrip()
        parts.append(before + listed + after)
    return [*parts, with_strengths(words)] if words else parts


def tokenize_text(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    """Tokenizes people's words, in which a special token's spelling is just text."""
    options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
    return tokenizer(texts, verbose=False, **options)["input_ids"]


class PromptWriter:
    def __init__(self, tokenizer: Any, settings: Settings, max_tokens: int) -> None:
        self.tokenizer, self.settings, self.max_tokens = tokenizer, settings, max_tokens
        if tokenizer.chat_template:
            # The user gives the context, and the assistant's turn opens with the ending for the model to continue.
            message = [{"role": "user", "content": _MESSAGE}]
            chat = tokenizer.apply_chat_template(message, tokenize=False, add_generation_prompt=True)
            before, _, after = chat.partition(_MESSAGE)
            self._head, self._tail = tokenizer([before, after + settings.prompt_ending], add_special_tokens=False)[
                "input_ids"
            ]
            self._last_parts = []
        else:
            first = tokenizer("a")["input_ids"][:1]
            self._head, self._tail = (first if first == [tokenizer.bos_token_id] else []), []
            self._last_parts = [settings.prompt_ending]

    def write(self, retrieved: Sequence[Neighbours], slots: Sequence[Slots]) -> list[Prompt]:
        """`retrieved` comes most similar first. A prompt that is too long drops its last captions, then words."""
        prompts = self._write_all(retrieved, slots)
        for at, prompt in enumerate(prompts):
            if len(prompt.token_ids) > self.max_tokens:
                prompts[at] = self._shorten(retrieved[at], slots[at])
        return prompts

    def _write_all(self, retrieved: Sequence[Neighbours], slots: Sequence[Slots]) -> list[Prompt]:
        settings = self.settings
        arranged = [arrange(neighbours, settings.order, settings.order_seed) for neighbours in retrieved]
        texts = [
            settings.separator.join(prompt_context(settings, neighbours.texts, own) + self._last_parts)
            for neighbours, own in zip(arranged, slots, strict=True)
        ]
        bodies = tokenize_text(self.tokenizer, texts)
        return list(map(Prompt, (self._head + body + self._tail for body in bodies), arranged, texts))

    def caption_positions(self, prompt: Prompt) -> list[list[int]]:
        """Where each retrieved caption's tokens stand in the prompt."""
        if not len(prompt.retrieved):
            return []
        settings = self.settings
        before, after = settings.retrieval_template.split("{captions}")
        (sentence,) = prompt_context(settings, prompt.retrieved.texts)
        opening = prompt.text.rindex(sentence)
        start, last = opening + len(before), opening + len(sentence) - len(after)
        offsets = self.tokenizer(
            prompt.text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]
        positions = []
        for caption in prompt.retrieved.texts:
            end = min(start + len(caption), last)
            positions.append([len(self._head) + at for at, (a, b) in enumerate(offsets) if a < end and b > start])
            start += len(caption) + len(settings.separator)
        return positions

    def _shorten(self, retrieved: Neighbours, slots: Slots) -> Prompt:
        longest = None
        fits, too_many = -1, len(retrieved)
        while too_many - fits > 1:
            count = (fits + too_many) // 2
            prompt = self._write_all([retrieved.first(count)], [slots])[0]
            if len(prompt.token_ids) <= self.max_tokens:
                longest, fits = prompt, count
            else:
                too_many = count
        if longest is None and slots.words:
            return self.write([retrieved.first(0)], [slots._replace(words=slots.words[: len(slots.words) // 2])])[0]
        if longest is None:
            raise TTLLCapError(
                f"The prompt's templates alone pass the {self.max_tokens} tokens that the decoder has room for; "
                "shorten them or lower max_new_tokens."
            )
        return longest


@dataclass
class Vocabulary:
    names: list[str]
    vectors: np.ndarray

    @classmethod
    def build(cls, source: str, encoder: Encoder, template: str) -> "Vocabulary":
        names = read_vocabulary(source)
        if len(names) < _NAMED:
            raise TTLLCapError(f"{source} has {len(names)} class names, and the Socratic prompt needs {_NAMED}.")
        texts = [template.replace("{name}", name) for name in names]
        return cls(names, unit(encoder.encode_texts(texts, progress="Encoding class names")))

    def nearest(self, queries: np.ndarray) -> list[list[str]]:
        distances = -(queries @ self.vectors.T)
        return [[self.names[at] for at in row] for row in np.argpartition(distances, range(_NAMED))[:, :_NAMED]]


def detect_classes(vocabularies: dict[str, Vocabulary], queries: np.ndarray) -> list[dict[str, str]]:
    """For each query, the values of the template's slots: `place1` to `place3` and `object1` to `object3`."""
    slots: list[dict[str, str]] = [{} for _ in queries]
    for kind, vocabulary in vocabularies.items():
        for filled, names in zip(slots, vocabulary.nearest(queries), strict=True):
            filled.update({f"{kind}{rank}": name for rank, name in enumerate(names, 1)})
    return slots
