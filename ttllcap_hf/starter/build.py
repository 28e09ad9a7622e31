"""Builds the starter's files again: `python -m ttllcap_hf.starter.build OUTPUT_DIR [--key value]...`.

The flags are those of `ttllcap train`. Without `--train_data`, the adapter learns from the starter's own captions.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from .. import starter
from ..corpora.captions import read_captions
from ..datastore.indexing import Plan, index_captions
from ..encoders.factory import load_encoder
from ..hub.layout import CONFIG_FILE, DATASTORE_FOLDER, TRAINED_FILE, VECTORS_FILE
from ..language import things
from ..language.aspects import own_aspects
from ..language.things import read_things
from ..stages.vocabulary import descriptions, probes_of
from ..support.devices import choose_device
from ..support.files import staged, write_text

SHIPPED = Plan("SQ8", keep_duplicates=True)  # A byte for each dimension, and every vector is searched.


def build(destination: Path, flags: list[str]) -> int:
    """Keeps only what cannot be downloaded: the adapter, the store and the vectors of names and aspects."""
    if destination.exists():
        sys.exit(f"{destination} already exists; choose another name.")
    with tempfile.TemporaryDirectory() as run:
        data = map(str, starter.CAPTION_FILES)
        command = ["train", "starter", "--train_data", *data, "--output_dir", run, *flags]
        if status := subprocess.call([sys.executable, "-m", "ttllcap_hf", *command]):
            return status
        with staged(destination) as draft:
            encoder = load_encoder(keep_adapter(Path(run), draft), choose_device(None))
            index_captions(read_captions(starter.CAPTION_FILES), encoder, draft / DATASTORE_FOLDER, SHIPPED)
            index_captions(descriptions(read_things(things.THINGS_FILE)), encoder, draft / "things", SHIPPED)
            index_captions(probes_of(own_aspects()), encoder, draft / "aspects", SHIPPED)
    return 0


def keep_adapter(run: Path, destination: Path) -> str:
    """Returns the name of its encoder."""
    destination.mkdir()
    for name in ("generation_config.json", TRAINED_FILE, VECTORS_FILE):
        (destination / name).write_bytes((run / name).read_bytes())
    model, processor = (json.loads((run / name).read_bytes()) for name in ("config.json", CONFIG_FILE))
    model["int8_on_cpu"], processor["tokenizer"] = True, model["text_config"]["_name_or_path"]
    for name, entries in (("config.json", model), (CONFIG_FILE, processor)):
        write_text(destination / name, json.dumps(entries, indent=2) + "\n")
    return processor["encoder"]


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1]), sys.argv[2:]) if sys.argv[1:] and sys.argv[1][0] != "-" else __doc__)
