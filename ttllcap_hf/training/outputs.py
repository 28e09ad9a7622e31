"""The run's folder: what may already be in it, and what is saved there."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..captioner import Captioner
from ..corpora.captions import CaptionRow
from ..datastore.indexing import AS_THE_PAPER, captions_digest, index_captions
from ..datastore.store import Datastore
from ..encoders.base import Encoder
from ..hub.layout import DATASTORE_FOLDER, TRAINED_FILE, read_processor_config
from ..hub.processor_files import save_processor
from ..support.errors import TTLLCapError
from ..support.files import locked, refuse_loop, refuse_unwritable, staged_files, write_text, writing
from ..support.processes import ALONE, Processes
from .arguments import TTLLCapTrainingArguments

CACHE_FOLDER = "cache"
_UNFINISHED = ".unfinished"  # There while the run's last files are written.
_LOCK = ".lock"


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
    checkpoints = {name for name in held if name.startswith("checkpoint-")}
    if (directory / _UNFINISHED).exists():
        held = checkpoints
    if held and (wanted.lower() == "false" or not checkpoints):
        hint = ", or pass --resume_from_checkpoint true to continue the run" if checkpoints else ""
        raise TTLLCapError(f"{directory} is not empty; choose another output_dir{hint}.")
    if wanted.lower() in ("true", "false"):
        return _last_whole_checkpoint(directory)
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
