"""The stock Trainer, validated by captioning."""

from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

from transformers import ProgressCallback, Trainer, TrainerCallback
from transformers.trainer_utils import HubStrategy

from ..captioner import Captioner
from ..hub.processor_files import save_processor
from ..support.errors import require
from ..support.processes import join_processes
from .corpus import TrainingRows
from .hub import PublishSaves, publish_run
from .outputs import save_recipe
from .validation import Validation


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
