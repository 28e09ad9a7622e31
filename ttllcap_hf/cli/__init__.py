"""The `ttllcap` command. Its modules import torch only once they run, so that help and mistakes come at once."""

import argparse
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

from ..support import VERSION
from ..support.errors import LOGGER, TTLLCapError, first_line
from ..support.files import writing
from ..support.processes import separate_runtimes
from . import analyze, caption, demo, evaluate, index, publish, review, serve, train

_COMMANDS = {
    "index": index,
    "train": train,
    "caption": caption,
    "review": review,
    "evaluate": evaluate,
    "analyze": analyze,
    "publish": publish,
    "demo": demo,
    "serve": serve,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="ttllcap", description="An image captioner that learns from text alone.")
    parser.add_argument("--version", action="version", version=f"ttllcap-hf {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        )
    args = parser.parse_args(argv)
    with _reporting():
        try:
            if sys.platform == "darwin":
                separate_runtimes()
            with writing(getattr(args, "output", None)):
                return _COMMANDS[args.command].run(args) or 0
        except TTLLCapError as error:
            message = str(error)
        except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else f"{first_line(error)}."
        except KeyboardInterrupt:
            return 130
    print(f"ttllcap: {message}", file=sys.stderr)
    return 1


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        """Above any progress bar, and with the bytes of a name that is not valid Unicode escaped."""
        line = f"ttllcap: {record.getMessage()}".encode(errors="backslashreplace").decode()
        try:
            tqdm.write(line, sys.stderr)
        except RuntimeError:  # A bar came or went meanwhile: the Hub's uploads make theirs under another lock.
            print(line, file=sys.stderr)


@contextmanager
def _reporting() -> Iterator[None]:
    """A command says what it does, unless TRANSFORMERS_VERBOSITY asks for less."""
    verbosity = logging.getLevelNamesMapping().get(os.environ.get("TRANSFORMERS_VERBOSITY", "").upper(), logging.INFO)
    handler, level, propagates = _Messages(), LOGGER.level, LOGGER.propagate
    LOGGER.addHandler(handler)
    LOGGER.setLevel(verbosity)
    LOGGER.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagates


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    LOGGER.warning(f"warning: {message}")
