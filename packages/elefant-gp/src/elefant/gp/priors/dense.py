"""K as a full matrix, conditioned through the Cholesky factor L of K + W⁻¹.

That needs positive precisions. Everything after the factor happens in its own memory.
"""

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.component import once
from elefant.gp import blas, triangles
from elefant.gp.posteriors.dense import DensePosterior
from elefant.gp.priors.base import Conditioned, Prior, Sites, Solution
from elefant.gp.problem import Problem
from elefant.kernels import pivoted_cholesky

# Both are relative to the mean prior variance. A smaller pivot is mostly rounding error.
LEAST_PIVOT = 1e-13
LEAST_PRECISION = 1e-30


class DensePrior(Prior):
    """With ``in_place``, K is overwritten by its factor instead of being kept."""

    def __init__(self, problem: Problem, bound: BoundKernel, *, in_place: bool = False) -> None:
        self.problem = problem
        self.bound = bound
        self.in_place = in_place
        self.diagonal = bound.diag()
        self.scale = float(self.diagonal.mean()) or 1.0
        self.jitter = problem.jitter or 0.0
        self.products_per_factorisation = len(bound) // 16 if len(bound) > 200 else 0

    @once
    def matrix(self) -> Array:
        """The lower triangle of K, without the jitter."""
        return triangles.kernel_triangle(self.bound)

    def multiply(self, weights: Array) -> Array:
        return blas.symmetric_product(self.matrix, weights) + self.jitter * weights

    def condition(self, sites: Sites, *, variances: bool = False) -> "DenseConditioned":
        return DenseConditioned(self, sites)

    def root(self) -> Array:
        return np.ascontiguousarray(pivoted_cholesky(self.bound, tol=1e-13).factor.T)

    def factorise(self, noise: Array, least_pivot: float = LEAST_PIVOT) -> Array:
        """The factor of K + diag(noise). The jitter rises if it has to."""

        def attempt(jitter: float) -> Array:
            fresh = triangles.kernel_triangle(self.bound) if self.in_place else None
            matrix = triangles.copy(self.matrix) if fresh is None else fresh
            triangles.add_to_diagonal(matrix, noise + jitter)
            return triangles.factorise(matrix, least_pivot * self.scale)

        kernel = self.problem.kernel
        factor, self.jitter = triangles.with_jitter(attempt, self.jitter, self.scale, kernel)
        return factor

    def contract(self, removed: Array, left: Array, right: Array) -> Array:
        """½ tr[(left·rightᵀ - removed) dK], by the kernel's theta. It overwrites ``removed``."""
        blas.add_outer_products(removed, left, right, -0.5)
        if self.jitter > (self.problem.jitter or 0.0):
            # Automatic jitter is a share of the mean variance, and so moves with the kernel.
            share = self.jitter / self.scale / len(removed)
            triangles.add_to_diagonal(removed, share * np.trace(removed))
        return -0.5 * self.bound.gradients(self.bound, removed, symmetric=True).theta


class DenseConditioned(Conditioned):
    prior: DensePrior

    def __init__(self, prior: DensePrior, sites: Sites) -> None:
        self.prior = prior
        self.sites = sites
        self.noise = 1 / np.maximum(sites.precision, LEAST_PRECISION / prior.scale)
        self._triangle = prior.factorise(self.noise)
        self._inverted = False
        self.log_determinant = float(np.log(self._triangle.diagonal() ** 2 / self.noise).sum())
        self.solution = self.solve(sites.shift)

    def solve(self, shift: Array) -> Solution:
        noise = self.noise if shift.ndim == 1 else self.noise[:, None]
        apply = blas.multiply if self._inverted else blas.solve
        weights = np.multiply(shift, noise, order="C")
        apply(self._triangle, apply(self._triangle, weights), transposed=True)
        offsets = (shift - weights) * noise if self.prior.in_place else self.prior.multiply(weights)
        return Solution(weights, offsets)

    @once
    def variances(self) -> Array:
        # 1/w - (K + W⁻¹)⁻¹ᵢᵢ / w² cancels for a small w. Taking the diagonal's term out of both
        # gives the variance given the rows up to i, less what the later rows explain.
        earlier = triangles.squares_below_diagonal(self._triangle)[0]
        before = np.maximum(self.prior.diagonal + self.prior.jitter - earlier, 0)
        so_far = before * (self.noise / (self.noise + before))
        later = triangles.squares_below_diagonal(self.inverse())[1] * self.noise**2
        return np.asarray(np.maximum(so_far - later, 1e-16 * so_far))

    def inverse(self) -> Array:
        """L⁻¹, which takes the place of L. Read ``variances`` first, if at all."""
        if not self._inverted:
            triangles.invert(self._triangle)
            self._inverted = True
        return self._triangle

    def gradients(self, implicit: Solution | None = None) -> tuple[Array, None]:
        weights = self.solution.weights
        other = weights if implicit is None else weights + 2 * implicit.weights
        return self.prior.contract(triangles.square(self.inverse()), weights, other), None

    def posterior(self) -> DensePosterior:
        problem, noise = self.prior.problem, self.noise + self.prior.jitter
        posterior = DensePosterior(problem, self.solution.weights, noise)
        return posterior.holding(self._triangle, inverted=self._inverted)
