from pathlib import Path

import numpy as np
import world
from huggingface_hub import cached_assets_path
from safetensors.numpy import load_file
from transformers import AutoTokenizer

from ttllcap_hf.stages.usage import Usage
from ttllcap_hf.stages.wording import Wording
from ttllcap_hf.support.cache import read_cached, write_cached

SAMPLE = [f"{caption} {number}" for number in range(9) for caption in world.CAPTIONS]


def test_a_large_sample_is_counted_once_and_again_if_its_counts_are_damaged():
    split_texts, folder = [], cached_assets_path("ttllcap-hf", "wording")

    def usage(sample=SAMPLE):
        split_texts.clear()
        found = Usage(
            sample, lambda texts: split_texts.extend(texts) or [list(text.encode()) for text in texts], "bytes"
        )
        return len(split_texts), (found.uses.most_common(), found.endings, *map(np.ndarray.tolist, found.weights))

    older = set(folder.iterdir())
    count, first = usage()
    assert count == len(SAMPLE) and first[1] == {ord(str(number)): 240 for number in range(9)}
    assert usage() == (0, first)
    (file,) = set(folder.glob("*.safetensors")) - older
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    assert usage() == (len(SAMPLE), first)
    assert usage(SAMPLE[1:])[0] == len(SAMPLE) - 1


def test_a_cache_that_cannot_be_made_is_done_without():
    cached_assets_path("ttllcap-hf", "wording").parent.with_name("blocked").touch()
    assert not write_cached("blocked", "counts", Path.touch) and read_cached("blocked", "counts", load_file) == {}


def test_another_tokenizer_or_separator_has_its_own_counts(gpt2, clip):
    for folder, separator in ((gpt2, " "), (gpt2, ""), (clip, " ")):
        wording = Wording(AutoTokenizer.from_pretrained(folder), separator, SAMPLE)
        tokens = [token for text in wording.as_written(SAMPLE) for token in text]
        assert wording.written.uses.keys() == set(tokens) and wording.written.uses.total() == len(tokens)
