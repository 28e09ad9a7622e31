"""Settings that need another package, which the Trainer would look for only after the captions are indexed."""

from contextlib import suppress

from transformers import Trainer, TrainingArguments
from transformers.integrations import get_reporting_integration_callbacks

from ..support.errors import TTLLCapError, first_line


def check_integrations(args: TrainingArguments) -> None:
    for name in args.report_to or ():
        try:
            for callback in get_reporting_integration_callbacks([name]):
                callback()
        except (ValueError, ImportError, RuntimeError) as error:
            raise _unusable("report_to", name, error) from error
    try:
        with suppress(ValueError):  # Some optimizers can be judged only with the model.
            Trainer.get_optimizer_cls_and_kwargs(args)
    except ImportError as error:
        raise _unusable("optim", args.optim.value, error) from error


def _unusable(setting: str, value: str, error: Exception) -> TTLLCapError:
    return TTLLCapError(f"The setting '{setting}' can't be {value} here ({first_line(error)}).")
