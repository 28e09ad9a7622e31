"""An image captioner that learns from text alone. Importing it registers its classes with transformers."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if sys.platform == "darwin":  # Before the imports below, which bring FAISS.
    import_module(".support.processes", __name__).separate_runtimes()

from .configuration_ttllcap import TTLLCapConfig
from .datastore.store import Datastore
from .modeling_ttllcap import TTLLCapModel
from .pipeline_ttllcap import TTLLCapPipeline, load_captioner
from .processing_ttllcap import TTLLCapProcessor
from .support import VERSION
from .support.errors import TTLLCapError

if TYPE_CHECKING:
    from .training.run import train

__version__ = VERSION
__all__ = [
    "Datastore",
    "TTLLCapConfig",
    "TTLLCapError",
    "TTLLCapModel",
    "TTLLCapPipeline",
    "TTLLCapProcessor",
    "load_captioner",
    "train",
]


def __getattr__(name: str) -> Any:
    if name != "train":  # It brings the Trainer, which those who only caption need not wait for.
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(".training.run", __name__).train
