"""A checkpoint's files. Its one file of code only imports the installed package, so old checkpoints get every fix."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from ..encoders.base import AS_WRITTEN
from ..support.errors import check_version
from ..support.files import write_text

CHECKPOINT_VERSION = 4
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


def read_processor_config(directory: Path, name: object = None) -> dict[str, Any]:
    saved = json.loads((directory / CONFIG_FILE).read_bytes())
    check_version(f"The checkpoint {name or directory}", saved.get("format_version"), CHECKPOINT_VERSION)
    return {"hub_datastore": None, "holds_encoder": False, "tokenizer": None} | upgrade(saved)


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """A processor's configuration of any version, as it would be saved today. A setting that it lacks is off."""
    if saved["format_version"] < 3:
        saved = saved | {"text_preparation": AS_WRITTEN}
    if saved["format_version"] < 4:
        gone = ("subject_template", "supported_weight")
        settings = {name: value for name, value in saved["settings"].items() if name not in gone}
        if settings.get("naming"):  # A name no longer goes through the prompt, and needs the facts.
            settings["fact_threshold"] = 0.6
        saved = saved | {"encoder_revision": None, "settings": settings}
    return saved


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
