"""A web server on a thread of its own."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import uvicorn

from ..support.errors import TTLLCapError


@dataclass(frozen=True)
class Running:
    url: str
    thread: threading.Thread

    def wait(self) -> None:
        """Until an interrupt, since the server does not stop by itself."""
        while self.thread.is_alive():
            time.sleep(0.5)  # An interrupted `join` marks a live thread as ended in Python 3.11.
        raise TTLLCapError("The server stopped unexpectedly.")


@contextmanager
def in_background(app: Any, listener: socket.socket, **options: Any) -> Iterator[Running]:
    """`options` are uvicorn's. Leaving the block waits for the answers to the requests that were let in."""
    config = uvicorn.Config(app, ws="none", log_config=None, access_log=False, server_header=False, **options)
    server = uvicorn.Server(config)
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        if not server.started:
            raise TTLLCapError("The server could not start.")
        yield Running(f"http://{f'[{address}]' if ':' in address else address}:{port}", thread)
    finally:
        server.should_exit = True
        thread.join()
