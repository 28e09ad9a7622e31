"""An image captioner that learns from text alone."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import TTLLCapError

__version__ = "0.2.0"
__all__ = [
    "Datastore",
    "TTLLCapConfig",
    "TTLLCapError",
    "TTLLCapModel",
    "TTLLCapPipeline",
    "TTLLCapProcessor",
    "load_captioner",
]

_HOMES = {
    "Datastore": "retrieval.datastore",
    "TTLLCapConfig": "configuration_ttllcap",
    "TTLLCapModel": "modeling_ttllcap",
    "TTLLCapProcessor": "processing_ttllcap",
    "TTLLCapPipeline": "pipeline_ttllcap",
    "load_captioner": "pipeline_ttllcap",
}

# Importing the classes registers them with transformers, and takes seconds. The command line does it only when needed.
if TYPE_CHECKING or Path(sys.argv[0] if sys.argv else "").stem != "ttllcap":
    from .configuration_ttllcap import TTLLCapConfig
    from .modeling_ttllcap import TTLLCapModel
    from .pipeline_ttllcap import TTLLCapPipeline, load_captioner
    from .processing_ttllcap import TTLLCapProcessor
    from .retrieval.datastore import Datastore
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
