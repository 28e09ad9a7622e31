"""The routes, and a request's way from the door to its answer."""

import asyncio
import hmac
import ipaddress
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from joblib import cpu_count
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ...support.errors import LOGGER, TTLLCapError
from ..hosting import Running, in_background, listen
from . import protocols
from .batching import Batcher, Job, Outcome, Service
from .intake import Bodies, Connection, busy
from .protocols import Question, Reply

Protocol = Callable[[bytes, Request], Question]
SPARE_CONNECTIONS = 512  # Beyond the queue's, for uploads and for clients between requests.
_DECODING_THREADS = min(cpu_count(), 4)  # Each may hold a whole photo at the limit of pixels.


@contextmanager
def serve(
    service: Service, host: str = "127.0.0.1", port: int = 0, token: str | None = None, batch_size: int | None = None
) -> Iterator[Running]:
    """Leaving the block closes the port, and waits for the answers to the requests that were let in."""
    routes, limits = _Routes(service, token, batch_size), service.limits
    app = Starlette(
        routes=[
            Route("/", partial(routes.caption, protocols.image_to_text), methods=["POST"]),
            Route("/v1/chat/completions", partial(routes.caption, protocols.chat_completions), methods=["POST"]),
            Route("/v1/responses", partial(routes.caption, protocols.responses), methods=["POST"]),
            Route("/v1/models", routes.models),
            Route("/health", routes.health),
        ],
        exception_handlers=dict.fromkeys((HTTPException, TTLLCapError, ClientDisconnect), _refusal),
        lifespan=routes.lifespan,
    )
    bounds = {"limit_concurrency": limits.max_queue + SPARE_CONNECTIONS, "timeout_keep_alive": limits.idle_seconds}
    with listen(host, port) as listener:
        if token is None and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            LOGGER.warning("Anyone who can reach this computer can use the server; consider --token.")
        with in_background(app, listener, lifespan="on", http=Connection, **bounds) as running:
            yield running


async def _refusal(request: Request, error: Exception) -> Response:
    refusal = error if isinstance(error, HTTPException) else HTTPException(400, str(error))
    is_openai = request.scope["path"].startswith("/v1/")
    reason = protocols.openai_error(refusal.status_code, refusal.detail) if is_openai else refusal.detail
    return JSONResponse({"error": reason}, refusal.status_code, refusal.headers)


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

    async def models(self, request: Request) -> Response:
        self._check_token(request)
        return JSONResponse(protocols.models())

    async def caption(self, protocol: Protocol, request: Request) -> Response:
        self._check_token(request)
        self._check_room()
        is_queued = False
        try:
            async with self._bodies.receive(request) as body:
                self._check_room()  # A place is taken only now, so that slow uploads keep nobody out.
                self._queued, is_queued = self._queued + 1, True
                with self._batcher.announcing():
                    job, reply = await asyncio.wrap_future(self._decoders.submit(self._read, protocol, body, request))
            outcome = await self._outcome(job, request)
        finally:
            self._queued -= is_queued
        if outcome is None:
            raise HTTPException(500, "Captioning failed; the server's log has the reason.")
        return await _refusal(request, outcome) if isinstance(outcome, TTLLCapError) else reply(outcome)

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

    def _read(self, protocol: Protocol, body: bytearray, request: Request) -> tuple[Job, Reply]:
        try:
            image, options, reply = protocol(bytes(body), request)
            return self._service.job(image, **options), reply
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
