"""Check and correct a folder's captions on a local web page."""

import argparse
from pathlib import Path

from ..support.errors import TTLLCapError
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="A folder of photos that `ttllcap caption` has captioned.")
    options.add_address(parser, 7861)


def run(args: argparse.Namespace) -> None:
    raise TTLLCapError("The review page is not built yet.")
