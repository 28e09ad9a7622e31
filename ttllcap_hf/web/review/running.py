"""Starting and stopping the page's server."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn

from ...support.errors import TTLLCapError
from .app import build_app
from .session import Review


@contextmanager
def serve(review: Review, listener: socket.socket) -> Iterator[str]:
    """Yields the page's address. Leaving the block waits for the edits that are being written."""
    secret = secrets.token_urlsafe(12)
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False}
    server = uvicorn.Server(uvicorn.Config(build_app(review, secret), ws="none", lifespan="off", **quiet))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each body waits 40 ms behind its headers.
    address, port = listener.getsockname()[:2]
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        if not server.started:
            raise TTLLCapError("The page's server could not start.")
        yield f"http://{f'[{address}]' if ':' in address else address}:{port}/{secret}/"
    finally:
        server.should_exit = True
        thread.join()
