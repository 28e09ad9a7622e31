"""The starter model: a checkpoint that ships with the package, and the captions in its store."""

from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from ..support.errors import LOGGER
from ..support.pretrained import DEFAULT_ENCODER

STARTER = "starter"
CHECKPOINT = Path(__file__).with_name("checkpoint")
CAPTION_FILES = sorted(Path(__file__).with_name("captions").glob("*.txt"))
_DOWNLOADS = {DEFAULT_ENCODER: 1.5, "distilbert/distilgpt2": 0.35}  # In gigabytes.


def is_named(model: str | Path | None) -> bool:
    return model is None or (model == STARTER and not Path(model).exists())


def announce_downloads(names: list[str], cache_dir: str | Path | None) -> None:
    absent = [
        f"{name} ({_DOWNLOADS[name]} GB)"
        for name in names
        if name in _DOWNLOADS and not try_to_load_from_cache(name, "model.safetensors", cache_dir)
    ]
    if absent:
        LOGGER.warning(f"The starter needs {' and '.join(absent)}. The download happens once.")
