"""Upload a checkpoint or a datastore to the Hub, with its card."""

import argparse
import json
from pathlib import Path
from typing import Any

from ..errors import TTLLCapError, first_line
from . import options

_FOR_CHECKPOINTS = ("trained_only", "datastore_repo", "datastore", "decoder", "scores")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="A checkpoint or a datastore.")
    parser.add_argument("repo", help="The repository, as owner/name. It is made if it is new.")
    parser.add_argument("--private", action="store_true", default=None, help="Keep the repositories private.")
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
    from ..publishing.uploading import Target

    is_datastore = (args.folder / "datastore.json").is_file()
    if not is_datastore and not (args.folder / "config.json").is_file():
        raise TTLLCapError(f"{args.folder} is neither a checkpoint nor a datastore.")
    if is_datastore and (given := [name for name in _FOR_CHECKPOINTS if getattr(args, name)]):
        raise TTLLCapError(f"--{given[0]} is for a checkpoint, and {args.folder} is a datastore.")
    hub_options = {"private": args.private, "revision": args.revision, "license": args.license}
    Target(args.repo, **hub_options)  # A bad name or a missing token shows before the models load.
    options.quiet_libraries()
    if is_datastore:
        from ..retrieval.datastore import Datastore

        print(Datastore(args.folder).push_to_hub(args.repo, encoder=args.encoder, **hub_options))
    else:
        print(_publish_checkpoint(args, hub_options))


def _publish_checkpoint(args: argparse.Namespace, hub_options: dict[str, Any]) -> str:
    from ..pipeline_ttllcap import load_captioner
    from ..publishing.cards import measured
    from ..trained_weights import check_decoder

    scores = {path.stem: measured(str(path), _read_json(path)) for path in args.scores or ()}
    captioner = load_captioner(args.folder.resolve(), encoder=args.encoder, datastore=args.datastore, device="cpu")
    if args.encoder or args.datastore:
        captioner.processor._loaded_encoder()  # Refuses parts that do not belong together.
    if args.decoder:
        check_decoder(captioner.model, args.decoder)
        captioner.model.config.text_config.name_or_path = args.decoder
    trained_only = args.trained_only or _read_json(args.folder / "config.json").get("trained_only", False)
    return captioner.push_to_hub(
        args.repo, trained_only=trained_only, datastore_repo=args.datastore_repo, scores=scores, **hub_options
    )


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise TTLLCapError(f"{path} is not JSON ({first_line(error)}); give what `ttllcap evaluate` wrote.") from error
