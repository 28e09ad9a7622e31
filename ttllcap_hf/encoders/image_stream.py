"""Encoding any number of images in constant memory, while threads decode the next ones."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count
from PIL import Image
from tqdm.auto import tqdm

from ..photos.images import load_image
from ..photos.inputs import TakenImage
from ..speed.towers import CPU_PHOTOS
from ..support.errors import TTLLCapError
from .base import Encoder, Pixels

ImageSource = str | Path | Image.Image | TakenImage | Pixels  # Text is always a path.


def to_pixels(encoder: Encoder, image: ImageSource) -> Pixels:
    if isinstance(image, dict):
        return image
    if isinstance(image, TakenImage):
        return encoder.preprocess(image.load(encoder.image_size))
    return encoder.preprocess(load_image(image, shortest_side=encoder.image_size))


def stream_vectors(
    encoder: Encoder, images: Iterable[ImageSource], on_error: Callable[[TTLLCapError], None] | None = None
) -> Iterator[np.ndarray | None]:
    """One raw vector per image, in order. With `on_error`, an unreadable image is reported to it and gives None."""
    batch_size = CPU_PHOTOS if encoder.device.type == "cpu" else 128
    remaining = iter(images)

    def submit(image: ImageSource) -> Future[Pixels]:
        return pool.submit(to_pixels, encoder, image)

    def collect(future: Future[Pixels]) -> Pixels | None:
        try:
            return future.result()
        except TTLLCapError as error:
            if on_error is None:
                raise
            on_error(error)
            return None

    with ThreadPoolExecutor(min(cpu_count(), 16)) as pool:
        pending = deque(map(submit, islice(remaining, batch_size)))
        while pending:
            batch = [collect(pending.popleft()) for _ in range(len(pending))]
            pending.extend(map(submit, islice(remaining, batch_size)))
            readable = [pixels for pixels in batch if pixels is not None]
            vectors = iter(encoder.encode_pixels(readable) if readable else ())
            yield from (None if pixels is None else next(vectors) for pixels in batch)


def encode_photos(encoder: Encoder, paths: list[Any], label: str) -> np.ndarray:
    return np.array(list(tqdm(stream_vectors(encoder, paths), label, len(paths), unit="image")))
