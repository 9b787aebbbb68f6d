"""Likelihoods of a label y = ±1, which are functions of the margin y·f."""

from typing import ClassVar

import numpy as np

from elefant.core.checks import Array
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.likelihoods.quadrature import Curve, Rule, chosen_rule, tilt_logistic


class MarginLikelihood(Likelihood):
    """What ``Logit`` and ``Probit`` share.

    Parameters
    ----------
    points
        The size of a Gauss-Hermite rule for ``expected``. None is accurate at any variance.
    """

    task = "binary"
    log_concave = True
    tunable = ()
    curve: ClassVar[Curve]

    def __init__(self, points: int | None = None) -> None:
        self.points = points

    def derivatives(self, y: Array, f: Array) -> Array:
        return by_latent(self.curve.derivatives(y * f), y)

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        return by_latent(self.curve.expected(y * mean, variance, self._rule()), y)

    def _rule(self) -> Rule | None:
        return chosen_rule(self.points)


class Logit(MarginLikelihood):
    """p(y | f) = 1 / (1 + exp(-y·f))."""

    curve = Curve("LOGIT")

    def tilted(self, y: Array, mean: Array, variance: Array) -> Array:
        return by_latent(tilt_logistic(y * mean, variance), y)


class Probit(MarginLikelihood):
    """p(y | f) = Φ(y·f), the normal distribution function."""

    curve = Curve("PROBIT")

    def tilted(self, y: Array, mean: Array, variance: Array) -> Array:
        shrink = 1 / np.sqrt(1 + variance)
        value, first, second, _ = self.derivatives(y, mean * shrink)
        return np.array([value, first * shrink, second * shrink**2])


def by_latent(by_margin: Array, y: Array) -> Array:
    """Turn derivatives by y·f into those by f, in place: the odd ones take the sign of y."""
    by_margin[1::2] *= y
    return by_margin
