"""Whether held-out captions rank checkpoints as photos do.

python benchmarks/validation.py --data coco/val --train_data coco/train.jsonl runs/best/checkpoint-*
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from quality import cached, load_system

from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.corpora.captions import read_captions
from ttllcap_hf.corpora.examples import read_examples
from ttllcap_hf.training.arguments import parse_configuration
from ttllcap_hf.training.corpus import group_captions
from ttllcap_hf.training.run import build_collator
from ttllcap_hf.training.trainer import Validation, from_held_out, hold_out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", help="a checkpoint, then any name=value or int8; all with one store")
    parser.add_argument("--data", required=True, help="photos with references")
    parser.add_argument("--train_data", required=True, help="the captions to hold some out of, as best.yaml would")
    parser.add_argument("--limit", type=int, default=500, help="photos, and held-out images")
    parser.add_argument("--cache", type=Path, help="as for quality.py")
    arguments = parser.parse_args()
    quiet_libraries()
    first, examples = load_system(arguments.systems[0]), read_examples(arguments.data)
    vectors = cached(arguments.cache, (arguments.data,), lambda: first.encode(e.path for e in examples).tolist())
    photos = Validation(np.float32(vectors[: arguments.limit]), [e.references for e in examples[: arguments.limit]])
    captions = list(read_captions([arguments.train_data]))
    with tempfile.TemporaryDirectory() as scratch:
        recipe, _ = parse_configuration(Path("best"), [f"--output_dir={scratch}"], has_captions=True)
        _, held = hold_out(group_captions(captions), 0.5, arguments.limit)
        texts = from_held_out(held, build_collator(recipe, captions, first))
    print("| system | CIDEr on photos | on held-out captions |\n| --- | --- | --- |")
    for name in arguments.systems:
        captioner = load_system(name)
        print(f"| {name} | {photos.scores(captioner)['cider']:.1f} | {texts.scores(captioner)['cider']:.1f} |")


if __name__ == "__main__":
    main()
