"""Captioning a benchmark's photos with a model of ours or of others, and noting how it was done."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from tqdm.auto import tqdm
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

from ..captioner import Captioner
from ..configuration_ttllcap import TTLLCapConfig
from ..photos.images import load_image
from ..starter import STARTER
from ..support.devices import choose_device, half_precision
from ..support.errors import TTLLCapError, first_line
from ..support.pretrained import loading, pinned, split_revision
from ..support.processes import ALONE, Processes, batched
from .report import SystemOutput

CHAT_PROMPT = "Write a short, one-sentence caption for this image."


class ForeignCaptioner:
    """Any model of the `image-text-to-text` pipeline, which itself needs a prompt and pads a batch's images."""

    def __init__(
        self,
        name: str | Path,
        *,
        prompt: str | None = None,
        device: str | None = None,
        batch_size: int | None = None,
        num_beams: int = 1,
        max_new_tokens: int = 64,
        image_splitting: bool = False,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.name, self.device = name, choose_device(device)
        with loading("model", name):
            self.model, self.processor = _load_parts(name, dtype or half_precision(self.device) or torch.float32)
        self.model.to(self.device)
        self.is_chat = bool(getattr(self.processor, "chat_template", None))
        self.prompt = CHAT_PROMPT if prompt is None and self.is_chat else prompt
        self.batch_size = batch_size or (8 if self.device.type == "cpu" else 32)
        self.generation = {"num_beams": num_beams, "max_new_tokens": max_new_tokens, "do_sample": False}
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = image_splitting
        elif image_splitting:
            raise TTLLCapError(f"{name} has no setting for splitting images; leave out --image_splitting.")

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            **self.generation,
            "image_splitting": getattr(self.processor.image_processor, "do_image_splitting", None),
            "dtype": str(self.model.dtype).removeprefix("torch."),
            "device": self.device.type,
            "batch_size": self.batch_size,
        }

    def __call__(self, photos: Sequence[Any]) -> list[str]:
        """A caption for each path or PIL image."""
        return [caption for batch in self.caption_photos(photos) for caption in batch]

    def caption_photos(self, photos: Sequence[Any], processes: Processes = ALONE) -> Iterator[list[str]]:
        """Batch by batch. Any number of processes gives the same."""
        return processes.share(list(batched(photos, self.batch_size)), lambda own: map(self._caption_batch, own))

    @torch.inference_mode()
    def _caption_batch(self, photos: list[Any]) -> list[str]:
        images = [load_image(photo) for photo in photos]
        try:
            inputs = self._inputs(images).to(device=self.device, dtype=self.model.dtype)
            sequences = self.model.generate(**inputs, **self.generation)
        except Exception as error:  # Each architecture has its own demands of a prompt, and its own errors.
            raise TTLLCapError(
                f"{self.name} could not caption the photos ({first_line(error)}); "
                "check --prompt against its card, or lower --batch_size."
            ) from error
        return [" ".join(text.split()) for text in self._answers(sequences, inputs.get("input_ids"))]

    def _inputs(self, images: list[Image.Image]) -> Any:
        if self.is_chat:
            question = {"type": "text", "text": self.prompt}
            chats = [[{"role": "user", "content": [{"type": "image", "image": image}, question]}] for image in images]
            return self.processor.apply_chat_template(
                chats,
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs={"padding": True},
            )
        if not self.prompt:
            return self.processor(images=images, return_tensors="pt")
        return self.processor(images=images, text=[self.prompt] * len(images), padding=True, return_tensors="pt")

    def _answers(self, sequences: torch.Tensor, prompts: torch.Tensor | None) -> list[str]:
        """The text without the prompt, which most models repeat."""

        def decode(ids: torch.Tensor) -> list[str]:
            return self.processor.post_process_image_text_to_text(ids, skip_special_tokens=True)

        if prompts is None:
            return decode(sequences)
        width = prompts.shape[1]
        if torch.equal(sequences[:, :width], prompts):
            return decode(sequences[:, width:])
        # BLIP repeats it with other special tokens, and an encoder-decoder not at all.
        pairs = zip(decode(sequences), decode(prompts), strict=True)
        return [text.strip().removeprefix(prompt.strip()) for text, prompt in pairs]


def _load_parts(name: str | Path, dtype: torch.dtype) -> tuple[Any, Any]:
    name, options = pinned(name)
    processor = AutoProcessor.from_pretrained(name, trust_remote_code=False, **options)
    if not (hasattr(processor, "tokenizer") and hasattr(processor, "image_processor")):
        raise TTLLCapError(f"The model {name} has no processor of both images and text.")
    model, info = AutoModelForImageTextToText.from_pretrained(
        name, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True, **options
    )
    if missing := sorted(info["missing_keys"]):
        raise TTLLCapError(f"The model {name} lacks weights, such as {missing[0]}.")
    if not model.config.is_encoder_decoder:
        processor.tokenizer.padding_side = "left"
    if processor.tokenizer.pad_token is None:
        processor.tokenizer.pad_token = processor.tokenizer.eos_token
    return model.eval(), processor


class ModelKind(NamedTuple):
    is_ours: bool
    commit: str | None = None  # Of a model on the Hub.


def identify(model: str) -> ModelKind:
    """By its config's `model_type`. A path without a config counts as ours, as our loader says best what it lacks."""
    is_here, config = Path(model).exists(), Path(model, "config.json")
    if not config.is_file() and (is_here or model == STARTER):
        return ModelKind(True)
    with loading("model", model):
        repository, options = split_revision(model, {})
        config = config if is_here else Path(hf_hub_download(repository, config.name, **options))
        model_type = json.loads(config.read_bytes()).get("model_type")
        is_ours = model_type == TTLLCapConfig.model_type
        if not is_ours and model_type not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
            raise TTLLCapError(
                f"{model} has the model type {model_type!r}, so it is no checkpoint of ours, nor a captioner that "
                "transformers' image-text-to-text pipeline runs without remote code."
            )
    return ModelKind(is_ours, None if is_here else config.parent.name)


def run_ours(
    captioner: Captioner, photos: Sequence[Any], batch_size: int | None, processes: Processes, **changes: Any
) -> SystemOutput:
    captioner, captions = captioner.configured(**changes), []
    batches = captioner.caption_photos(photos, batch_size, processes)
    for outcome in _with_progress(batches, len(photos), processes):
        if isinstance(outcome, TTLLCapError):
            raise outcome
        captions.append("" if outcome.is_unsure else outcome.text)
    model, encoder, precision = captioner.model, captioner.encoder(), captioner.lazy_encoder.precision
    settings = {
        "encoder": encoder.name,
        **vars(captioner.settings),
        **{name: changes.get(name, getattr(model.generation_config, name)) for name in ("num_beams", "max_new_tokens")},
        "device": model.device.type,
        "int8": bool(precision and precision.captions_in_int8(model.device)),
        "batch_size": batch_size or captioner.batch_size(),
    }
    return SystemOutput(captions, settings, captioner.store, encoder.fingerprint)


def run_foreign(captioner: ForeignCaptioner, photos: Sequence[Any], processes: Processes) -> SystemOutput:
    batches = captioner.caption_photos(photos, processes)
    return SystemOutput(list(_with_progress(batches, len(photos), processes)), captioner.settings)


def _with_progress(batches: Iterable[list[Any]], total: int, processes: Processes) -> Iterable[Any]:
    return tqdm(chain.from_iterable(batches), "Captioning", total, disable=not processes.is_main)
