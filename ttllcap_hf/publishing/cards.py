"""Model and dataset cards, from the templates in hub_cards/."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict

from huggingface_hub import DatasetCard, DatasetCardData, EvalResult, ModelCard, ModelCardData

from ..errors import TTLLCapError
from ..modeling_ttllcap import TTLLCapModel
from ..pretrained import is_local, public_name
from ..processing_ttllcap import TTLLCapProcessor
from ..retrieval.datastore import Datastore
from ..retrieval.layout import PARQUET_FILE
from ..shipped import shipped_folder
from .uploading import Target

METRICS = {f"bleu{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)} | {"meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr"}
_HERE = "this repository"


def as_text(value: object) -> str:
    """For a cell of a Markdown table. The templates escape HTML."""
    text = value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _source(name: str, holder: str | None) -> str:
    """A folder's name alone would pass for a Hub id."""
    place = f" (in {holder})" if holder else " (a folder of the publisher's)"
    return as_text(public_name(name) + (place if is_local(name) else ""))


def measured(name: str, scores: object) -> dict[str, float]:
    entries = scores.items() if isinstance(scores, Mapping) else ()
    found = {key: round(value, 1) for key, value in entries if key in METRICS and isinstance(value, int | float)}
    if not found:
        raise TTLLCapError(f"{name} holds no scores; give what `ttllcap evaluate --output` writes.")
    return found


def model_card(
    model: TTLLCapModel,
    processor: TTLLCapProcessor | None,
    target: Target,
    hub_datastore: str | None,
    trained_only: bool,
    results: Mapping[str, Mapping[str, float]],
) -> str:
    record, decoder = model.config.training_record or {}, model.config.text_config.name_or_path
    settings = record.get("settings", {}) | (asdict(processor.settings) if processor else {})
    if not (processor and processor._anchors.vocabularies):
        settings.pop("socratic_template", None)
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag="image-to-text",
        base_model=None if not decoder or is_local(decoder) else decoder,
        license=target.license,
        tags=["ttllcap", "image-captioning", *(target.tags or ()), *(model.model_tags or ())],
        datasets=[hub_datastore.partition("@")[0]] if hub_datastore else None,
        model_name=target.repo_id.rpartition("/")[2],
        eval_results=[
            EvalResult("image-to-text", re.sub(r"[^\w./-]+", "-", name), name, key, value, metric_name=METRICS[key])
            for name, values in results.items()
            for key, value in values.items()
        ]
        or None,
    )
    store = processor._store if processor else None
    sources, recorded_encoder = ", ".join(record.get("train_data", ())), settings.get("encoder", "not recorded")
    return str(
        ModelCard.from_template(
            metadata,
            str(shipped_folder("hub_cards") / "model.md"),
            repo_id=target.repo_id,
            revision=target.revision,
            encoder=_source(processor._encoder_name, _HERE) if processor else as_text(recorded_encoder),
            decoder=_source(decoder or "not recorded", _HERE),
            training_data=as_text(f"{record['captions']:,} from {sources}" if sources else "not recorded"),
            datastore=store and as_text(f"{len(store):,} captions, in {hub_datastore or _HERE}"),
            trained_only=trained_only,
            is_oracle=settings.get("query") == "oracle",
            metrics=METRICS,
            scores={as_text(name): values for name, values in results.items()},
            settings={as_text(name): as_text(value) for name, value in settings.items()},
        )
    )


def datastore_card(store: Datastore, encoder: str, target: Target, model_repo: str | None) -> str:
    metadata = DatasetCardData(
        license=target.license,
        task_categories=["image-to-text"],
        tags=["ttllcap", "faiss", *(target.tags or ())],
        configs=[{"config_name": "default", "data_files": [{"split": "train", "path": PARQUET_FILE}]}],
    )
    return str(
        DatasetCard.from_template(
            metadata,
            str(shipped_folder("hub_cards") / "dataset.md"),
            repo_id=target.repo_id,
            revision=target.revision,
            captions=f"{len(store):,}",
            encoder=_source(encoder, model_repo),
            index=as_text(store.describe_index()),
        )
    )
