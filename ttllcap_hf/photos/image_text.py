"""The bytes of an image that is given as text: base64, a data URI or a URL."""

import base64
import re
import time

from huggingface_hub.utils import httpx

from ..support.errors import TTLLCapError

MAX_DOWNLOAD_BYTES = 100_000_000
DOWNLOAD_SECONDS = 60.0
_DATA_URI = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
# Shorter text holds no photo, and is more likely a mistyped path.
_BASE64 = re.compile(r"[A-Za-z0-9+/\r\n]{32,}+[=\r\n]*")


def is_url(text: str) -> bool:
    return text[:8].lower().startswith(("http://", "https://"))


def is_base64(text: str) -> bool:
    return bool(_DATA_URI.match(text) or _BASE64.fullmatch(text))


def decode_base64(text: str, name: str) -> bytes:
    """Bare or in a data URI, in one line or several, and with or without its padding."""
    header = _DATA_URI.match(text)
    digits = text[header.end() if header else 0 :].replace("\n", "").replace("\r", "").rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise TTLLCapError(f"{name} is not valid base64; encode the whole file again.") from None


def without_secrets(url: str) -> str:
    """For messages: a password or a signed query stays out of logs."""
    return re.sub(r"(?<=//)[^/]*@", "", re.split("[?#]", url, maxsplit=1)[0], count=1)


def download(url: str, name: str, timeout: float | None = None) -> bytes:
    seconds = DOWNLOAD_SECONDS if timeout is None else timeout
    deadline, content = time.monotonic() + seconds, bytearray()
    late = TTLLCapError(f"{name} did not arrive in {seconds:g} seconds; try again, or raise `timeout`.")
    large = TTLLCapError(f"{name} is over the limit of {MAX_DOWNLOAD_BYTES // 10**6} MB; download it yourself.")
    try:
        # Not the Hub's session, which would stop at offline mode and is meant for the Hub.
        with httpx.stream("GET", url, timeout=seconds, follow_redirects=True) as answer:
            if not answer.is_success:
                raise TTLLCapError(f"{name} answered with the status {answer.status_code}; check the address.")
            if int(answer.headers.get("content-length", 0)) > MAX_DOWNLOAD_BYTES:
                raise large
            for chunk in answer.iter_bytes():
                content += chunk
                if len(content) > MAX_DOWNLOAD_BYTES:
                    raise large
                if time.monotonic() > deadline:
                    raise late
    except httpx.TimeoutException:
        raise late from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:  # Their text may quote the whole URL.
        raise TTLLCapError(f"{name} can't be fetched ({type(error).__name__}); check the address.") from None
    return bytes(content)
