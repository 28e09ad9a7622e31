"""The systems of the benchmark against the peer: each as its users run it, and again stage by stage."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch

from ttllcap_hf import load_captioner
from ttllcap_hf.captioner import write
from ttllcap_hf.encoders.image_stream import stream_vectors, to_pixels
from ttllcap_hf.evaluation.systems import ForeignCaptioner
from ttllcap_hf.speed.kernels import fastest_products
from ttllcap_hf.stages.vocabulary import vocabulary_for
from ttllcap_hf.support.devices import steady_attention

STAGES = ("reading", "encoder", "retrieval", "decoder", "choice")
Meter = Callable[[str], AbstractContextManager]


class Ours:
    def __init__(self, model: str | None, device: torch.device, options: dict[str, Any]) -> None:
        self._changes = {name: options.pop(name) for name in options.keys() - {"int8", "fast"}}
        self._pipeline = load_captioner(model, device=device, **options)
        self.captioner = self._pipeline.captioner.configured(**self._changes)
        self.batch_size = self.captioner.batch_size()

    def caption(self, paths: list[str]) -> list[str]:
        return [rows[0]["generated_text"] for rows in self._pipeline(paths, **self._changes)]

    def caption_in_stages(self, paths: list[str], meter: Meter) -> None:
        captioner, encoder = self.captioner, self.captioner.encoder()
        with meter("reading"):
            pixels = [to_pixels(encoder, path) for path in paths]
        with meter("encoder"):
            vectors = np.array(list(stream_vectors(encoder, pixels)))
        with meter("retrieval"):
            arrays, _, evidence = captioner.prepare(vectors)
        model, inputs = captioner.model, {name: torch.from_numpy(array) for name, array in arrays.items()}
        model.search = _metered(model.search, meter, "decoder")
        with meter("choice"):
            write(model, {**captioner.generation, **inputs}, evidence, captioner.encoder)
        del model.search

    def uncounted(self, photos: int) -> Counter:
        """The operations that torch does not see: a photo meets each vector of the store and of the vocabulary."""
        store = self.captioner.store
        names = len(vocabulary_for(self.captioner.encoder()).things) if self.captioner.settings.needs_facts else 0
        return Counter({("retrieval", torch.float32): 2 * photos * (len(store) + names) * store.index.d})


class Peer:
    """Stock transformers in batches, without image splitting, in its fastest precision and on our matrix library."""

    def __init__(self, name: str, device: torch.device, tokens: int) -> None:
        os.environ.update(ONEDNN_PRIMITIVE_CACHE_CAPACITY="1024", LRU_CACHE_CAPACITY="1024")  # As without our package.
        self.batch_size, has_bf16 = 8 if device.type == "cpu" else 128, torch.cpu.get_capabilities().get("avx512_bf16")
        options = {"batch_size": self.batch_size, "max_new_tokens": tokens}
        dtype = torch.bfloat16 if device.type == "cpu" and has_bf16 else None
        self.foreign = ForeignCaptioner(name, device=str(device), dtype=dtype, **options)
        model = self.foreign.model.requires_grad_(False)
        print(f"The peer runs in {model.dtype}, {self.batch_size} photos at a time.", file=sys.stderr)

    def caption(self, paths: list[str]) -> list[str]:
        device, is_whole = self.foreign.device, self.foreign.model.dtype == torch.float32
        # In 16 bits torch goes through oneDNN by itself.
        with fastest_products(device) if is_whole else nullcontext(), steady_attention(device):
            return self.foreign(paths)

    def caption_in_stages(self, paths: list[str], meter: Meter) -> None:
        model = self.foreign.model
        tower = model.base_model.vision_model
        model.generate, tower.forward = (
            _metered(model.generate, meter, "decoder"),
            _metered(tower.forward, meter, "encoder"),
        )
        with meter("reading"):
            self.caption(paths)
        del model.generate, tower.forward

    def uncounted(self, photos: int) -> Counter:
        return Counter()


def _metered(function: Callable, meter: Meter, stage: str) -> Callable:
    def run(*args: Any, **kwargs: Any) -> Any:
        with meter(stage):
            return function(*args, **kwargs)

    return run
