"""Which of COCO's objects English captions invent or miss. The method is CHAIR (Rohrbach et al., 2018)."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..corpora.examples import Example
from ..library.names import coco_id
from ..support.errors import TTLLCapError, some

_TOKEN = re.compile(r"\w+(?:-\w+)*|\S")
_PLURAL_ENDINGS = {
    "man": "men", "child": "children", "goose": "geese", "mouse": "mice", "ox": "oxen", "bus": "busses",
    "knife": "knives", "calf": "calves", "thief": "thieves", "y": "ies", "o": "oes",
}  # fmt: skip
_ANIMALS = ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "animal", "cub")
_REFERENCES_FOR_MAIN = 2


def _forms(name: str) -> list[str]:
    regular = name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s")
    others = [name.removesuffix(end) + plural for end, plural in _PLURAL_ENDINGS.items() if name.endswith(end)]
    return [name, regular, *others]


def _class_of_words() -> dict[str, str | None]:
    """For one word or two. None marks a pair that holds an object's name and is no object."""
    classes: dict[str, str | None] = {"train track": None}
    for line in Path(__file__).with_name("coco_objects.txt").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            names = re.split(r"[:,] ?", line)
            classes |= dict.fromkeys(filter(None, names), names[0])
    # The first word only describes the second, so it is no person.
    classes |= {f"{age} {animal}": classes.get(animal) for age in ("baby", "adult") for animal in _ANIMALS}
    classes |= {f"passenger {vehicle}": classes[vehicle] for vehicle in ("jet", "train")}
    return {form: kind for name, kind in classes.items() for form in _forms(name)}


CLASS_OF_WORDS = _class_of_words()


def mentions(text: str) -> list[str]:
    """The class of each word that names an object, in order. A pair counts before its words: a hot dog is no dog."""
    words = _TOKEN.findall(text.lower())
    if {"toilet", "toilets"}.intersection(words):
        words = [word for word in words if word not in ("seat", "seats")]
    found, at = [], 0
    while at < len(words):
        length = 2 if " ".join(words[at : at + 2]) in CLASS_OF_WORDS else 1
        found.append(CLASS_OF_WORDS.get(" ".join(words[at : at + length])))
        at += length
    return [kind for kind in found if kind]


def objects_in(text: str) -> set[str]:
    """COCO's names for the objects that the text names: {"dog", "couch"} for "Two puppies on a sofa."."""
    return set(mentions(text))


def main_objects(references: Sequence[str]) -> set[str]:
    counts = Counter(kind for reference in references for kind in objects_in(reference))
    return {kind for kind, count in counts.items() if count >= _REFERENCES_FOR_MAIN}


def absent_objects(caption: str, references: Sequence[str], labels: Collection[str] = ()) -> list[str]:
    """The caption's mentions of objects that neither the labels nor any reference has."""
    present = set(labels).union(*map(objects_in, references))
    return [kind for kind in mentions(caption) if kind not in present]


def count_objects(
    captions: Sequence[str], references: Sequence[Sequence[str]], labels: Sequence[Collection[str]] | None = None
) -> dict[str, np.ndarray]:
    """For each measure, a row per image: the cases that count, and all cases. CHAIR itself needs the labels."""
    counts: dict[str, list[tuple[int, int]]] = {}
    for at, (caption, group) in enumerate(zip(captions, references, strict=True)):
        named, main = mentions(caption), main_objects(group)
        row: dict[str, tuple[int, int]] = {
            "absent_objects": (bool(absent_objects(caption, group)), 1),
            "main_objects": (len(main.intersection(named)), len(main)),
            "main_people": ("person" in main and "person" in named, "person" in main),
        }
        if labels is not None:
            absent = absent_objects(caption, group, labels[at])
            row |= {"chair_s": (bool(absent), 1), "chair_i": (len(absent), len(named))}
        for name, pair in row.items():
            counts.setdefault(name, []).append(pair)
    return {name: np.array(rows, dtype=np.float64) for name, rows in counts.items()}


def score_objects(
    captions: Sequence[str], references: Sequence[Sequence[str]], labels: Sequence[Collection[str]] | None = None
) -> dict[str, float]:
    """The measures of `count_objects` in percent, without those that have no case."""
    totals = {name: rows.sum(axis=0) for name, rows in count_objects(captions, references, labels).items()}
    return {name: float(100 * part / whole) for name, (part, whole) in totals.items() if whole}


def read_labels(path: str | Path, examples: Sequence[Example]) -> list[set[str]]:
    """Each example's classes, from a COCO instances file or from JSON rows of `file_name` and `objects`."""
    by_name: dict[str, set[str]] = {}
    try:
        for names, objects in _labelled_images(Path(path).expanduser()):
            classes = {kind for label in objects for kind in mentions(label.replace("_", " "))}
            for name in {*map(str, names), *(str(coco_id(str(name)) or name) for name in names)}:
                by_name.setdefault(name.replace("\\", "/"), set()).update(classes)
    except OSError as error:
        raise TTLLCapError(f"{path} can't be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise TTLLCapError(
            f"{path} holds no object labels; give a COCO instances file, or JSON rows such as "
            '{"file_name": "a.jpg", "objects": ["dog", "couch"]}.'
        ) from None
    labels = [next((by_name[name] for name in _names(example) if name in by_name), None) for example in examples]
    if missing := [example.image_id for example, found in zip(examples, labels, strict=True) if found is None]:
        raise TTLLCapError(
            f"{path} lacks {len(missing):,} of the {len(examples):,} images ({some(missing)}); label each of them."
        )
    return [found or set() for found in labels]


def _labelled_images(path: Path) -> Iterator[tuple[list[Any], list[str]]]:
    """The names that each image goes by, and its labels."""
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix.lower() == ".jsonl":
        content = [json.loads(line) for line in text.split("\n") if line.strip()]
    else:  # The outlines are most of an instances file, and would take gigabytes.
        content = json.loads(text, object_hook=lambda entry: entry | {"segmentation": None})
    if isinstance(content, dict):
        categories = {category["id"]: category["name"] for category in content["categories"]}
        objects: dict[int, list[str]] = {image["id"]: [] for image in content["images"]}
        for annotation in content["annotations"]:
            objects[annotation["image_id"]].append(categories[annotation["category_id"]])
        yield from (([image["id"], image["file_name"]], objects[image["id"]]) for image in content["images"])
    else:
        for row in content:
            if not isinstance(row["objects"], list):
                raise TypeError
            yield [row.get("file_name") or row["image_id"]], row["objects"]


def _names(example: Example) -> Iterator[str]:
    """The most exact first: the ends of its path, then its id."""
    if example.path is not None:
        parts = example.path.parts
        yield from (Path(*parts[start:]).as_posix() for start in range(len(parts)))
    yield str(example.image_id)
    if (number := coco_id(example.path or str(example.image_id))) is not None:
        yield str(number)
