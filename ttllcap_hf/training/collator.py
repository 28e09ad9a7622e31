"""From rows to a batch: fresh noise, then retrieval, then prompts and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from ..corpora.captions import CaptionRow, text_key
from ..modeling_ttllcap import IGNORED
from ..stages.choose import pairwise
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
    central_targets: int = 0

    def __call__(self, rows: Sequence[Row]) -> dict[str, Any]:
        if torch.utils.data.get_worker_info() is not None:
            faiss.omp_set_num_threads(1)  # OpenMP's threads do not survive a fork.
        rngs = [np.random.default_rng(row.seed) for row in rows]
        shared, noisy = zip(*map(self.queries.draw, rows, rngs), strict=True)
        texts = [self._central([self.captions[number].text for number in row.targets]) for row in rows]
        exclusions = list(map(self.exclusion, rows))
        found = self.retriever.condition(np.stack(noisy), self.writer, 0, exclusions)
        vectors = found.vectors if self.writer.settings.projection else shared
        targets = list(map(self._tokenize, texts))
        sequences = [lay_out(prompt.token_ids, own) for prompt, own in zip(found.prompts, targets, strict=True)]
        padding = {"input_ids": self.writer.tokenizer.pad_token_id, "labels": IGNORED}
        batch: dict[str, Any] = {
            key: pad_sequence([torch.tensor(sequence[key]) for sequence in sequences], True, padding.get(key, 0))
            for key in sequences[0]
        }
        if all(len(row.targets) == 1 for row in rows):
            del batch["segment_ids"]
        batch["encoder_vectors"] = torch.from_numpy(
            np.stack(list(map(self.queries.for_cross_attention, vectors, rngs)))
        )
        return batch | ({"votes": found.votes.for_targets(targets)} if found.votes else {})

    def exclusion(self, row: Row) -> Exclusion:
        # By text as well as by group, because another datastore may hold the same captions under other ids.
        hidden = row.group if self.exclude_group else row.targets
        group = self.captions[row.targets[0]].group if self.exclude_group else None
        return Exclusion(frozenset(text_key(self.captions[number].text) for number in hidden), group)

    def _central(self, texts: list[str]) -> list[str]:
        """Those that agree most with the others say what anyone would see, and leave out one person's guesses."""
        if not 0 < self.central_targets < len(texts):
            return texts
        settings = self.writer.settings
        agreement = pairwise(texts, texts, self.retriever.wording(settings.separator, settings.agreement_unit))
        return [texts[at] for at in np.argsort(agreement.diagonal() - agreement.sum(1))[: self.central_targets]]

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
