"""The paper's Figures 2 to 4, as PNG bytes."""

import io
from collections.abc import Mapping

import numpy as np

from ..support.errors import TTLLCapError

try:
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE
except ImportError as error:
    raise TTLLCapError('The report needs its extra; install it with `pip install ".[report]"` in a clone.') from error

_BLUE, _PINK, _DARK = "#2b6cb0", "#e377a8", "#1a202c"
_BINS = 10


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return buffer.getvalue()


def cider_against(cider: np.ndarray, measures: Mapping[str, np.ndarray]) -> bytes:
    figure = Figure((5 * len(measures), 3.8), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(1, len(measures), sharey=True), measures.items(), strict=True):
        axes.scatter(values, cider, s=7, alpha=0.35, color=_BLUE, linewidths=0)
        bins = np.array_split(np.argsort(values), min(_BINS, len(values)))
        axes.plot([values[part].mean() for part in bins], [cider[part].mean() for part in bins], "o-", color=_DARK)
        axes.set_xlabel(name)
        if values.std() > 0 and cider.std() > 0:
            axes.set_title(f"r = {np.corrcoef(values, cider)[0, 1]:.2f}")
    figure.axes[0].set_ylabel("CIDEr")
    return _png(figure)


def attention_by_position(weights: Mapping[str, np.ndarray]) -> bytes:
    """`weights` holds an array of (images, 2, k) for each order of the captions."""
    figure = Figure((10, 2.9 * len(weights)), layout="constrained")
    grid = figure.subplots(len(weights), 2, squeeze=False, sharey="col")
    for row, (order, array) in zip(grid, weights.items(), strict=True):
        for axes, name, half in zip(row, ("lower", "upper"), array.transpose(1, 2, 0), strict=True):
            columns = [values[~np.isnan(values)] for values in half]
            labels = [f"C{slot + 1}" for slot in range(len(columns))]
            axes.boxplot(columns, tick_labels=labels, showfliers=False, medianprops={"color": _BLUE, "linewidth": 2})
            axes.set_title(f"{order} order, {name} layers")
        row[0].set_ylabel("attention per token")
    return _png(figure)


def modality_gap(images: np.ndarray, captions: Mapping[str, np.ndarray]) -> bytes:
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
