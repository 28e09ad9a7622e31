"""Build a datastore from captions."""

import argparse
import sys

from ..settings import DEFAULT_ENCODER
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("captions", nargs="+", help="Text, JSON Lines, CSV, TSV, Parquet or COCO files, or datasets.")
    options.add_output(parser, "The datastore's folder.", required=True)
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="The dual encoder (default: %(default)s).")
    parser.add_argument("--caption_column", help="The column of captions, if its name is unusual.")
    parser.add_argument("--split", default="train", help="The split to read, in a source that has several.")
    parser.add_argument("--device", help="Such as cpu or cuda:1; by default a GPU if there is one.")


def run(args: argparse.Namespace) -> None:
    from ..data.captions import read_captions

    captions = list(read_captions(args.captions, split=args.split, column=args.caption_column))

    from ..devices import choose_device
    from ..encoders.factory import load_encoder
    from ..retrieval.indexing import build_datastore, check_destination

    check_destination(args.output, args.overwrite)
    options.quiet_libraries()
    store = build_datastore(captions, load_encoder(args.encoder, choose_device(args.device)), args.output)
    print(f"Indexed {len(store):,} captions in {args.output} ({store.info['index']['factory']}).", file=sys.stderr)
