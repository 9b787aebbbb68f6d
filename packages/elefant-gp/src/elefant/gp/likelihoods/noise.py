"""Likelihoods for regression: y is f plus noise."""

import copy
import math
from abc import ABC
from typing import Any, Self

import numpy as np
from scipy.special import betaln, digamma

from elefant.core import checks
from elefant.core.checks import Array
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.likelihoods.quadrature import Curve, chosen_rule


class Noise(Likelihood, ABC):
    """Additive noise of squared scale ``noise``: a number, or a known value for each row.

    None leaves it to the model's own argument ``noise``, or to the data.
    """

    noise: Any
    shape_parameters: tuple[str, ...] = ()

    @property
    def learns_noise(self) -> bool:
        """Whether ``theta`` starts with the logarithm of ``noise``."""
        return bool(np.ndim(self.noise) == 0 and self.noise)

    @property
    def tunable(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("noise",) * self.learns_noise + self.shape_parameters

    def take(self, rows: Array | slice) -> Self:
        return self.with_noise(self.noise[rows]) if np.ndim(self.noise) else self

    def with_noise(self, noise: Any) -> Self:
        """A copy with this noise."""
        return copy.copy(self).set_params(noise=noise)

    def expected_gradient(self, y: Array, mean: Array, variance: Array) -> Array:
        value, by_mean, by_variance = self.expected(y, mean, variance)
        # Scaling the residual, the deviation and the noise together only changes the normaliser.
        by_noise = -(1 + (mean - y) * by_mean) / 2 - variance * by_variance
        return np.asarray(self._by_theta(value[None], by_noise[None]).sum(axis=(1, 2)))

    def theta_derivatives(self, y: Array, f: Array) -> Array:
        rows = self.derivatives(y, f)
        by_noise = -(np.arange(3)[:, None] * rows[:3] + (f - y) * rows[1:]) / 2
        by_noise[0] -= 0.5
        return self._by_theta(rows[:3], by_noise)

    def _by_theta(self, rows: Array, by_noise: Array) -> Array:
        """The derivatives of log p and of its first few slopes, given those by log noise."""
        return by_noise[None][: self.learns_noise]


class Gaussian(Noise):
    """Normal noise, whose variance is ``noise``."""

    log_concave = True

    def __init__(self, noise: Any = None) -> None:
        self.noise = noise

    def derivatives(self, y: Array, f: Array) -> Array:
        slope, zero = (y - f) / self.noise, np.zeros(len(y))
        value = -((y - f) * slope + np.log(2 * np.pi * self.noise)) / 2
        return np.array([value, slope, zero - 1 / self.noise, zero])

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        value, slope, bend, _ = self.derivatives(y, mean)
        return np.array([value + bend * variance / 2, slope, bend / 2])

    def tilted(self, y: Array, mean: Array, variance: Array) -> Array:
        return Gaussian(self.noise + variance).derivatives(y, mean)[:3]

    def tilted_gradient(self, y: Array, mean: Array, variance: Array) -> Array:
        _, slope, bend = self.tilted(y, mean, variance)
        return np.array([(self.noise * (slope**2 + bend)).sum() / 2])[: self.learns_noise]

    def predictive(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        return mean, variance + self.noise


class StudentT(Noise):
    """Student's t noise, for data with outliers. Its variance is noise·df / (df - 2).

    Parameters
    ----------
    df
        The degrees of freedom.
    points
        The size of a Gauss-Hermite rule for ``expected``. None is accurate at any variance.
    """

    shape_parameters = ("df",)

    def __init__(self, noise: Any = None, df: float = 4.0, points: int | None = None) -> None:
        self.noise = noise
        self.df = df
        self.points = points

    def derivatives(self, y: Array, f: Array) -> Array:
        scale = np.sqrt(self.noise)
        return self._in_units(self._curve().derivatives((f - y) / scale), scale)

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        scale, rule = np.sqrt(self.noise), chosen_rule(self.points)
        standard = self._curve().expected((mean - y) / scale, variance / self.noise, rule)
        return self._in_units(standard, scale)

    def tilted(self, y: Array, mean: Array, variance: Array) -> Array:
        # Nodes in f would miss noise narrower than the deviation. The noise is a normal whose
        # precision has a gamma distribution, in the logarithm of which the integrand is smooth.
        half = self._curve().df / 2
        widest = math.log1p((((y - mean) ** 2 / self.noise).max(initial=0)) / (2 * half))
        step = min(0.4, 0.6 / math.sqrt(half))
        logs = np.arange(-widest - 20 / half - 12 * step, math.log1p(20 / half) + 12 * step, step)
        weights = half * (logs - np.exp(logs))
        weights -= np.logaddexp.reduce(weights)
        value, first, second = np.full(len(y), -np.inf), np.zeros(len(y)), np.zeros(len(y))
        for log_precision, weight in zip(logs, weights, strict=True):
            part = Gaussian(self.noise * math.exp(-log_precision)).tilted(y, mean, variance)
            value = np.logaddexp(value, part[0] + weight)
            share = np.exp(part[0] + weight - value)
            first += share * (part[1] - first)
            second += share * (part[2] + part[1] ** 2 - second)
        return np.array([value, first, second - first**2])

    def safe_curvature(self, y: Array, f: Array) -> Array:
        """That of the quadratic which touches from below, as in the EM algorithm."""
        return np.asarray((self.df + 1) / (self.df * self.noise + (y - f) ** 2))

    def predictive(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        return mean, variance + self.noise * (self.df / (self.df - 2) if self.df > 2 else np.inf)

    def _by_theta(self, rows: Array, by_noise: Array) -> Array:
        df = self.df
        by_df = df / (df + 1) * rows + by_noise
        by_df[0] += df / 2 * (digamma((df + 1) / 2) - digamma(df / 2))
        by_df[0] -= df / (df + 1) * self._log_peak()
        return np.array([by_noise, by_df] if self.learns_noise else [by_df])

    def _curve(self) -> Curve:
        return Curve("STUDENT", checks.number("df", self.df, above=0))

    def _log_peak(self) -> Any:
        return -betaln(self.df / 2, 0.5) - np.log(self.df * self.noise) / 2

    def _in_units(self, standard: Array, scale: Any) -> Array:
        standard[0] += self._log_peak()
        for order in range(1, len(standard)):
            standard[order:] /= scale
        return standard
