"""Naming and loading other people's models, with one sentence for each way that it fails."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from .errors import TTLLCapError, causes, first_line
from .files import writing

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"  # The starter's.
HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download")
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
_LOG_IN = "run `hf auth login`, or set HF_TOKEN"
_LONGEST_MESSAGE = 300


def for_other_repositories(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a checkpoint's Hub options that also apply to the models and the store that it names."""
    return {name: options[name] for name in HUB_OPTIONS if name != "revision" and name in options}


def is_hub_id(name: str | Path) -> bool:
    """Whether `name` is no path here, and looks like `owner/name` or `owner/name@revision`."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", str(name), re.ASCII)) and not Path(name).exists()


def split_revision(name: str | Path, hub_options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """`owner/name@revision` as the name and the options to load it with. Any other name stays whole."""
    repo_id, _, revision = str(name).partition("@") if is_hub_id(name) else (str(name), "", "")
    return repo_id, dict(hub_options) | ({"revision": revision} if revision else {})


def is_local(name: str | Path) -> bool:
    """Whether a model's or a data set's name points into this computer, even if nothing is there any more."""
    parts = [part for part in str(name).removeprefix("open_clip:").split(":") if part and not is_hub_id(part)]
    return "://" not in str(name) and any(
        part.startswith(("/", ".", "~", "\\")) or part.count("/") > 1 or Path(part).exists() for part in parts
    )


def public_name(name: str | Path) -> str:
    """A name as it may be published: of a path or a URL, only the last part."""
    return Path(str(name).partition("?")[0]).name if is_local(name) or "://" in str(name) else str(name)


def portable_name(name: str | Path) -> str:
    """A Hub id as it is, and a path in a form that still works from another folder."""
    return str(Path(name).resolve()) if Path(name).exists() else str(name)


def pinned(name: str | Path, files: Sequence[str] = _WEIGHTS, **hub_options: Any) -> tuple[str, dict[str, Any]]:
    """The name and the options that load a Hub model at one commit, which has safetensors. A folder passes as it is.

    Given a branch without them, transformers would load a pickle, or take them from a bot's pull request.
    """
    from huggingface_hub import errors, hf_hub_download

    name, options = split_revision(name, hub_options)
    if Path(name).is_dir():
        return name, options
    absent: list[Exception] = []
    for file in files:
        try:
            return name, options | {"revision": Path(hf_hub_download(name, file, **options)).parent.name}
        except errors.EntryNotFoundError as error:
            absent.append(error)
    if isinstance(absent[0], errors.LocalEntryNotFoundError):
        raise absent[0]
    raise TTLLCapError(
        f"{name} has no {files[0]}, and a pickle from the Hub is never loaded; name a revision that has one, as in "
        f"{name}@refs/pr/1, or download the model to a folder if you trust it."
    )


@contextmanager
def loading(role: str, name: str | Path, cache_dir: str | Path | None = None) -> Iterator[None]:
    if str(name).startswith(("/", "./", "../")) and not Path(name).exists():
        raise TTLLCapError(f"The {role} {name} does not exist.")
    try:
        with writing():
            yield
    except TTLLCapError:
        raise
    except Exception as error:  # The Hub client, safetensors, torch and open_clip each raise their own types.
        if Path(name).exists():
            reason = f"{file.name} is damaged" if (file := _damaged_file(Path(name), "*")) else first_line(error)
            raise TTLLCapError(f"Could not load the {role} in {name} ({reason}).") from error
        reason, fix = hub_refusal(error)
        if not fix and (file := _damaged_file(_cached(name, cache_dir), "snapshots/**/*")):
            raise TTLLCapError(
                f"The {role} {name} has a damaged {file.name} in the cache; delete {file.resolve()}, and it is "
                "downloaded again."
            ) from error
        raise TTLLCapError(
            f"The {role} {name} is not a folder here and could not be downloaded ({reason}); "
            f"{fix or 'check its name and your access to it'}."
        ) from error


def _cached(name: str | Path, cache_dir: str | Path | None) -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(cache_dir or HF_HUB_CACHE, f"models--{split_revision(name, {})[0].replace('/', '--')}")


def _damaged_file(folder: Path, pattern: str) -> Path | None:
    for file in filter(Path.is_file, folder.glob(pattern)):
        try:
            if file.suffix == ".safetensors":
                safe_open(file, "numpy")
            elif file.suffix == ".json":
                json.loads(file.read_bytes())
        except (SafetensorError, ValueError):
            return file
    return None


def hub_refusal(error: BaseException) -> tuple[str, str | None]:
    """Why the Hub refused, and the fix if there is one for any request. Another error gives its own first line."""
    from huggingface_hub import errors, is_offline_mode
    from huggingface_hub.utils import httpx

    def find(kind: type[BaseException]) -> Any:
        return next((cause for cause in causes(error) if isinstance(cause, kind)), None)

    if answer := find(errors.HfHubHTTPError):
        return _answered(answer, isinstance(answer, errors.GatedRepoError))
    if find(errors.OfflineModeIsEnabled) or (find(errors.LocalEntryNotFoundError) and is_offline_mode()):
        return "offline mode is on", "unset HF_HUB_OFFLINE"
    if silence := find(httpx.TransportError):
        return f"the Hub can't be reached: {first_line(silence)}", "check the connection and try again"
    if isinstance(list(causes(error))[-1], errors.LocalEntryNotFoundError):
        return "it is not in the cache, and local_files_only is set", "load it once without that"
    return first_line(error), None


def _answered(error: Any, is_gated: bool) -> tuple[str, str | None]:
    status, has_token = error.response.status_code, "authorization" in error.response.request.headers
    words = " ".join((error.server_message or error.response.reason_phrase).split())[:_LONGEST_MESSAGE].rstrip(".")
    answer = f"the Hub answered {status}: {words}"
    if is_gated:
        fix = "ask for access on its page on the Hub" + ("" if has_token else f", then {_LOG_IN}")
        return f"it is gated, and {answer}", fix
    if status in (401, 404) and not has_token:  # A stranger can't tell a private repository from none.
        return f"no token was sent, and {answer}", f"check the name, and if it is private, {_LOG_IN}"
    if status == 401:
        return answer, "check that your token is valid"
    if status in (402, 403, 413):
        return answer, "check that your token and your account allow it"
    return answer, "try again later" if status == 429 else None
