"""A checkpoint's files. Its one file of code only imports the installed package, so old checkpoints get every fix."""

from os import PathLike
from pathlib import Path
from typing import Any

from ..support.files import write_text

CHECKPOINT_VERSION = 3  # Each version only adds to the one before, which is read as it is.
CONFIG_FILE, VECTORS_FILE, TRAINED_FILE = "processor_config.json", "anchors.safetensors", "trained.safetensors"
DATASTORE_FOLDER, ENCODER_FOLDER = "datastore", "encoder"

MODEL_AUTO_MAP = {
    "AutoConfig": "ttllcap_shim.TTLLCapConfig",
    "AutoModel": "ttllcap_shim.TTLLCapModel",
    "AutoModelForImageTextToText": "ttllcap_shim.TTLLCapModel",
}
PROCESSOR_AUTO_MAP = {"AutoProcessor": "ttllcap_shim.TTLLCapProcessor"}

_SOURCE = '''"""Points transformers at the ttllcap-hf package, which must be installed."""

from ttllcap_hf import TTLLCapConfig, TTLLCapModel, TTLLCapPipeline, TTLLCapProcessor  # noqa: F401
'''


class _Tasks(dict[str, Any]):
    """Answers to transformers 5's name too. Were that an entry, `pipeline` could not be called without a task."""

    def __contains__(self, task: object) -> bool:
        return task in ("image-to-text", "image-text-to-text")

    def __missing__(self, task: str) -> Any:
        return dict(self)["image-to-text" if task in self else task]


def custom_pipelines() -> dict[str, Any]:
    return _Tasks({"image-to-text": {"impl": "ttllcap_shim.TTLLCapPipeline", "pt": ["AutoModel"]}})


def write_shim(directory: str | PathLike[str]) -> None:
    write_text(Path(directory, "ttllcap_shim.py"), _SOURCE)
