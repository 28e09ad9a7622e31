"""An array or a tensor as an image. One that could be read in two ways is refused."""

import numpy as np
import torch
from PIL import Image

from ..support.errors import TTLLCapError

Array = np.ndarray | torch.Tensor
_CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3


def array_to_image(array: Array, name: str) -> Image.Image:
    """It shares no memory with `array`, which a reader of video may fill again."""
    if isinstance(array, torch.Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    return Image.fromarray(_eight_bits(_channels_last(array, name), name))


def _channels_last(array: np.ndarray, name: str) -> np.ndarray:
    shaped = f"{name} has the shape {array.shape}"
    if array.ndim == 2 and array.size:
        return array
    if array.ndim != 3 or not array.size or not {array.shape[0], array.shape[2]} & set(_CHANNELS):
        raise TTLLCapError(f"{shaped}; give (H, W), (H, W, C) or (C, H, W), with 1, 3 or 4 channels.")
    if array.shape[0] in _CHANNELS:
        if array.shape[2] in _CHANNELS:
            raise TTLLCapError(f"{shaped}, so its channels could be first or last; give it as a PIL image.")
        array = array.transpose(1, 2, 0)
    return array[:, :, 0] if array.shape[2] == 1 else array


def _eight_bits(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype == np.uint8:
        return array.copy()
    if array.dtype.kind not in "buif":
        raise TTLLCapError(f"{name} does not hold real numbers; give uint8, or floats from 0 to 1.")
    low, high = float(array.min()), float(array.max())  # NaN fails every comparison below.
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        white = 65535
    elif array.dtype.kind in "bf" and low >= -_ROUNDING and high <= 1 + _ROUNDING:
        white = 1
    elif low >= 0 and high <= 255 and not (array % 1).any():
        white = 255
    else:
        raise TTLLCapError(
            f"{name} has values from {low:.3g} to {high:.3g}; give whole numbers from 0 to 255 or floats from 0 to 1, "
            "not normalised ones."
        )
    return (array.astype(np.float32) * (255 / white)).round().astype(np.uint8)
