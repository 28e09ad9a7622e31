"""Starting and stopping the server."""

import ipaddress
from collections.abc import Iterator
from contextlib import contextmanager

from ...support.errors import LOGGER
from ..hosting import Running, in_background, listen
from ..protocol import Service
from .app import build_app

_SPARE_CONNECTIONS = 512  # Beyond the queue's, for uploads and for clients between requests.


@contextmanager
def serve(
    service: Service, host: str = "127.0.0.1", port: int = 0, token: str | None = None, batch_size: int | None = None
) -> Iterator[Running]:
    """Leaving the block closes the port, and waits for the answers to the requests that were let in."""
    app, most_connections = build_app(service, token, batch_size), service.limits.max_queue + _SPARE_CONNECTIONS
    with listen(host, port) as listener:
        if token is None and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            LOGGER.warning("Anyone who can reach this computer can use the server; consider --token.")
        with in_background(app, listener, lifespan="on", limit_concurrency=most_connections) as running:
            yield running
