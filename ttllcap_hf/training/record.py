"""How a model was trained: kept for its card without paths, and with each save so that a run resumes as it was."""

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from ..settings import Settings
from ..support.errors import TTLLCapError
from ..support.files import write_text
from ..support.pretrained import public_name
from .arguments import TTLLCapTrainingArguments

_TRAINERS = (
    "learning_rate", "lr_scheduler_type", "warmup_steps", "weight_decay", "per_device_train_batch_size",
    "gradient_accumulation_steps", "world_size", "num_train_epochs", "max_steps", "seed",
)  # fmt: skip
_NAMES = ("encoder", "decoder", "places", "objects", "calibration_images")
# Data may move, and validation and the Trainer's own settings may change in mid-run.
_FREE = {
    "train_data", "encoding", "datastore", "images", "oracle_vectors", "save_trained_only", "encoder_follows_store",
    "validation_data", "validation_size", "validation_tokenizer", *(entry.name for entry in fields(TrainingArguments)),
}  # fmt: skip
_RECIPE_FILE = "recipe.json"


def training_record(args: TTLLCapTrainingArguments, captions: int) -> dict[str, Any]:
    names = [
        *(entry.name for entry in fields(args) if entry.name not in {*_FREE, "caption_column"}),
        *(_TRAINERS if args.trains else ()),
    ]
    unused = {"num_train_epochs" if args.max_steps > 0 else "max_steps"}
    unused |= set() if args.socratic else {"places", "objects", "class_template"}
    values = {name: getattr(args, name) for name in names if name not in unused and getattr(args, name) is not None}
    values |= {name: public_name(values[name]) for name in _NAMES if name in values}
    settings = {name: getattr(value, "value", value) for name, value in values.items()}
    return {"train_data": list(map(public_name, args.train_data)), "captions": captions, "settings": settings}


def validation_scores(args: TTLLCapTrainingArguments, state: Any) -> dict[str, dict[str, float]]:
    """Those of the weights that the run ends with, if they were measured."""
    step = state.best_global_step if args.load_best_model_at_end and state.best_model_checkpoint else state.global_step
    for entry in state.log_history:
        if entry.get("step") == step and "eval_cider" in entry:
            scores = {name.removeprefix("eval_"): value for name, value in entry.items() if name.startswith("eval_")}
            return {f"{public_name(args.validation_data or 'held-out captions')} (validation)": scores}
    return {}


def _recipe(args: TTLLCapTrainingArguments, settings: Settings) -> dict[str, Any]:
    own = {
        entry.name: getattr(args, entry.name)
        for entry in fields(args)
        if entry.name not in {*_FREE, "calibration_images"}
    }
    return own | asdict(settings)


def save_recipe(checkpoint: Path, args: TTLLCapTrainingArguments, settings: Settings) -> None:
    write_text(checkpoint / _RECIPE_FILE, json.dumps(_recipe(args, settings), indent=2) + "\n")


def check_recipe(checkpoint: Path, args: TTLLCapTrainingArguments, settings: Settings) -> None:
    if not (checkpoint / _RECIPE_FILE).is_file():  # Format version 1 wrote it last, so a kill could come before it.
        return
    saved = json.loads((checkpoint / _RECIPE_FILE).read_bytes())
    for name, value in _recipe(args, settings).items():
        if saved.get(name, value) != value:
            raise TTLLCapError(
                f"{checkpoint} was trained with {name} {saved[name]!r}, not {value!r}; resume with the run's settings."
            )
