"""The routes, and a request's way from the door to its answer."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...support.errors import TTLLCapError
from ...support.machine import usable_cpus
from ..protocol import Job, Service
from .batching import Batcher, Outcome
from .bodies import Bodies, busy, payload_of

_DECODING_THREADS = min(usable_cpus(), 4)  # Each may hold a whole photo at the limit of pixels.


def build_app(service: Service, token: str | None, batch_size: int | None) -> Starlette:
    routes = _Routes(service, token, batch_size)
    return Starlette(
        routes=[Route("/", routes.caption, methods=["POST"]), Route("/health", routes.health)],
        exception_handlers=dict.fromkeys((HTTPException, TTLLCapError, ClientDisconnect), _refusal),
        lifespan=routes.lifespan,
    )


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    return JSONResponse({"error": str(error)}, 400)


class _Routes:
    def __init__(self, service: Service, token: str | None, batch_size: int | None) -> None:
        self._service, self._token = service, token
        self._bodies, self._batcher = Bodies(service.limits), Batcher(service, batch_size)
        self._decoders = ThreadPoolExecutor(_DECODING_THREADS, "ttllcap-decode")
        self._queued = 0

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        batching = asyncio.create_task(self._batcher.run())
        with self._decoders:
            yield
        batching.cancel()

    async def health(self, request: Request) -> Response:
        load = {"queued": self._queued, "held_bytes": self._bodies.held_bytes}
        return JSONResponse({"status": "ok", **load, "images": self._batcher.images, "batches": self._batcher.batches})

    async def caption(self, request: Request) -> Response:
        self._check_token(request)
        self._check_room()
        is_queued = False
        try:
            async with self._bodies.receive(request) as body:
                self._check_room()  # A place is taken only now, so that slow uploads keep nobody out.
                self._queued, is_queued = self._queued + 1, True
                with self._batcher.announcing():
                    job = await asyncio.wrap_future(self._decoders.submit(self._read, body, dict(request.query_params)))
            outcome = await self._outcome(job, request)
        finally:
            self._queued -= is_queued
        if outcome is None:
            raise HTTPException(500, "Captioning failed; the server's log has the reason.")
        return await _refusal(request, outcome) if isinstance(outcome, TTLLCapError) else JSONResponse(outcome)

    def _check_token(self, request: Request) -> None:
        if self._token is None:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), self._token.encode()):
            message = "This server needs its token, as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def _check_room(self) -> None:
        if self._queued >= self._service.limits.max_queue:
            raise busy()

    def _read(self, body: bytearray, query: dict[str, str]) -> Job:
        try:
            return self._service.read(payload_of(bytes(body), query))
        except TTLLCapError as error:
            message = str(error)
        # The first error's frames hold the photo, and an error in a future lives until the collector finds its cycle.
        raise TTLLCapError(message)

    async def _outcome(self, job: Job, request: Request) -> Outcome:
        with self._batcher.queued(job) as outcome:
            # After the body, the only message left is that the client has gone.
            departure: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
            try:
                await asyncio.wait([outcome, departure], return_when=asyncio.FIRST_COMPLETED)
            finally:
                departure.cancel()
        if not outcome.done():
            raise ClientDisconnect
        return outcome.result()
