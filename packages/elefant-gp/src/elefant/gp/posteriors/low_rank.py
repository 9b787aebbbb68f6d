"""The posterior of a full Gaussian process whose training matrix was factorised as AᵀA."""

from typing import TYPE_CHECKING

import numpy as np

from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.gp import blas, triangles
from elefant.gp.posteriors.base import Posterior, Term
from elefant.kernels import pivoted_cholesky

if TYPE_CHECKING:
    from elefant.gp.problem import Problem


class LowRankPosterior(Posterior):
    """A new row need not lie in the factor's span, so it still meets every training row.

    Its kernel values are split as k* = Aᵀφ + e. With Σ = (I + AWAᵀ)⁻¹ and h = AWe, the variance
    is k** - |φ|² + (φ - h)ᵀΣ(φ - h) - eᵀWe, in which nothing large cancels.
    """

    def __init__(self, problem: "Problem", weights: Array, precision: Array, tol: float) -> None:
        super().__init__(problem.kernel, problem.X, problem.mean, weights)
        self.precision = precision
        self.tol = tol

    def prepare(self) -> None:
        _ = self._parts

    def terms(self, cross: Array) -> list[Term]:
        features, weighted, pivots, triangle, root = self._parts
        inside = blas.solve(triangle, cross[pivots])
        outside = blas.product(features.T, inside, cross, factor=-1, keep=1)
        shifted = blas.product(weighted, outside, inside.copy(), factor=-1, keep=1)
        uncertain = blas.multiply(root, shifted)
        return [Term(-1.0, inside), Term(1.0, uncertain), Term(-self.precision, outside)]

    @cached
    def _parts(self) -> tuple[Array, Array, Array, Array, Array]:
        found = pivoted_cholesky(self.bound, tol=self.tol)
        features = np.ascontiguousarray(found.factor.T)
        weighted = features * self.precision
        inner = triangles.add_to_diagonal(blas.product(weighted, features.T), 1)
        triangle = np.ascontiguousarray(found.factor[found.pivots])
        return features, weighted, found.pivots, triangle, triangles.inverse_factor(inner)
