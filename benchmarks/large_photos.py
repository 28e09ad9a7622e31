"""The CPU time of captioning 12-megapixel JPEGs, beside the same photos as they are.

python benchmarks/large_photos.py --photos coco/val
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from ttllcap_hf import load_captioner
from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.evaluation.tables import Table
from ttllcap_hf.photos.search import find_images
from ttllcap_hf.support.processes import batched

GRAIN, QUALITY = 4, 92  # These give a phone's file size, on which the time of decoding depends.


def enlarged(source: Path, destination: Path, grain: np.ndarray) -> Path:
    pixels = np.asarray(Image.open(source).convert("RGB").resize(grain.shape[1::-1]))
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(destination, quality=QUALITY)
    return destination


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", required=True, help="a folder of small photos")
    parser.add_argument("--count", type=int, default=48, help="how many of them to caption")
    parser.add_argument("--model", help="a checkpoint in place of the starter")
    parser.add_argument("--fast", action="store_true")
    arguments = parser.parse_args()
    quiet_libraries()

    captioner = load_captioner(arguments.model, device="cpu", int8="auto", fast=arguments.fast).captioner
    small = [path for path, _ in find_images([arguments.photos])][: arguments.count]
    grain = np.random.default_rng(0).normal(0, GRAIN, (3000, 4000, 1)).astype(np.int16)
    with tempfile.TemporaryDirectory() as folder:
        large = [enlarged(path, Path(folder, f"{at}.jpg"), grain) for at, path in enumerate(small)]
        kinds, seconds = {"small": small, "12 megapixels": large}, Counter()
        list(captioner.caption_photos(small))  # So that neither kind gains from the other's caches.
        for rows in batched(range(len(small)), captioner.batch_size()):  # In turns, as a machine's speed drifts.
            for kind, paths in kinds.items():
                start = time.process_time()
                list(captioner.caption_photos([paths[row] for row in rows]))
                seconds[kind] += time.process_time() - start
        sizes = {kind: np.mean([path.stat().st_size for path in paths]) / 1e6 for kind, paths in kinds.items()}
    rows = [
        [kind, f"{sizes[kind]:.2f}", f"{1e3 * spent / len(small):.0f}", f"{spent / seconds['small']:.2f}"]
        for kind, spent in seconds.items()
    ]
    print(Table("Large photos", ["", "MB a file", "CPU ms a photo", "ratio"], rows).markdown())


if __name__ == "__main__":
    main()
