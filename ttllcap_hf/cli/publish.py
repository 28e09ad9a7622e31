"""Upload a checkpoint or a datastore to the Hub, with its card."""

import argparse
from pathlib import Path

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
    from ..hub.publishing import publish_folder

    options.quiet_libraries()
    for_checkpoint = {name: value for name in _FOR_CHECKPOINTS if (value := getattr(args, name))}
    hub_options = {"private": not args.public, "revision": args.revision, "license": args.license}
    print(publish_folder(args.folder, args.repo, args.encoder, for_checkpoint, hub_options))
