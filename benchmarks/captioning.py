"""Photos per second through the encoder, retrieval and the decoder, beside stock transformers.

python benchmarks/captioning.py --model runs/ttllcap --photos flickr8k/test
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from measuring import Stopwatch, in_new_process, peak_memory
from PIL import Image
from stock import encoder_states, stock_decoder
from transformers import AutoModel, AutoProcessor

from ttllcap_hf import TTLLCapModel, TTLLCapProcessor, load_captioner
from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.evaluation.tables import Table
from ttllcap_hf.photos.search import find_images
from ttllcap_hf.speed.kernels import mkl_is_slow
from ttllcap_hf.stages.prompt import prompt_context
from ttllcap_hf.support.devices import choose_device
from ttllcap_hf.support.processes import batched

STAGES = ("encoder", "retrieval", "decoder")
Captioner = Callable[[list[Path], Stopwatch], list[str]]


def stock(arguments: argparse.Namespace, batch_size: int) -> tuple[Captioner, int]:
    device, saved = choose_device(arguments.device), TTLLCapProcessor.from_pretrained(arguments.model)
    encoder_name, tokenizer, settings = saved.to_dict()["encoder"], saved.tokenizer, saved.settings
    encoder, preprocess = (
        AutoModel.from_pretrained(encoder_name).to(device),
        AutoProcessor.from_pretrained(encoder_name),
    )
    decoder = stock_decoder(TTLLCapModel.from_pretrained(arguments.model)).to(device)

    @torch.no_grad()
    def caption(paths: list[Path], stopwatch: Stopwatch) -> list[str]:
        with stopwatch("encoder"):
            pixels = preprocess(images=[Image.open(path).convert("RGB") for path in paths], return_tensors="pt")
            vectors = torch.nn.functional.normalize(encoder.get_image_features(**pixels.to(device)).pooler_output)
        with stopwatch("retrieval"):
            _, found = saved.captioner().store.dataset.get_nearest_examples_batch(
                "vectors", vectors.cpu().numpy(), settings.k
            )
            prompts = [" ".join([*prompt_context(settings, rows["caption"]), settings.prompt_ending]) for rows in found]
            inputs = tokenizer(prompts, padding=True, padding_side="left", return_tensors="pt").to(device)
        with stopwatch("decoder"):
            ids = decoder.generate(**inputs, encoder_hidden_states=encoder_states(vectors, decoder.config.n_embd))
            return saved.batch_decode(ids[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return caption, batch_size


def ours(arguments: argparse.Namespace, int8: bool) -> tuple[Captioner, int]:
    captioner = load_captioner(arguments.model, device=arguments.device, int8=int8)
    model, processor = captioner.model, captioner.processor

    def caption(paths: list[Path], stopwatch: Stopwatch) -> list[str]:
        with stopwatch("encoder"):
            vectors = processor.encode_images(paths)
        with stopwatch("retrieval"):
            inputs = processor(vectors=vectors)
        with stopwatch("decoder"):
            return processor.batch_decode(model.generate(**inputs), skip_special_tokens=True)

    return caption, captioner.captioner.batch_size()


SYSTEMS = {
    "stock, one at a time": (stock, 1),
    "stock, 16 at a time": (stock, 16),
    "ttllcap-hf": (ours, False),
    "ttllcap-hf, int8": (ours, True),
}
if mkl_is_slow():
    SYSTEMS["ttllcap-hf, without oneDNN"] = (ours, False)


def measure(name: str, arguments: argparse.Namespace) -> tuple[dict[str, float], list[str], str]:
    quiet_libraries()
    torch.backends.mkldnn.enabled = "without oneDNN" not in name
    build, option = SYSTEMS[name]
    caption, batch_size = build(arguments, option)
    paths, stopwatch = [path for path, _ in find_images([arguments.photos])][: arguments.count], Stopwatch()
    caption(paths[-2:], Stopwatch())  # Warms up.
    captions = [text for batch in batched(paths, batch_size) for text in caption(batch, stopwatch)]
    seconds = stopwatch.seconds | {"together": sum(stopwatch.seconds.values())}
    return {stage: len(paths) / time for stage, time in seconds.items()}, captions, peak_memory()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="a GPT-2 checkpoint of configuration/ttllcap.yaml")
    parser.add_argument("--photos", required=True, help="a folder of photos")
    parser.add_argument("--count", type=int, default=64, help="how many of them to caption")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    names = list(SYSTEMS) if arguments.device == "cpu" else list(SYSTEMS)[:3]
    results = {name: in_new_process(measure, name, arguments) for name in names}
    (single, *_), (batch, expected, _) = results[names[0]], results[names[1]]
    rows = [
        [
            name,
            *(f"{speed[stage]:,.2f}" for stage in (*STAGES, "together")),
            *(f"{speed['decoder'] / baseline['decoder']:.2f}" for baseline in (single, batch)),
            f"{speed['together'] / speed['retrieval']:.1%}",
            f"{np.mean(np.array(captions) == expected):.0%}",
            memory,
        ]
        for name, (speed, captions, memory) in results.items()
    ]
    ratios = ["decoder / one at a time", "decoder / 16 at a time", "time in retrieval", "same captions", "peak MB"]
    print(Table("Photos per second", ["", *STAGES, "together", *ratios], rows).markdown())


if __name__ == "__main__":
    main()
