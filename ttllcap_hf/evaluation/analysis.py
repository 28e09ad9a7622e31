"""One HTML file, with nothing to fetch, that holds the tables and the paper's Figures 2 to 5."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from jinja2 import Environment, PackageLoader

from ..captioner import Captioner
from ..corpora.examples import Example
from ..decoder.adapters import merged_copy
from ..encoders.base import paper_noise, relative_noise, unit
from ..photos.images import thumbnail
from ..records import Caption
from ..stages.prompt import PromptWriter, tokenize_text
from ..support.errors import TTLLCapError
from .noise_study import NoiseStudy, Pairs, mean_pairwise
from .tables import Table

try:
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE
except ImportError as error:
    raise TTLLCapError('The report needs its extra; install it with `pip install ".[report]"` in a clone.') from error

_BLUE, _PINK, _DARK = "#2b6cb0", "#e377a8", "#1a202c"
_BINS = 10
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
            self.figures[2] = _retrieval_figure(run)
        if run.captioner.configured(**run.options).settings.k:
            self.figures[3] = _attention_figure(run)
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
        self.figures[4] = _modality_gap(unit(pairs.images[:FIGURE_IMAGES]), captions)

    def html(self) -> str:
        environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
        return environment.get_template("analysis.html.jinja").render(vars(self), figure_images=FIGURE_IMAGES)


def _example(run: Run, at: int) -> dict[str, Any]:
    example = run.examples[at]
    assert example.path is not None
    return {
        "name": example.image_id,
        "photo": _data_url(thumbnail(example.path, _THUMBNAIL), "jpeg"),
        "references": example.references,
        "retrieved": run.results[at].retrieved,
        "caption": run.results[at].text,
        "cider": run.cider[at],
    }


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return _data_url(buffer.getvalue(), "png")


def _retrieval_figure(run: Run) -> str:
    shown = [at for at, result in enumerate(run.results) if len(result.neighbours)]
    retrieved, store = [run.results[at].neighbours for at in shown], run.captioner.store
    assert store is not None
    measures = {
        "mean similarity of the retrieved captions to the image": [found.similarities.mean() for found in retrieved],
        "diversity of the retrieved captions": [1 - mean_pairwise(store.vectors(found.rows)) for found in retrieved],
    }
    cider = run.cider[shown]
    figure = Figure((5 * len(measures), 3.8), layout="constrained")
    for axes, (name, measure) in zip(figure.subplots(1, len(measures), sharey=True), measures.items(), strict=True):
        values = np.array(measure)
        axes.scatter(values, cider, s=7, alpha=0.35, color=_BLUE, linewidths=0)
        bins = np.array_split(np.argsort(values), min(_BINS, len(values)))
        axes.plot([values[part].mean() for part in bins], [cider[part].mean() for part in bins], "o-", color=_DARK)
        axes.set_xlabel(name)
        if values.std() > 0 and cider.std() > 0:
            axes.set_title(f"r = {np.corrcoef(values, cider)[0, 1]:.2f}")
    figure.axes[0].set_ylabel("CIDEr")
    return _png(figure)


def _attention_figure(run: Run) -> str:
    captioner, vectors = run.captioner.configured(**run.options), run.vectors[:FIGURE_IMAGES]
    order = captioner.settings.order
    other = captioner.configured(order="descending" if order == "random" else "random")
    runs = (captioner, run.results[:FIGURE_IMAGES]), (other, other.caption_vectors(vectors, progress="Figure 3"))
    figure = Figure((10, 2.9 * len(runs)), layout="constrained")
    for row, (each, written) in zip(figure.subplots(len(runs), 2, sharey="col"), runs, strict=True):
        weights = attention_on_captions(each, vectors, [result.text for result in written])
        for axes, name, half in zip(row, ("lower", "upper"), weights.transpose(1, 2, 0), strict=True):
            columns = [values[~np.isnan(values)] for values in half]
            labels = [f"C{slot + 1}" for slot in range(len(columns))]
            axes.boxplot(columns, tick_labels=labels, showfliers=False, medianprops={"color": _BLUE, "linewidth": 2})
            axes.set_title(f"{each.settings.order} order, {name} layers")
        row[0].set_ylabel("attention per token")
    return _png(figure)


@torch.no_grad()
def attention_on_captions(captioner: Captioner, vectors: np.ndarray, captions: Sequence[str]) -> np.ndarray:
    """(images, 2, k): for the lower and the upper half of the layers, the mean weight of a retrieved caption's token.

    The mean is over heads and over the positions that predict the caption. A prompt short of k captions gives NaN.
    """
    model, settings = captioner.model, captioner.settings
    decoder: Any = merged_copy(model.decoder)
    decoder.set_attn_implementation("eager")  # The only one that gives its weights.
    writer = PromptWriter(captioner.tokenizer, settings, captioner.max_prompt_tokens)
    inputs, prompts, _ = captioner.prepare(vectors)
    cross_terms = model.cross_terms(torch.from_numpy(inputs["encoder_vectors"]).to(model.device))
    written = tokenize_text(captioner.tokenizer, [settings.separator + caption for caption in captions])
    weights = np.full((len(vectors), 2, settings.k), np.nan)
    for image, (prompt, tokens) in enumerate(zip(prompts, written, strict=True)):
        conditions = {} if cross_terms is None else {"cross_terms": cross_terms[:, [image]]}
        input_ids = torch.tensor([prompt.token_ids + tokens[:-1]], device=model.device)
        layers = decoder(input_ids, output_attentions=True, use_cache=False, logits_to_keep=1, **conditions).attentions
        by_layer = torch.stack([layer[0, :, len(prompt.token_ids) - 1 :].float().mean((0, 1)) for layer in layers])
        halves = torch.stack([by_layer[: (len(layers) + 1) // 2].mean(0), by_layer[len(layers) // 2 :].mean(0)])
        for slot, positions in enumerate(writer.caption_positions(prompt)):
            weights[image, :, slot] = halves[:, positions].mean(1).cpu().numpy()
    return weights


def _modality_gap(images: np.ndarray, captions: Mapping[str, np.ndarray]) -> str:
    """One t-SNE of the images with each version of the captions' vectors."""
    figure = Figure((3.6 * len(captions), 3.9), layout="constrained")
    for axes, (name, vectors) in zip(figure.subplots(1, len(captions)), captions.items(), strict=True):
        both = np.concatenate([images, vectors])
        points = TSNE(perplexity=min(30, (len(both) - 1) / 3), random_state=0).fit_transform(both)
        axes.scatter(*points[len(images) :].T, s=7, color=_PINK, linewidths=0, label="captions")
        axes.scatter(*points[: len(images)].T, s=7, color=_BLUE, linewidths=0, label="images")
        axes.set(title=name, xticks=[], yticks=[])
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, markerscale=2)
    return _png(figure)
