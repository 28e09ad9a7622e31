"""The stock Trainer, with our own ways to validate, by captioning, and to publish."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import ProgressCallback, Trainer, TrainerCallback
from transformers.trainer_utils import HubStrategy

from ..captioner import Captioner
from ..evaluation.scores import score_captions
from ..evaluation.tokenizer import is_unspaced
from ..hub.processor_files import save_processor
from ..hub.uploading import publish_checkpoint, stage_checkpoint
from ..stages.retrieve import Exclusion
from ..support.errors import LOGGER, TTLLCapError, first_line, require
from ..support.pretrained import is_local
from ..support.processes import ALONE, Processes, join_processes
from ..support.uploading import Target
from .arguments import TTLLCapTrainingArguments
from .collator import Collator
from .corpus import Row, TrainingRows
from .outputs import save_recipe

_USUAL_SIZE = 500
_FEWEST = 20  # Of fewer images, the best score would be chance.
_UNSHAPED: dict[str, Any] = {"style": "short", "prefix": "", "suffix": "", "min_confidence": 0.0}


@dataclass
class Validation:
    """Photos with references, or captions that were held out."""

    vectors: np.ndarray  # The encoder is frozen, so they are computed once.
    references: list[tuple[str, ...]]
    exclusions: Sequence[Exclusion] = ()  # For held-out captions, which the store holds and a photo's would not be in.

    def __len__(self) -> int:
        return len(self.references)

    def scores(
        self,
        captioner: Captioner,
        tokenizer: str = "ptb",
        batch_size: int | None = None,
        progress: str | None = None,
        processes: Processes = ALONE,
    ) -> dict[str, float | None]:
        if self.exclusions:  # Texts have no gap to be moved across.
            captioner = replace(captioner, retriever=replace(captioner.retriever, image_mean=None))
            if is_unspaced(text for texts in self.references for text in texts):  # Or every score would be 0.
                tokenizer = "characters"
        captions = captioner.configured(**_UNSHAPED).caption_vectors(
            self.vectors, batch_size, progress, processes, self.exclusions
        )
        return score_captions([caption.text for caption in captions], self.references, tokenizer=tokenizer).corpus


def hold_out(groups: list[list[int]], share: float, most: int | None) -> tuple[list[list[int]], list[list[int]]]:
    """The groups to train on, and those held out. They are the same for every seed, so that runs compare."""
    if int(share * len(groups)) < min(most or _FEWEST, _FEWEST):
        return groups, []
    count = min(int(share * len(groups)), most or _USUAL_SIZE)
    held = set(np.random.default_rng(0).permutation(len(groups))[:count].tolist())
    return [group for at, group in enumerate(groups) if at not in held], [groups[at] for at in sorted(held)]


def from_held_out(groups: list[list[int]], collator: Collator) -> Validation:
    """Each image's captions make a noised query as in training, and are its references."""
    rng, captions = np.random.default_rng(0), collator.captions
    rows = [Row(group, group, ()) for group in groups]
    return Validation(
        np.stack([collator.queries.draw(row, rng)[1] for row in rows]),
        [tuple(captions[number].text for number in group) for group in groups],
        list(map(collator.exclusion, rows)),
    )


def _hub_options(args: TTLLCapTrainingArguments) -> dict[str, Any]:
    return {
        "repo_id": args.hub_model_id or Path(args.output_dir).resolve().name,
        "private": args.hub_private_repo,
        "token": args.hub_token,
        "revision": args.hub_revision,
    }


def open_repository(args: TTLLCapTrainingArguments) -> None:
    """Fails before training, if publishing would after it."""
    if args.save_trained_only and is_local(args.decoder):
        raise TTLLCapError("The trained weights alone can be published only if the decoder is a Hub id.")
    Target(**_hub_options(args)).open("model")


def publish_run(args: TTLLCapTrainingArguments, captioner: Captioner, **options: Any) -> str:
    given = {name: value for name, value in options.items() if value is not None}
    given.setdefault("trained_only", args.save_trained_only)
    return publish_checkpoint(captioner.model, captioner, **_hub_options(args) | given)


