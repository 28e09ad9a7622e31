"""Caption photos and folders of them."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, tee
from pathlib import Path
from typing import TextIO

from ..errors import TTLLCapError
from ..files import staged
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", help="Photos, or folders to search with their subfolders.")
    parser.add_argument("--model", required=True, help="A checkpoint's folder or Hub id.")
    parser.add_argument(
        "--format",
        choices=("text", "jsonl"),
        help="text: the name, a tab and the caption. The default is jsonl for an --output of that suffix, else text.",
    )
    options.add_output(parser, "A file to write in place of stdout.")
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm.auto import tqdm

    from ..data.images import find_images

    options.check_outputs(args, args.output)
    total = sum(1 for _ in find_images(args.paths))
    as_json = args.format == "jsonl" or (not args.format and Path(args.output or "").suffix.lower() == ".jsonl")
    written = 0
    with ExitStack() as stack:
        output = sys.stdout
        if args.output:
            output = stack.enter_context(_keeping_partial(args.output))
        for name, caption in _captions(args, total):
            # A name that is not valid Unicode is written with its bytes escaped.
            name = name.encode(errors="backslashreplace").decode()
            if as_json:
                line = json.dumps({"file_name": name, "caption": caption}, ensure_ascii=False)
            else:
                line = f"{name}\t{' '.join(caption.split())}"
            tqdm.write(line, output)
            written += 1
        if not written:
            raise TTLLCapError("No image could be read.")
    if written < total:
        print(f"ttllcap: Skipped {total - written:,} of {total:,} images.", file=sys.stderr)
    return int(written < total)


@contextmanager
def _keeping_partial(destination: Path) -> Iterator[TextIO]:
    """A file that becomes `destination` once it is whole. If the run is stopped, its lines are kept beside that."""
    with staged(destination) as draft:
        try:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield file
        except BaseException:
            if draft.exists() and draft.stat().st_size:
                names = (Path(f"{destination.resolve()}.partial{number or ''}") for number in count())
                kept = draft.rename(next(name for name in names if not name.exists()))
                print(f"ttllcap: The captions so far are in {kept}.", file=sys.stderr)
            raise


def _captions(args: argparse.Namespace, total: int) -> Iterator[tuple[str, str]]:
    import numpy as np
    from tqdm.auto import tqdm

    from ..captioning import batched, caption_batch, default_batch_size
    from ..data.images import find_images
    from ..encoders.image_stream import stream_vectors

    changes = options.caption_options(args)
    captioner = options.load(args)
    for_paths, for_names = tee(find_images(args.paths))
    vectors = stream_vectors(
        captioner.processor._loaded_encoder(),
        (path for path, _ in for_paths),
        on_error=lambda error: tqdm.write(f"ttllcap: {error}", sys.stderr),
    )
    named = zip(for_names, tqdm(vectors, "Captioning", total, unit="image"), strict=True)
    readable = ((name, vector) for (_, name), vector in named if vector is not None)
    for batch in batched(readable, args.batch_size or default_batch_size(captioner.model)):
        names, batch_vectors = zip(*batch, strict=True)
        results = caption_batch(captioner.model, captioner.processor, np.stack(batch_vectors), **changes)
        yield from zip(names, (result.text for result in results), strict=True)
