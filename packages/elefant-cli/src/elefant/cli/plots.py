"""Pictures of fitted models. Each function draws on ``ax``, or on a new figure, and returns it."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.data import as_dense, as_vectors
from elefant.core.files import replacing

try:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plots need matplotlib; install it with: pip install matplotlib") from error

FORMATS = ("png", "svg", "pdf", "jpg")
MOST_POINTS = 4000
MOST_BARS = 30


def decision_boundary(
    model: Any, X: Any, y: Any = None, *, names: Sequence[str] | None = None, ax: Any = None
) -> Any:
    """The regions that a model predicts over two features, under the rows."""
    points, ax = _columns(X, 2, "a decision boundary"), _axes(ax, names)
    across, up = np.meshgrid(*(_span(column, 300) for column in points.T))
    predicted = np.asarray(model.predict(np.column_stack([across.ravel(), up.ravel()])))
    labels = np.asarray(model.predict(points) if y is None else y)
    classes = np.union1d(labels, predicted)
    colours = _colours(len(classes))
    regions = classes.searchsorted(predicted).reshape(across.shape)
    extent = (across.min(), across.max(), up.min(), up.max())
    shading = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(classes) - 0.5}
    ax.imshow(
        regions,
        extent=extent,
        origin="lower",
        aspect="auto",
        alpha=0.22,
        interpolation="nearest",
        **shading,
    )
    _scatter_classes(ax, points, labels, classes)
    return ax


def regression_band(
    model: Any, X: Any, y: Any, *, names: Sequence[str] | None = None, ax: Any = None
) -> Any:
    """The fitted curve over one feature, with its 95% interval if the model has one."""
    x, ax = _columns(X, 1, "a regression band")[:, 0], _axes(ax, names)
    grid = _span(x, 400)
    if "return_std" in inspect.signature(model.predict).parameters:
        mean, std = model.predict(grid[:, None], return_std=True)
        ax.fill_between(
            grid, mean - 1.96 * std, mean + 1.96 * std, alpha=0.25, lw=0, label="95% interval"
        )
    else:
        mean = model.predict(grid[:, None])
    shown = _some(len(x))
    ax.scatter(x[shown], np.asarray(y)[shown], s=10, color="0.3", lw=0, label="data")
    ax.plot(grid, mean, lw=2, label="prediction")
    ax.margins(x=0)
    ax.legend()
    return ax


def predicted_against_true(truth: Any, predicted: Any, *, ax: Any = None) -> Any:
    """A regression on any number of features: perfect predictions lie on the diagonal."""
    ax, shown = _axes(ax, ["true", "predicted"]), _some(len(truth))
    ax.scatter(np.asarray(truth)[shown], np.asarray(predicted)[shown], s=8, alpha=0.5, lw=0)
    ends = [np.min(truth), np.max(truth)]
    ax.plot(ends, ends, color="0.3", lw=1)
    return ax


def confusion_matrix(truth: Any, predicted: Any, *, ax: Any = None) -> Any:
    """Counts of each true class by predicted class, shaded by their share of the true class."""
    classes, numbers = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    count, ax = len(classes), _axes(ax, ["predicted", "true"])
    counts = np.zeros((count, count), int)
    np.add.at(counts, tuple(numbers.reshape(2, -1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1)
    if count > 40:
        return ax
    labels, size = [_literal(label) for label in classes], min(10, 150 / count)
    slant = {"rotation": 45, "ha": "right"} if max(map(len, labels)) * count > 45 else {}
    ax.set_xticks(range(count), labels, fontsize=size + 1, **slant)
    ax.set_yticks(range(count), labels, fontsize=size + 1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.35 else "black"
        ax.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=size)
    return ax


def convergence(model: Any, *, ax: Any = None) -> Any:
    """The curves in an iterative model's ``history_``."""
    history = getattr(model, "history_", None)
    if not history:
        raise ValueError(f"{type(model).__name__} keeps no history_ to plot its convergence from")
    ax = _axes(ax, ["iteration", ""])
    curves = {name: np.asarray(values, float) for name, values in history.items()}
    for name, values in curves.items():
        marker = "o" if len(values) < 40 else None
        ax.plot(np.arange(1, len(values) + 1), values, marker=marker, ms=3, label=_literal(name))
    everything = np.concatenate(list(curves.values()))
    positive = everything[np.isfinite(everything) & (everything > 0)]
    if len(positive) > 0.7 * len(everything) and positive.max() > 30 * positive.min():
        ax.set_yscale("log", nonpositive="mask")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def feature_ranking(model: Any, *, names: Sequence[str] | None = None, ax: Any = None) -> Any:
    """The leading features, by a selector's ``ranking_`` or the size of a model's weights."""
    if hasattr(model, "ranking_"):
        values, measure = np.asarray(model.ranking_), "rank (1 is best)"
        order = np.argsort(values, kind="stable")[:MOST_BARS]
    elif hasattr(model, "coef_"):
        values, measure = np.linalg.norm(np.atleast_2d(model.coef_), axis=0), "size of the weights"
        order = np.argsort(-values, kind="stable")[:MOST_BARS]
    else:
        raise ValueError(
            f"{type(model).__name__} has neither ranking_ nor coef_ to rank features by"
        )
    known = getattr(model, "feature_names_in_", range(len(values))) if names is None else names
    kept = (
        model.get_support()[order] if hasattr(model, "get_support") else np.ones(len(order), bool)
    )
    ax = _axes(ax, [measure, ""])
    ax.barh(range(len(order)), values[order], color=np.where(kept, "tab:blue", "0.75").tolist())
    ax.set_yticks(
        range(len(order)), [_literal(known[at]) for at in order], fontsize=min(10, 240 / len(order))
    )
    ax.set_ylim(len(order) - 0.4, -0.6)
    if not kept.all():
        ax.set_title("selected features in blue", fontsize=10)
    return ax


