"""Putting a new model and its processor together from pretrained parts."""

from dataclasses import replace
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from ..captioner import Captioner
from ..configuration_ttllcap import TTLLCapConfig
from ..decoder.attention import window
from ..encoders.base import Encoder, unit
from ..encoders.factory import LazyEncoder
from ..encoders.image_stream import encode_photos
from ..hub.trained_weights import record_decoder
from ..modeling_ttllcap import TTLLCapModel
from ..photos.search import find_images
from ..settings import Settings
from ..stages.prompt import Vocabulary
from ..stages.retrieve import Retriever
from ..support.errors import TTLLCapError
from ..support.pretrained import loading, pinned
from .arguments import TTLLCapTrainingArguments

_SENTENCE_ENDS = (".", " .", "\n", "\n\n", ".\n", ".\n\n", "。", "।")


def load_decoder(args: TTLLCapTrainingArguments) -> tuple[Any, Any]:
    """The language model and its tokenizer."""
    with loading("decoder", args.decoder):
        source, options = pinned(args.decoder)
        config = AutoConfig.from_pretrained(source, trust_remote_code=False, **options)
        if getattr(config, "activation_function", None) == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"  # The same function in one kernel.
        for name, value in list(vars(config).items()):
            if name.endswith(("pdrop", "dropout")) and isinstance(value, float) and not args.decoder_dropout:
                setattr(config, name, 0.0)
        # Trained weights alone load on safetensors only, which must show now and not after training.
        decoder = AutoModelForCausalLM.from_pretrained(
            source, config=config, dtype=torch.float32, use_safetensors=args.save_trained_only or None, **options
        )
        tokenizer = AutoTokenizer.from_pretrained(source, padding_side="left", trust_remote_code=False, **options)
    record_decoder(decoder.config, source, options)
    if tokenizer.eos_token is None:
        raise TTLLCapError(f"The decoder {args.decoder} has no end token, so it could not end a caption.")
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    if window(config) <= args.max_new_tokens:
        raise TTLLCapError(f"max_new_tokens must leave room for a prompt in the decoder's {window(config)} positions.")
    return decoder, tokenizer


def build_model(
    args: TTLLCapTrainingArguments, settings: Settings, decoder: Any, tokenizer: Any, encoder_dim: int
) -> TTLLCapModel:
    config = TTLLCapConfig(
        text_config=decoder.config,
        encoder_dim=encoder_dim,
        cross_attention=args.cross_attention,
        cross_attention_reduction=args.cross_attention_reduction,
        vote_gates=args.trains and settings.voted_words > 0,
        lora_rank=args.lora_rank,
        lora_alpha=args.lora_alpha,
    )
    model = TTLLCapModel(config, decoder)
    end_ids = {tokenizer.eos_token_id}
    if not args.trains:  # An untrained decoder would write on past the caption.
        own = decoder.generation_config.eos_token_id or []  # Such as a chat model's end of turn.
        end_ids |= sentence_end_ids(tokenizer) | set([own] if isinstance(own, int) else own)
    model.generation_config = GenerationConfig(
        num_beams=args.num_beams,
        max_new_tokens=args.max_new_tokens,
        min_new_tokens=1,
        eos_token_id=sorted(end_ids),
        pad_token_id=tokenizer.pad_token_id,
    )
    return model


def sentence_end_ids(tokenizer: Any) -> set[int]:
    """As they are written after a word: SentencePiece has other tokens for them at the start of a text."""
    word, *ended = tokenizer(["dog" + end for end in ("", *_SENTENCE_ENDS)], add_special_tokens=False)["input_ids"]
    return {ids[-1] for ids in ended if ids[:-1] == word} - {tokenizer.unk_token_id}


def build_retriever(args: TTLLCapTrainingArguments, tokenizer: Any, encoder: Encoder) -> Retriever:
    """Without its store, which takes far longer."""
    sources = {"place": args.places, "object": args.objects} if args.socratic else {}
    vocabularies = {kind: Vocabulary.build(source, encoder, args.class_template) for kind, source in sources.items()}
    image_mean = None
    if args.calibration_images:
        paths = [path for path, _ in find_images([args.calibration_images])]
        image_mean = unit(encode_photos(encoder, paths, "Calibrating")).mean(0)
    return Retriever(tokenizer, vocabularies=vocabularies, image_mean=image_mean)


def build_captioner(
    args: TTLLCapTrainingArguments, settings: Settings, model: TTLLCapModel, encoder: Encoder, retriever: Retriever
) -> Captioner:
    if retriever.store is not None:
        retriever.store.check_encoder(encoder)
    if args.cross_attention or args.calibration_images:
        retriever = replace(retriever, text_mean=retriever.store_mean())
    is_tied = args.cross_attention or args.socratic or args.calibration_images
    lazy_encoder = LazyEncoder(
        encoder.name,
        encoder.fingerprint if is_tied else None,
        text_preparation=encoder.text_preparation,
        loaded=encoder,
    )
    room = window(model.config) - args.max_new_tokens
    return Captioner(lazy_encoder, retriever, settings, room, model).to(args.device)
