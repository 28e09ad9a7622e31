"""Starting and stopping the page's server."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ..hosting import in_background
from .app import build_app
from .session import Review


@contextmanager
def serve(review: Review, listener: socket.socket) -> Iterator[str]:
    """Yields the page's address. Leaving the block waits for the edits that are being written."""
    secret = secrets.token_urlsafe(12)
    with in_background(build_app(review, secret), listener, lifespan="off") as running:
        yield f"{running.url}/{secret}/"
