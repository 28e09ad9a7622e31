"""A run's settings: `TrainingArguments` with the method's added, read from a YAML file and flags."""

import argparse
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import wraps
from pathlib import Path
from typing import Any, NoReturn

import torch
import yaml
from transformers import HfArgumentParser, IntervalStrategy, Trainer, TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from ..settings import SETTING_NAMES, Settings
from ..support.devices import choose_device, half_precision
from ..support.errors import TTLLCapError, first_line, refuse_unknown, require, setting
from ..support.files import shipped_folder

QUERIES = ("caption", "siblings", "oracle")
HUB_STRATEGIES = ("end", "every_save", "checkpoint", "all_checkpoints")


@dataclass
class TTLLCapTrainingArguments(TrainingArguments):
    encoder: str | None = setting(None, "The frozen dual encoder; by default the datastore's, or the starter's.")
    decoder: str = setting("openai-community/gpt2", "The causal language model.")
    train_data: list[str] = field(default_factory=list, metadata={"help": "Files or datasets of captions."})
    caption_column: str | None = setting(None, "The column of captions: its name, or with no header its number.")
    encoding: str | None = setting(None, "That of train_data and validation_data, such as cp1252; by default UTF-8.")
    validation_data: str | None = setting(None, "Images with references, to choose the best checkpoint by CIDEr.")
    holdout: float = setting(0.0, "Without validation_data: the share of the captions to hold out and validate on.")
    validation_size: int | None = setting(None, "Validate on only so many images; with holdout, 500 by default.")
    validation_tokenizer: str = setting("ptb", "The metrics' tokenizer: ptb or characters.")
    images: str | None = setting(None, "The folder of photos that the annotation files name.")
    datastore: str | None = setting(None, "A datastore's folder or Hub id; by default one is built from train_data.")

    cross_attention: bool = setting(True, "Whether the decoder attends to the encoder's vector.")
    cross_attention_reduction: int = setting(4, "How many times narrower than the decoder cross-attention is.")
    lora_rank: int = setting(32, "The rank of rsLoRA; 0 for none. With no cross-attention either, nothing trains.")
    lora_alpha: float = setting(32.0, "rsLoRA's alpha.")
    decoder_dropout: bool = setting(False, "Whether the frozen decoder keeps its dropout in training.")
    num_beams: int = setting(3, "Beams, which are also the candidates to choose among.")
    max_new_tokens: int = setting(64, "The longest caption, in the decoder's tokens, to train on or write.")
    save_trained_only: bool = setting(False, "Whether the finished checkpoint names the frozen decoder, not holds it.")

    socratic: bool = setting(False, "Whether the prompt names zero-shot places and objects.")
    places: str = setting("places365", "The list of places: a path, a URL or places365.")
    objects: str = setting("tencent-ml-images", "The list of objects: a path, a URL or tencent-ml-images.")
    class_template: str = setting("a photo of a {name}.", "The text that is encoded for each place and object.")

    train_k: int | None = setting(None, "k in training, if it differs.")
    train_mmr_lambda: float | None = setting(None, "mmr_lambda in training, if it differs.")
    train_order: str | None = setting(None, "order in training, if it differs.")
    exclude_group: bool = setting(True, "Whether training's retrieval skips all captions of the target's image.")
    query: str = setting("caption", "What stands in for the image in training: caption, siblings or oracle.")
    oracle_vectors: str | None = setting(None, "For the oracle: a .npy file with a row per image of train_data.")
    captions_per_prompt: int = setting(1, "How many captions of one image train behind one prompt.")
    central_targets: int = setting(0, "Of those, train on only so many: the most like the rest; 0 for all.")
    even_style: bool = setting(False, "Whether all targets get the capital and the full stop that most of them have.")
    paper_noise: float = setting(1.0, "Scale of the paper's noise on the raw vector; 0 for none.")
    retrieval_noise: float = setting(
        0.0, "Noise on the retrieval query, per dimension, in units of the corpus's spread."
    )
    cross_attention_noise: float = setting(0.0, "The same for the vector that cross-attention sees.")
    calibration_images: str | None = setting(None, "A folder of unlabelled photos, to measure the modality gap on.")

    learning_rate: float = setting(1e-4, "AdamW's initial learning rate.")
    per_device_train_batch_size: int = setting(64, "Prompts per step and device.")
    per_device_eval_batch_size: int = setting(64, "Images per batch and device in validation.")
    num_train_epochs: float = setting(10.0, "Passes over the captions.")
    save_total_limit: int | None = setting(None, "Checkpoints to keep, or 0 for all; by default two, until the end.")
    hub_strategy: str = setting("end", "When push_to_hub publishes: end, every_save, checkpoint or all_checkpoints.")

    def __post_init__(self) -> None:
        batch_sizes = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
        for name in ("cross_attention_reduction", "num_beams", "max_new_tokens", "captions_per_prompt", *batch_sizes):
            require(getattr(self, name) >= 1, name, getattr(self, name), "1 or more")
        for name in (
            "lora_rank",
            "central_targets",
            "paper_noise",
            "retrieval_noise",
            "cross_attention_noise",
            "learning_rate",
        ):
            require(0 <= getattr(self, name) < float("inf"), name, getattr(self, name), "0 or more")
        size, tokenizer = self.validation_size, self.validation_tokenizer
        require(0 <= self.holdout <= 0.5, "holdout", self.holdout, "from 0 to 0.5")
        require(size is None or size >= 2, "validation_size", size, "2 or more")
        require(tokenizer in ("ptb", "characters"), "validation_tokenizer", tokenizer, "ptb or characters")
        require(self.query in QUERIES, "query", self.query, "caption, siblings or oracle")
        require("{name}" in self.class_template, "class_template", self.class_template, "text with the slot {name}")
        if self.oracle_vectors and self.query != "oracle":
            raise TTLLCapError("oracle_vectors pairs images with captions, which only `query: oracle` may do.")
        if self.captions_per_prompt > 1 and self.query == "caption":
            raise TTLLCapError(
                "Captions behind one prompt share a query; set `query: siblings` with captions_per_prompt."
            )
        sampling = self.train_sampling_strategy
        require(sampling in ("random", "sequential"), "train_sampling_strategy", sampling, "random or sequential")
        require(self.hub_strategy in HUB_STRATEGIES, "hub_strategy", self.hub_strategy, " or ".join(HUB_STRATEGIES))
        self.remove_unused_columns = False
        self.keeps_checkpoints = self.save_total_limit is not None  # Otherwise they serve only to resume.
        if not self.keeps_checkpoints:
            self.save_total_limit = 2
        super().__post_init__()
        if (self.eval_strategy != "no" or self.eval_on_start) and not (self.validation_data or self.holdout):
            raise TTLLCapError("Validation is asked for, but the setting 'validation_data' is missing.")

    @property
    def n_gpu(self) -> int:
        """With more, the Trainer would use DataParallel, and drop mixed precision and compilation."""
        return min(super().n_gpu, 1)

    @property
    def trains(self) -> bool:
        return self.cross_attention or self.lora_rank > 0

    def skip_validation(self) -> None:
        self.eval_strategy, self.eval_on_start = IntervalStrategy.NO, False
        self.load_best_model_at_end, self.metric_for_best_model = False, None

    def training_settings(self, inference: Settings) -> Settings:
        return inference.updated(k=self.train_k, mmr_lambda=self.train_mmr_lambda, order=self.train_order, consensus=0)


