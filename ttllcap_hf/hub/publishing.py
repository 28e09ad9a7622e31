"""Publishing a saved checkpoint or datastore, with other names for the parts that it was made from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..datastore.layout import INFO_FILE
from ..datastore.store import Datastore
from ..pipeline_ttllcap import load_captioner
from ..support.errors import TTLLCapError, first_line
from ..support.uploading import Target
from .card import measured
from .trained_weights import check_decoder


def publish_folder(
    folder: Path, repo_id: str, encoder: str | None, for_checkpoint: dict[str, Any], hub_options: dict[str, Any]
) -> str:
    """Returns the commit's URL."""
    is_datastore = (folder / INFO_FILE).is_file()
    if not is_datastore and not (folder / "config.json").is_file():
        raise TTLLCapError(f"{folder} is neither a checkpoint nor a datastore.")
    if is_datastore and for_checkpoint:
        raise TTLLCapError(f"--{next(iter(for_checkpoint))} is for a checkpoint, and {folder} is a datastore.")
    Target(repo_id, **hub_options)  # A bad name or a missing token shows before the models load.
    if is_datastore:
        return Datastore(folder).push_to_hub(repo_id, encoder=encoder, **hub_options)
    return _publish_checkpoint(folder, repo_id, encoder, **for_checkpoint, **hub_options)


def _publish_checkpoint(
    folder: Path,
    repo_id: str,
    encoder: str | None,
    datastore: str | None = None,
    decoder: str | None = None,
    trained_only: bool = False,
    scores: Sequence[Path] = (),
    **options: Any,
) -> str:
    results = {path.stem: measured(str(path), _read_json(path)) for path in scores}
    pipeline = load_captioner(folder.resolve(), encoder=encoder, datastore=datastore, device="cpu")
    if encoder or datastore:
        pipeline.captioner.encoder()  # Refuses parts that do not belong together.
    if decoder:
        check_decoder(pipeline.model, decoder)
        pipeline.model.config.text_config.name_or_path = decoder
    trained_only = trained_only or _read_json(folder / "config.json").get("trained_only", False)
    return pipeline.push_to_hub(repo_id, trained_only=trained_only, scores=results, **options)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise TTLLCapError(f"{path} is not JSON ({first_line(error)}); give what `ttllcap evaluate` wrote.") from error
