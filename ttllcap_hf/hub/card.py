"""A model's card, from the template in hub_cards/."""

import re
from collections.abc import Mapping
from typing import Any

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..captioner import Captioner
from ..support.errors import TTLLCapError
from ..support.files import shipped_folder
from ..support.pretrained import is_local
from ..support.uploading import Target, as_text, source_text

METRICS = {f"bleu{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)} | {"meteor": "METEOR", "rouge_l": "ROUGE-L", "cider": "CIDEr"}
_HERE = "this repository"


def measured(name: str, scores: object) -> dict[str, float]:
    entries = scores.items() if isinstance(scores, Mapping) else ()
    found = {key: round(value, 1) for key, value in entries if key in METRICS and isinstance(value, int | float)}
    if not found:
        raise TTLLCapError(f"{name} holds no scores; give what `ttllcap evaluate --output` writes.")
    return found


def model_card(
    model: Any,
    captioner: Captioner | None,
    target: Target,
    hub_datastore: str | None,
    trained_only: bool,
    results: Mapping[str, Mapping[str, float]],
) -> str:
    record, decoder = model.config.training_record or {}, model.config.text_config.name_or_path
    settings = record.get("settings", {}) | (vars(captioner.settings) if captioner else {})
    if not (captioner and captioner.retriever.vocabularies):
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
    store = captioner.store if captioner else None
    sources, recorded_encoder = ", ".join(record.get("train_data", ())), settings.get("encoder", "not recorded")
    return str(
        ModelCard.from_template(
            metadata,
            str(shipped_folder("hub_cards") / "model.md"),
            repo_id=target.repo_id,
            revision=target.revision,
            encoder=source_text(captioner.lazy_encoder.name, _HERE) if captioner else as_text(recorded_encoder),
            decoder=source_text(decoder or "not recorded", _HERE),
            training_data=as_text(f"{record['captions']:,} from {sources}" if sources else "not recorded"),
            datastore=store and as_text(f"{len(store):,} captions, in {hub_datastore or _HERE}"),
            trained_only=trained_only,
            is_oracle=settings.get("query") == "oracle",
            metrics=METRICS,
            scores={as_text(name): values for name, values in results.items()},
            settings={as_text(name): as_text(value) for name, value in settings.items()},
        )
    )
