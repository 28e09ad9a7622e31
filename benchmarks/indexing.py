"""Captions a second through an encoder's text tower, beside stock transformers in fp32.

python benchmarks/indexing.py --captions coco/train.jsonl
"""

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import islice

import numpy as np
import torch
from arithmetic import Operations
from measuring import in_new_process, now
from transformers import AutoModel, AutoTokenizer

from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.evaluation.tables import Table
from ttllcap_hf.speed.kernels import fastest_products, mkl_is_slow
from ttllcap_hf.support.devices import choose_device
from ttllcap_hf.support.processes import batched

Encode = Callable[[list[str]], np.ndarray]


def stock(name: str, device: torch.device, our_library: bool = False) -> Encode:
    model, tokenizer = AutoModel.from_pretrained(name).requires_grad_(False), AutoTokenizer.from_pretrained(name)
    window = model.to(device).config.text_config.max_position_embeddings

    def encode(texts: list[str]) -> torch.Tensor:
        lowered = [text.lower() for text in texts]
        tokens = tokenizer(lowered, padding="max_length", max_length=window, truncation=True, return_tensors="pt")
        with fastest_products(device) if our_library else nullcontext():
            return model.get_text_features(**tokens.to(device)).pooler_output

    size = 16 if device.type == "cpu" else 1024
    return lambda texts: torch.cat([encode(batch) for batch in batched(texts, size)]).cpu().numpy()


def ours(name: str, device: torch.device) -> Encode:
    return load_encoder(name, device).for_stores().encode_texts


def measure(build: Callable[..., Encode], arguments: argparse.Namespace) -> tuple[float, float, np.ndarray]:
    """Seconds a caption, their floor, and the vectors."""
    quiet_libraries()
    device = choose_device(arguments.device)
    encode = build(arguments.encoder, device)
    texts = [row.text for row in islice(read_captions([arguments.captions]), arguments.count)]
    some = texts[: 12 if device.type == "cpu" else 2048]
    encode(some)  # Warms up.
    start = now()
    vectors = encode(texts)
    seconds = now() - start
    with (operations := Operations()).counting():
        encode(some)
    return seconds / len(texts), operations.floors(device).total() / len(some), unit(vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captions", required=True, help="a file of captions")
    parser.add_argument("--encoder", default="google/siglip2-base-patch16-224", help="a SigLIP")
    parser.add_argument("--count", type=int, default=144, help="how many captions to encode")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    systems = {"stock, fp32": stock, "ttllcap-hf": ours}
    if arguments.device == "cpu" and mkl_is_slow():
        systems["stock, fp32, through oneDNN"] = partial(stock, our_library=True)
    results = {name: in_new_process(measure, build, arguments) for name, build in systems.items()}
    slowest, _, exact = results["stock, fp32"]
    rows = [
        [
            name,
            f"{1 / time:,.1f}",
            f"{slowest / time:.2f}",
            f"{time / floor:.1f}",
            f"{(found * exact).sum(1).min():.4f}",
        ]
        for name, (time, floor, found) in results.items()
    ]
    print(Table("Indexing", ["", "captions/s", "ratio", "time / floor", "lowest cosine"], rows).markdown())


if __name__ == "__main__":
    main()
