"""The posterior that follows from independent latent values at the training rows."""

from typing import TYPE_CHECKING

import numpy as np

from elefant.core.checks import Array
from elefant.gp import blas
from elefant.gp.posteriors.base import Term
from elefant.gp.posteriors.dense import DensePosterior

if TYPE_CHECKING:
    from elefant.gp.problem import Problem


class DiagonalPosterior(DensePosterior):
    """The covariance is k** - k*ᵀ(K⁻¹ - K⁻¹VK⁻¹)k*, with V = diag(variances)."""

    def __init__(self, problem: "Problem", weights: Array, variances: Array, jitter: float) -> None:
        super().__init__(problem, weights, np.full(len(weights), jitter))
        self.variances = variances

    def terms(self, cross: Array) -> list[Term]:
        explained = blas.multiply(self.inverse, cross)
        regression = blas.multiply(self.inverse, explained.copy(), transposed=True)
        return [Term(-1.0, explained), Term(self.variances, regression)]

    def at_points(self) -> Array:
        return np.asarray(super().at_points() + self.noise * self.weights)

    def covariance_at_points(self) -> Array:
        return np.diag(self.variances)
