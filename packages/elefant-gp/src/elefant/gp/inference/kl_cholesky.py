"""The Gaussian q that minimises KL(q ‖ posterior), with its covariance as a Cholesky factor.

Challis and Barber (2011): for a log-concave likelihood the bound is concave in the mean and the
factor. L-BFGS runs on both, in coordinates where the q of its last restart is standard normal.
"""

from typing import Any, NamedTuple

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.gp import blas, triangles
from elefant.gp.inference.base import Limits, QuasiNewton, run_lbfgs
from elefant.gp.inference.kl_covariance import bound_at
from elefant.gp.inference.mode import starting_sites
from elefant.gp.priors.base import Sites
from elefant.gp.priors.features import weighted_square
from elefant.gp.problem import Approximation, Problem

# Iterations between changes of coordinates.
ROUND = 30


class Frame(NamedTuple):
    """A Gaussian over the prior's standard normal z and g = Aᵀz, side by side.

    (z, g) = centre + rootᵀ·ε, for a standard normal ε. The part of ``root`` for z is triangular.
    """

    centre: Array
    root: Array

    @classmethod
    def of(cls, features: Array, sites: Sites) -> "Frame":
        """The prior with the features A, times the sites that have positive precisions."""
        inner = weighted_square(features, np.maximum(sites.precision, 0))
        triangle = triangles.inverse_factor(triangles.add_to_diagonal(inner, 1))
        root = np.hstack([triangle, blas.multiply(triangle, features.copy())])
        shift = np.where(sites.precision < 0, 0, sites.shift)
        return cls(blas.product(root.T, blas.product(root[:, len(root) :], shift)), root)


class KLCholesky(QuasiNewton):
    """Variational inference with a full covariance, by L-BFGS on n(n + 3)/2 numbers."""

    def square_arrays(self, problem: Problem) -> int:
        return 23

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        prior, limits = self.prior(problem), self.limits(problem)
        bound = _Bound(problem, Frame.of(prior.root(), start or starting_sites(prior)))
        history: list[float] = []
        while True:
            allowed = Limits(limits.tol, min(ROUND, limits.max_iter - len(history)))
            result = run_lbfgs(bound.evaluate, bound.origin, self.line_search, allowed)
            bound.frame = bound.moved(result.x)
            history.extend(-result.details["history"][1:])
            if result.status != Status.ITERATION_LIMIT or len(history) >= limits.max_iter:
                break
        # At the optimum q is the prior times these sites, which is the form that predicts.
        _, by_mean, by_variance = bound.expected(bound.frame)
        sites = Sites.touching(bound.frame.centre[bound.rank :], by_mean, -2 * by_variance)
        details = {"iterations": len(history), "history": np.array(history)}
        return bound_at(prior, sites, status=result.status, **details)


class _Bound:
    """Minus the bound, as a function of a mean and a lower triangle within a frame."""

    def __init__(self, problem: Problem, frame: Frame) -> None:
        self.problem = problem
        self.frame = frame
        self.rank = len(frame.root)
        self._lower = np.tri(self.rank, dtype=bool)
        self.origin = np.concatenate([np.zeros(self.rank), np.eye(self.rank)[self._lower]])

    def moved(self, x: Array) -> Frame:
        triangle = np.zeros(self._lower.shape)
        triangle[self._lower] = x[self.rank :]
        centre, root = self.frame
        centre = centre + blas.product(root.T, x[: self.rank])
        return Frame(centre, blas.multiply(triangle, root.copy()))

    def expected(self, q: Frame) -> Array:
        means = self.problem.mean + q.centre[self.rank :]
        variances = blas.column_squares(q.root[:, self.rank :])
        return self.problem.likelihood.expected(self.problem.y, means, variances)

    def evaluate(self, x: Array) -> tuple[float, Array]:
        q, rank = self.moved(x), self.rank
        z, diagonal = q.centre[:rank], q.root.diagonal().copy()
        if not (diagonal > 0).all():
            return np.inf, x
        expected, by_mean, by_variance = self.expected(q)
        spread = blas.column_squares(q.root[:, :rank]).sum()
        divergence = (spread + blas.dot(z, z) - rank) / 2 - np.log(diagonal).sum()
        by_centre = blas.product(self.frame.root, np.concatenate([z, -by_mean]))
        q.root[:, rank:] *= -2 * by_variance
        by_triangle = blas.product(q.root, self.frame.root.T)
        triangles.add_to_diagonal(by_triangle, -self.frame.root.diagonal() / diagonal)
        return divergence - expected.sum(), np.concatenate([by_centre, by_triangle[self._lower]])
