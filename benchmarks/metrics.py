"""Scores, time and peak memory of this package's caption metrics beside pycocoevalcap's.

python benchmarks/metrics.py --references karpathy_test_references.json --predictions magic_predictions.json
"""

import argparse
import json
import resource
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from measuring import in_new_process, peak_megabytes
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from ttllcap_hf.evaluation.scores import METRICS, score_captions

Figures = dict[str, float | None]
Scorer = Callable[[list[str], list[list[str]], bool], Figures]


def read_captions(references_path: Path, predictions_path: Path) -> tuple[list[str], list[list[str]]]:
    references = defaultdict(list)
    for annotation in json.loads(references_path.read_bytes())["annotations"]:
        references[annotation["image_id"]].append(annotation["caption"])
    results = json.loads(predictions_path.read_bytes())
    return [result["caption"] for result in results], [references[result["image_id"]] for result in results]


def score_with_ttllcap(predictions: list[str], references: list[list[str]], meteor: bool) -> Figures:
    return score_captions(predictions, references, meteor=meteor).corpus


def score_with_pycocoevalcap(predictions: list[str], references: list[list[str]], meteor: bool) -> Figures:
    # Whitespace is collapsed because a carriage return would shift every later caption in the jar's output.
    expected, predicted = (
        PTBTokenizer().tokenize(
            {image: [{"caption": " ".join(text.split())} for text in group] for image, group in enumerate(groups)}
        )
        for groups in (references, [[text] for text in predictions])
    )
    start = time.perf_counter()
    scores = dict(zip(METRICS[:4], Bleu(4).compute_score(expected, predicted, verbose=0)[0], strict=True))
    scores["rouge_l"] = Rouge().compute_score(expected, predicted)[0]
    scores["cider"] = Cider().compute_score(expected, predicted)[0]
    if meteor:
        scores["meteor"] = Meteor().compute_score(expected, predicted)[0]
    figures: Figures = {name: 100 * score for name, score in scores.items()}
    return figures | {"seconds after tokenizing": time.perf_counter() - start}


def measure(scorer: Scorer, arguments: argparse.Namespace) -> Figures:
    predictions, references = read_captions(arguments.references, arguments.predictions)
    start = time.perf_counter()
    figures = scorer(predictions, references, arguments.meteor)
    figures["seconds"] = time.perf_counter() - start
    return figures | {"peak MB, Python": peak_megabytes(), "peak MB, Java": peak_megabytes(resource.RUSAGE_CHILDREN)}


def fastest_run(scorer: Scorer, arguments: argparse.Namespace) -> Figures:
    runs = [in_new_process(measure, scorer, arguments) for _ in range(arguments.repeats)]
    return min(runs, key=lambda figures: figures["seconds"] or 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--references", type=Path, required=True, help="a COCO annotation file")
    parser.add_argument("--predictions", type=Path, required=True, help="a COCO results file")
    parser.add_argument("--meteor", action="store_true", help="add METEOR, whose jar then dominates both timings")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each scorer; the fastest is shown")
    arguments = parser.parse_args()

    ours, theirs = (fastest_run(scorer, arguments) for scorer in (score_with_ttllcap, score_with_pycocoevalcap))
    print(f"{'':26}{'ttllcap-hf':>14}{'pycocoevalcap':>14}")
    for name in theirs:
        cells = ("-" if value is None else f"{value:.3f}" for value in (ours.get(name), theirs[name]))
        print(f"{name:26}" + "".join(cell.rjust(14) for cell in cells))
    for name in ("seconds", "seconds after tokenizing"):
        print(f"our seconds / pycocoevalcap's {name}: {(ours['seconds'] or 0) / (theirs[name] or 1):.3f}")


if __name__ == "__main__":
    main()
