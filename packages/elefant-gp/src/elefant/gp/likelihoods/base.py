"""The likelihood protocol: one method to write, and the integrals that follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

import numpy as np
from scipy.special import softmax

from elefant.core.block_bound import STEP
from elefant.core.checks import Array
from elefant.core.hyperparameters import Tunable
from elefant.gp.likelihoods.quadrature import hermite_rule

POINTS = 60


class Likelihood(Tunable, ABC):
    """p(y | f) for one latent value f. A subclass needs only ``derivatives``.

    Every method takes vectors with a value for each row, and returns an array with a column for
    each. Constructor arguments that hold positive floats are learnt; see ``Tunable``.

    Attributes
    ----------
    task
        ``"regression"``; ``"binary"``, where y is -1 or 1; or ``"multiclass"``.
    log_concave
        Promises that no second derivative is positive, which allows faster factorisations and EP.
    approximates_expectation
        Whether ``expected`` is a bound or an estimate, which only the KL methods use.
    """

    task: ClassVar[str] = "regression"
    log_concave: bool = False
    approximates_expectation: ClassVar[bool] = False

    @abstractmethod
    def derivatives(self, y: Array, f: Array) -> Array:
        """log p(y | f), and its first three derivatives by f."""

    def expected(self, y: Array, mean: Array, variance: Array) -> Array:
        """E log p(y | f) for normal f, and its derivatives by the mean and by the variance."""
        total = np.zeros((3, len(y)))
        for node, weight in zip(*hermite_rule(POINTS), strict=True):
            total += weight * np.asarray(self.derivatives(y, mean + node * np.sqrt(variance)))[:3]
        total[2] /= 2
        return total

    def tilted(self, y: Array, mean: Array, variance: Array) -> Array:
        """log E p(y | f) for normal f, and its first two derivatives by the mean."""
        nodes, weights = hermite_rule(POINTS)
        at_nodes = [self.derivatives(y, mean + node * np.sqrt(variance)) for node in nodes]
        value, first, second, _ = np.stack(at_nodes, axis=1)
        value += np.log(weights)[:, None]
        shares = softmax(value, axis=0)
        slope = (shares * first).sum(axis=0)
        bend = (shares * (second + (first - slope) ** 2)).sum(axis=0)
        return np.array([np.logaddexp.reduce(value), slope, bend])

    def safe_curvature(self, y: Array, f: Array) -> Array:
        """A stand-in for minus the second derivative that is never negative."""
        return np.asarray(np.maximum(-self.derivatives(y, f)[2], 0))

    def predictive(self, mean: Array, variance: Array) -> tuple[Array, Array]:
        """For regression, the mean and variance of y given those of f."""
        raise NotImplementedError(f"{type(self).__name__} must define predictive(mean, variance)")

    def take(self, rows: Array | slice) -> Self:
        """The likelihood of some of the rows, if it holds something for each."""
        return self

    def theta_derivatives(self, y: Array, f: Array) -> Array:
        """For each entry of ``theta``, the derivative of the first three ``derivatives``."""
        return self._differences(lambda twin: np.asarray(twin.derivatives(y, f))[:3], (3, len(y)))

    def expected_gradient(self, y: Array, mean: Array, variance: Array) -> Array:
        """The gradient by ``theta`` of the sum of ``expected``."""
        return self._differences(lambda twin: twin.expected(y, mean, variance)[0].sum(), ())

    def tilted_gradient(self, y: Array, mean: Array, variance: Array) -> Array:
        """The gradient by ``theta`` of the sum of ``tilted``."""
        return self._differences(lambda twin: twin.tilted(y, mean, variance)[0].sum(), ())

    def _differences(self, function: Callable[[Self], Array], shape: tuple[int, ...]) -> Array:
        pairs = [self.nudged(entry, STEP) for entry in range(self.theta.size)]
        slopes = [(function(up) - function(down)) / (2 * STEP) for up, down in pairs]
        return np.reshape(slopes, (len(pairs), *shape))
