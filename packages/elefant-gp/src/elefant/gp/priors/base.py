"""A Gaussian prior times Gaussian sites, which is where every method here ends.

With g = f - mean ~ N(0, K), site i is exp(shiftᵢ·gᵢ - ½·precisionᵢ·gᵢ²). Writing W for the
diagonal of precisions, the product has covariance V = (K⁻¹ + W)⁻¹ and mean g = K·a = V·shift.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

from elefant.core.checks import Array
from elefant.gp import blas
from elefant.gp.posteriors.base import Posterior
from elefant.gp.problem import Problem


class Sites(NamedTuple):
    """One Gaussian factor for each row."""

    precision: Array
    shift: Array

    @classmethod
    def touching(cls, offsets: Array, slope: Array, precision: Array) -> "Sites":
        """Those whose logarithms have this slope at these values of g."""
        return cls(precision, slope + precision * offsets)


class Solution(NamedTuple):
    """The weights a and the offsets g = K·a; for a prior with features A, also A·a."""

    weights: Array
    offsets: Array
    whitened: Array | None = None


class Conditioned(ABC):
    """A prior times sites.

    Attributes
    ----------
    log_determinant
        log |I + KW|.
    unexplained
        The sum of precision times the variance that inducing points leave out of K.
    """

    prior: "Prior"
    sites: Sites
    solution: Solution
    log_determinant: float
    unexplained: float = 0.0

    @abstractmethod
    def solve(self, shift: Array) -> Solution:
        """The mean for other shifts and the same precisions."""

    @property
    @abstractmethod
    def variances(self) -> Array:
        """The marginal variance of each row."""

    @abstractmethod
    def gradients(self, implicit: Solution | None = None) -> tuple[Array, Array | None]:
        """½ tr[(aaᵀ - (K + W⁻¹)⁻¹) dK] + bᵀ dK a, by the kernel's theta and inducing points.

        b is the weights of ``implicit``. Nothing else may be called afterwards.
        """

    @abstractmethod
    def posterior(self) -> Posterior:
        """The predictor. Nothing else may be called afterwards."""

    def effective_parameters(self) -> float:
        """tr[K (K + W⁻¹)⁻¹]."""
        total = self.prior.problem.total(blas.dot(self.sites.precision, self.variances))
        return float(total - self.unexplained)

    def divergence(self) -> float:
        """The Kullback-Leibler divergence from the prior."""
        norm = self.prior.problem.total(blas.dot(*self.solution[:2]))
        return float(norm + self.log_determinant - self.effective_parameters()) / 2


class Prior(ABC):
    """K, in a form that can be conditioned.

    Attributes
    ----------
    products_per_factorisation
        How many calls of ``multiply`` are worth trying in order to save one of ``condition``.
    """

    problem: Problem
    jitter: float = 0.0
    products_per_factorisation: int = 0

    @abstractmethod
    def multiply(self, weights: Array) -> Array:
        """K times a vector."""

    @abstractmethod
    def condition(self, sites: Sites, *, variances: bool = False) -> Conditioned:
        """The product with ``sites``. ``variances`` hints that those will be read.

        Raises ``NotPositiveDefiniteError`` if negative precisions make it improper.
        """

    @abstractmethod
    def root(self) -> Array:
        """A matrix A with K = AᵀA."""
