"""Build a datastore from captions, or add to one. Repeat the command to resume it."""

import argparse
from itertools import chain
from pathlib import Path

from ..support.pretrained import DEFAULT_ENCODER
from ..support.processes import join_processes
from . import options


def gigabytes(text: str) -> float:
    if not 0 < (number := float(text.upper().removesuffix("B").removesuffix("G"))) < float("inf"):
        raise ValueError(text)
    return number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "captions", nargs="+", help="Text, JSON, CSV, TSV, Excel or Parquet files, folders, or datasets."
    )
    options.add_output(parser, "The datastore's folder.", required=True)
    parser.add_argument("--append", action="store_true", help="Add to the datastore that is there.")
    parser.add_argument("--encoder", help=f"The dual encoder (default: {DEFAULT_ENCODER}, or the one appended to).")
    options.add_reading(parser, "captions")
    parser.add_argument("--split", default="train", help="The split to read, in a source that has several.")
    parser.add_argument("--keep_duplicates", action="store_true", help="Keep captions that repeat an earlier one.")
    parser.add_argument("--vectors", nargs="+", type=Path, default=(), help=".npy files with a row for each caption.")
    parser.add_argument("--index", help="auto (the default), paper, or a FAISS factory string such as IVF256,Flat.")
    parser.add_argument("--probes", type=options.positive, help="IVF lists to search; by default set by the recall.")
    parser.add_argument(
        "--memory", type=gigabytes, help="The most GB for an automatic index; by default a third of the machine's."
    )
    options.add_int8(parser, "Encode")
    parser.add_argument("--device", help="Such as cpu or cuda:1; by default a GPU if there is one.")


def run(args: argparse.Namespace) -> None:
    from ..corpora.captions import ReadCaptions, read_captions

    captions = read_captions(args.captions, split=args.split, column=args.caption_column, encoding=args.encoding)
    # Most faults of a file show here, before the slow imports. A pipe can be read only once, so the reading goes on.
    first = join_processes(args.device).from_main(lambda: next(captions))

    from ..datastore.store import Datastore

    options.quiet_libraries()
    flags = {name: value for name, value in vars(args).items() if name not in ("command", "captions", "no_int8")}
    flags["int8"] = args.int8 or (False if args.no_int8 else None)
    Datastore.from_captions(ReadCaptions(chain([first], captions)), **flags)
