"""What the page shows for a photo and for a choice of settings, as HTML in which all text is escaped."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from ..captioning import Result, caption_batch
from ..data.images import load_image
from ..errors import TTLLCapError
from ..pipeline_ttllcap import TTLLCapPipeline
from ..retrieval.neighbours import text_key
from ..settings import SETTING_NAMES
from .stores import PastedStores, parse_captions

_ALTERNATIVES = 4
_PREVIEW_SIDE = 1024
TEMPLATES = Environment(loader=PackageLoader("ttllcap_hf.demo", "."), autoescape=True)


def render(**values: Any) -> str:
    return TEMPLATES.get_template("answer.html.jinja").render(values)


class Answers:
    """Holds nothing about any visitor. Its methods share one model, so they must be called one at a time."""

    def __init__(self, captioner: TTLLCapPipeline, options: dict[str, Any], folder: Path) -> None:
        self._model, self._processor = captioner.model, captioner.processor
        self._stores = PastedStores(self._processor, folder)
        self.settings = self._processor.settings.updated(**{name: options.get(name) for name in SETTING_NAMES})
        beams = options.get("num_beams") or self._model.generation_config.num_beams or 1
        self._options = options | {"num_return_sequences": beams}
        self._processor._loaded_encoder()  # One that can't be loaded stops the command, and not the first visitor.

    def read_photo(self, path: str) -> tuple[list[float] | None, str]:
        """Its vector and its preview, or no vector and the reason."""
        try:
            image = load_image(path, shortest_side=self._processor._loaded_encoder().image_size)
            vector = self._processor.encode_images(image)[0]
        except TTLLCapError as error:
            return None, render(error=str(error).replace(path, Path(path).name))
        return vector.tolist(), render(preview=_data_url(image))

    def caption(self, vector: list[float] | None, k: int | None, mmr_lambda: float | None, pasted: str | None) -> str:
        try:
            captions = parse_captions(pasted or "")
            if vector is None:
                return render()
            settings = self.settings.updated(k=k, mmr_lambda=mmr_lambda)  # An emptied box gives None.
            processor = self._stores.processor_for(captions)
            options = self._options | {"k": settings.k, "mmr_lambda": settings.mmr_lambda}
            [result] = caption_batch(self._model, processor, np.array([vector], np.float32), **options)
        except TTLLCapError as error:
            return render(error=error)
        return render(
            caption=result.text,
            alternatives=_alternatives(result),
            retrieved=result.prompt.retrieved.records(),
            store_size=len(processor._store or ()),
            is_pasted=bool(captions),
        )


def _alternatives(result: Result) -> list[str]:
    """Beams often differ only in case or punctuation."""
    distinct: dict[str, str] = {}
    for candidate in result.candidates:
        distinct.setdefault(text_key(candidate.text), candidate.text)
    return list(filter(None, list(distinct.values())[1:]))[:_ALTERNATIVES]


def _data_url(image: Image.Image) -> str:
    """Browsers can't show HEIC or TIFF, and this is the photo as the model got it."""
    image.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
