"""Check and correct a folder's captions on a local web page."""

import argparse
import json
import signal
import time
import warnings
from contextlib import suppress
from pathlib import Path

from ..support.errors import LOGGER
from . import options

_PLACE_FLAGS = ("format", "lightroom", "captions", "details", "exclude")
_MODEL_FLAGS = ("model", "encoder", "datastore", "add_captions", "caption_column", "encoding")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="A folder of photos that `ttllcap caption` has captioned.")
    parser.add_argument(
        "--format", choices=("txt", "xmp", "metadata"), help="Which captions to review, if the folder has several."
    )
    parser.add_argument("--lightroom", action="store_true", help="Review a.xmp, even where there is an a.jpg.xmp.")
    parser.add_argument("--captions", type=Path, help="An output file to review: text, csv, tsv, jsonl or coco.")
    parser.add_argument("--details", type=Path, help="An output of `caption --details`, to take the confidence from.")
    parser.add_argument(
        "--corrections",
        dest="personal_store",
        metavar="PATH",
        type=Path,
        help="The personal store to use and add to: a file, or another reviewed folder. By default the folder's own.",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="PATTERN", help="Pass over files and folders, as in caption."
    )
    parser.add_argument("--model", help="A checkpoint's folder or Hub id; by default the starter model.")
    parser.add_argument("--no_model", action="store_true", help="Use only what an earlier review or --details found.")
    options.add_address(parser, 7861)
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..web.hosting import listen
    from ..web.review.app import serve
    from ..web.review.rating import Rater
    from ..web.review.session import open_review

    warnings.filterwarnings("ignore", module=r"PIL\.")  # Of odd metadata, without the photo's name.
    if args.fast:  # Its vectors would stay in the cache and in the personal store.
        LOGGER.info("--fast is not used in a review, since corrections need an exact look at each photo.")
        args.fast = False
    changes = options.caption_options(args)
    deciding = {name: getattr(args, name) for name in _MODEL_FLAGS} | changes
    model = None if args.no_model else json.dumps([entry for entry in deciding.items() if entry[1] is not None])
    flags = {name: getattr(args, name) for name in _PLACE_FLAGS}
    with (
        listen(args.host, args.port) as listener,
        open_review(args.folder, corrections=args.personal_store, model=model, **flags) as review,
        serve(review, listener) as url,
        suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(url, flush=True)
        LOGGER.info("Open that address in a browser. Each edit is saved at once, and Ctrl+C stops the review.")
        rater = Rater(review, lambda: options.load(args).captioner.configured(**changes))
        while True:  # The model has the main thread, where Ctrl+C can stop it.
            if not rater.step():
                time.sleep(0.2)
