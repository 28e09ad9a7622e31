"""What the page's script asks for: to read a photo, and to caption it with a choice of settings."""

import secrets
import threading
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ... import starter
from ...photos.images import load_image
from ...photos.search import can_read_raw, has_raw_suffix
from ...pipeline_ttllcap import TTLLCapPipeline
from ...stages.vocabulary import vocabulary_for
from ...support.errors import TTLLCapError
from .stores import PastedStores, parse_captions
from .views import data_url, render

_ALTERNATIVES = 4
_KEPT_PHOTOS = 1000
_MOST_K = 12
_SHARP_SIDE = 600


class Answers:
    """Each answer is what the script shows, or a `fault` in words for the visitor."""

    def __init__(self, captioner: TTLLCapPipeline, options: dict[str, Any], folder: Path) -> None:
        self._captioner = captioner.captioner
        self._stores = PastedStores(self._captioner, folder)
        self.uploads = folder.resolve() / "uploads"
        self.settings = self._captioner.configured(**options).settings
        self.k_range = min(1, self.settings.k), max(_MOST_K, self.settings.k)
        self.lambda_reach = max(1.0, abs(self.settings.mmr_lambda))
        beams = options.get("num_beams") or captioner.model.generation_config.num_beams or 1
        self._options = options | {"num_return_sequences": beams}
        self._is_starter = Path(captioner.model.name_or_path) == starter.CHECKPOINT
        self._vectors: dict[str, np.ndarray] = {}  # By a key that only the photo's visitor has.
        self._model_in_use = threading.Lock()
        # Confidence needs it. The wait, or an encoder that can't be loaded, falls to the command and not to a visitor.
        vocabulary_for(self._captioner.encoder())

    def read_photo(self, upload: dict[str, str]) -> dict[str, str]:
        """`upload` has the file's `path` on the server, and its `name`."""
        path, key = Path(upload["path"]).resolve(), secrets.token_hex()
        if not path.is_relative_to(self.uploads):
            return {"fault": "The photo did not arrive. Choose it again."}
        with self._model_in_use:
            try:
                image = load_image(path, shortest_side=self._captioner.encoder().image_size, name=upload["name"])
                # A JPEG is decoded only as finely as the encoder needs, which would look blurred.
                is_small = min(image.size) < _SHARP_SIDE
                preview = load_image(path, shortest_side=_SHARP_SIDE, name=upload["name"]) if is_small else image
            except TTLLCapError as error:
                return {"fault": _why_unreadable(upload["name"], error)}
            self._vectors[key] = self._captioner.encode([image])
            if len(self._vectors) > _KEPT_PHOTOS:
                del self._vectors[next(iter(self._vectors))]
            return {"key": key, "preview": data_url(preview)}

    def caption(self, request: dict[str, Any]) -> dict[str, str]:
        """`request` has a photo's `key`, `k`, `mmr_lambda` and the `pasted` text. What is None stays as it began."""
        try:
            with self._model_in_use:
                return self._caption(**request)
        except TTLLCapError as error:
            return {"fault": str(error)}

    def _caption(self, key: str, k: Any = None, mmr_lambda: Any = None, pasted: str | None = None) -> dict[str, str]:
        if key not in self._vectors:
            raise TTLLCapError("The demo no longer has this photo. Choose it again.")
        captions = parse_captions(pasted or "")
        options: dict[str, Any] = self._options | self._checked(k, mmr_lambda)
        if captions and self._is_starter and options.get("naming") is None:
            options["naming"] = 0.0  # As in `load_captioner`, the user's wording stands against the starter's names.
        captioner = self._stores.captioner_for(captions)
        if captioner.store is None and captioner.configured(**options).settings.needs_datastore:
            raise TTLLCapError("This model has no captions of its own to look through. Paste some of yours.")
        [result] = captioner.configured(**options).caption_batch(self._vectors[key], details=True)
        if result.is_unsure:
            raise TTLLCapError("The model is too unsure of this photo for the demo's --min_confidence.")
        origin = {"is_starter": self._is_starter, "is_pasted": bool(captions)}
        return {
            "answer": render("answer.html", caption=result.text, confidence=result.candidates[0].confidence, **origin),
            "details": render(
                "details.html",
                alternatives=[other.text for other in result.alternatives()[:_ALTERNATIVES]],
                retrieved=result.retrieved,
                store_size=len(captioner.store or ()),
                **origin,
            ),
        }

    def _checked(self, k: Any, mmr_lambda: Any) -> dict[str, Any]:
        """A slider's box takes any number, and gives None while it is empty."""
        k = self.settings.k if k is None else k
        mmr_lambda = self.settings.mmr_lambda if mmr_lambda is None else mmr_lambda
        (least, most), reach = self.k_range, self.lambda_reach
        if k not in range(least, most + 1):
            raise TTLLCapError(f"K must be a whole number from {least} to {most}.")
        if abs(mmr_lambda) > reach:
            raise TTLLCapError(f"λ must be a number from -{reach:g} to {reach:g}.")
        return {"k": int(k), "mmr_lambda": mmr_lambda}


def _why_unreadable(name: str, error: TTLLCapError) -> str:
    """Our own limits are in plain words already. A decoder's reasons are not."""
    if error.__context__ is None or (has_raw_suffix(name) and not can_read_raw()):
        return str(error)
    if isinstance(error.__context__, Image.DecompressionBombError):
        return f"{name} has too many pixels. Try a smaller copy."
    return f"{name} can't be opened: it is damaged, or not a photo. Try a JPEG, PNG, HEIC or WebP file."
