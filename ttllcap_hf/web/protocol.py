"""The Hub's image-to-text protocol, for the server and the Endpoints handler. An image is always in the request."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from PIL import Image

from ..encoders.base import Pixels
from ..encoders.image_stream import to_pixels
from ..photos.images import load_image
from ..photos.inputs import decode_base64, is_base64
from ..pipeline_ttllcap import TTLLCapPipeline
from ..support.errors import TTLLCapError
from .limits import PARAMETER_RANGES, Limits

Answer = list[dict[str, Any]]
_NESTS = ("generation_parameters", "generate_kwargs")  # The Hub's name for it, and transformers'.


@dataclass(frozen=True, eq=False)
class Job:
    """A request that passed every check. It holds the encoder's small input in place of the photo."""

    pixels: Pixels
    options: dict[str, Any]  # Jobs with equal ones can share a batch.
    return_details: bool


class Service:
    """Any number of threads may `read`, while one at a time may `answer`."""

    def __init__(self, pipeline: TTLLCapPipeline, options: dict[str, Any], limits: Limits) -> None:
        self._pipeline, self._captioner, self._options, self.limits = pipeline, pipeline.captioner, options, limits
        self._encoder = self._captioner.encoder()
        # A GPU's free memory swings while a batch runs.
        self._batch_size = cache(lambda beams: self._captioner.configured(num_beams=beams).batch_size())
        # Settings that can't work stop the start, and not every request.
        self.answer([Job(to_pixels(self._encoder, Image.new("RGB", (64, 64))), options, False)])

    def read(self, payload: Any) -> Job:
        if not isinstance(payload, dict) or "inputs" not in payload:
            raise TTLLCapError('Send the bytes of an image, or JSON as {"inputs": BASE64, "parameters": {...}}.')
        options = self._options | _checked_parameters(payload.get("parameters"))
        beams = options.get("num_beams") or self._captioner.model.generation_config.num_beams or 1
        if options.get("num_return_sequences", 1) > beams:
            raise TTLLCapError(f"The parameter 'num_return_sequences' must be at most num_beams, which is {beams}.")
        return_details = options.pop("return_details", False)
        image = load_image(
            _image_in(payload["inputs"]),
            shortest_side=self._encoder.image_size,
            max_pixels=self.limits.max_megapixels * 10**6,
        )
        return Job(self._encoder.preprocess(image), options, return_details)

    def batch_size(self, job: Job) -> int:
        return self._batch_size(job.options.get("num_beams"))

    def answer(self, jobs: Sequence[Job]) -> list[Answer]:
        vectors, details = self._captioner.encode(job.pixels for job in jobs), any(job.return_details for job in jobs)
        captions = self._captioner.configured(**jobs[0].options).caption_batch(vectors, details=details)
        return [
            self._pipeline.postprocess({"result": caption}, job.return_details)
            for job, caption in zip(jobs, captions, strict=True)
        ]


def _image_in(inputs: Any) -> bytes | Image.Image:
    """Never text, which `load_image` would take for a path."""
    if isinstance(inputs, bytes | Image.Image):
        return inputs
    if isinstance(inputs, str) and is_base64(inputs):
        return decode_base64(inputs, "'inputs'")
    raise TTLLCapError("'inputs' must be one image, as base64 or a data URI; paths and URLs are not read.")


def _checked_parameters(parameters: Any) -> dict[str, Any]:
    given = _without_nulls(parameters, "parameters")
    for nest in _NESTS:
        given = _without_nulls(given.pop(nest, None), nest) | given
    checked = {}
    for name, value in given.items():
        if name not in PARAMETER_RANGES:
            raise TTLLCapError(f"Unknown parameter {name[:40]!r}; use {', '.join(PARAMETER_RANGES)}.")
        least, most = PARAMETER_RANGES[name]
        kind = type(least)
        if type(value) not in (kind, int if kind is float else kind) or not least <= value <= most:
            expected = f"a {'whole ' * (kind is int)}number from {least:g} to {most:g}"
            raise TTLLCapError(f"The parameter '{name}' must be {'true or false' if kind is bool else expected}.")
        checked[name] = kind(value)
    return checked


def _without_nulls(entries: Any, name: str) -> dict[str, Any]:
    if not isinstance(entries, dict | None):
        raise TTLLCapError(f"'{name}' must be a JSON object.")
    return {key: value for key, value in (entries or {}).items() if value is not None}
