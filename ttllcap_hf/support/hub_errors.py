"""Why the Hub refused a request, which lies deep in the errors that its client and transformers wrap around it."""

from typing import Any, NamedTuple

from .errors import causes, first_line

_LOG_IN = "run `hf auth login`, or set HF_TOKEN"
_LONGEST_MESSAGE = 300


class Refusal(NamedTuple):
    reason: str
    fix: str | None = None  # None if it depends on what was asked for.


def hub_refusal(error: BaseException) -> Refusal:
    """An error that did not come from the Hub gives its own first line."""
    from huggingface_hub import errors, is_offline_mode

    chain = list(causes(error))
    for cause in chain:
        if isinstance(cause, errors.HfHubHTTPError):
            return _answered(cause, isinstance(cause, errors.GatedRepoError))
    is_uncached = any(isinstance(cause, errors.LocalEntryNotFoundError) for cause in chain)
    if any(isinstance(cause, errors.OfflineModeIsEnabled) for cause in chain) or (is_uncached and is_offline_mode()):
        return Refusal("offline mode is on", "unset HF_HUB_OFFLINE")
    for cause in chain:
        # By name, since the client's HTTP library differs between its versions.
        if any(kind.__name__ == "TransportError" for kind in type(cause).__mro__):
            return Refusal(f"the Hub can't be reached: {first_line(cause)}", "check the connection and try again")
    if is_uncached and isinstance(chain[-1], errors.LocalEntryNotFoundError):
        return Refusal("it is not in the cache, and local_files_only is set", "load it once without that")
    return Refusal(first_line(error))


def _answered(error: Any, is_gated: bool) -> Refusal:
    status, has_token = error.response.status_code, "authorization" in error.response.request.headers
    words = " ".join((error.server_message or error.response.reason_phrase).split())[:_LONGEST_MESSAGE].rstrip(".")
    answer = f"the Hub answered {status}: {words}"
    if is_gated:
        fix = "ask for access on its page on the Hub" + ("" if has_token else f", then {_LOG_IN}")
        return Refusal(f"it is gated, and {answer}", fix)
    if status in (401, 404) and not has_token:  # A stranger can't tell a private repository from none.
        return Refusal(f"no token was sent, and {answer}", f"check the name, and if it is private, {_LOG_IN}")
    if status == 401:
        return Refusal(answer, "check that your token is valid")
    if status in (402, 403, 413):
        return Refusal(answer, "check that your token and your account allow it")
    return Refusal(answer, "try again later" if status == 429 else None)
