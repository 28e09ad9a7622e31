"""Score a model, or a file of captions, against reference captions."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..settings import SETTING_NAMES
from ..support.errors import LOGGER, TTLLCapError
from ..support.files import write_text
from ..support.pretrained import public_name
from ..support.processes import Processes, join_processes
from . import options

if TYPE_CHECKING:
    from ..corpora.examples import Example
    from ..evaluation.report import SystemOutput

_FOR_OURS = ("encoder", "datastore", "add_captions", "caption_column", "int8", "fast", *SETTING_NAMES)
_FOR_OTHERS = ("prompt", "image_splitting")
_RECORDED = ("model", "predictions", "compare", "datastore", "data", "objects", "split", "tokenizer", "score_encoder")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    system = parser.add_mutually_exclusive_group(required=True)
    system.add_argument("--model", help="The folder or Hub id of a checkpoint or of another captioner, or starter.")
    system.add_argument("--predictions", help="Captions in COCO's results format, or any that `caption` writes.")
    parser.add_argument("--compare", metavar="PREDICTIONS", help="A second system's captions, for a paired test.")
    parser.add_argument("--objects", help="Object labels, for CHAIR: a COCO instances file, or JSON rows.")
    parser.add_argument("--save_predictions", type=Path, help="A file for the captions, in COCO's submission format.")
    parser.add_argument("--no_meteor", action="store_true", help="Skip METEOR, which takes a while to start.")
    parser.add_argument("--score_encoder", help="An encoder, such as CLIP, to score captions against their photos.")
    options.add_output(parser, "A file for the scores, which also go to stdout.")
    options.add_model_options(parser)
    group = parser.add_argument_group("for another captioner: any of transformers' image-text-to-text pipeline")
    group.add_argument("--prompt", help="By default a chat model is asked for a short caption, and others get none.")
    group.add_argument("--image_splitting", action="store_true", help="Let it read each photo in tiles: much slower.")


def run(args: argparse.Namespace) -> None:
    from ..corpora.examples import read_examples, read_predictions, write_predictions
    from ..evaluation.chair import read_labels
    from ..evaluation.report import Benchmark, Judge

    options.quiet_libraries()
    processes = join_processes(args.device)
    args.device = processes.device
    processes.from_main(lambda: options.check_outputs(args, args.output, args.save_predictions))
    needs_ngram_scores = not args.score_encoder and bool(args.output or not args.save_predictions)
    examples = read_examples(
        args.data,
        split=args.split,
        images=args.images,
        need_images=args.model is not None or bool(args.score_encoder),
        need_references=needs_ngram_scores or bool(args.compare or args.objects),
        encoding=args.encoding,
    )
    rival = read_predictions(args.compare, examples, args.encoding) if args.compare else None
    labels = read_labels(args.objects, examples) if args.objects else None
    benchmark = Benchmark(examples, not args.no_meteor, args.tokenizer, labels)
    if args.score_encoder:  # Before the captioning, so that a mistyped name costs no wait.
        from ..encoders.factory import load_encoder
        from ..support.devices import choose_device

        def load_judge() -> None:
            encoder = load_encoder(args.score_encoder, choose_device(args.device))
            benchmark.judge = Judge(encoder, [example.path for example in examples])

        processes.from_main(load_judge)
    output = _run_system(args, examples, processes)
    if not processes.is_main:
        return
    if args.save_predictions:
        write_predictions(args.save_predictions, examples, output.captions)
    if not args.score_encoder and not benchmark.has_references:
        LOGGER.info(f"The data lacks references, so {args.save_predictions} was written and not scored.")
        return
    report = benchmark.report(output, rival, {name: getattr(args, name) for name in _RECORDED})
    text = json.dumps(report, indent=2) + "\n"
    sys.stdout.write(text)
    if args.output:
        write_text(args.output, text)


def _run_system(args: argparse.Namespace, examples: list["Example"], processes: Processes) -> "SystemOutput":
    from ..corpora.examples import read_predictions
    from ..evaluation.report import SystemOutput

    if args.model is None:
        _refuse(args, _FOR_OTHERS, "is for a model, and --predictions runs none")
        _refuse(args, () if args.datastore else ("caption_column",), "is for a file given as --datastore")
        store = args.datastore and options.caption_sources(args)["datastore"]
        return SystemOutput(read_predictions(args.predictions, examples, args.encoding), store=store)
    from ..evaluation.systems import ForeignCaptioner, identify, run_foreign, run_ours

    changes, paths = options.caption_options(args), [example.path for example in examples]
    kind = identify(args.model)
    if kind.is_ours:
        _refuse(args, _FOR_OTHERS, f"is for other captioners, and {args.model} is a ttllcap checkpoint")
        output = run_ours(options.load(args).captioner, paths, args.batch_size, processes, **changes)
        output.settings.update({"fast": True} if args.fast else {})
        output.settings.update({"add_captions": public_name(args.add_captions)} if args.add_captions else {})
    else:
        _refuse(args, _FOR_OURS, f"is for ttllcap checkpoints, and {args.model} is another captioner")
        flags = {name: getattr(args, name) for name in (*_FOR_OTHERS, "device", "batch_size")}
        output = run_foreign(ForeignCaptioner(args.model, **flags, **changes), paths, processes)
    return replace(output, commit=kind.commit)


def _refuse(args: argparse.Namespace, flags: tuple[str, ...], reason: str) -> None:
    for flag in flags:
        if (value := getattr(args, flag)) is not None and value is not False:
            raise TTLLCapError(f"--{flag} {reason}; leave it out.")
