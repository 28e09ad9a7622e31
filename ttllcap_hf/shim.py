"""The code file inside a checkpoint. It only imports the installed package, so old checkpoints get every fix."""

from os import PathLike
from pathlib import Path
from typing import Any

from .files import write_text

MODEL_AUTO_MAP = {"AutoConfig": "ttllcap_shim.TTLLCapConfig", "AutoModel": "ttllcap_shim.TTLLCapModel"}
PROCESSOR_AUTO_MAP = {"AutoProcessor": "ttllcap_shim.TTLLCapProcessor"}

_SOURCE = '''"""Points transformers at the ttllcap-hf package, which must be installed."""

from ttllcap_hf import TTLLCapConfig, TTLLCapModel, TTLLCapPipeline, TTLLCapProcessor  # noqa: F401
'''


def custom_pipelines() -> dict[str, Any]:
    return {"image-to-text": {"impl": "ttllcap_shim.TTLLCapPipeline", "pt": ["AutoModel"]}}


def write_shim(directory: str | PathLike[str]) -> None:
    write_text(Path(directory, "ttllcap_shim.py"), _SOURCE)
