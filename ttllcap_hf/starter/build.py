"""Builds the starter's files again: `python -m ttllcap_hf.starter.build OUTPUT_DIR [--key value]...`.

The flags are those of `ttllcap train`. Without `--train_data`, the adapter learns from the starter's own captions.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from ..corpora.captions import read_captions
from ..datastore.indexing import Plan, index_captions
from ..encoders.factory import load_encoder
from ..hub.layout import CONFIG_FILE, DATASTORE_FOLDER, TRAINED_FILE
from ..language import things
from ..language.things import read_things
from ..stages import vocabulary as matching
from ..support.devices import choose_device
from ..support.files import staged, write_text
from . import loading

SHIPPED = Plan("SQ8", keep_duplicates=True)  # A byte for each dimension, and every vector is searched.


def build(destination: Path, flags: list[str]) -> int:
    """Keeps only what cannot be downloaded: the adapter, the store and the vocabulary's vectors."""
    if destination.exists():
        sys.exit(f"{destination} already exists; choose another name.")
    with tempfile.TemporaryDirectory() as run:
        data = map(str, loading.CAPTION_FILES)
        command = ["train", "starter", "--train_data", *data, "--output_dir", run, *flags]
        if status := subprocess.call([sys.executable, "-m", "ttllcap_hf", *command]):
            return status
        with staged(destination) as draft:
            encoder = load_encoder(keep_adapter(Path(run), draft), choose_device(None))
            index_captions(read_captions(loading.CAPTION_FILES), encoder, draft / DATASTORE_FOLDER, SHIPPED)
            names = matching.descriptions(read_things(things.THINGS_FILE))
            index_captions(names, encoder, draft / matching.VECTORS.name, SHIPPED)
    return 0


def keep_adapter(run: Path, destination: Path) -> str:
    """Returns the name of its encoder."""
    destination.mkdir()
    for name in ("config.json", "generation_config.json", TRAINED_FILE):
        (destination / name).write_bytes((run / name).read_bytes())
    saved = json.loads((run / CONFIG_FILE).read_bytes())
    kept = {name: saved[name] for name in ("encoder", "max_prompt_tokens", "settings")}
    write_text(destination / CONFIG_FILE, json.dumps(kept, indent=2) + "\n")
    return kept["encoder"]


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] and sys.argv[1][0] != "-" else __doc__)