def embedding(points: Any, labels: Any = None, *, ax: Any = None) -> Any:
    """The first two columns of a model's ``transform``, coloured by classes or by numbers."""
    plane = _columns(np.asarray(points)[:, :2], 2, "an embedding")
    ax, shown = _axes(ax, ["component 1", "component 2"]), _some(len(plane))
    values = None if labels is None else np.asarray(labels)
    if values is None:
        ax.scatter(*plane[shown].T, s=10, lw=0)
    elif values.dtype.kind == "f" and len(np.unique(values)) > 20:
        ax.figure.colorbar(ax.scatter(*plane[shown].T, c=values[shown], s=10, lw=0), ax=ax)
    else:
        _scatter_classes(ax, plane, values, np.unique(values))
    return ax


def check_format(path: str) -> str:
    """The picture format that a file name asks for."""
    return checks.choice("the plot's file type", Path(path).suffix[1:].lower(), FORMATS)


def save_figure(ax: Any, path: str) -> None:
    """Write the figure that holds ``ax``."""
    kind = check_format(path)
    with replacing(path) as stream:
        ax.figure.savefig(stream, format=kind, dpi=110)


def _axes(ax: Any, names: Sequence[str] | None) -> Any:
    ax = ax or Figure(figsize=(6.4, 4.8), layout="constrained").add_subplot()
    for label, name in zip((ax.set_xlabel, ax.set_ylabel), names or (), strict=False):
        label(_literal(name))
    return ax


def _columns(X: Any, count: int, picture: str) -> Array:
    points: Array = as_dense(as_vectors(X))
    if points.shape[1] != count:
        raise ValueError(f"{picture} needs {count} features, but there are {points.shape[1]}")
    return points


def _span(values: Array, steps: int) -> Array:
    margin = 0.05 * np.ptp(values) or 1.0
    return np.linspace(values.min() - margin, values.max() + margin, steps)


def _some(count: int) -> Array:
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_POINTS])


def _colours(count: int) -> list[Any]:
    if count > 10:
        return list(colormaps["turbo"](np.linspace(0, 1, count)))
    return list(colormaps["tab10"](np.arange(count)))


def _scatter_classes(ax: Any, points: Array, labels: Array, classes: Array) -> None:
    shown = _some(len(points))
    size = 14 if len(shown) < 1000 else 6
    marks = [
        ax.scatter(*points[shown][labels[shown] == label].T, color=colour, s=size, lw=0)
        for label, colour in zip(classes, _colours(len(classes)), strict=True)
    ]
    if len(classes) <= 30:
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": 1 + len(classes) // 16}
        ax.legend(marks, map(_literal, classes), markerscale=2, frameon=False, **beside)


def _literal(label: object) -> str:
    """Users' text stays text, where a pair of dollar signs would start a formula."""
    return str(label)[:40].replace("$", r"\$")
