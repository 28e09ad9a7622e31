"""The run's folder: what may already be in it, what is saved there, and the record of how the model was trained."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from ..captioner import Captioner
from ..corpora.captions import CaptionRow
from ..datastore.indexing import AS_THE_PAPER, captions_digest, index_captions
from ..datastore.store import Datastore
from ..encoders.base import Encoder
from ..hub.layout import DATASTORE_FOLDER, TRAINED_FILE, read_processor_config
from ..hub.processor_files import save_processor
from ..settings import Settings
from ..support.errors import TTLLCapError
from ..support.files import locked, refuse_loop, refuse_unwritable, staged_files, write_text, writing
from ..support.pretrained import public_name
from ..support.processes import ALONE, Processes
from .arguments import TTLLCapTrainingArguments

CACHE_FOLDER = "cache"
_UNFINISHED = ".unfinished"  # There while the run's last files are written.
_LOCK = ".lock"
_TRAINERS = (
    "learning_rate", "lr_scheduler_type", "warmup_steps", "weight_decay", "per_device_train_batch_size",
    "gradient_accumulation_steps", "world_size", "num_train_epochs", "max_steps", "seed",
)  # fmt: skip
_NAMES = ("encoder", "decoder", "places", "objects", "calibration_images")
# Data may move, and validation and the Trainer's own settings may change in mid-run.
_FREE = {
    "train_data", "encoding", "datastore", "images", "oracle_vectors", "save_trained_only",
    "validation_data", "validation_size", "validation_tokenizer", *(entry.name for entry in fields(TrainingArguments)),
}  # fmt: skip
_METHOD = [entry.name for entry in fields(TTLLCapTrainingArguments) if entry.name not in _FREE]
_RECIPE_FILE = "recipe.json"


@contextmanager
def occupied(directory: Path, processes: Processes) -> Iterator[None]:
    """Keeps other runs out. The main process holds the lock for all of this run's."""
    refuse_loop(directory)
    if directory.is_file():
        raise TTLLCapError(f"{directory} is a file; choose another output_dir.")
    refuse_unwritable(directory / CACHE_FOLDER)
    refusal = f"Another run is training in {directory}; wait for it to finish, or choose another output_dir."
    with ExitStack() as stack, writing(directory):
        processes.from_main(lambda: stack.enter_context(locked(directory.resolve() / _LOCK, refusal)))
        yield


def resume_point(args: TTLLCapTrainingArguments) -> Path | None:
    """The checkpoint to continue from, if any. Refuses a folder that holds other work."""
    directory, wanted = Path(args.output_dir), str(args.resume_from_checkpoint or "false")
    held = {path.name for path in directory.glob("[!.]*")} - {DATASTORE_FOLDER, CACHE_FOLDER}
    checkpoints, last = {name for name in held if name.startswith("checkpoint-")}, _last_whole_checkpoint(directory)
    if (directory / _UNFINISHED).exists():
        held = checkpoints
    if "config.json" in held and last is None:
        raise TTLLCapError(
            f"{directory} is not empty: it holds a finished model, and no checkpoint to continue from; "
            "choose another output_dir."
        )
    if held and (wanted.lower() == "false" or not checkpoints):
        hint = ", or pass --resume_from_checkpoint true to continue the run" if checkpoints else ""
        raise TTLLCapError(f"{directory} is not empty; choose another output_dir{hint}.")
    if wanted.lower() in ("true", "false"):
        return last
    if not Path(wanted, "trainer_state.json").is_file():
        raise TTLLCapError(
            f"{wanted} is not a training checkpoint; name a checkpoint-N folder, or pass true for the last."
        )
    return Path(wanted)


def _last_whole_checkpoint(directory: Path) -> Path | None:
    """The Trainer writes its state last, so a checkpoint with a readable state was not cut off."""
    steps = {}
    for path in directory.glob("checkpoint-*/trainer_state.json"):
        try:
            steps[json.loads(path.read_bytes())["global_step"]] = path.parent
        except json.JSONDecodeError:
            continue
    return steps[max(steps)] if steps else None


