"""Losses on several predictions for each row: one for each class, or for each target."""

from typing import Any

import numpy as np
from scipy.special import entr, log_softmax

from elefant.bmrm.native_loss import Form, NativeLoss
from elefant.bmrm.rows import Total, weighted_mean
from elefant.core import checks
from elefant.core.checks import Array

# A dual probability below this is rounding.
LEAST_PROBABILITY = 1e-12


class MulticlassLoss(NativeLoss):
    """Its slopes are negative only at the label, and sum to zero."""

    task = "multiclass"

    def balanced(self, slopes: Array, y: Array, shares: Array, total: Total) -> Array:
        # Summed by label, the slopes are the rates of a Markov chain. Scaling each label's by the
        # chain's stationary distribution cancels the flows.
        labels, columns = y.astype(np.intp), slopes.shape[1]
        rates = total(np.array([np.bincount(labels, shares * g, columns) for g in slopes.T]))
        factors = np.maximum(1 - np.linalg.lstsq(rates, rates.sum(axis=1), 1e-13)[0], 0)
        return np.asarray(slopes * (factors / max(factors.max(), 1))[labels, None])


class ScaledSoftMarginLoss(MulticlassLoss):
    """The largest Γ(y, k)·(fₖ - f_y + Δ(y, k)) over the classes k.

    Parameters
    ----------
    delta, gamma
        Δ and Γ: one number for every wrong class, or a matrix with a row for each true class, in
        sorted order. Δ's diagonal is 0, and Γ's has no effect.
    """

    def __init__(self, delta: Any = 1.0, gamma: Any = 1.0) -> None:
        self.delta = delta
        self.gamma = gamma

    def form(self, columns: int) -> Form:
        scales = self._scales(columns)
        costs = self._costs(columns)
        return Form("MAX_MARGIN", columns, matrix=costs, scales=scales, stretch=_stretch(scales))

    def conjugate(self, slopes: Array, y: Array) -> Array:
        costs = self._costs(slopes.shape[1])[y.astype(np.intp)]
        return np.asarray(-np.einsum("ik,ik->i", slopes, costs))

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        return np.asarray((self._support(slopes, y).sum(axis=1) - 1) / smoothing)

    def hessians(self, slopes: Array, y: Array, smoothing: float) -> Array:
        count, columns = slopes.shape
        labels, support = y.astype(np.intp), self._support(slopes, y)
        scales = self._scales(columns)
        # The slopes at each corner of the dual's face, about their mean.
        corners = np.tile(np.eye(columns), (count, 1, 1))
        corners[np.arange(count), :, labels] -= 1
        corners *= (scales[labels] * support)[:, :, None]
        corners -= corners.sum(axis=1, keepdims=True) / support.sum(axis=1)[:, None, None]
        corners *= support[:, :, None]
        return np.asarray(corners.transpose(0, 2, 1) @ corners / (smoothing * _stretch(scales)))

    def first_smoothing(self, mean_loss: float) -> float:
        return mean_loss / float(np.max(self._gamma())) ** 2 or 1.0

    def _gamma(self) -> Any:
        return self.gamma

    def _support(self, slopes: Array, y: Array) -> Array:
        labels = y.astype(np.intp)
        probabilities = np.maximum(slopes, 0) / self._scales(slopes.shape[1])[labels]
        probabilities[np.arange(len(y)), labels] = 1 - probabilities.sum(axis=1)
        return np.asarray(probabilities > LEAST_PROBABILITY)

    def _costs(self, columns: int) -> Array:
        costs = _square("delta", self.delta, 1 - np.eye(columns))
        if (costs < 0).any() or costs.diagonal().any():
            raise ValueError(f"delta={self.delta!r} must be at least 0, and 0 on its diagonal")
        return costs

    def _scales(self, columns: int) -> Array:
        scales = _square("gamma", self._gamma(), np.ones((columns, columns)))
        wrong = ~np.eye(columns, dtype=bool)
        if (scales[wrong] <= 0).any():
            raise ValueError(f"gamma={self._gamma()!r} must be above 0 off its diagonal")
        return np.where(wrong, scales, (scales * wrong).max(axis=1, keepdims=True))


