"""Points the Hub's client at a stand-in and at empty caches. It reads these on import, so this is imported first."""

import atexit
import os
import shutil
import tempfile

from stand_in_hub import Hub

HUB, _HOME = Hub(), tempfile.mkdtemp()
atexit.register(shutil.rmtree, _HOME, ignore_errors=True)
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
    del os.environ[name]
os.environ.update(HF_ENDPOINT=HUB.url, HF_HOME=_HOME, HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", OMP_NUM_THREADS="1")  # Tiny models gain nothing from threads.
