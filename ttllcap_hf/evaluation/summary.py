"""All that `ttllcap evaluate` reports about one system on one benchmark."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..corpora.examples import Example
from .bootstrap import compare, confidence_intervals
from .quality import summarize_quality
from .scores import Scores, score_captions

if TYPE_CHECKING:
    from .image_text import Judge


def summarize(
    examples: Sequence[Example],
    captions: Sequence[str | None],
    rival: Sequence[str | None] | None = None,
    *,
    meteor: bool = False,
    tokenizer: str = "ptb",
    judge: "Judge | None" = None,
    stored: Iterable[str] | None = None,
) -> dict[str, Any]:
    """Images whose caption is None are left out, and a comparison covers those that both systems captioned."""
    has_references = all(example.references for example in examples)
    summary = _against_references(examples, captions, rival, meteor, tokenizer) if has_references else {}
    for name, value in summarize_quality(examples, captions, rival, judge, stored).items():
        summary[name] = summary.get(name, {}) | value if isinstance(value, dict) else value
    return summary


def _against_references(
    examples: Sequence[Example],
    captions: Sequence[str | None],
    rival: Sequence[str | None] | None,
    meteor: bool,
    tokenizer: str,
) -> dict[str, Any]:
    def score(system: Sequence[Any], images: list[int], meteor: bool) -> Scores:
        references = [examples[at].references for at in images]
        return score_captions([system[at] for at in images], references, meteor=meteor, tokenizer=tokenizer)

    captioned = [at for at, caption in enumerate(captions) if caption is not None]
    scores = score(captions, captioned, meteor)
    summary: dict[str, Any] = {**scores.corpus, "images": len(captioned), "intervals": confidence_intervals(scores)}
    # Each domain is a corpus of its own, with its own n-gram weights.
    for domain in sorted({examples[at].domain or "" for at in captioned} - {""}):
        images = [at for at in captioned if examples[at].domain == domain]
        part = score(captions, images, False)
        computed = {name: value for name, value in part.corpus.items() if value is not None}
        summary.setdefault("domains", {})[domain] = computed | {
            "images": len(images),
            "intervals": confidence_intervals(part),
        }
    if rival is not None:
        common, meteor = [at for at in captioned if rival[at] is not None], scores.corpus["meteor"] is not None
        ours = scores if common == captioned else score(captions, common, meteor)
        summary["comparison"] = compare(ours, score(rival, common, meteor))
    return summary
