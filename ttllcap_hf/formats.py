"""Versions of what the package saves. Raise one only together with a migration from every earlier one."""

from .errors import TTLLCapError

# Version 2 of each only adds to version 1, which is read as it is.
CHECKPOINT_VERSION = 2
DATASTORE_VERSION = 2


def check_version(what: str, found: object, newest: int) -> None:
    if not isinstance(found, int) or found > newest:
        raise TTLLCapError(
            f"{what} has format version {found}, and this release reads up to {newest}; upgrade ttllcap-hf."
        )
