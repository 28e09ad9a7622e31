"""Listening on an address, and running a web server there on a thread of its own."""

import errno
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..support.errors import TTLLCapError, first_line


def free_port(host: str, port: int) -> int:
    """`port` if it can be listened on, or for 0 any that can."""
    with listen(host, port) as listener:
        return listener.getsockname()[1]


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:  # TypeError is for a name that can't be encoded.
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise TTLLCapError(f"Port {port} of {host} is taken; choose another with --port.") from None
        reason = (getattr(error, "strerror", None) or first_line(error)).partition(" (while")[0]
        raise TTLLCapError(f"Can't listen on port {port} of {host} ({reason}); change --host or --port.") from None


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
    import uvicorn  # It comes with an extra, and a port is checked before that is.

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
