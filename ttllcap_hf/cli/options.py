"""Flags that several commands share."""

import argparse
from collections.abc import Collection
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..settings import EVERYDAY_NAMES, SETTING_NAMES, Settings
from ..support.errors import TTLLCapError, refuse_unknown

if TYPE_CHECKING:
    from ..pipeline_ttllcap import TTLLCapPipeline

_GENERATION_NAMES = ("num_beams", "max_new_tokens")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, not {text!r}")
    return int(text)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"must be a whole number from 0 to 65535, not {text!r}")
    return int(text)


def add_address(parser: argparse.ArgumentParser, port: int) -> None:
    parser.add_argument(
        "--host", default="127.0.0.1", help="The address to listen on. The default admits only this computer."
    )
    parser.add_argument("--port", type=_port, default=port, help=f"By default {port}; 0 for any that is free.")


def add_output(parser: argparse.ArgumentParser, help: str, required: bool = False) -> None:
    parser.add_argument("--output", type=Path, required=required, help=help)
    parser.add_argument("--overwrite", action="store_true", help="Replace an output that exists.")


def add_reading(parser: Any, column_of: str) -> None:
    parser.add_argument(
        "--caption_column",
        help=f"The column of {column_of}: its name if that is unusual, or with no header its number.",
    )
    parser.add_argument(
        "--encoding", help="That of the text files it reads, such as cp1252 or utf-16; by default UTF-8."
    )


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", required=True, help="A folder of photos with metadata or sidecars, or an annotation file."
    )
    parser.add_argument("--images", help="The folder of photos that the annotation file names.")
    parser.add_argument("--split", default="test", help="The split to read, in a file that has several.")
    parser.add_argument("--tokenizer", choices=("ptb", "characters"), default="ptb", help="The metrics' tokenizer.")


def add_int8(parser: Any, verb: str) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--int8", action="store_true", help=f"{verb} in 8 bits on the CPU, whatever the model.")
    group.add_argument("--no_int8", action="store_true", help=f"{verb} in 32 bits, even where 8 are known to pay.")


def add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what a caption looks like")
    _add_settings(group, EVERYDAY_NAMES)
    group = parser.add_argument_group("your own captions")
    group.add_argument("--add_captions", help="A file of your own captions, which lead where they fit a photo.")
    group.add_argument("--datastore", help="Replaces the checkpoint's: a folder, a Hub id or a file of captions.")
    add_reading(group, "captions in --datastore and --add_captions")
    group = parser.add_argument_group("running the model")
    group.add_argument("--fast", action="store_true", help="For large libraries: quicker, and a little less exact.")
    group.add_argument("--device", help="Such as cpu or cuda:1; by default a GPU if there is one.")
    add_int8(group, "Caption")
    group.add_argument("--batch_size", type=positive, help="Images decoded together.")
    group.add_argument("--encoder", help="Replaces the checkpoint's encoder.")
    group = parser.add_argument_group("for research: retrieval, search and choice")
    group.add_argument("--num_beams", type=positive, help="Beams, which are also the candidates to choose among.")
    group.add_argument("--max_new_tokens", type=positive, help="The longest caption, in the decoder's tokens.")
    _add_settings(group, [name for name in SETTING_NAMES if name not in EVERYDAY_NAMES])


def _add_settings(group: Any, names: Collection[str]) -> None:
    for entry in (entry for entry in fields(Settings) if entry.name in names):
        kind = type(entry.default)
        reading: dict[str, Any] = {"action": "store_true", "default": None} if kind is bool else {"type": kind}
        group.add_argument(f"--{entry.name}", **reading, help=entry.metadata["help"])


def caption_options(args: argparse.Namespace) -> dict[str, Any]:
    """The settings that the flags change, checked."""
    Settings().updated(**{name: getattr(args, name) for name in SETTING_NAMES})
    return {name: value for name in (*SETTING_NAMES, *_GENERATION_NAMES) if (value := getattr(args, name)) is not None}


def parse_values(text: str) -> list[dict[str, Any]]:
    """`k=2,6` as `[{"k": 2}, {"k": 6}]`, checked."""
    name, equals, values = text.partition("=")
    if not equals:
        raise TTLLCapError(f"'{text}' must be a setting and its values, as in k=2,6,8.")
    refuse_unknown([name], (*SETTING_NAMES, *_GENERATION_NAMES))
    kind = positive if name in _GENERATION_NAMES else type(getattr(Settings, name))
    try:
        changes = [{name: kind(value)} for value in values.split(",")]
    except (ValueError, argparse.ArgumentTypeError) as error:
        raise TTLLCapError(f"'{text}' holds a value that the setting '{name}' cannot take.") from error
    for change in changes if name in SETTING_NAMES else []:
        Settings().updated(**change)
    return changes


def quiet_libraries() -> None:
    """Their bars for loading and saving weights would bury ours. Downloads keep theirs, as they can take minutes."""
    from huggingface_hub.utils import are_progress_bars_disabled, enable_progress_bars
    from transformers.utils import logging

    shows_downloads = not are_progress_bars_disabled()
    logging.disable_progress_bar()
    if shows_downloads:
        enable_progress_bars()


def load(args: argparse.Namespace, **extras: Any) -> "TTLLCapPipeline":
    from ..pipeline_ttllcap import load_captioner

    quiet_libraries()
    flags = {name: getattr(args, name) for name in ("encoder", "device", "fast")}
    int8 = args.int8 or (False if args.no_int8 else None)
    return load_captioner(args.model, int8=int8, **flags, **caption_sources(args), **extras)


def caption_sources(args: argparse.Namespace) -> dict[str, Any]:
    """--datastore and --add_captions. Those that name captions are read as --caption_column and --encoding say."""
    from ..corpora.captions import ReadCaptions, read_captions
    from ..datastore.store import is_store

    sources = {"datastore": args.datastore, "add_captions": args.add_captions}
    files = {name: file for name, file in sources.items() if file and (name == "add_captions" or not is_store(file))}
    if args.caption_column is not None and not files:
        raise TTLLCapError("--caption_column is for a file given as --datastore or --add_captions; leave it out.")
    reading = {"column": args.caption_column, "encoding": args.encoding}
    return sources | {name: ReadCaptions(list(read_captions([file], **reading))) for name, file in files.items()}


def check_outputs(args: argparse.Namespace, *paths: Path | None) -> None:
    from ..support.files import refuse_existing

    named = [path for path in paths if path is not None]
    if len({path.resolve() for path in named}) < len(named):
        raise TTLLCapError(f"{named[0]} is named for two outputs; give each its own file.")
    for path in named:
        refuse_existing(path, args.overwrite)