class WinnerTakesAllLoss(ScaledSoftMarginLoss):
    """The largest fₖ - f_y + Δ(y, k) over the classes k: Crammer and Singer's loss.

    Parameters
    ----------
    delta
        Δ: one margin for every wrong class, or a cost matrix with a row for each true class, in
        sorted order, and 0 on its diagonal.
    """

    def __init__(self, delta: Any = 1.0) -> None:
        self.delta = delta

    def _gamma(self) -> Any:
        return 1.0


class SoftmaxLoss(MulticlassLoss):
    """log Σₖ exp(fₖ) - f_y"""

    def form(self, columns: int) -> Form:
        return Form("SOFTMAX", columns)

    def conjugate(self, slopes: Array, y: Array) -> Array:
        return np.asarray(-entr(_probabilities(slopes, y)).sum(axis=1))

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        probabilities = _probabilities(slopes, y)
        return np.asarray(np.einsum("ik,ik->i", probabilities, 1 - probabilities))

    def hessians(self, slopes: Array, y: Array, smoothing: float) -> Array:
        probabilities = _probabilities(slopes, y)
        return probabilities[:, :, None] * (np.eye(slopes.shape[1]) - probabilities[:, None, :])

    def log_probabilities(self, f: Array) -> Array:
        """The logarithm of each class's probability."""
        return np.asarray(log_softmax(f, axis=1))


class MultivariateSquaredLoss(NativeLoss):
    """½(f - y)ᵀM(f - y), for a symmetric, positive semidefinite ``M``. None is the identity."""

    task = "multivariate"

    def __init__(self, M: Any = None) -> None:
        self.M = M

    def form(self, columns: int) -> Form:
        matrix = self._matrix(columns)
        spectrum = np.linalg.eigvalsh(matrix)
        if spectrum[0] < -1e-12 * spectrum[-1]:
            raise ValueError(
                f"M must be positive semidefinite, but has the eigenvalue {spectrum[0]:.3g}"
            )
        return Form("QUADRATIC", columns, matrix=matrix, stretch=spectrum[-1])

    def conjugate(self, slopes: Array, y: Array) -> Array:
        inverse = np.linalg.pinv(self._matrix(slopes.shape[1]), hermitian=True)
        return np.asarray(np.einsum("ik,ik->i", slopes, y + slopes @ inverse / 2))

    def curvature(self, slopes: Array, y: Array, smoothing: float) -> Array:
        return np.full(len(y), self._matrix(slopes.shape[1]).trace())

    def hessians(self, slopes: Array, y: Array, smoothing: float) -> Array:
        return np.tile(self._matrix(slopes.shape[1]), (len(y), 1, 1))

    def balanced(self, slopes: Array, y: Array, shares: Array, total: Total) -> Array:
        return np.asarray(slopes - weighted_mean(slopes, shares, total))

    def _matrix(self, columns: int) -> Array:
        matrix = _square("M", 1.0 if self.M is None else self.M, np.eye(columns))
        if np.abs(matrix - matrix.T).max() > 1e-8 * np.abs(matrix).max():
            raise ValueError("M must be symmetric")
        return np.asarray((matrix + matrix.T) / 2)


def _square(name: str, given: object, unit: Array) -> Array:
    """A matrix shaped like ``unit``, or that times a number."""
    if np.ndim(given) == 0:  # type: ignore[arg-type]
        return checks.number(name, given) * unit
    matrix = checks.finite(name, checks.floats(name, given))
    if matrix.shape != unit.shape:
        raise ValueError(f"{name} has shape {matrix.shape}, but these targets need {unit.shape}")
    return matrix


def _stretch(scales: Array) -> float:
    largest = scales.max(axis=1, keepdims=True)
    return float((largest[:, 0] + np.linalg.norm(largest - scales, axis=1)).max() ** 2)


def _probabilities(slopes: Array, y: Array) -> Array:
    probabilities = slopes.copy()
    probabilities[np.arange(len(y)), y.astype(np.intp)] += 1
    return np.clip(probabilities, 0, 1, out=probabilities)
