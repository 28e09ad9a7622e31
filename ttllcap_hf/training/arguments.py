"""`TrainingArguments` with the method's settings added, and the paper's values as defaults."""

from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import IntervalStrategy, TrainingArguments

from ..settings import Settings
from ..support.devices import half_precision
from ..support.errors import TTLLCapError, require, setting
from ..support.pretrained import DEFAULT_ENCODER

QUERIES = ("caption", "siblings", "oracle")
HUB_STRATEGIES = ("end", "every_save", "checkpoint", "all_checkpoints")


@dataclass
class TTLLCapTrainingArguments(TrainingArguments):
    encoder: str = setting(DEFAULT_ENCODER, "The frozen dual encoder.")
    encoder_follows_store: bool = setting(False, "Whether a given datastore's encoder replaces the YAML file's.")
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
    hub_strategy: str = setting("end", "When push_to_hub publishes: end, every_save, checkpoint or all_checkpoints.")

    def __post_init__(self) -> None:
        batch_sizes = ("per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps")
        for name in ("cross_attention_reduction", "num_beams", "max_new_tokens", "captions_per_prompt", *batch_sizes):
            require(getattr(self, name) >= 1, name, getattr(self, name), "1 or more")
        for name in ("lora_rank", "paper_noise", "retrieval_noise", "cross_attention_noise", "learning_rate"):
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
    defaults: dict[str, Any] = {"save_strategy": "epoch", "save_total_limit": 2, "logging_steps": 50}
    defaults["ddp_find_unused_parameters"] = False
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
    on_gpu = torch.cuda.is_available() and not given.get("use_cpu")
    defaults = context_defaults(given, half_precision(torch.device("cuda")) if on_gpu else None)
    if not on_gpu:  # Or the Trainer would take a Mac's MPS, and each of several processes itself for the only one.
        defaults["use_cpu"] = True
    return TTLLCapTrainingArguments(**defaults | given)
