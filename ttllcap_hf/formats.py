"""Versions of what the package saves. Raise one only together with a migration from every earlier one."""

from .errors import TTLLCapError

CHECKPOINT_VERSION = 1
DATASTORE_VERSION = 1


def check_version(what: str, found: object, newest: int) -> None:
    if not isinstance(found, int) or found > newest:
        raise TTLLCapError(
            f"{what} has format version {found}, and this release reads up to {newest}; upgrade ttllcap-hf."
        )
