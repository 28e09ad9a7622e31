"""What correcting the least sure photos gains on the others, and what the same personal store costs on unlike photos.

python benchmarks/corrections.py --data aerial/test --unlike coco/val

A photo's first reference stands in for its correction, so the corrected system is not text-only.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
from quality import cached

from ttllcap_hf import load_captioner
from ttllcap_hf.captioner import Captioner
from ttllcap_hf.cli.options import positive, quiet_libraries
from ttllcap_hf.corpora.examples import read_examples
from ttllcap_hf.evaluation import score_captions
from ttllcap_hf.evaluation.tables import Trial, sweep_table
from ttllcap_hf.library.personal_store import Correction, pack, unpack
from ttllcap_hf.stages.correct import Suggester, is_safe, suggest

Described = tuple[str, float, list[str]]  # The caption, its confidence and the tags.


class Photos:
    def __init__(self, data: str, arguments: argparse.Namespace) -> None:
        self.data, self.arguments, examples = data, arguments, read_examples(data)
        self.references, paths = [example.references for example in examples], [example.path for example in examples]
        self.vectors = np.float32(cached(arguments.cache, (data,), lambda: self.captioner().encode(paths).tolist()))

    def captioner(self) -> Captioner:
        return load(self.arguments.model)

    def describe(self, rows: list[int]) -> dict[int, Described]:
        def compute() -> list[Described]:
            captions = self.captioner().caption_vectors(self.vectors[rows], progress=self.data, details=True)
            return [(caption.text, caption.confidence, caption.tags) for caption in captions]

        key = (self.data, "described", self.arguments.model, rows)
        return dict(zip(rows, cached(self.arguments.cache, key, compute) if rows else [], strict=True))

    def corrected(self, described: dict[int, Described], suggester: Suggester) -> dict[int, str]:
        """As `caption --corrections` has them, where none is a copy."""
        near, captions = suggester.near(self.vectors), {}
        for row, (text, _, tags) in described.items():
            safe = [match._replace(is_copy=False) for match in near[row] if is_safe(match.correction, text, tags)]
            captions[row] = found.caption if (found := suggest(text, tags, safe, "short")) else text
        return captions


@cache
def load(model: str | None) -> Captioner:
    return load_captioner(model).captioner


def report_gain(photos: Photos, count: int) -> Suggester:
    described = photos.describe(list(range(len(photos.vectors))))
    corrections = []
    for row in sorted(described, key=lambda row: described[row][1])[:count]:
        original, _, tags = described.pop(row)
        vector = unpack(pack(photos.vectors[row]))
        corrections.append(Correction(str(row), photos.references[row][0], original, tags, vector))
    suggester, references = Suggester(corrections), [photos.references[row] for row in described]
    before, after = [text for text, _, _ in described.values()], list(photos.corrected(described, suggester).values())
    systems = {"no corrections": before, f"{len(corrections)} corrections": after}
    trials = [Trial(name, score_captions(captions, references)) for name, captions in systems.items()]
    print(sweep_table(trials, f"the other {len(described):,} photos").markdown())
    changed = sum(old != new for old, new in zip(before, after, strict=True))
    print(f"\n{photos.data}: {changed} of {len(described):,} captions changed.")
    return suggester


def report_cost(photos: Photos, suggester: Suggester) -> None:
    """A photo with no correction near it keeps its caption, so it adds the same to both scores and needs none."""
    described = photos.describe([row for row, near in enumerate(suggester.near(photos.vectors)) if near])
    before, after = {row: text for row, (text, _, _) in described.items()}, photos.corrected(described, suggester)
    rows, changed = range(len(photos.vectors)), sum(before[row] != after[row] for row in described)
    old, new = (
        score_captions([captions.get(row, "unchanged") for row in rows], photos.references).corpus["cider"]
        for captions in (before, after)
    )
    print(f"{photos.data}: {changed} of {len(rows):,} captions changed, which costs {old - new:.2f} CIDEr.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="photos with references, of which some are corrected")
    parser.add_argument("--unlike", required=True, help="photos with references, of other things")
    parser.add_argument("--corrections", type=positive, default=40, help="how many photos to correct")
    parser.add_argument("--model", help="by default the starter")
    parser.add_argument("--cache", type=Path, help="a folder for vectors and captions; empty it for another model")
    arguments = parser.parse_args()
    quiet_libraries()
    suggester = report_gain(Photos(arguments.data, arguments), arguments.corrections)
    report_cost(Photos(arguments.unlike, arguments), suggester)


if __name__ == "__main__":
    main()
