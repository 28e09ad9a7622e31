"""Peak memory of `ttllcap caption` on folders of two sizes.

python benchmarks/memory.py --photos flickr8k/test
"""

import argparse
import runpy
import tempfile
import time
from itertools import cycle
from pathlib import Path

from measuring import in_new_process, peak_megabytes

from ttllcap_hf.cli import main as ttllcap
from ttllcap_hf.photos.search import find_images

ROOT = Path(__file__).parents[1]


def tiny_checkpoint(folder: Path) -> Path:
    """With the tests' models the weights are no part of the peak, so any growth shows the more."""
    world = runpy.run_path(str(ROOT / "tests" / "world.py"))
    flags = {
        "encoder": world["write_clip"](folder / "clip"),
        "decoder": world["write_decoder"](folder / "gpt2", steps=100),
        "train_data": world["write_captions"](folder / "train.jsonl"),
        "output_dir": folder / "model",
    }
    named = [f"--{name}={value}" for name, value in flags.items()]
    schedule = ["--max_steps=100", "--learning_rate=5e-3", "--per_device_train_batch_size=8"]
    assert ttllcap(["train", str(ROOT / "configuration" / "ttllcap.yaml"), *named, *schedule]) == 0
    return folder / "model"


def measure(model: str, photos: Path) -> tuple[float, float]:
    start = time.perf_counter()
    assert ttllcap(["caption", str(photos), "--model", model, "--output", f"{photos}.jsonl"]) == 0
    return peak_megabytes(), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", required=True, help="a folder of photos, repeated to fill each size")
    parser.add_argument("--model", help="a checkpoint or starter; by default a tiny one is trained")
    parser.add_argument("--sizes", type=int, nargs=2, default=(1000, 10_000))
    arguments = parser.parse_args()

    sources, peaks = [path.resolve() for path, _ in find_images([arguments.photos])], []
    with tempfile.TemporaryDirectory() as scratch:
        model = arguments.model or str(in_new_process(tiny_checkpoint, Path(scratch)))
        for size in arguments.sizes:
            (folder := Path(scratch, str(size))).mkdir()
            for number, source in zip(range(size), cycle(sources)):
                (folder / f"{number}{source.suffix}").symlink_to(source)
            peak, seconds = in_new_process(measure, model, folder)
            peaks.append(peak)
            print(f"{size:,} photos: {peak:,.0f} MB at the peak, {seconds:.0f} s")
    print(f"ratio: {peaks[1] / peaks[0]:.3f}")


if __name__ == "__main__":
    main()
