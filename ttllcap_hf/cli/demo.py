"""Try the model on a local web page."""

import argparse
import signal
import time

from ..support.errors import LOGGER
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="A checkpoint's folder or Hub id; by default the starter model.")
    options.add_address(parser, 7860)
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..web.hosting import free_port

    changes = options.caption_options(args)
    port = free_port(args.host, args.port)  # Before the wait for torch and the model.

    from ..web.demo.page import serve

    with serve(options.load(args), args.host, port, changes) as url:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `kill` also removes the temporary files.
        print(url, flush=True)
        LOGGER.info("Open that address in a browser. Ctrl+C stops the demo.")
        while True:
            time.sleep(3600)