def context_defaults(given: dict[str, Any], gpu_dtype: torch.dtype | None) -> dict[str, Any]:
    """Defaults that depend on the other settings and on the machine. `gpu_dtype` is None without a GPU."""
    defaults: dict[str, Any] = {"save_strategy": "epoch", "logging_steps": 50, "ddp_find_unused_parameters": False}
    if "eval_steps" in given or "save_steps" in given:
        steps = given.get("eval_steps", given.get("save_steps"))
        defaults |= {"save_strategy": "steps", "save_steps": steps, "eval_steps": steps}
    if (given.get("validation_data") or given.get("holdout")) and given.get("eval_strategy") != "no":
        wishes = (given.get("eval_strategy"), given.get("save_strategy"), defaults["save_strategy"])
        strategy = next(wish for wish in wishes if wish in ("steps", "epoch"))
        defaults |= {"eval_strategy": strategy, "save_strategy": strategy}
        if given.get("save_strategy") != "no":
            defaults |= {"load_best_model_at_end": True, "metric_for_best_model": "cider"}
    defaults["dataloader_pin_memory"] = gpu_dtype is not None
    if gpu_dtype is not None:
        # The filter would wait for each step's loss. Without it, the next batch is retrieved while this step runs.
        defaults |= {"optim": "adamw_torch_fused", "torch_compile": True, "logging_nan_inf_filter": False}
        if "bf16" not in given and "fp16" not in given:
            defaults["bf16" if gpu_dtype == torch.bfloat16 else "fp16"] = True
    return defaults


def make_arguments(given: dict[str, Any]) -> TTLLCapTrainingArguments:
    device = choose_device("cpu" if given.get("use_cpu") else None)
    # Left alone, the Trainer would take a Mac's GPU, and each of several CPU processes itself for the only one.
    defaults: dict[str, Any] = context_defaults(given, half_precision(device)) | {"use_cpu": device.type == "cpu"}
    return TTLLCapTrainingArguments(**defaults | given)


_NAMES = [entry.name for kind in (TTLLCapTrainingArguments, Settings) for entry in fields(kind) if entry.init]


