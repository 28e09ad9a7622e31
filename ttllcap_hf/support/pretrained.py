"""Naming and loading other people's models, with one sentence for each way that it fails."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .disk import disk_fault
from .errors import TTLLCapError, first_line
from .hub_errors import hub_refusal

DEFAULT_ENCODER = "laion/CLIP-ViT-L-14-laion2B-s32B-b82K"
HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "force_download")


def for_other_repositories(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a checkpoint's Hub options that also apply to the models and the store that it names."""
    return {name: options[name] for name in HUB_OPTIONS if name != "revision" and name in options}


def is_hub_id(name: str | Path) -> bool:
    """Whether `name` is no path here, and looks like `owner/name` or `owner/name@revision`."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\S+)?", str(name), re.ASCII)) and not Path(name).exists()


def is_local(name: str | Path) -> bool:
    """Whether a model's or a data set's name points into this computer, even if nothing is there any more."""
    parts = re.sub(r"^open_clip:", "", str(name)).split(":")
    return "://" not in str(name) and any(
        part.startswith(("/", ".", "~", "\\")) or part.count("/") > 1 or Path(part).exists() for part in parts if part
    )


def public_name(name: str | Path) -> str:
    """A name as it may be published: of a path or a URL, only the last part."""
    return Path(str(name).partition("?")[0]).name if is_local(name) or "://" in str(name) else str(name)


def portable_name(name: str | Path) -> str:
    """A Hub id as it is, and a path in a form that still works from another folder."""
    return str(Path(name).resolve()) if Path(name).exists() else str(name)


@contextmanager
def loading(role: str, name: str | Path) -> Iterator[None]:
    if str(name).startswith(("/", "./", "../")) and not Path(name).exists():
        raise TTLLCapError(f"The {role} {name} does not exist.")
    try:
        yield
    except TTLLCapError:
        raise
    except Exception as error:  # The Hub client, safetensors, torch and open_clip each raise their own types.
        if fault := disk_fault(error):
            raise TTLLCapError(f"Could not load the {role} {name}. {fault}") from error
        if Path(name).exists():
            raise TTLLCapError(f"Could not load the {role} in {name} ({first_line(error)}).") from error
        reason, fix = hub_refusal(error)
        raise TTLLCapError(
            f"The {role} {name} is not a folder here and could not be downloaded ({reason}); "
            f"{fix or 'check its name and your access to it'}."
        ) from error
