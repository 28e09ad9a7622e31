"""A score file: the scores, and what made them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from ..corpora.captions import ReadCaptions
from ..corpora.examples import Example
from ..support import VERSION
from ..support.errors import LOGGER
from .summary import summarize

if TYPE_CHECKING:  # Scoring a file of captions needs no torch, which takes seconds to import.
    from ..datastore.store import Datastore
    from ..encoders.base import Encoder
    from .image_text import Judge


@dataclass(frozen=True)
class SystemOutput:
    captions: Sequence[str | None]
    settings: dict[str, Any] = field(default_factory=dict)
    store: "Datastore | ReadCaptions | str | None" = None  # Or the name of one, or of a file of captions.
    encoder_fingerprint: list[float] | None = None
    commit: str | None = None


@dataclass
class Report:
    examples: Sequence[Example]
    meteor: bool
    tokenizer: str
    score_encoder: "Encoder | None" = None

    def load_score_encoder(self, name: str, device: str | None) -> None:
        from ..encoders.factory import load_encoder
        from ..support.devices import choose_device

        self.score_encoder = load_encoder(name, choose_device(device))

    def on(self, output: SystemOutput, rival: Sequence[str | None] | None, names: dict[str, Any]) -> dict[str, Any]:
        """`names` are those of the model and the files, as the user gave them."""
        stored = None
        if output.store is not None:
            from .stored import stored_captions

            stored = stored_captions(output.store)
        judge = self._judge(output)
        scores = summarize(
            self.examples,
            output.captions,
            rival,
            meteor=self.meteor,
            tokenizer=self.tokenizer,
            judge=judge,
            stored=stored,
        )
        return scores | {"made_with": self._made_with(output, names)}

    def _judge(self, output: SystemOutput) -> "Judge | None":
        if self.score_encoder is None:
            return None
        from .image_text import Judge

        if output.encoder_fingerprint and self.score_encoder.matches(output.encoder_fingerprint):
            LOGGER.warning("The model found its captions with the encoder that scores them, which flatters it.")
        return Judge(self.score_encoder, [example.path for example in self.examples])

    def _made_with(self, output: SystemOutput, names: dict[str, Any]) -> dict[str, Any]:
        """The time is left out, so that a rerun gives the same file."""
        facts = names | {"model_commit": output.commit, "settings": output.settings}
        if not isinstance(output.store, ReadCaptions | str | None):
            facts["datastore"] = output.store.hub_id or names.get("datastore")
            facts["datastore_captions"] = len(output.store)
        rows = sorted((str(example.image_id), sorted(example.references)) for example in self.examples)
        return {name: fact for name, fact in facts.items() if fact} | {
            "data_checksum": hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16],
            "versions": {"ttllcap-hf": VERSION} | {name: version(name) for name in ("transformers", "torch")},
        }
