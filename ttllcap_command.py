"""Starts the `ttllcap` command without the seconds that `import ttllcap_hf` spends on torch and transformers."""

import atexit
import gc
import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def defer_package() -> None:
    """Its modules can then be imported one by one, and its `__init__` runs when one of its own names is asked for."""
    spec = find_spec("ttllcap_hf")
    assert spec is not None and spec.loader is not None
    package, loader = module_from_spec(spec), spec.loader

    def finish_importing(name: str) -> Any:
        if find_spec(f"{spec.name}.{name}"):  # `from . import starter` asks first, and imports the module if refused.
            raise AttributeError(name)
        del package.__dict__["__getattr__"]
        loader.exec_module(package)
        return getattr(package, name)

    package.__dict__["__getattr__"] = finish_importing
    sys.modules[spec.name] = package


def main() -> int:
    defer_package()
    from ttllcap_hf.cli import main as run_command

    # Importing torch and transformers makes millions of objects, and looking for cycles among them takes seconds.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    return run_command()