class PublishSaves(TrainerCallback):
    """Carries out a `hub_strategy` in place of the Trainer, which would upload its pickles and local paths."""

    def __init__(self, captioner: Captioner, strategy: str) -> None:
        self.captioner, self.strategy = captioner, strategy
        self.has_published = False  # The processor and its store never change, so they go up until that has succeeded.
        self._uploader = ThreadPoolExecutor(1)
        self._upload: Future[None] | None = None

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if not state.is_world_process_zero:
            return
        self._wait()
        step, scratch = state.global_step, tempfile.TemporaryDirectory()
        folders = {"checkpoint": "last-checkpoint", "all_checkpoints": f"checkpoint-{step}"}
        options: dict[str, Any] = _hub_options(args) | {
            "commit_message": f"Training in progress, step {step}",
            "trained_only": args.save_trained_only,
            "is_update": self.has_published,
            "weights_folder": folders.get(self.strategy),
        }
        # Loading a model to check or copy it may draw random numbers, which must not change the run.
        with _forgiven(step), torch.random.fork_rng(devices=[]):
            upload = stage_checkpoint(Path(scratch.name), self.captioner.model, self.captioner, **options)
            self._upload = self._uploader.submit(self._send, upload, scratch, step)
            return
        scratch.cleanup()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._wait()

    def _send(self, upload: Callable[[], str], scratch: tempfile.TemporaryDirectory, step: int) -> None:
        with scratch, _forgiven(step):
            upload()
            self.has_published = True

    def _wait(self) -> None:
        if self._upload is not None:
            self._upload.result()


@contextmanager
def _forgiven(step: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Neither the Hub nor a full temporary folder is worth a run.
        LOGGER.warning(f"Step {step} is saved but not published, and training goes on: {first_line(error)}.")


class _Bookkeeping(TrainerCallback):
    def __init__(self, rows: TrainingRows) -> None:
        self.rows = rows

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.rows.begin_epoch(int(state.epoch or 0))

    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.load_best_model_at_end and state.global_step:
            control.should_save = True  # Or the best score could belong to a step that was never saved.


class TTLLCapTrainer(Trainer):
    def __init__(
        self, *, captioner: Captioner, train_dataset: TrainingRows, callbacks: Sequence[Any] = (), **kwargs: Any
    ) -> None:
        super().__init__(
            captioner.model, train_dataset=train_dataset, callbacks=[_Bookkeeping(train_dataset), *callbacks], **kwargs
        )
        self.captioner = captioner
        self.label_smoother = None  # It expects logits for every position, so the model smooths.
        if self.args.push_to_hub and self.args.hub_strategy != HubStrategy.END:
            self.add_callback(PublishSaves(captioner, self.args.hub_strategy.value))
            self.args: Any = copy(self.args)
            self.args.hub_strategy = HubStrategy.END  # With any other, the Trainer would upload too.

    def train(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().train(*args, **kwargs)
        except Exception:  # A bar that is left open would run into the message.
            progress = self.pop_callback(ProgressCallback)
            if progress is not None and progress.training_bar is not None:
                progress.training_bar.close()
            raise

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        """Our files come first, so a checkpoint is whole once the Trainer has written its state."""
        if self.args.should_save:
            directory = Path(output_dir or self.args.output_dir)
            (directory / "trainer_state.json").unlink(missing_ok=True)
            save_processor(self.captioner, directory.resolve(), copy_datastore=False)
            save_recipe(directory, self.args, self.captioner.settings)
        super().save_model(output_dir, *args, **kwargs)

    def push_to_hub(
        self, commit_message: str | None = "End of training", blocking: bool = True, **options: Any
    ) -> str | None:
        """Publishes the model and its processor as `ttllcap publish` does, and none of the run's other files."""
        require(blocking, "blocking", blocking, "true")
        if not self.is_world_process_zero():
            return None
        return publish_run(self.args, self.captioner, commit_message=commit_message, **options)

    def compute_loss(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        return super().compute_loss(
            model, inputs | {"label_smoothing": self.args.label_smoothing_factor}, *args, **kwargs
        )

    def evaluate(
        self, eval_dataset: Validation | None = None, ignore_keys: Any = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        validation = eval_dataset or self.eval_dataset
        self.model.eval()
        progress = "Validating" if self.is_local_process_zero() and not self.args.disable_tqdm else None
        size, tokenizer = self.args.per_device_eval_batch_size, self.args.validation_tokenizer
        scores = validation.scores(self.captioner, tokenizer, size, progress, join_processes(None))
        metrics = {f"{metric_key_prefix}_{name}": value for name, value in scores.items() if value is not None}
        self.log(metrics)
        self.control: Any = self.callback_handler.on_evaluate(self.args, self.state, self.control, metrics)
        return metrics
