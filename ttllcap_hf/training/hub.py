"""The Trainer's `hub_*` settings, as options of publishing."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from ..captioner import Captioner
from ..hub.uploading import publish_checkpoint, stage_checkpoint
from ..support.errors import LOGGER, TTLLCapError, first_line
from ..support.pretrained import is_local
from ..support.uploading import Target
from .arguments import TTLLCapTrainingArguments


def _options(args: TTLLCapTrainingArguments) -> dict[str, Any]:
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
    Target(**_options(args)).open("model")


def publish_run(args: TTLLCapTrainingArguments, captioner: Captioner, **options: Any) -> str:
    given = {name: value for name, value in options.items() if value is not None}
    given.setdefault("trained_only", args.save_trained_only)
    return publish_checkpoint(captioner.model, captioner, **_options(args) | given)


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
        options: dict[str, Any] = _options(args) | {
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
