"""The systems of the benchmark against the peer: each as its users run it, and again stage by stage."""

import sys
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import numpy as np
import torch

from ttllcap_hf import load_captioner
from ttllcap_hf.encoders.image_stream import stream_vectors, to_pixels
from ttllcap_hf.evaluation.foreign import ForeignCaptioner
from ttllcap_hf.naming.matching import matcher_for
from ttllcap_hf.selection.choice import Ranker
from ttllcap_hf.selection.guidance import guide_for
from ttllcap_hf.support.onednn import fastest_products

STAGES = ("reading", "encoder", "retrieval", "decoder", "choice")
Meter = Callable[[str], AbstractContextManager]


class Ours:
    def __init__(self, model: str | None, device: torch.device, options: dict[str, Any]) -> None:
        self.changes = {name: options.pop(name) for name in options.keys() - {"int8", "fast"}}
        self.captioner = load_captioner(model, device=device, **options).captioner
        self.batch_size = self.captioner.batch_size()

    def caption(self, paths: list[str]) -> list[str]:
        return [each.text for batch in self.captioner.caption_photos(paths, **self.changes) for each in batch]

    def caption_in_stages(self, paths: list[str], meter: Meter) -> None:
        captioner, encoder = self.captioner, self.captioner.encoder()
        with meter("reading"):
            pixels = [to_pixels(encoder, path) for path in paths]
        with meter("encoder"):
            vectors = np.array(list(stream_vectors(encoder, pixels)))
        with meter("retrieval"):
            arrays, _, evidence = captioner.prepare(vectors, captioner.settings_of(self.changes))

        def rank(sequences: torch.Tensor, returned: int) -> torch.Tensor:
            with meter("choice"):
                return Ranker(evidence, captioner.encoder)(sequences, returned)

        with meter("decoder"):
            steering = {"ranker": rank, "guide": guide_for(evidence)} if evidence else {}
            captioner.model.generate(**{name: torch.from_numpy(array) for name, array in arrays.items()}, **steering)

    def uncounted(self, photos: int) -> Counter:
        """The operations that torch does not see: a photo meets each vector of the store and of the vocabulary."""
        store = self.captioner.store
        names = len(matcher_for(self.captioner.encoder()).things) if self.captioner.settings.naming else 0
        return Counter({("retrieval", torch.float32): 2 * photos * (len(store) + names) * store.index.d})


class Peer:
    """Stock transformers in batches, without image splitting, in its fastest precision and on our matrix library."""

    def __init__(self, name: str, device: torch.device, tokens: int) -> None:
        self.batch_size = 8 if device.type == "cpu" else 128
        self.foreign = ForeignCaptioner(name, device=str(device), batch_size=self.batch_size, max_new_tokens=tokens)
        model = self.foreign.model.requires_grad_(False)
        if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16"):
            model.to(torch.bfloat16)
        print(f"The peer runs in {model.dtype}, {self.batch_size} photos at a time.", file=sys.stderr)

    def caption(self, paths: list[str]) -> list[str]:
        # In 16 bits torch goes through oneDNN by itself.
        with fastest_products(self.foreign.device) if self.foreign.model.dtype == torch.float32 else ExitStack():
            return self.foreign(paths)

    def caption_in_stages(self, paths: list[str], meter: Meter) -> None:
        model = self.foreign.model
        with ExitStack() as hooks, meter("reading"):
            for stage, module in (("decoder", model), ("encoder", model.base_model.vision_model)):
                inside = ExitStack()
                hooks.enter_context(module.register_forward_pre_hook(_entering(inside, meter, stage)))
                hooks.enter_context(module.register_forward_hook(lambda *_, inside=inside: inside.close()))
            self.caption(paths)

    def uncounted(self, photos: int) -> Counter:
        return Counter()


def _entering(stack: ExitStack, meter: Meter, stage: str) -> Callable[..., None]:
    return lambda *_: stack.enter_context(meter(stage))
