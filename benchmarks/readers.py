"""CPU time and memory of each reader of captions, at a usual size and at ten times that.

python benchmarks/readers.py --captions coco/train.jsonl
"""

import argparse
import csv
import gzip
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import openpyxl

from ttllcap_hf.data.captions import read_captions
from ttllcap_hf.folders.gallery import Gallery

Table = list[tuple[str, str]]  # File names and captions.


def write_text(path: Path, table: Table) -> None:
    path.write_text("".join(f"{text}\n" for _, text in table), "utf-8")


def write_tsv(path: Path, table: Table) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows((text, f"https://example.org/{name}") for name, text in table)


def write_compressed(path: Path, table: Table) -> None:
    lines = "".join(json.dumps({"file_name": name, "caption": text}) + "\n" for name, text in table)
    path.write_bytes(gzip.compress(lines.encode(), 1))


def write_by_image(path: Path, table: Table) -> None:
    path.write_text(json.dumps({name: {"caption": text} for name, text in table}))


def write_workbook(path: Path, table: Table) -> None:
    book = openpyxl.Workbook()
    for row in [("file_name", "caption"), *table]:
        book.active.append(row)
    book.save(path)


def write_gallery(path: Path, table: Table) -> None:
    figure = '<figure data-photo="{}">\n<img src="data:,{}">\n<figcaption>{}</figcaption>\n</figure>\n'
    figures = (figure.format(name, "A" * 10_000, text.replace("<", "&lt;")) for name, text in table)
    path.write_text(Gallery.opening + "".join(figures), "utf-8")


def write_sidecars(path: Path, table: Table) -> None:
    path.mkdir()
    for name, text in table:
        (path / name).touch()
        (path / name).with_suffix(".txt").write_text(text, "utf-8")


# With the share of --rows that is usual for it.
READERS: dict[str, tuple[str, Callable[[Path, Table], None], float]] = {
    "plain text": ("a.txt", write_text, 1),
    "TSV with no header": ("a.tsv", write_tsv, 1),
    "JSON Lines, gzip": ("a.jsonl.gz", write_compressed, 1),
    "JSON by image": ("a.json", write_by_image, 1),
    "Excel": ("a.xlsx", write_workbook, 0.2),
    "sidecars": ("photos", write_sidecars, 0.2),
    "HTML gallery": ("a.html", write_gallery, 0.1),
}


def measure(path: Path, rows: int) -> tuple[float, float]:
    """CPU seconds, and the peak of Python's allocations in MB. Tracing them is slow, so that is a second pass."""
    start = time.process_time()
    count = sum(1 for _ in read_captions([path]))
    seconds = time.process_time() - start
    if count != rows:
        raise SystemExit(f"{path.name} gave {count:,} of its {rows:,} captions.")
    tracemalloc.start()
    sum(1 for _ in read_captions([path]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captions", required=True, help="Captions to fill the files with, repeated as needed.")
    parser.add_argument("--rows", type=int, default=4000, help="The usual size of a file of text.")
    args = parser.parse_args()
    texts = [row.text for row in islice(read_captions([args.captions]), 10 * args.rows)]
    print("| reader | captions | CPU s | CPU s at 10x | MB | MB at 10x |\n" + "| --- " * 6 + "|")
    for reader, (name, write, share) in READERS.items():
        usual, figures = max(round(args.rows * share), 1), []
        for rows in (usual, 10 * usual):
            table = [(f"{number}.jpg", text) for number, text in enumerate(islice(cycle(texts), rows))]
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), table)
                figures.append(measure(path, rows))
        (seconds, peak), (more_seconds, more_peak) = figures
        print(
            f"| {reader} | {usual:,} | {seconds:.3f} | {more_seconds:.3f} | {peak:.1f} | {more_peak:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
