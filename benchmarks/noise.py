"""The table of noise of `ttllcap analyze`, for vectors that were computed elsewhere. Their captions are the store.

python benchmarks/noise.py --pairs coco_vit_b16.npy
"""

import argparse
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from ttllcap_hf.corpora.captions import CaptionRow
from ttllcap_hf.datastore.indexing import write_datastore
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.evaluation.noise_study import NoiseStudy, Pairs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--pairs", type=Path, required=True, help="an array of (2, pairs, dimensions): images, captions"
    )
    parser.add_argument("--length", type=float, default=10.0, help="the raw vectors' length, for the paper's noise")
    arguments = parser.parse_args()

    images, captions = unit(np.load(arguments.pairs)) * arguments.length
    names = [str(number) for number in range(len(captions))]
    encoder = SimpleNamespace(
        name=arguments.pairs.name,
        revision=None,
        fingerprint=[],
        weights_digest="",
        text_preparation="as_written",
        device=torch.device("cpu"),
    )
    with tempfile.TemporaryDirectory() as folder:
        store = write_datastore([CaptionRow(name, None) for name in names], captions, encoder, Path(folder))
        print(NoiseStudy(store, Pairs(images, captions[:, None], [[name] for name in names]), k=4).table().markdown())


if __name__ == "__main__":
    main()
