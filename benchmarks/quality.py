"""Systems' scores on one benchmark, with intervals, beside two baselines that need no decoder.

python benchmarks/quality.py --data coco/val --baselines runs/best "runs/best guidance=0" other_captions.json
"""

import argparse
import hashlib
import json
import shlex
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

from ttllcap_hf import load_captioner
from ttllcap_hf.captioner import Captioner
from ttllcap_hf.cli.options import parse_values, quiet_libraries
from ttllcap_hf.corpora.examples import read_examples, read_predictions
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.evaluation import checks, score_captions
from ttllcap_hf.evaluation.chair import absent_objects
from ttllcap_hf.evaluation.tables import Trial, sweep_table
from ttllcap_hf.settings import SETTING_NAMES
from ttllcap_hf.stages.choose import pairwise
from ttllcap_hf.stages.retrieve import find_neighbours
from ttllcap_hf.support.files import write_text

CONSENSUS = 32
MODES = ("int8", "fast")


def nearest(captioner: Captioner, vectors: np.ndarray) -> list[str]:
    return [found.texts[0] for found in find_neighbours(captioner.store, unit(vectors), 1)]


def consensus(captioner: Captioner, vectors: np.ndarray) -> list[str]:
    """Of the nearest captions, the one that agrees most with the others."""
    chosen, wording = [], captioner.retriever.wording(" ", "words")
    for found in find_neighbours(captioner.store, unit(vectors), CONSENSUS):
        agreement = pairwise(found.texts, found.texts, wording)
        chosen.append(found.texts[(agreement.sum(1) - agreement.diagonal()).argmax()])
    return chosen


def modes_of(description: str) -> tuple[str, ...]:
    """They change the photos' vectors too."""
    return tuple(mode for mode in MODES if mode in shlex.split(description)[1:])


def load_system(description: str, datastore: str | None = None) -> Captioner:
    folder, *words = shlex.split(description)
    changes = {name: value for word in words if word not in MODES for name, value in parse_values(word)[0].items()}
    modes = dict.fromkeys(modes_of(description), True) or {"int8": False}  # 32 bits unless asked, for the starter too.
    captioner = load_captioner(folder, datastore=datastore, **modes).captioner
    captioner.model.generation_config.update(**{name: changes[name] for name in changes.keys() - SETTING_NAMES})
    return captioner.configured(**changes)


def checkpoint(description: str, datastore: str | None, vectors: np.ndarray) -> list[str]:
    return [each.text for each in load_system(description, datastore).caption_vectors(vectors, progress=description)]


def shares(captions: list[str], references: list[tuple[str, ...]], stored: list[str]) -> dict[str, str]:
    flags = {
        "absent objects": [bool(absent_objects(*pair)) for pair in zip(captions, references, strict=True)],
        "unfinished": checks.ends_unfinished(captions, references),
        "distinct": checks.is_first_of_its_text(captions),
        "copied": checks.is_copied(captions, stored),
    }
    return {name: "" if values is None else f"{np.mean(values):.1%}" for name, values in flags.items()}


def cached(folder: Path | None, key: tuple[object, ...], compute: Callable[[], list]) -> list:
    if folder is None:
        return compute()
    path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        write_text(path, json.dumps(compute()))
    return json.loads(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "systems",
        nargs="+",
        help="a checkpoint, then any name=value, int8 or fast; all with one encoder. Later ones may be predictions",
    )
    parser.add_argument("--data", required=True, help="photos with references")
    parser.add_argument("--images", help="the folder of photos that an annotation file names")
    parser.add_argument("--datastore", help="replaces the checkpoints' stores")
    parser.add_argument("--limit", type=int, help="use only the first so many images")
    parser.add_argument("--baselines", action="store_true", help="add the consensus, first, and the nearest caption")
    parser.add_argument("--cache", type=Path, help="a folder for vectors and captions; empty it after retraining")
    arguments = parser.parse_args()
    quiet_libraries()
    examples, limit = read_examples(arguments.data, images=arguments.images), arguments.limit
    first = load_system(arguments.systems[0], arguments.datastore)

    @cache
    def vectors(*modes: str) -> np.ndarray:
        def encode() -> list:
            system = load_system(shlex.join([shlex.split(arguments.systems[0])[0], *modes]), arguments.datastore)
            return system.encode([example.path for example in examples]).tolist()

        return np.float32(cached(arguments.cache, (arguments.data, *modes), encode))

    def captions_of(name: str, system: Callable[[np.ndarray], list[str]]) -> list[str]:
        if Path(name).is_file():
            return [caption or "" for caption in read_predictions(name, examples)[:limit]]
        key = (arguments.data, name, arguments.datastore, limit)
        return cached(arguments.cache, key, lambda: system(vectors(*modes_of(name))[:limit]))

    baselines = (consensus, nearest) if arguments.baselines else ()
    systems = {baseline.__name__: partial(baseline, first) for baseline in baselines}
    systems |= {name: partial(checkpoint, name, arguments.datastore) for name in arguments.systems}
    runs = {name: captions_of(name, system) for name, system in systems.items()}
    references, store = [example.references for example in examples[:limit]], first.store
    trials = [Trial(name, score_captions(captions, references)) for name, captions in runs.items()]
    table, stored = sweep_table(trials, f"{len(references):,} images"), store.dataset["caption"][:] if store else []
    for row, captions in zip(table.rows, runs.values(), strict=True):
        row += (columns := shares(captions, references, stored)).values()
    table.header += columns
    print(table.markdown())


if __name__ == "__main__":
    main()
