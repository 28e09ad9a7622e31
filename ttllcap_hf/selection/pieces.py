"""A decoder's tokens as pieces of text, so that a word is known however it is cut up or capitalised."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np

from ..naming.ban import WORD, words_of

_ENDS_SENTENCE = re.compile(r"[.!?。！？।\n]")


class Pieces:
    def __init__(self, tokenizer: Any) -> None:
        # Some tokenizers drop the space that opens a text, so each token is read after another.
        (lead, *_), special = tokenizer("a", add_special_tokens=False)["input_ids"], set(tokenizer.all_special_ids)
        skipped, rows = len(tokenizer.decode([lead])), [[lead, token] for token in range(len(tokenizer))]
        texts = [text[skipped:] for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]
        self.opening: dict[str, list[int]] = defaultdict(list)  # By their letters, which follow a space or a sign.
        self.joining: dict[str, list[int]] = defaultdict(list)  # By their letters, which follow those before them.
        for token, text in enumerate(texts):
            if words := words_of(text):
                (self.joining if WORD.match(text) else self.opening)[" ".join(words)].append(token)
        self.ending_a_word = np.array([token for token, text in enumerate(texts) if not WORD.match(text)])
        ends = (token for token, text in enumerate(texts) if not text or _ENDS_SENTENCE.search(text))
        self.ending = np.array(sorted(special.union(ends)))


@lru_cache(maxsize=2)
def pieces_of(tokenizer: Any) -> Pieces:
    return Pieces(tokenizer)
