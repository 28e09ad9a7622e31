"""Running the decoder's search, and turning what it found into text."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..support.errors import require
from ..support.processes import batched
from .evidence import Evidence
from .guide import guide_for

_WHOLE_CAPTION = 32  # Tokens enough for a caption to end by itself.


class Drafts(NamedTuple):
    texts: list[list[str]]  # Each photo's, in the order of the search.
    wanted: int  # How many of them the caller asked for.
    most_tokens: int | None  # A limit that the search has left to shaping.


def decode(model: Any, arguments: Mapping[str, Any], evidence: Evidence) -> Drafts:
    """`arguments` are those of `generate`. Where there is a choice to make, every beam or sample is a draft."""
    wanted, limit = (model.generation_value(name, arguments) for name in ("num_return_sequences", "max_new_tokens"))
    if evidence.copies_captions or evidence.settings.style == "tags":
        # The checkpoint's limit is for its decoder, and would cut a user's own caption.
        return Drafts([[] for _ in evidence.photos], wanted or 1, arguments.get("max_new_tokens"))
    beams, samples = model.beams_for(arguments), model.generation_value("do_sample", arguments)
    require(samples or (wanted or 1) <= beams, "num_return_sequences", wanted, "at most num_beams")
    settings, changes, most_tokens = evidence.settings, {"num_beams": beams}, None
    if settings.has_choice:
        changes["num_return_sequences"] = max(beams, wanted or 1)
        if samples:
            changes["num_beams"] = 1  # Beams that sample are nearly alike; independent samples make better drafts.
    if limit and (settings.finished_weight or settings.limits_words or settings.fact_threshold):
        fits = settings.least_words <= limit
        require(fits, "min_words", settings.least_words, f"at most max_new_tokens, which is {limit}")
        # Only a whole caption shows where its phrases end.
        room = model.room_after(arguments["attention_mask"])
        changes["max_new_tokens"], most_tokens = max(limit, min(_WHOLE_CAPTION, room)), limit
    tokens = model.search(**{**arguments, **changes}, guide=guide_for(evidence), votes=evidence.votes)
    texts = [text.strip() for text in evidence.wording.tokenizer.batch_decode(tokens, skip_special_tokens=True)]
    return Drafts(list(batched(texts, len(texts) // len(arguments["input_ids"]))), wanted or 1, most_tokens)
