"""The page of `ttllcap review`, where a person checks and corrects a folder's captions."""

from ...support.errors import TTLLCapError

try:
    import starlette  # noqa: F401
    import uvicorn  # noqa: F401
except ImportError as error:
    raise TTLLCapError(
        'The review page needs an extra; install it with `pip install ".[serve]"` in a clone.'
    ) from error
