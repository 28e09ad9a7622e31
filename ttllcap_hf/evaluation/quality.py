"""The measures beside the n-gram metrics, summed up over a benchmark."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..corpora.examples import Example
from . import checks
from .bootstrap import compare_means, mean_interval, share_interval

if TYPE_CHECKING:
    from .image_text import Judge


def summarize_quality(
    examples: Sequence[Example],
    captions: Sequence[str | None],
    rival: Sequence[str | None] | None,
    judge: "Judge | None",
    stored: Iterable[str] | None,
) -> dict[str, Any]:
    """Each measure ×100, or None where it does not apply."""

    def measure(system: Sequence[Any], images: list[int]) -> dict[str, np.ndarray | None]:
        texts, references = [system[at] for at in images], [examples[at].references for at in images]
        return {
            "image_text_score": judge.scores(texts, images) if judge else None,
            "absent_objects": _percent(checks.names_absent_object(texts, references) if all(references) else None),
            "unfinished": _percent(checks.ends_unfinished(texts, references)),
        }

    captioned = [at for at, caption in enumerate(captions) if caption is not None]
    texts = [caption for caption in captions if caption is not None]
    values = measure(captions, captioned)
    values["copied"] = _percent(None if stored is None else checks.is_copied(texts, stored))
    summary: dict[str, Any] = {name: None if row is None else float(row.mean()) for name, row in values.items()}
    summary["distinct"] = 100 * sum(checks.is_first_of_its_text(texts)) / len(texts)
    summary["images"] = len(texts)
    summary["intervals"] = {
        name: mean_interval(row)
        if name == "image_text_score"
        else share_interval(int(row.astype(bool).sum()), len(row))
        for name, row in values.items()
        if row is not None
    }
    if rival is not None:
        is_common = [rival[at] is not None for at in captioned]
        theirs = measure(rival, [at for at in captioned if rival[at] is not None])
        summary["comparison"] = {
            name: compare_means(ours[is_common], row)
            for name, row in theirs.items()
            if row is not None and (ours := values[name]) is not None
        }
    return summary


def _percent(flags: list[bool] | None) -> np.ndarray | None:
    return None if flags is None else 100.0 * np.array(flags)
