"""Train a captioner on captions alone."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from ..support.errors import LOGGER
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s CONFIGURATION [--key value]..."
    parser.add_argument("configuration", type=Path, help="A YAML file, or a built-in one: best, ttllcap or paper/ROW.")
    parser.add_argument(
        "settings",
        nargs=argparse.REMAINDER,
        help="Flags that replace the file's values: --train_data, --output_dir, --validation_data, --encoder, "
        "--decoder, --datastore, the others in docs/settings.md, and all of transformers' TrainingArguments.",
    )


def run(args: argparse.Namespace) -> None:
    from ..training.arguments import parse_configuration
    from ..training.run import run as run_training

    options.quiet_libraries()
    arguments, settings = parse_configuration(args.configuration, args.settings)
    with redirect_stdout(sys.stderr):  # The Trainer prints its progress.
        run_training(arguments, settings)
    if arguments.should_save:
        LOGGER.info(f"Saved the checkpoint in {arguments.output_dir}.")
