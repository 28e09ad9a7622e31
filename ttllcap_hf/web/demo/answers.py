"""What the page's script asks for: to read a photo or a file of captions, and to caption with a choice of settings."""

import base64
import secrets
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from PIL import Image

from ... import starter
from ...captioner import Captioner
from ...photos.images import load_image, thumbnail
from ...pipeline_ttllcap import TTLLCapPipeline
from ...records import Caption, Reading
from ...support.errors import TTLLCapError
from .stores import PastedStores, captions_in_file, parse_captions

_KEPT_PHOTOS = 1000
_GONE = "The demo no longer has this photo. Choose it again."
_MOST_K = 12
_PREVIEW_SIDE = 1024
_TEMPLATES = Environment(loader=PackageLoader("ttllcap_hf.web.demo", "."), autoescape=True)

Reply = dict[str, Any]


@dataclass
class _Photo:
    file: Path
    vector: np.ndarray
    readings: list[Reading] | None = None  # Made when they are first asked for.

    def read_by(self, captioner: Captioner) -> list[Reading]:
        if self.readings is None:
            if not self.file.exists():
                raise TTLLCapError(_GONE)
            self.readings = captioner.read([self.file])
        return self.readings


class Answers:
    """`options` are the settings and the arguments of `generate` that the demo starts with."""

    def __init__(self, pipeline: TTLLCapPipeline, options: dict[str, Any], folder: Path) -> None:
        self.can_read_text = all(map(find_spec, ("rapidocr", "onnxruntime")))
        configured = pipeline.captioner.configured(read_text=self.can_read_text).configured(**options)
        self._captioner = configured.configured(num_return_sequences=configured.beams)
        self._stores = PastedStores(self._captioner, folder)
        self.uploads = folder.resolve() / "uploads"
        self.settings = self._captioner.settings
        self.k_range = min(1, self.settings.k), max(_MOST_K, self.settings.k)
        self.lambda_reach = max(1.0, abs(self.settings.mmr_lambda))
        self._is_starter = Path(pipeline.model.name_or_path) == starter.CHECKPOINT
        # As in `load_captioner`, the visitor's wording stands against the starter's names.
        self._with_pasted = {"naming": 0.0} if self._is_starter and options.get("naming") is None else {}
        self._photos: dict[str, _Photo] = {}  # By a key that only the photo's visitor has.
        self._model_in_use = threading.Lock()
        # The first wait, or a model that can't be loaded, falls to the command and not to a visitor.
        blank = [Image.new("RGB", (64, 64))]
        vectors, _ = self._captioner.encode(blank), self._captioner.read(blank)
        if self._captioner.store is not None:
            self._captioner.rate(vectors, ["A photo."])

    def replying(self, answer: Callable[..., Reply]) -> Callable[[dict[str, Any]], Reply]:
        """One of the three methods below as Gradio calls it. A refusal is a `fault`, in words for the visitor."""

        def reply(request: dict[str, Any]) -> Reply:
            try:
                with self._model_in_use:
                    return answer(**request)
            except TTLLCapError as error:
                return {"fault": str(error)}

        reply.__name__ = answer.__name__
        return reply

    def read_photo(self, path: str, name: str) -> Reply:
        file, key = self._uploaded(path, name), secrets.token_hex()
        image = load_image(file, shortest_side=self._captioner.encoder().image_size, name=name)
        self._photos[key] = _Photo(file, self._captioner.encode([image]))
        if len(self._photos) > _KEPT_PHOTOS:
            del self._photos[next(iter(self._photos))]
        return {"key": key, "preview": data_url(file)}

    def read_captions(self, path: str, name: str) -> Reply:
        return {"captions": captions_in_file(self._uploaded(path, name), name)}

    def caption(self, key: str, pasted: str | None = None, **chosen: Any) -> Reply:
        if (photo := self._photos.get(key)) is None:
            raise TTLLCapError(_GONE)
        changes, captions = self._checked(**chosen), parse_captions(pasted or "")
        captioner = self._stores.captioner_for(captions).configured(**changes, **self._with_pasted if captions else {})
        if captioner.store is None and captioner.settings.needs_datastore:
            raise TTLLCapError("This model has no captions of its own to look through. Paste some of yours.")
        readings = photo.read_by(captioner) if captioner.settings.read_text else []
        [caption] = captioner.caption_batch(photo.vector, details=True, readings=readings)
        if caption.is_unsure:
            raise TTLLCapError("The model is too unsure of this photo for the demo's --min_confidence.")
        return shown(caption, len(captioner.store or ()), is_starter=self._is_starter, is_pasted=bool(captions))

    def _uploaded(self, path: str, name: str) -> Path:
        if not (file := Path(path).resolve()).is_relative_to(self.uploads):
            raise TTLLCapError(f"{name} did not arrive. Choose it again.")
        return file

    def _checked(
        self, style: Any = None, read_text: Any = None, k: Any = None, mmr_lambda: Any = None
    ) -> dict[str, Any]:
        """A slider's box takes any number, and gives None while it is empty, which leaves the setting as it began."""
        (least, most), reach = self.k_range, self.lambda_reach
        if k is not None and k not in range(least, most + 1):
            raise TTLLCapError(f"K must be a whole number from {least} to {most}.")
        if abs(mmr_lambda or 0) > reach:
            raise TTLLCapError(f"λ must be a number from -{reach:g} to {reach:g}.")
        return {"style": style, "read_text": read_text, "k": None if k is None else int(k), "mmr_lambda": mmr_lambda}


def shown(caption: Caption, store_size: int, *, is_starter: bool, is_pasted: bool) -> Reply:
    values = {"caption": caption, "is_starter": is_starter, "is_pasted": is_pasted}
    return {
        "answer": render("answer.html", parts=list(_parts(caption)), **values),
        "details": render("details.html", store_size=store_size, **values),
    }


def _parts(caption: Caption) -> Iterator[tuple[str, bool]]:
    """The text in pieces, and whether each is doubtful."""
    done = 0
    for start, end in sorted(caption.doubtful_spans()):
        if end > done:
            yield caption.text[done:start], False
            yield caption.text[max(start, done) : end], True
            done = end
    yield caption.text[done:], False


def render(name: str, /, **values: Any) -> str:
    """All text in `values` is escaped."""
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)


def data_url(photo: Path) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(thumbnail(photo, _PREVIEW_SIDE)).decode()}"
