"""One HTML file, with nothing to fetch, that holds the tables and the paper's Figures 2 to 5."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader

from ..captioner import Captioner
from ..corpora.examples import Example
from ..encoders.base import paper_noise, relative_noise, unit
from ..photos.images import load_image
from ..records import Caption
from . import figures
from .attention import attention_on_captions
from .noise_study import NoiseStudy, Pairs, mean_pairwise
from .tables import Table

FIGURE_IMAGES = 200  # For Figures 3 and 4, whose cost grows with each image and whose shape soon stops changing.
_EXAMPLES = 12
_THUMBNAIL = 320


@dataclass
class Run:
    """A model's captions of a benchmark."""

    captioner: Captioner
    options: dict[str, Any]
    examples: Sequence[Example]
    vectors: np.ndarray
    results: Sequence[Caption]
    cider: np.ndarray


@dataclass
class Report:
    subject: str
    tables: list[Table] = field(default_factory=list)
    figures: dict[int, str] = field(default_factory=dict)
    examples: list[dict[str, Any]] = field(default_factory=list)

    def add_run(self, run: Run) -> None:
        if any(len(result.neighbours) for result in run.results):
            self.figures[2] = _data_url(_retrieval_figure(run), "png")
            self.figures[3] = _data_url(_attention_figure(run), "png")
        # Evenly spaced from the best score to the worst, so that the examples are not a selection of successes.
        ranked = np.argsort(-run.cider, kind="stable")
        places = np.linspace(0, len(ranked) - 1, min(_EXAMPLES, len(ranked))).round().astype(int)
        self.examples = [_example(run, at) for at in ranked[places]]

    def add_modality_gap(self, pairs: Pairs, study: NoiseStudy | None) -> None:
        raw, rng = np.concatenate(pairs.references[:FIGURE_IMAGES]), np.random.default_rng(0)
        captions = {"no noise": unit(raw), "paper_noise 1": np.stack([paper_noise(row, 1.0, rng) for row in raw])}
        if study is not None:
            level = study.matching_noise("caption")
            captions[f"retrieval_noise {level:.3f}"] = relative_noise(unit(raw), level, study.spread, rng)
        self.figures[4] = _data_url(figures.modality_gap(unit(pairs.images[:FIGURE_IMAGES]), captions), "png")

    def html(self) -> str:
        environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
        return environment.get_template("report.html.jinja").render(vars(self), figure_images=FIGURE_IMAGES)


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _retrieval_figure(run: Run) -> bytes:
    shown = [at for at, result in enumerate(run.results) if len(result.neighbours)]
    retrieved, store = [run.results[at].neighbours for at in shown], run.captioner.store
    assert store is not None
    measures = {
        "mean similarity of the retrieved captions to the image": [found.similarities.mean() for found in retrieved],
        "diversity of the retrieved captions": [1 - mean_pairwise(store.vectors(found.rows)) for found in retrieved],
    }
    return figures.cider_against(run.cider[shown], {name: np.array(values) for name, values in measures.items()})


def _attention_figure(run: Run) -> bytes:
    captioner, vectors = run.captioner.configured(**run.options), run.vectors[:FIGURE_IMAGES]
    order = captioner.settings.order
    other = captioner.configured(order="descending" if order == "random" else "random")
    runs = (captioner, run.results[:FIGURE_IMAGES]), (other, other.caption_vectors(vectors, progress="Figure 3"))
    return figures.attention_by_position(
        {
            each.settings.order: attention_on_captions(each, vectors, [result.text for result in written])
            for each, written in runs
        }
    )


def _example(run: Run, at: int) -> dict[str, Any]:
    example, buffer = run.examples[at], io.BytesIO()
    assert example.path is not None
    photo = load_image(example.path, shortest_side=_THUMBNAIL)
    photo.thumbnail((_THUMBNAIL, _THUMBNAIL))
    photo.save(buffer, "JPEG", quality=85)
    return {
        "name": example.image_id,
        "photo": _data_url(buffer.getvalue(), "jpeg"),
        "references": example.references,
        "retrieved": run.results[at].retrieved,
        "caption": run.results[at].text,
        "cider": run.cider[at],
    }
