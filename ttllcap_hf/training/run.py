"""One training run, from settings to a saved checkpoint."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import set_seed

from ..captioner import Captioner
from ..corpora.captions import CaptionRow, as_sources, is_name, read_captions
from ..corpora.examples import read_examples
from ..datastore.store import Datastore
from ..encoders.factory import load_encoder
from ..encoders.image_stream import encode_photos
from ..pipeline_ttllcap import TTLLCapPipeline
from ..processing_ttllcap import TTLLCapProcessor
from ..settings import Settings
from ..stages.prompt import PromptWriter, tokenize_text
from ..support.devices import can_compile, steady_attention
from ..support.errors import LOGGER, TTLLCapError, require
from ..support.pretrained import DEFAULT_ENCODER
from ..support.processes import join_processes
from . import assembly, outputs
from .arguments import TTLLCapTrainingArguments, check_integrations, parse_configuration
from .collator import Collator
from .corpus import Queries, TrainingRows, caption_vectors, group_captions, in_even_style, oracle_vectors
from .outputs import check_recipe, training_record, validation_scores
from .trainer import TTLLCapTrainer, Validation, from_held_out, hold_out, open_repository, publish_run


def train(
    configuration: str | Path, *, train_data: Any = None, callbacks: Sequence[Any] = (), **settings: Any
) -> TTLLCapPipeline:
    """Trains as `ttllcap train` does, saves to `output_dir`, and returns the pipeline.

    `configuration` is a YAML file or a built-in one, such as `best`, and `settings` replace its values. `train_data`
    is a list of captions, a Dataset or a file, and `callbacks` are the Trainer's.
    """
    sources = [] if train_data is None else as_sources(train_data)
    if sources and all(map(is_name, sources)):
        settings["train_data"], sources = sources, []
    if isinstance(store := settings.get("datastore"), Datastore):
        settings["datastore"] = store.hub_id or store.directory
    captioner = run(*parse_configuration(Path(configuration), (), settings, bool(sources)), sources, callbacks)
    model, processor = captioner.model.eval(), TTLLCapProcessor.from_captioner(captioner)
    return TTLLCapPipeline(model, processor=processor, task="image-to-text", device=model.device)


def run(
    args: TTLLCapTrainingArguments, settings: Settings, sources: Sequence[Any] = (), callbacks: Sequence[Any] = ()
) -> Captioner:
    """Trains, or only assembles a variant with nothing to train. `sources` replace `args.train_data`."""
    if args.trains:
        check_integrations(args)
    with outputs.occupied(Path(args.output_dir), join_processes(None)):
        return _run(args, settings, sources, callbacks)


def _run(
    args: TTLLCapTrainingArguments, settings: Settings, sources: Sequence[Any], callbacks: Sequence[Any]
) -> Captioner:
    output_dir = Path(args.output_dir)
    # All that can fail quickly comes before the first long step.
    resume_from = outputs.resume_point(args)
    datastore = Datastore(args.datastore) if args.datastore else None
    if datastore is not None:
        outputs.check_room_for(datastore.directory, output_dir)
        args.encoder = args.encoder or datastore.encoder_name
    args.encoder = args.encoder or DEFAULT_ENCODER
    if resume_from:
        check_recipe(resume_from, args, settings)
    captions = _read_training_captions(args, sources or args.train_data) if args.trains or not args.datastore else []
    examples = []
    if args.validation_data and args.trains:
        examples = read_examples(args.validation_data, split="val", images=args.images, encoding=args.encoding)
        examples = examples[: args.validation_size]
    processes = join_processes(None)
    if args.push_to_hub:
        processes.from_main(lambda: open_repository(args))
    encoder = load_encoder(args.encoder, args.device).preparing(outputs.text_preparation(args, datastore, resume_from))
    decoder, tokenizer = assembly.load_decoder(args)
    set_seed(args.seed)
    model = assembly.build_model(args, settings, decoder, tokenizer, len(encoder.fingerprint))
    model.config.training_record = record = training_record(args, len(captions))
    retriever = assembly.build_retriever(args, tokenizer, encoder)

    retrieves = settings.needs_datastore or args.training_settings(settings).needs_datastore
    if datastore is None and (retrieves or args.calibration_images):
        datastore = Datastore(outputs.own_datastore(output_dir, captions, encoder, processes))
    captioner = assembly.build_captioner(args, settings, model, encoder, replace(retriever, store=datastore))

    trainer = None
    if args.trains:
        collator = build_collator(args, captions, captioner)
        groups, held = hold_out(group_captions(captions), 0 if examples else args.holdout, args.validation_size)
        validation = from_held_out(held, collator) if held else None
        if examples:
            vectors = encode_photos(encoder, [example.path for example in examples], "Encoding validation images")
            validation = Validation(vectors, [example.references for example in examples])
        if validation is None and args.holdout:
            LOGGER.info("There are too few captions to hold some out, so the run is not validated.")
            args.skip_validation()
        rows = TrainingRows(groups, args.captions_per_prompt, args.seed)
        if args.torch_compile and not can_compile(args.device, args.torch_compile_backend):
            args.torch_compile, args.torch_compile_backend, args.torch_compile_mode = False, None, None
        trainer = TTLLCapTrainer(
            args=args,
            captioner=captioner,
            train_dataset=rows,
            eval_dataset=validation,
            data_collator=collator,
            callbacks=callbacks,
        )
        with steady_attention(args.device):
            trainer.train(resume_from_checkpoint=resume_from and str(resume_from))
        model.config.training_record = record | {"scores": validation_scores(args, trainer.state)}
    if args.should_save:
        outputs.save_checkpoint(captioner, output_dir, args.save_trained_only)
        if not args.keeps_checkpoints:
            outputs.remove_checkpoints(output_dir)
    if args.push_to_hub and processes.is_main:
        try:
            url = trainer.push_to_hub() if trainer else publish_run(args, captioner)
        except TTLLCapError as error:
            raise TTLLCapError(
                f"{error} The checkpoint is saved, so `ttllcap publish {output_dir}` can do it."
            ) from error
        LOGGER.info(f"Published {url}")
    return captioner


def _read_training_captions(args: TTLLCapTrainingArguments, sources: Sequence[Any]) -> list[CaptionRow]:
    if not sources:
        raise TTLLCapError("The setting 'train_data' is missing; pass --train_data.")
    captions = list(read_captions(sources, column=args.caption_column, encoding=args.encoding))
    if args.query == "siblings" and len(group_captions(captions)) == len(captions):
        warnings.warn(
            "No two captions share an image_id, so each is its own query and has its own prompt.", stacklevel=2
        )
    return captions


def build_collator(args: TTLLCapTrainingArguments, captions: Sequence[CaptionRow], captioner: Captioner) -> Collator:
    encoder, store = captioner.encoder(), captioner.store
    if args.query == "oracle":
        vectors = oracle_vectors(args, captions, encoder)
    else:
        cache = Path(args.output_dir, outputs.CACHE_FOLDER)
        vectors = caption_vectors(captions, encoder, store, cache, join_processes(None))
    queries = Queries(
        vectors, args.query == "siblings", args.paper_noise, args.retrieval_noise, args.cross_attention_noise
    )
    writer = PromptWriter(captioner.tokenizer, args.training_settings(captioner.settings), captioner.max_prompt_tokens)
    _report_long_captions(captions, captioner.tokenizer, args.max_new_tokens)
    require(store is not None or not args.central_targets, "central_targets", args.central_targets, "0 without a store")
    if args.even_style:
        texts = in_even_style([caption.text for caption in captions])
        captions = [caption._replace(text=text) for caption, text in zip(captions, texts, strict=True)]
    return Collator(
        captions, queries, writer, captioner.retriever, args.max_new_tokens, args.exclude_group, args.central_targets
    )


def _report_long_captions(captions: Sequence[CaptionRow], tokenizer: Any, limit: int) -> None:
    suspects = [
        caption.text for caption in captions if len(caption.text.encode()) >= limit
    ]  # A token is a byte or more.
    batches = (tokenize_text(tokenizer, suspects[start : start + 4096]) for start in range(0, len(suspects), 4096))
    if count := sum(len(ids) >= limit for batch in batches for ids in batch):
        warnings.warn(f"{count} of the captions pass max_new_tokens ({limit}) and are cut for training.", stacklevel=2)
