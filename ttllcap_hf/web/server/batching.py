"""The one model, and gathering the images of many requests into batches for it."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from PIL import Image

from ...encoders.base import Pixels
from ...photos.images import load_image
from ...pipeline_ttllcap import TTLLCapPipeline
from ...records import Reading
from ...support.errors import LOGGER, TTLLCapError, first_line
from . import Limits
from .protocols import Answer

Outcome = Answer | TTLLCapError | None  # None is for a fault of the server's, which is logged.
_SHORTEST_WAIT, _LONGEST_WAIT = 0.02, 1.0
_WAIT_PER_BATCH_SECOND = 0.1


@dataclass(frozen=True, eq=False)
class Job:
    """A request that passed every check. It holds the encoder's small input in place of the photo."""

    pixels: Pixels
    options: dict[str, Any]  # Jobs with equal ones can share a batch.
    return_details: bool
    readings: Sequence[Reading]  # One, with `read_text`.


class Service:
    """Any number of threads may make a `job`, while one at a time may `answer`."""

    def __init__(self, pipeline: TTLLCapPipeline, options: dict[str, Any], limits: Limits) -> None:
        self._pipeline, self._captioner, self.limits = pipeline, pipeline.captioner.configured(**options), limits
        self._encoder = self._captioner.encoder()
        # A GPU's free memory swings while a batch runs.
        self._batch_size = cache(lambda beams: self._captioner.configured(num_beams=beams).batch_size())
        # Settings that can't work stop the start, and not every request.
        self.answer([self.job(Image.new("RGB", (64, 64)))])

    def job(self, image: bytes | Image.Image, return_details: bool = False, **options: Any) -> Job:
        captioner = self._captioner.configured(**options)
        if options.get("num_return_sequences", 1) > captioner.beams:
            raise TTLLCapError(f"'num_return_sequences' must be at most num_beams, which is {captioner.beams}.")
        pixels = self._encoder.preprocess(
            load_image(image, shortest_side=self._encoder.image_size, max_pixels=self.limits.max_megapixels * 10**6)
        )
        return Job(pixels, options, return_details, captioner.read([image]))

    def batch_size(self, job: Job) -> int:
        return self._batch_size(self._captioner.model.beams_for({**self._captioner.generation, **job.options}))

    def answer(self, jobs: Sequence[Job]) -> list[Answer]:
        captioner = self._captioner.configured(**jobs[0].options)
        vectors = captioner.encode(job.pixels for job in jobs)
        details, readings = any(job.return_details for job in jobs), [each for job in jobs for each in job.readings]
        captions = captioner.caption_batch(vectors, details=details, readings=readings)
        return [
            self._pipeline.postprocess({"result": caption}, job.return_details)
            for job, caption in zip(jobs, captions, strict=True)
        ]


class Batcher:
    """Lives on the event loop; only the model's work runs in a thread.

    Clients that wait for an answer before they ask again would split into groups that take turns, if each batch began
    as soon as the last had ended. So it gives those just answered a moment to return, and lets decoding finish.
    """

    def __init__(self, service: Service, batch_size: int | None) -> None:
        self._service, self._batch_size = service, batch_size
        self._waiting: dict[Job, asyncio.Future[Outcome]] = {}  # Oldest first.
        self._announced = 0
        self._changed = asyncio.Event()
        self.batches = self.images = 0

    @contextmanager
    def announcing(self) -> Iterator[None]:
        """Tells that a job is about to come."""
        self._announced += 1
        try:
            yield
        finally:
            self._announced -= 1
            self._changed.set()

    @contextmanager
    def queued(self, job: Job) -> Iterator[asyncio.Future[Outcome]]:
        """Leaving before the job's batch has begun withdraws it."""
        self._waiting[job] = asyncio.get_running_loop().create_future()
        self._changed.set()
        try:
            yield self._waiting[job]
        finally:
            self._waiting.pop(job, None)

    async def run(self) -> None:
        with ThreadPoolExecutor(1, "ttllcap-model") as thread:
            while True:
                await self._until(lambda: bool(self._waiting), None)
                await self._until(lambda: not self._announced or self._is_full(), _LONGEST_WAIT)
                start = time.monotonic()
                answered = await self._run_batch(thread)
                wait = (time.monotonic() - start) * _WAIT_PER_BATCH_SECOND
                await self._await_return(answered, min(max(wait, _SHORTEST_WAIT), _LONGEST_WAIT))

    async def _await_return(self, clients: int, seconds: float) -> None:
        expected = len(self._waiting) + self._announced + clients
        await self._until(lambda: len(self._waiting) + self._announced >= expected or self._is_full(), seconds)

    async def _until(self, condition: Callable[[], bool], seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()

    def _next_batch(self) -> list[Job]:
        """The oldest job leads, so that none starves."""
        oldest = next(iter(self._waiting), None)
        return [job for job in self._waiting if job.options == oldest.options][: self._size(oldest)] if oldest else []

    def _size(self, job: Job) -> int:
        return self._batch_size or self._service.batch_size(job)

    def _is_full(self) -> bool:
        jobs = self._next_batch()
        return bool(jobs) and len(jobs) == self._size(jobs[0])

    async def _run_batch(self, thread: ThreadPoolExecutor) -> int:
        jobs = self._next_batch()
        if jobs:  # All may have left.
            futures = [self._waiting.pop(job) for job in jobs]
            outcomes = await asyncio.wrap_future(thread.submit(self._outcomes, jobs))
            self.batches, self.images = self.batches + 1, self.images + len(jobs)
            for future, outcome in zip(futures, outcomes, strict=True):
                future.set_result(outcome)
        return len(jobs)

    def _outcomes(self, jobs: list[Job]) -> list[Outcome]:
        """If a batch fails, each of its jobs is tried alone, so that only the one at fault does."""
        try:
            return list(self._service.answer(jobs))
        except Exception as error:
            if len(jobs) == 1 and isinstance(error, TTLLCapError):
                return [TTLLCapError(str(error))]  # Without the traceback, which holds the batch's tensors.
            LOGGER.warning(f"A batch of {len(jobs)} failed ({type(error).__name__}: {first_line(error)}).")
        return [None] if len(jobs) == 1 else [outcome for job in jobs for outcome in self._outcomes([job])]
