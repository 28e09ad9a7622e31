"""How many images to decode together."""

from typing import Any

from ..support.devices import free_bytes

_CPU_ROWS = 80  # A step's products are near their best speed here, and a larger batch takes more memory.
_MOST_ON_GPU = 256  # Beyond this, the work on the CPU sets the pace.
_PROMPT_TOKENS, _STEPS = 160, 32  # Generous, for a usual caption.


def default_batch_size(model: Any, beams: int) -> int:
    if model.device.type == "cpu":
        return 64 if beams <= 3 else max(min(_CPU_ROWS // beams, 12), 1)
    if model.device.type != "cuda":
        return 64
    return fitting_batch_size(model.config.get_text_config(), beams, free_bytes(model.device))


def fitting_batch_size(config: Any, beams: int, free: int) -> int:
    """So that the cache and the scores, at 4 bytes a value, take half of the `free` bytes."""
    cache = 2 * config.num_hidden_layers * config.hidden_size * (_PROMPT_TOKENS + _STEPS * beams)
    return max(min(free // 2 // (4 * (cache + 2 * beams * config.vocab_size)), _MOST_ON_GPU), 1)