class _Parser(HfArgumentParser):
    """Every setting also takes `null`, which gives None."""

    def __init__(self) -> None:
        self.lists: set[str] = set()
        super().__init__([TTLLCapTrainingArguments, Settings], allow_abbrev=False, add_help=False)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        if convert := options.get("type"):
            choices = options.pop("choices", None)  # argparse would not check those of the YAML file.

            @wraps(convert, updated=())
            def typed(text: str) -> Any:
                if text in ("null", "~"):
                    return None
                if choices and convert(text) not in choices:
                    raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(map(str, choices))}")
                return convert(text)

            options["type"] = typed
        action = super().add_argument(*names, **options)
        if action.nargs == "+":
            self.lists.add(action.dest)
        return action

    def error(self, message: str) -> NoReturn:
        raise TTLLCapError(f"Bad setting: {message.removeprefix('argument ')}.")

    def given(self, values: dict[str, Any], flags: Sequence[str]) -> dict[str, Any]:
        """Only the settings that `values` or `flags` name. argparse types a default that is text as it does a flag."""
        refuse_unknown(values, _NAMES)
        self.set_defaults(
            **dict.fromkeys(_NAMES) | {name: self._default(name, value) for name, value in values.items()}
        )
        known, others = self.parse_known_args(flags)
        refuse_unknown((word.lstrip("-").partition("=")[0].replace("-", "_") for word in others), _NAMES)
        if others:
            self.error(f"{others[0]} stands where a flag should")
        return {name: value for name, value in vars(known).items() if value not in (None, [None], [])}

    def _default(self, name: str, value: Any) -> Any:
        if value in (None, "null", "~") or (value == "" and not isinstance(self.get_default(name), str)):
            return None
        if name in self.lists or (name in ("report_to", "ban") and isinstance(value, list | tuple)):
            return list(map(str, value if isinstance(value, list | tuple) else [value]))
        if isinstance(value, dict):
            return json.dumps(
                {key: yaml.safe_load(each) if isinstance(each, str) else each for key, each in value.items()}
            )
        return str(getattr(value, "value", value))


def parse_configuration(
    path: Path, flags: Sequence[str] = (), values: dict[str, Any] | None = None, has_captions: bool = False
) -> tuple[TTLLCapTrainingArguments, Settings]:
    """`flags` and `values` win over the file. `has_captions` excuses train_data."""
    given = _Parser().given(_read_yaml(path) | (values or {}), flags)
    for name in ("train_data", "output_dir"):
        if not given.get(name) and not (name == "train_data" and (has_captions or given.get("datastore"))):
            raise TTLLCapError(f"The setting '{name}' is missing; pass --{name}, or put it in the YAML file.")
    settings = Settings().updated(**{name: given.pop(name) for name in SETTING_NAMES if name in given})
    try:
        arguments = make_arguments(given)
    except TTLLCapError:
        raise
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        raise TTLLCapError(f"Bad setting: {first_line(error)}.") from error
    arguments.training_settings(settings)  # Fails now, if it will, and not after encoding.
    return arguments, settings


def _read_yaml(name: Path) -> dict[str, Any]:
    """`name` is a file, or a shipped one: `best`, `best.yaml`, `paper/table2_k6` or `configuration/best.yaml`."""
    folder = shipped_folder("configuration")
    inner = folder / name.as_posix().removeprefix("configuration/")
    path = next((file for file in (name, Path(f"{inner}.yaml"), inner) if file.is_file()), None)
    if path is None:
        raise TTLLCapError(f"The configuration {name} does not exist; name a YAML file, best, ttllcap or paper/ROW.")
    try:
        # Values stay text for the parser to type: YAML would read `1e-4` as text and `no` as false.
        values = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise TTLLCapError(f"{path} is not valid YAML ({' '.join(str(error).split())}).") from error
    if not isinstance(values, dict):
        raise TTLLCapError(f"{path} must hold lines of `key: value`.")
    if "encoder_follows_store" in values:
        raise TTLLCapError(
            f"Remove encoder_follows_store from {path}, and `encoder` too if a store should bring its own."
        )
    return values


def check_integrations(args: TrainingArguments) -> None:
    """The Trainer would look for the packages that these settings need only after the captions are indexed."""
    try:
        for name in args.report_to or ():
            chosen = f"'report_to' can't be {name}"
            for callback in get_reporting_integration_callbacks([name]):
                callback()
        chosen = f"'optim' can't be {args.optim.value}"
        with suppress(ValueError):  # Some optimizers can be judged only with the model.
            Trainer.get_optimizer_cls_and_kwargs(args)
    except (ValueError, ImportError, RuntimeError) as error:
        raise TTLLCapError(f"The setting {chosen} here ({first_line(error)}).") from error
