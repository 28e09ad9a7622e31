"""Files in the Hugging Face cache that spare a later run some work. Any of them may be lost or damaged."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path

from .errors import TTLLCapError
from .files import is_intact, seal, staged


def read_cached(kind: str, name: str, load: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
    """Empty if it is absent or damaged."""
    with suppress(OSError, ValueError):  # The second is for a folder that can't be made.
        return load(path) if is_intact(path := cached_assets_path("ttllcap-hf", kind) / name) else {}
    return {}


def write_cached(kind: str, name: str, save: Callable[[Path], None]) -> bool:
    """False if the cache is full or read-only, which only costs the next run the same work."""
    try:
        with staged(path := cached_assets_path("ttllcap-hf", kind) / name) as draft:
            save(draft)
        seal(path)
    except (OSError, ValueError, TTLLCapError):
        return False
    return True
