"""How often captions name a photo's subject, and how well confidence tells when.

python benchmarks/naming.py --data varied starter "starter naming=0" other_captions.jsonl
"""

import argparse
import json
import re
from pathlib import Path

import numpy as np
from quality import cached, load_system, modes_of

from ttllcap_hf.cli.options import quiet_libraries

BANDS = (0, 0.25, 0.5, 0.75, 1.0001)


def names_subject(caption: str, names: list[str]) -> bool:
    return any(re.search(rf"\b{re.escape(name.lower())}(e?s)?\b", caption.lower()) for name in names)


def area_under_curve(scores: np.ndarray, is_right: np.ndarray) -> float:
    """The chance that a right caption outscores a wrong one."""
    differences = scores[is_right][:, None] - scores[~is_right]
    return float((np.sign(differences).mean() + 1) / 2) if differences.size else float("nan")


def read_lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="+", help="as for quality.py, or JSON Lines of file_name and caption")
    parser.add_argument("--data", type=Path, required=True, help="photos, with file_name and names in metadata.jsonl")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first so many photos")
    parser.add_argument("--cache", type=Path, help="as for quality.py")
    arguments = parser.parse_args()
    quiet_libraries()
    everything = read_lines(arguments.data / "metadata.jsonl")
    rows, paths = everything[arguments.skip :], [arguments.data / row["file_name"] for row in everything]
    for name in arguments.systems:
        confidences = None
        if Path(name).is_file():
            by_photo = {row["file_name"]: row["caption"] for row in read_lines(Path(name))}
            texts = [by_photo[row["file_name"]] for row in rows]
        else:
            system = load_system(name)
            vectors = cached(
                arguments.cache, (str(arguments.data), *modes_of(name)), lambda of=system: of.encode(paths).tolist()
            )
            captions = system.caption_vectors(np.float32(vectors[arguments.skip :]), progress=name, details=True)
            texts = [caption.text for caption in captions]
            confidences = np.array([caption.confidence for caption in captions])
        is_right = np.array([names_subject(text, row["names"]) for text, row in zip(texts, rows, strict=True)])
        print(f"{name}: names the subject of {is_right.mean():.1%} of {len(rows)} photos")
        if confidences is not None:
            print(f"  AUC of confidence: {area_under_curve(confidences, is_right):.2f}")
            for low, high in zip(BANDS, BANDS[1:], strict=False):
                band = is_right[(low <= confidences) & (confidences < high)]
                print(f"  confidence {low:.2f} to {high:.2f}: {band.sum()} of {len(band)}")


if __name__ == "__main__":
    main()
