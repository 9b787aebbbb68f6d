"""The logit likelihood with its expectation bounded from below, or sampled.

They differ from ``Logit`` only in ``expected``. Below, softplus(x) is log(1 + eˣ).
"""

import functools

import numpy as np
from scipy.special import expit

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.gp.likelihoods.binary import Logit, by_latent
from elefant.gp.likelihoods.piecewise_table import LEFT_PIECES
from elefant.gp.likelihoods.quadrature import Rule, integrate

# Rows take turns among this many sets of Monte Carlo draws.
DRAW_SETS = 251


class _LogitBound(Logit):
    approximates_expectation = True

    def __init__(self) -> None:
        pass


class PiecewiseLogit(_LogitBound):
    """Twenty quadratic pieces (Marlin, Khan and Murphy 2011), within 1.43e-4 for each row."""

    # The pieces do not quite join, which can bend the expectation upwards.
    log_concave = False

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        # The bound keeps softplus(x) = x + softplus(-x), and sums best for x below 0.
        table, margin = _steps(), y * mean
        value, slope, spread = integrate(
            "expect_piecewise", (table, len(table)), -abs(margin), variance
        )
        value = np.minimum(margin, 0) - value - LEFT_PIECES[0][3]
        return by_latent(np.array([value, np.where(margin < 0, 1 - slope, slope), -spread]), y)


class JaakkolaLogit(_LogitBound):
    """Jaakkola and Jordan's quadratic bound, at its best point of contact √(mean² + variance)."""

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        contact = np.maximum(np.sqrt(mean**2 + variance), 1e-100)
        bend = np.tanh(contact / 2) / (4 * contact)
        value = (y * mean - contact) / 2 - np.logaddexp(0, -contact)
        return np.array([value, y / 2 - 2 * bend * mean, -bend])


class BohningLogit(_LogitBound):
    """Böhning's bound of fixed curvature: E softplus(f) ≤ softplus(mean) + variance / 8."""

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        value, slope, _, _ = self.derivatives(y, mean)
        return np.array([value - variance / 8, slope, np.full(len(y), -1 / 8)])


class BleiLogit(_LogitBound):
    """E softplus(f) ≤ softplus(mean + variance / 2), which ``kl-dual`` optimises.

    It is not symmetric in the two classes.
    """

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        positive, shifted = y > 0, mean + variance / 2
        share = expit(shifted)
        return np.array([positive * mean - np.logaddexp(0, shifted), positive - share, -share / 2])


class MonteCarloLogit(Logit):
    """An unbiased estimate from antithetic draws, which stay the same throughout a fit."""

    approximates_expectation = True

    def __init__(self, samples: int = 256, random_state: int = 0) -> None:
        self.samples = samples
        self.random_state = random_state

    def _rule(self) -> Rule:
        return self._draws

    def set_params(self, **parameters: object) -> "MonteCarloLogit":
        self._clear_caches()
        return super().set_params(**parameters)

    @cached
    def _draws(self) -> Rule:
        pairs = (checks.integer("samples", self.samples, at_least=2, at_most=100_000) + 1) // 2
        half = checks.random_generator(self.random_state).standard_normal((DRAW_SETS, pairs))
        return Rule(np.hstack([half, -half]), np.full(2 * pairs, 0.5 / pairs))


@functools.cache
def _steps() -> Array:
    """At each knot t, the change in the quadratic, in powers of x - t."""
    left = np.array(LEFT_PIECES)
    right = left[::-1] * [-1, 1, -1, 1] + [0, 0, 1, 0]
    knots = np.concatenate([left[:, 0], right[1:, 0]])
    a, b, c = np.diff(np.vstack([left, right])[:, 1:], axis=0).T
    return np.column_stack([knots, a, 2 * a * knots + b, (a * knots + b) * knots + c])
