"""How true and how full captions, descriptions and tags are, by COCO's object labels.

python benchmarks/truth.py --data coco/test --objects coco/test_objects.jsonl starter "starter style=detailed"
"""

import argparse
from pathlib import Path

import numpy as np
from naming import area_under_curve
from PIL import Image, ImageEnhance, ImageFilter
from quality import cached, load_system, modes_of

from ttllcap_hf.captioner import Captioner
from ttllcap_hf.cli.options import quiet_libraries
from ttllcap_hf.corpora.examples import read_examples
from ttllcap_hf.evaluation import score_captions
from ttllcap_hf.evaluation.chair import absent_objects, objects_in, read_labels, score_objects
from ttllcap_hf.evaluation.systems import ForeignCaptioner
from ttllcap_hf.language.words import WORDS, count_words, words_of

PEER_PROMPT, PEER_TOKENS = "Describe this image in detail.", 100
# Each makes a copy whose description should have the words, at three strengths.
ALTERATIONS = {
    "black and white": lambda photo, _: photo.convert("L").convert("RGB"),
    "dark": lambda photo, level: ImageEnhance.Brightness(photo).enhance((0.15, 0.25, 0.35)[level]),
    "blurred": lambda photo, level: photo.filter(ImageFilter.GaussianBlur((2, 3, 5)[level] * photo.width / 224)),
}


def figures(texts: list[str], references: list, labels: list[set[str]]) -> dict[str, float]:
    named = sum(len(objects_in(text) & own) for text, own in zip(texts, labels, strict=True))
    return {
        "CIDEr": score_captions(texts, references).corpus["cider"],
        "words": float(np.mean(list(map(count_words, texts)))),
        **score_objects(texts, references, labels),
        "labelled objects named": 100 * named / max(sum(map(len, labels)), 1),
        "with a colour": 100 * float(np.mean([not WORDS["colours"].isdisjoint(words_of(text)) for text in texts])),
    }


def figures_of_details(captions: list, references: list, labels: list[set[str]]) -> dict[str, float]:
    rows = list(zip(captions, references, labels, strict=True))
    is_true = np.array([not absent_objects(caption.text, *truth) for caption, *truth in rows])
    tags = score_objects([", and ".join(caption.tags) for caption in captions], references, labels)
    return {
        "AUC of confidence, x100": 100 * area_under_curve(np.array([each.confidence for each in captions]), is_true),
        "tags: precision": 100 - tags.get("chair_i", np.nan),
        **{f"tags: {name}": tags.get(name, np.nan) for name in ("main_objects", "main_people")},
    }


def report(name: str, values: dict[str, float]) -> None:
    print(name, *(f"  {key}: {value:.1f}" for key, value in values.items()), sep="\n", flush=True)


def altered(system: Captioner, paths: list[Path]) -> dict[str, float]:
    """How often the last sentence says it of the copies, and of the originals, some of which are so already."""
    photos, describer, found = (
        [Image.open(path).convert("RGB") for path in paths],
        system.configured(style="detailed"),
        {},
    )

    def last_sentences(images: list[Image.Image]) -> list[str]:
        return [each.text.rpartition("It is ")[2] for each in describer.caption_vectors(describer.encode(images))]

    originals = last_sentences(photos)
    for words, alter in ALTERATIONS.items():
        copies = last_sentences([alter(photo, at % 3) for at, photo in enumerate(photos)])
        for kind, texts in (("copies", copies), ("originals", originals)):
            found[f"{words}, of {kind}"] = 100 * float(np.mean([words in text.split(" taken")[0] for text in texts]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", help="as for quality.py")
    parser.add_argument("--data", required=True, help="photos with references")
    parser.add_argument("--objects", required=True, help="their labels, as for `ttllcap evaluate`")
    parser.add_argument("--limit", type=int, help="use only the first so many photos")
    parser.add_argument("--peer", help="another captioner's Hub id, which is asked for a detailed description")
    parser.add_argument("--altered", type=int, default=0, help="describe grey, dark and blurred copies of so many")
    parser.add_argument("--cache", type=Path, help="as for quality.py")
    arguments = parser.parse_args()
    quiet_libraries()
    examples = read_examples(arguments.data)[: arguments.limit]
    paths, truth = (
        [each.path for each in examples],
        ([each.references for each in examples], read_labels(arguments.objects, examples)),
    )
    for name in arguments.systems:
        system, key = load_system(name), (arguments.data, arguments.limit, *modes_of(name))
        vectors = np.float32(cached(arguments.cache, key, lambda of=system: of.encode(paths).tolist()))
        captions = system.caption_vectors(vectors, progress=name, details=True)
        report(name, figures([each.text for each in captions], *truth) | figures_of_details(captions, *truth))
    if arguments.altered:
        report("altered copies", altered(system, paths[: arguments.altered]))
    if arguments.peer:
        peer = ForeignCaptioner(arguments.peer, prompt=PEER_PROMPT, max_new_tokens=PEER_TOKENS)
        report(arguments.peer, figures(peer(paths), *truth))


if __name__ == "__main__":
    main()
