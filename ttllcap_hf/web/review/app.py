"""The routes. All lie under a secret path, which only the person who ran the command has been told."""

import hmac
import inspect
import json
import os
import secrets
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.resources import files

from anyio import CapacityLimiter, to_thread
from joblib import cpu_count
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ...photos.images import thumbnail
from ...support.errors import TTLLCapError
from ..hosting import in_background
from .actions import Actions, Answer
from .session import Review

_ACTIONS = ("order", "rows", "save", "replace", "cancel", "undo", "redo")
_SIDES = {"small": 160, "large": 1400}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Endpoint = Callable[[Request], Awaitable[Response]]


@contextmanager
def serve(review: Review, listener: socket.socket) -> Iterator[str]:
    """Yields the page's address. Leaving the block waits for the edits that are being written."""
    secret = secrets.token_urlsafe(12)
    with in_background(_app(review, secret), listener, lifespan="off") as running:
        yield f"{running.url}/{secret}/"


def _app(review: Review, secret: str) -> Starlette:
    def guarded(endpoint: Endpoint) -> Endpoint:
        async def answer(request: Request) -> Response:
            if not hmac.compare_digest(request.path_params["secret"].encode(), secret.encode()):
                raise HTTPException(404)
            return await endpoint(request)

        return answer

    routes = _Routes(review)
    return Starlette(
        routes=[
            Route("/{secret}/", guarded(routes.file)),
            Route("/{secret}/{file}", guarded(routes.file)),
            Route("/{secret}/photos/{id:int}/{size}", guarded(routes.photo)),
            Route("/{secret}/actions/{action}", guarded(routes.act), methods=["POST"]),
        ],
        exception_handlers=dict.fromkeys((HTTPException, TTLLCapError, OSError, ClientDisconnect), _refusal),
    )


async def _refusal(request: Request, error: Exception) -> Response:
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, str(error))
    if isinstance(error, OSError) and error.strerror:
        status, message = 507, f"The folder can't be written to ({error.strerror})."
    if status == 404:
        message = "Nothing is here. Open the whole address that `ttllcap review` printed; it changes at each start."
    return Response(message.encode(errors="backslashreplace"), status, _HEADERS, "text/plain")


class _Routes:
    def __init__(self, review: Review) -> None:
        self._review, self._actions = review, Actions(review)
        self._files = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}
        self._most_bytes = 10**6 + 10 * len(review.photos)  # A replacement lists its photos.
        self._decoders = CapacityLimiter(min(cpu_count(), 4))  # Each may hold a whole photo.

    async def file(self, request: Request) -> Response:
        name = request.path_params.get("file", "page.html")
        if name not in self._files:
            raise HTTPException(404)
        return Response(self._files[name], 200, _HEADERS, _TYPES.get(os.path.splitext(name)[1]))

    async def photo(self, request: Request) -> Response:
        id, side = request.path_params["id"], _SIDES.get(request.path_params["size"])
        if id >= len(self._review.photos) or side is None:
            raise HTTPException(404)
        path = self._review.photos[id].path
        content = await to_thread.run_sync(thumbnail, path, side, limiter=self._decoders)
        return Response(content, 200, _HEADERS | {"Cache-Control": "private, max-age=3600"}, "image/jpeg")

    async def act(self, request: Request) -> Response:
        if request.headers.get("origin", "").partition("://")[2] != request.headers.get("host"):
            raise HTTPException(403, "Only the review's own page can do that.")
        if request.path_params["action"] not in _ACTIONS:
            raise HTTPException(404)
        body = bytearray()
        async for chunk in request.stream():
            if len(body := body + chunk) > self._most_bytes:
                raise HTTPException(413, "That is too much text.")
        answer = await to_thread.run_sync(self._call, getattr(self._actions, request.path_params["action"]), body)
        return Response(json.dumps(answer), 200, _HEADERS, "application/json")

    def _call(self, action: Callable[..., Answer], body: bytearray) -> Answer:
        signature = inspect.signature(action)
        try:
            fields = signature.bind(**json.loads(body)).arguments
        except (ValueError, RecursionError, TypeError):
            fields = None
        if fields is None or not all(
            isinstance(fields[name], signature.parameters[name].annotation) for name in fields
        ):
            raise TTLLCapError("The request is not one that this page makes; reload the page.")
        with nullcontext() if action == self._actions.cancel else self._review.lock:
            return action(**fields)
