"""Per-feature widths for a kernel that is given by name.

Each feature is divided by its range, which puts features on one footing without inflating the
rare ones, as dividing by the standard deviation would. All are then scaled together so that
their variances add up to 1. A few wild values are first clipped, or they would squash a feature.
"""

from typing import NamedTuple

import numpy as np

from elefant.core.checks import Array
from elefant.core.data import Data, as_dense, is_sparse
from elefant.core.threads import spans

# Only a feature whose range is more than this many standard deviations can hold a wild value.
SUSPICIOUS_RANGE = 6.0
# A value is wild if it lies this many times the others' range beyond them.
FENCE = 3.0
# So many nearly empty features are words: they share a unit, and a rare word's range says little.
VOCABULARY = 500
# A range this small a share of the values themselves is rounding noise.
NOISE = 8 * np.finfo(np.float64).eps


class Spread(NamedTuple):
    """Weighted means, factors under which the variances add up to 1, and which are mostly not 0."""

    mean: Array
    stretch: Array
    mostly_filled: Array


class _Moments(NamedTuple):
    low: Array
    high: Array
    mean: Array
    relative_variance: Array  # in units of the squared range, which cannot overflow


def measure_spread(X: Data, weights: Array) -> Spread:
    """The spread of each feature. A constant one gets the factor 0."""
    shares = weights / weights.sum()
    columns = X.tocsc() if is_sparse(X) else X
    moments = _sparse_moments(columns, shares) if is_sparse(X) else _dense_moments(X, shares)
    filled = _filled_shares(columns, shares)
    # Text has many thousands of nearly empty columns, which are not worth a look.
    _clip_wild_values(columns, shares, moments, filled > 0.051)
    width = moments.high - moments.low
    varying = width > NOISE * np.maximum(abs(moments.low), abs(moments.high))
    stretch = np.zeros(X.shape[1])
    words = width[varying & (filled < 0.0101)]
    unit = np.maximum(width, np.quantile(words, 0.999)) if len(words) >= VOCABULARY else width
    total = (moments.relative_variance[varying] * (width[varying] / unit[varying]) ** 2).sum()
    stretch[varying] = 1 / (unit[varying] * np.sqrt(total))
    extreme = varying & ~((stretch > 1e-150) & (stretch < 1e150))
    if extreme.any():
        column = extreme.argmax()
        raise ValueError(
            f"column {column} has the range {width[column]:.3g}, whose square is beyond float64; "
            "rescale it"
        )
    return Spread(moments.mean, stretch, filled > 0.51)


def _dense_moments(X: Array, shares: Array) -> _Moments:
    low, high = X.min(axis=0).astype(np.float64), X.max(axis=0).astype(np.float64)
    inverse = 1 / np.where(high > low, high - low, 1.0)
    first, second = np.zeros((2, X.shape[1]))
    for rows in spans(len(X), max(2**16 // X.shape[1], 1)):
        part = X[rows] - low
        part *= inverse
        first += np.einsum("i,ij->j", shares[rows], part)
        second += np.einsum("i,ij,ij->j", shares[rows], part, part)
    return _Moments(low, high, low + first / inverse, np.maximum(second - first**2, 1e-300))


def _sparse_moments(X: Data, shares: Array) -> _Moments:
    low, high = (as_dense(end).ravel().astype(np.float64) for end in (X.min(axis=0), X.max(axis=0)))
    inverse = 1 / np.where(high > low, high - low, 1.0)
    stored = np.diff(X.indptr)
    column = np.repeat(np.arange(X.shape[1]), stored)
    weight, part = shares[X.indices], (X.data - low[column]) * inverse[column]
    absent = np.where(stored < X.shape[0], 1 - np.bincount(column, weight, X.shape[1]), 0)
    first, second = (
        np.bincount(column, weight * part**power, X.shape[1]) + absent * (-low * inverse) ** power
        for power in (1, 2)
    )
    return _Moments(low, high, low + first / inverse, np.maximum(second - first**2, 1e-300))


def _clip_wild_values(X: Data, shares: Array, moments: _Moments, eligible: Array) -> None:
    suspicious = (moments.high > moments.low) & (moments.relative_variance < SUSPICIOUS_RANGE**-2)
    for feature in np.flatnonzero(suspicious & eligible):
        column = _column(X, feature)
        # Distinct values, so that neither weights nor a mass of zeros move the fence.
        values = np.unique(column)
        trimmed = 1 + len(values) // 100
        if len(values) < 8:
            continue
        low, high = values[trimmed], values[-1 - trimmed]
        tame = values[
            (values >= low - FENCE * (high - low)) & (values <= high + FENCE * (high - low))
        ]
        if len(tame) < len(values):
            clipped = _dense_moments(np.clip(column, tame[0], tame[-1])[:, None], shares)
            for whole, part in zip(moments, clipped, strict=True):
                whole[feature] = part[0]


def _filled_shares(X: Data, shares: Array) -> Array:
    return np.asarray(shares @ (X != 0) if is_sparse(X) else np.einsum("i,ij->j", shares, X != 0))


def _column(X: Data, feature: np.integer) -> Array:
    if not is_sparse(X):
        return np.ascontiguousarray(X[:, feature])
    column = np.zeros(X.shape[0])
    stored = slice(X.indptr[feature], X.indptr[feature + 1])
    column[X.indices[stored]] = X.data[stored]
    return column
