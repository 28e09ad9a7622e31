"""The HTTP server of `ttllcap serve`. Its limits are here, where the flags can be made without the server's extra."""

from dataclasses import dataclass

from ...support.errors import setting


@dataclass(frozen=True)
class Limits:
    max_megabytes: int = setting(20, "The largest body of a request.")
    max_megapixels: int = setting(64, "The largest image.")
    max_queue: int = setting(128, "The most images that wait or are being captioned.")
    upload_seconds: float = setting(30, "The time in which a body must arrive.")
    idle_seconds: float = setting(10, "The time in which a connection must bring its next request's headers.")
