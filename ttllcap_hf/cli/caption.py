"""Caption photos and folders of them."""

import argparse
import warnings
from collections.abc import Iterator

from ..support.processes import join_processes
from . import options

# A stopped run continues only with the same.
_MODEL_FLAGS = (
    "model",
    "encoder",
    "datastore",
    "add_captions",
    "caption_column",
    "encoding",
    "int8",
    "no_int8",
    "fast",
    "corrections",
)
_OUTPUT_FLAGS = ("details", "lightroom", "overwrite")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", help="Photos, or folders to search with their subfolders.")
    parser.add_argument(
        "--format",
        help="Beside each photo: txt (a.txt) or xmp (for photo managers). To stdout or --output: text, csv, tsv, "
        "jsonl, coco or html (a gallery). In the folder: metadata (for datasets). By default, --output's suffix says.",
    )
    options.add_output(parser, "A file to write in place of stdout. Repeat a command to continue it or add new photos.")
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="PATTERN",
        help="Pass over files and folders, such as private or '*_edit.jpg' or '2024/drafts'. It can be repeated.",
    )
    parser.add_argument("--model", help="A checkpoint's folder or Hub id; by default the starter model.")
    group = parser.add_argument_group("more about the output")
    group.add_argument("--lightroom", action="store_true", help="With --format xmp, write a.xmp for a.jpg or a.nef.")
    group.add_argument(
        "--details", action="store_true", help="Write jsonl with confidence, tags, alternatives and retrieved captions."
    )
    group.add_argument(
        "--corrections", metavar="PATH", help="A reviewed folder: similar photos get your corrections' wording."
    )
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..library.run import Batch, Run, choose_output

    changes = options.caption_options(args)
    processes = join_processes(args.device)
    args.device = processes.device
    if not processes.is_main:
        warnings.simplefilter("ignore")
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Of odd metadata, without the photo's name.

    flags = {name: getattr(args, name) for name in (*_MODEL_FLAGS, *_OUTPUT_FLAGS)} | changes
    output = choose_output(args.format, args.paths, args.output, flags)

    def caption(paths: list[str]) -> Iterator[Batch]:
        captioner = options.load(args, corrections=args.corrections).captioner
        captioner = captioner.configured(**changes)
        captioner = captioner.configured(num_return_sequences=captioner.beams if args.details else None)
        return captioner.caption_photos(paths, args.batch_size, processes, details=output.needs_details)

    return Run(args.paths, output, processes, args.exclude).complete(caption)
