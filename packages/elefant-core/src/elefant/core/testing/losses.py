"""The conformance check for losses."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from elefant.core.checks import Array
from elefant.core.loss import TASKS, Loss
from elefant.core.testing.copies import copies

ROWS = 61
STEP = 1e-6


def check_loss(loss: Loss, y: object = None, *, columns: int = 3) -> None:
    """Check that a loss is convex, finite and above its floor, and that its slopes are right.

    Parameters
    ----------
    y
        Targets that the loss takes. The default suits its task; for regression it is positive.
    columns
        The width of the predictions, for a multiclass or multivariate loss.
    """
    assert loss.task is None or loss.task in TASKS, f"task must be one of {', '.join(TASKS)}"
    rng = np.random.default_rng(0)
    targets = _targets(loss.task, columns, rng) if y is None else np.array(y)
    several = loss.task in {"multiclass", "multivariate"}
    shape = (len(targets), columns) if several else (len(targets),)
    f = 2 * rng.standard_normal(shape)
    # Writing to either argument raises an error.
    f.flags.writeable = targets.flags.writeable = False
    _check_rows(loss, f, targets)
    _check_differences(loss, f, targets, rng.standard_normal(shape))
    for point in (f, np.zeros(shape), np.round(f), 1000 * f):
        for reach in (0.01, 1, 10):
            _check_tangent(loss, point, point + reach * rng.standard_normal(shape), targets)
    _check_copies(loss, f, targets)


def _check_copies(loss: Loss, f: Array, y: Array) -> None:
    for how, twin in copies(loss).items():
        assert_array_equal(twin.evaluate(f, y)[0], loss.evaluate(f, y)[0], how)


def _targets(task: str | None, columns: int, rng: np.random.Generator) -> Array:
    if task == "multiclass":
        return rng.integers(columns, size=ROWS)
    if task in {"regression", "multivariate"}:
        return rng.uniform(0.1, 3, (ROWS, columns) if task == "multivariate" else ROWS)
    return np.ones(ROWS) if task == "novelty" else rng.choice([-1.0, 1.0], ROWS)


def _row_products(first: Array, second: Array) -> Array:
    return np.asarray((first * second).reshape(len(first), -1).sum(axis=1))


def _check_rows(loss: Loss, f: Array, y: Array) -> None:
    values, slopes = loss.evaluate(f, y)
    assert np.shape(values) == (len(f),), "evaluate must give one loss for each row"
    assert np.shape(slopes) == f.shape, "the subgradient must be shaped like f"
    for part, whole in zip(loss.evaluate(f[1::2], y[1::2]), (values, slopes), strict=True):
        assert_allclose(part, whole[1::2], 1e-12, 1e-12, err_msg="rows must be independent")


def _check_differences(loss: Loss, f: Array, y: Array, direction: Array) -> None:
    ahead, behind = (loss.evaluate(f + step * direction, y)[0] for step in (STEP, -STEP))
    assert_allclose(
        _row_products(loss.evaluate(f, y)[1], direction),
        (ahead - behind) / (2 * STEP),
        1e-5,
        1e-6,
        err_msg="the subgradient must agree with finite differences",
    )


def _check_tangent(loss: Loss, f: Array, other: Array, y: Array) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        values, slopes = loss.evaluate(f, y)
    finite = np.isfinite(values).all() and np.isfinite(slopes).all()
    assert finite, f"the loss must not overflow, but does for f up to {np.abs(f).max():.0f}"
    rise = _row_products(slopes, other - f)
    rounding = 1e-9 * (1 + np.abs(values) + np.abs(rise))
    assert (values >= loss.floor(y) - rounding).all(), "the loss must not fall below its floor"
    above = loss.evaluate(other, y)[0] >= values + rise - rounding
    assert above.all(), "the loss must be convex: it falls below one of its tangents"
