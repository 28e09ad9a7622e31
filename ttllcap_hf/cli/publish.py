"""Upload a checkpoint or a datastore to the Hub, with its card."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..support.errors import TTLLCapError, first_line
from . import options

_FOR_CHECKPOINTS = ("trained_only", "datastore_repo", "datastore", "decoder", "scores")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="A checkpoint or a datastore.")
    parser.add_argument("repo", help="The repository, as owner/name. It is made if it is new.")
    readers = parser.add_mutually_exclusive_group()
    readers.add_argument("--public", action="store_true", help="Let anyone read it, your captions included.")
    readers.add_argument("--private", action="store_true", help="Let only you read it, which is the default.")
    parser.add_argument("--revision", help="The branch to commit to. It is made if it is new.")
    parser.add_argument("--license", help="For the card, such as apache-2.0.")
    parser.add_argument("--encoder", help="The encoder's Hub id, if it was loaded from a folder.")
    group = parser.add_argument_group("for a checkpoint")
    group.add_argument("--trained_only", action="store_true", help="Leave out the frozen decoder, and name it.")
    group.add_argument("--datastore_repo", help="Publish the datastore there, and name it at that commit.")
    group.add_argument("--datastore", help="Replaces the checkpoint's datastore. One on the Hub is named, not copied.")
    group.add_argument("--decoder", help="The decoder's Hub id, if it was trained from a folder.")
    group.add_argument(
        "--scores", nargs="+", type=Path, help="Files from `ttllcap evaluate --output`, each named after its data."
    )


def run(args: argparse.Namespace) -> None:
    from ..datastore.layout import INFO_FILE
    from ..datastore.store import Datastore
    from ..support.uploading import Target

    options.quiet_libraries()
    is_datastore = (args.folder / INFO_FILE).is_file()
    if not is_datastore and not (args.folder / "config.json").is_file():
        raise TTLLCapError(f"{args.folder} is neither a checkpoint nor a datastore.")
    if is_datastore and (flags := [name for name in _FOR_CHECKPOINTS if getattr(args, name)]):
        raise TTLLCapError(f"--{flags[0]} is for a checkpoint, and {args.folder} is a datastore.")
    target = {"repo_id": args.repo, "private": not args.public, "revision": args.revision, "license": args.license}
    Target(**target)  # A bad name or a missing token shows before the models load.
    if is_datastore:
        print(Datastore(args.folder).push_to_hub(encoder=args.encoder, **target))
    else:
        print(_publish_checkpoint(args, target))


def _publish_checkpoint(args: argparse.Namespace, target: dict[str, Any]) -> str:
    from ..hub.card import measured
    from ..hub.trained_weights import name_decoder
    from ..pipeline_ttllcap import load_captioner

    scores = {path.stem: measured(str(path), _read_json(path)) for path in args.scores or ()}
    parts = {"encoder": args.encoder, "datastore": args.datastore}
    pipeline = load_captioner(args.folder.resolve(), device="cpu", **parts)
    if any(parts.values()):
        pipeline.captioner.encoder()  # Refuses parts that do not belong together.
    if args.decoder:
        name_decoder(pipeline.model, args.decoder)
    trained_only = args.trained_only or _read_json(args.folder / "config.json").get("trained_only", False)
    return pipeline.push_to_hub(trained_only=trained_only, scores=scores, datastore_repo=args.datastore_repo, **target)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise TTLLCapError(f"{path} is not JSON ({first_line(error)}); give what `ttllcap evaluate` wrote.") from error
