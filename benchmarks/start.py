"""How long `ttllcap caption` takes for one photo, beside the imports that any program on transformers waits for.

python benchmarks/start.py --photo coco/val/a.jpg
"""

import argparse
import shutil
import subprocess
import sys
import sysconfig
import time
from statistics import median

from ttllcap_hf.evaluation.tables import Table

IMPORTS = (
    "import torch, transformers",
    "import torch; from transformers import AutoImageProcessor, GPT2LMHeadModel, Pipeline, SiglipModel",
)


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photo", required=True)
    parser.add_argument("--model", default="starter")
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown, so a first run's work is left out")
    arguments = parser.parse_args()

    ttllcap = shutil.which("ttllcap", path=sysconfig.get_path("scripts")) or "ttllcap"
    commands = {line: [sys.executable, "-c", line] for line in IMPORTS}
    commands["ttllcap caption"] = [ttllcap, "caption", arguments.photo, "--model", arguments.model]
    # In turns, so that a slow spell of the machine meets them all.
    rounds = [list(map(seconds, commands.values())) for _ in range(arguments.repeats)]
    rows = [[name, f"{median(times):.1f}"] for name, *times in zip(commands, *rounds, strict=True)]
    print(Table("From the start of the process to its end", ["", "seconds"], rows).markdown())


if __name__ == "__main__":
    main()
