"""Keeping connections, and the bodies that they bring, within bounds of number, size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from uvicorn.protocols.http.h11_impl import H11Protocol

from . import Limits

BODIES_IN_MEMORY = 16  # The bodies that are arriving or being decoded share the room of this many largest ones.


class Connection(H11Protocol):
    """uvicorn's own waits without end for a first request, and for a later one once a byte of it has come."""

    def connection_made(self, transport: Any) -> None:
        others: list[Any] = list(self.connections)
        super().connection_made(transport)
        self.timer = self.loop.call_later(self.timeout_keep_alive, self._expire)
        if self.limit_concurrency and len(self.connections) >= self.limit_concurrency:
            # Rather than answer 503, it takes the place of the oldest idle connection, or else of the oldest upload.
            slow = [
                each for each in others if not each.transport.is_closing() and (each.is_idle or each.cycle.more_body)
            ]
            if slow:
                min(slow, key=lambda each: (not each.is_idle, each.timer.when())).transport.abort()

    def on_response_complete(self) -> None:
        self.timer.cancel()
        self.timer = self.loop.call_later(self.timeout_keep_alive, self._expire)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self.timer.cancel()
        super().connection_lost(exc)

    @property
    def is_idle(self) -> bool:
        """Whether it is the client's turn: to ask, or to read an answer."""
        return self.cycle is None or self.cycle.response_complete or self.transport.get_write_buffer_size() > 0

    def _expire(self) -> None:
        if self.is_idle:
            self.transport.abort()


def busy() -> HTTPException:
    return HTTPException(503, "The server is busy; try again shortly.", {"Retry-After": "1"})


class Bodies:
    def __init__(self, limits: Limits) -> None:
        self._limits, self._largest = limits, limits.max_megabytes * 10**6
        self.held_bytes = 0

    @asynccontextmanager
    async def receive(self, request: Request) -> AsyncIterator[bytearray]:
        """The body counts against the shared room until the block ends, and is then emptied."""
        self._check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        try:
            await self._fill(body, request)
            yield body
        finally:
            self.held_bytes -= len(body)
            body.clear()

    async def _fill(self, body: bytearray, request: Request) -> None:
        try:
            async with asyncio.timeout(self._limits.upload_seconds):
                async for chunk in request.stream():
                    self._check_size(len(body) + len(chunk))
                    if self.held_bytes + len(chunk) > BODIES_IN_MEMORY * self._largest:
                        raise busy()
                    body += chunk
                    self.held_bytes += len(chunk)
        except TimeoutError:
            message = f"The body did not arrive in {self._limits.upload_seconds:g} seconds."
            raise HTTPException(408, message, {"Connection": "close"}) from None

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise HTTPException(413, f"The body is over the limit of {self._limits.max_megabytes} MB.")
