"""Sweep a model's settings, draw the paper's figures, or find the noise for an encoder."""

import argparse
from typing import TYPE_CHECKING, Any

from ..settings import Settings
from ..support.errors import TTLLCapError
from ..support.files import write_text
from . import options

if TYPE_CHECKING:
    import numpy as np

    from ..corpora.examples import Example
    from ..encoders.base import Encoder
    from ..evaluation.noise_study import Pairs

_NOISE_IMAGES = 1000  # Enough to know a mean cosine to its third digit, or nearly.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_data(parser)
    parser.add_argument("--model", help="A checkpoint. Without one, --datastore gives the table of noise alone.")
    parser.add_argument(
        "--sweep",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE,...",
        help="Settings to change one at a time, as in: k=2,6,8 mmr_lambda=-0.5 order=random.",
    )
    parser.add_argument("--limit", type=options.positive, help="Use only the first so many images.")
    options.add_output(parser, "An HTML file for the tables and Figures 2 to 5; needs the report extra.")
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..corpora.examples import read_examples

    if not args.model and (args.sweep or not args.datastore):
        raise TTLLCapError("Give --model to sweep its settings, or --datastore alone for the table of noise.")
    base = options.caption_options(args)
    changes = [change for text in args.sweep for change in options.parse_values(text)]
    options.check_outputs(args, args.output)
    examples = read_examples(args.data, split=args.split, images=args.images, encoding=args.encoding)[: args.limit]

    from ..encoders.image_stream import encode_photos
    from ..evaluation.noise_study import NoiseStudy
    from ..evaluation.scores import score_captions
    from ..evaluation.tables import Trial, sweep_table

    if args.output:
        from ..evaluation.analysis import Report, Run

    if args.model:
        captioner = options.load(args).captioner
        encoder, store = captioner.encoder(), captioner.store
        k = base.get("k", captioner.settings.k)
    else:
        encoder, store = _load_retrieval(args)
        examples, k = examples[:_NOISE_IMAGES], args.k
    vectors = encode_photos(encoder, [example.path for example in examples], "Encoding")

    tables, trials = [], []
    for change in [{}, *changes] if args.model else []:
        name = " ".join(f"{key}={value}" for key, value in (change or base).items()) or "as saved"
        results = captioner.configured(**base | change).caption_vectors(vectors, args.batch_size, name)
        texts = ["" if result.is_unsure else result.text for result in results]
        references = [example.references for example in examples]
        trials.append(Trial(name, score_captions(texts, references, tokenizer=args.tokenizer)))
        if not change:
            base_results = results
    if trials:
        tables.append(sweep_table(trials))
    pairs = _encode_pairs(encoder, examples[:_NOISE_IMAGES], vectors[:_NOISE_IMAGES])
    study = None if store is None else NoiseStudy(store, pairs, k or Settings.k)
    if study is not None:
        tables.append(study.table())
    print("\n".join(table.markdown() for table in tables), end="", flush=True)

    if args.output:
        report = Report(f"{args.model or args.datastore} on {len(examples):,} images of {args.data}", tables)
        report.add_modality_gap(pairs, study)
        if args.model:
            report.add_run(Run(captioner, base, examples, vectors, base_results, trials[0].scores.image_cider))
        write_text(args.output, report.html())


def _load_retrieval(args: argparse.Namespace) -> tuple["Encoder", Any]:
    from ..datastore.store import Datastore
    from ..encoders.factory import load_encoder
    from ..support.devices import choose_device

    options.quiet_libraries()
    device = choose_device(args.device)
    store = Datastore(args.datastore).to(device)
    encoder = load_encoder(args.encoder or store.info["encoder"], device)
    store.check_encoder(encoder)
    return encoder, store


def _encode_pairs(encoder: "Encoder", examples: list["Example"], vectors: "np.ndarray") -> "Pairs":
    import numpy as np

    from ..evaluation.noise_study import Pairs

    texts = [example.references for example in examples]
    encoded = encoder.encode_texts([text for group in texts for text in group], progress="Encoding references")
    return Pairs(vectors, np.split(encoded, np.cumsum(list(map(len, texts)))[:-1]), texts)