def text_preparation(args: TTLLCapTrainingArguments, store: Datastore | None, resume_from: Path | None) -> str | None:
    """That of the vectors which the run builds on, or None if it starts afresh."""
    if store is None and (own := Path(args.output_dir, DATASTORE_FOLDER)).exists():
        store = Datastore(own)
    if store is None and resume_from:
        return read_processor_config(resume_from)["text_preparation"]
    return None if store is None else store.text_preparation


def own_datastore(
    output_dir: Path, captions: Sequence[CaptionRow], encoder: Encoder, processes: Processes = ALONE
) -> Path:
    """The datastore of the training captions, built unless an interrupted run already did."""
    directory = output_dir.resolve() / DATASTORE_FOLDER
    if not processes.from_main(directory.exists):
        index_captions(captions, encoder, directory, AS_THE_PAPER, processes)
    if Datastore(directory).info["captions_sha256"] != captions_digest(captions):
        raise TTLLCapError(f"{directory} holds other captions than train_data; choose another output_dir.")
    return directory


def check_room_for(datastore: Path, output_dir: Path) -> None:
    """The finished checkpoint gets a copy of `datastore`, which must not replace another."""
    place = output_dir / DATASTORE_FOLDER
    if place.exists() and Datastore(place).info != Datastore(datastore).info:
        raise TTLLCapError(f"{place} is another datastore than {datastore}; choose another output_dir.")


def save_checkpoint(captioner: Captioner, directory: Path, trained_only: bool = False) -> None:
    """A datastore from the Hub is named, and any other is copied."""
    write_text(directory / _UNFINISHED, "")
    save_processor(captioner, directory.resolve(), copy_datastore=not (captioner.store and captioner.store.hub_id))
    with staged_files(directory, last="config.json") as draft:
        captioner.model.save_pretrained(draft, trained_only=trained_only)
    (directory / ("model.safetensors" if trained_only else TRAINED_FILE)).unlink(missing_ok=True)
    for litter in directory.glob(".ttllcap-*"):  # Drafts that a kill left behind.
        shutil.rmtree(litter, ignore_errors=True)
    (directory / _UNFINISHED).unlink()


def remove_checkpoints(directory: Path) -> None:
    for path in directory.glob("checkpoint-*"):
        if path.name.removeprefix("checkpoint-").isdigit():
            (path / "trainer_state.json").unlink(missing_ok=True)  # First, so that what a kill leaves is not resumed.
            shutil.rmtree(path, ignore_errors=True)


def training_record(args: TTLLCapTrainingArguments, captions: int) -> dict[str, Any]:
    """For the model's card, so it holds no path."""
    names = [*(name for name in _METHOD if name != "caption_column"), *(_TRAINERS if args.trains else ())]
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
    """What must stay the same when a run resumes."""
    own = {name: getattr(args, name) for name in _METHOD if name != "calibration_images"}
    return own | asdict(settings)


def save_recipe(checkpoint: Path, args: TTLLCapTrainingArguments, settings: Settings) -> None:
    write_text(checkpoint / _RECIPE_FILE, json.dumps(_recipe(args, settings), indent=2) + "\n")


def check_recipe(checkpoint: Path, args: TTLLCapTrainingArguments, settings: Settings) -> None:
    if not (checkpoint / _RECIPE_FILE).is_file():  # Format version 1 wrote it last, so a kill could come before it.
        return
    off = {"voted_words": 0, "central_targets": 0}  # A run from before these had neither.
    saved = off | json.loads((checkpoint / _RECIPE_FILE).read_bytes())
    for name, value in _recipe(args, settings).items():
        if saved.get(name, value) != value:
            raise TTLLCapError(
                f"{checkpoint} was trained with {name} {saved[name]!r}, not {value!r}; resume with the run's settings."
            )
