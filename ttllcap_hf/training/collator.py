"""From rows to a batch: fresh noise, then retrieval, then prompts and targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import faiss
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ..corpora.captions import CaptionRow, text_key
from ..modeling_ttllcap import IGNORED
from ..stages.prompt import PromptWriter, tokenize_text
from ..stages.retrieve import Exclusion, Retriever
from .corpus import Queries, Row


@dataclass
class Collator:
    captions: Sequence[CaptionRow]
    queries: Queries
    writer: PromptWriter
    retriever: Retriever
    max_caption_tokens: int
    exclude_group: bool = True

    def __call__(self, rows: Sequence[Row]) -> dict[str, torch.Tensor]:
        if torch.utils.data.get_worker_info() is not None:
            faiss.omp_set_num_threads(1)  # OpenMP's threads do not survive a fork.
        rngs = [np.random.default_rng(row.seed) for row in rows]
        shared, noisy = zip(*map(self.queries.draw, rows, rngs), strict=True)
        texts = [[self.captions[number].text for number in row.targets] for row in rows]
        exclusions = list(map(self.exclusion, rows))
        found = self.retriever.condition(np.stack(noisy), self.writer, 0, exclusions)
        vectors = found.vectors if self.writer.settings.projection else shared
        targets = iter(self._tokenize([text for own in texts for text in own]))
        sequences = [
            lay_out(prompt.token_ids, [next(targets) for _ in own])
            for prompt, own in zip(found.prompts, texts, strict=True)
        ]
        padding = {"input_ids": self.writer.tokenizer.pad_token_id, "labels": IGNORED}
        batch = {
            key: pad_sequence([torch.tensor(sequence[key]) for sequence in sequences], True, padding.get(key, 0))
            for key in sequences[0]
        }
        if all(len(row.targets) == 1 for row in rows):
            del batch["segment_ids"]
        batch["encoder_vectors"] = torch.from_numpy(
            np.stack(list(map(self.queries.for_cross_attention, vectors, rngs)))
        )
        return batch

    def exclusion(self, row: Row) -> Exclusion:
        # By text as well as by group, because another datastore may hold the same captions under other ids.
        hidden = row.group if self.exclude_group else row.targets
        group = self.captions[row.targets[0]].group if self.exclude_group else None
        return Exclusion(frozenset(text_key(self.captions[number].text) for number in hidden), group)

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        tokenizer, separator = self.writer.tokenizer, self.writer.settings.separator
        encoded = tokenize_text(tokenizer, [separator + text for text in texts])
        # A caption that is cut short gets no end token, or the model would learn to stop in mid-sentence.
        return [[*ids, tokenizer.eos_token_id][: self.max_caption_tokens] for ids in encoded]


def lay_out(prompt: list[int], targets: list[list[int]]) -> dict[str, list[int]]:
    """One row. Each target opens with its own copy of the prompt's last token, from which its first is predicted."""
    shared = len(prompt) - 1
    row = {
        "input_ids": prompt[:-1],
        "attention_mask": [1] * shared,
        "position_ids": list(range(shared)),
        "segment_ids": [0] * shared,
        "labels": [IGNORED] * shared,
    }
    for segment, target in enumerate(targets, 1):
        row["input_ids"] += [prompt[-1], *target]
        row["attention_mask"] += [1] * len(target) + [0]  # Nothing is predicted from the last token: it need not run.
        row["position_ids"] += range(shared, shared + len(target) + 1)
        row["segment_ids"] += [segment] * (len(target) + 1)
        row["labels"] += [IGNORED, *target]
    return row
