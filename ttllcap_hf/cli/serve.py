"""Caption photos over HTTP, for Hugging Face and OpenAI clients."""

import argparse
import os
import signal
from contextlib import suppress
from dataclasses import fields
from importlib.util import find_spec

from ..support.errors import LOGGER, TTLLCapError
from ..web.hosting import free_port
from ..web.server import Limits
from . import options

_TOKEN_VARIABLE = "TTLLCAP_SERVE_TOKEN"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", help="A checkpoint's folder or Hub id; by default the starter model.")
    options.add_address(parser, 8000)
    parser.add_argument("--token", help=f"A secret that requests must bear; by default ${_TOKEN_VARIABLE}, or none.")
    group = parser.add_argument_group("limits")
    for entry in fields(Limits):
        help = f"{entry.metadata['help']} By default {entry.default}."
        group.add_argument(f"--{entry.name}", type=options.positive, default=entry.default, help=help)
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    # All that can be refused is, before the wait for torch and the model.
    changes, token = options.caption_options(args), _token(args)
    port = free_port(args.host, args.port)
    if not all(map(find_spec, ("pydantic", "python_multipart", "starlette", "uvicorn"))):
        raise TTLLCapError('The server needs its extra; install it with `pip install ".[serve]"` in a clone.')

    from ..web.server.app import serve
    from ..web.server.batching import Service

    limits = Limits(**{entry.name: getattr(args, entry.name) for entry in fields(Limits)})
    service = Service(options.load(args), changes, limits)
    with serve(service, args.host, port, token, args.batch_size) as server, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(server.url, flush=True)
        LOGGER.info("Post images to that address. Ctrl+C stops the server, once it has answered those that wait.")
        server.wait()


def _token(args: argparse.Namespace) -> str | None:
    token = os.environ.get(_TOKEN_VARIABLE) if args.token is None else args.token
    # An empty one is most likely a variable that was never set, and must not open the server to all.
    if token is not None and not (token and token.isascii() and token.isprintable() and " " not in token):
        raise TTLLCapError(f"The token must be ASCII text without spaces; change --token or {_TOKEN_VARIABLE}.")
    return token
