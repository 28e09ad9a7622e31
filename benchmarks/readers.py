"""CPU time and memory of each reader of captions, at a usual size and at ten times that.

python benchmarks/readers.py --captions coco/train.jsonl
"""

import argparse
import csv
import gzip
import json
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from measuring import in_new_process, peak_megabytes

from ttllcap_command import defer_package

if "ttllcap_hf" not in sys.modules:  # torch would take ten seconds in each process, and hide a reader's memory.
    defer_package()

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
    import openpyxl

    book = openpyxl.Workbook()
    for row in [("file_name", "caption"), *table]:
        book.active.append(row)
    book.save(path)


def write_gallery(path: Path, table: Table) -> None:
    from ttllcap_hf.library.gallery import Gallery

    figure = '<figure data-photo="{}">\n<img src="data:,{}">\n<figcaption><p>{}</p></figcaption>\n</figure>\n'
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


def write_all(folder: Path, source: str, usual: int) -> None:
    from ttllcap_hf.corpora.captions import read_captions

    texts = [row.text for row in islice(read_captions([source]), 10 * usual)]
    for name, write, share in READERS.values():
        for rows in sizes(usual, share):
            write(
                folder / f"{rows}-{name}", [(f"{at}.jpg", text) for at, text in enumerate(islice(cycle(texts), rows))]
            )


def sizes(usual: int, share: float) -> tuple[int, int]:
    rows = max(round(usual * share), 1)
    return rows, 10 * rows


def measure(path: Path, rows: int) -> tuple[float, float]:
    """The CPU seconds of the reading, and the peak memory of the process."""
    from ttllcap_hf.corpora.captions import read_captions

    start = time.process_time()
    if (count := sum(1 for _ in read_captions([path]))) != rows:
        raise ValueError(f"{path.name} gave {count:,} of its {rows:,} captions.")
    return time.process_time() - start, peak_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--captions", required=True, help="Captions to fill the files with, repeated as needed.")
    parser.add_argument("--rows", type=int, default=5000, help="The usual size of a file of text.")
    args = parser.parse_args()
    print("| reader | captions | CPU s | CPU s at 10x | peak MB | peak MB at 10x |\n" + "| --- " * 6 + "|")
    with tempfile.TemporaryDirectory() as folder:
        in_new_process(write_all, Path(folder), args.captions, args.rows)
        for reader, (name, _, share) in READERS.items():
            counts = sizes(args.rows, share)
            usual, large = (in_new_process(measure, Path(folder, f"{rows}-{name}"), rows) for rows in counts)
            figures = f"{usual[0]:.2f} | {large[0]:.2f} | {usual[1]:.0f} | {large[1]:.0f}"
            print(f"| {reader} | {counts[0]:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
