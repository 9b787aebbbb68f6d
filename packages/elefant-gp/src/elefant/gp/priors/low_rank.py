"""A full Gaussian process whose K is, within rounding, of low rank; and the choice of that."""

import numpy as np

from elefant.core import BoundKernel
from elefant.gp import triangles
from elefant.gp.posteriors.low_rank import LowRankPosterior
from elefant.gp.priors.base import Prior
from elefant.gp.priors.basis import Basis, Projection
from elefant.gp.priors.dense import DensePrior
from elefant.gp.priors.features import FeatureConditioned, FeaturePrior
from elefant.gp.problem import Problem
from elefant.kernels import pivoted_cholesky

# What may be left of K's diagonal: as a share of it, and times the largest precision of a site.
RELATIVE_ERROR = 1e-9
ERROR_TIMES_PRECISION = 1e-6
# Pivots below this share are rounding error.
FINEST = 1e-13
# With fewer rows, or a rank above this share of them, the full matrix is as fast.
FEWEST_ROWS = 400
RANK_SHARE = 0.25
MOST_RANK = 2000


class LowRankPrior(FeaturePrior):
    """The features are a pivoted Cholesky factor, and its residual is too small to matter."""

    def __init__(self, problem: Problem, bound: BoundKernel, tol: float, rank: int | None) -> None:
        found = pivoted_cholesky(bound, rank, tol=tol)
        self.tol = tol
        self.complete = found.converged
        self._features = np.ascontiguousarray(found.factor.T)
        inverse = triangles.invert(np.tril(found.factor[found.pivots]))
        super().__init__(problem, Basis(found.landmarks, inverse))
        self._taken = {rows.start: bound.take(rows) for rows in self.blocks}

    def block(self, rows: slice) -> Projection:
        return Projection(self._taken[rows.start], self._features[:, rows], np.zeros(0))

    def posterior(self, conditioned: FeatureConditioned) -> LowRankPosterior:
        weights, precision = conditioned.solution.weights, conditioned.sites.precision
        return LowRankPosterior(self.problem, weights, precision, self.tol)


def full_prior(problem: Problem, *, in_place: bool = False) -> Prior:
    """The quickest prior that gives the full process's answers; see also ``DensePrior``."""
    bound = problem.kernel.bind(problem.X)
    if len(bound) < FEWEST_ROWS and problem.likelihood.log_concave:
        return DensePrior(problem, bound, in_place=in_place)
    at_target = problem.likelihood.safe_curvature(problem.y, problem.y * 1.0)
    strength = bound.diag().max() * (at_target.max() if problem.likelihood.task != "binary" else 1)
    tol = min(RELATIVE_ERROR, ERROR_TIMES_PRECISION / max(strength, 1.0))
    if not problem.likelihood.log_concave:
        # Only features can be conditioned on negative precisions.
        return LowRankPrior(problem, bound, max(tol, FINEST) if len(bound) > 50 else FINEST, None)
    if tol >= FINEST and not problem.jitter and looks_low_rank(bound, tol):
        prior = LowRankPrior(problem, bound, tol, min(int(RANK_SHARE * len(bound)), MOST_RANK))
        if prior.complete:
            return prior
    return DensePrior(problem, bound, in_place=in_place)


def looks_low_rank(bound: BoundKernel, tol: float = RELATIVE_ERROR) -> bool:
    """Whether a sample of the rows already repeats itself, which is cheap to find out."""
    if len(bound) < FEWEST_ROWS:
        return False
    matrix = triangles.kernel_triangle(bound.take(slice(0, None, max(6, len(bound) // MOST_RANK))))
    largest = matrix.diagonal().max()
    try:
        factor = triangles.factorise(triangles.add_to_diagonal(matrix, tol * largest))
    except triangles.NotPositiveDefiniteError:
        return False
    return bool(np.median(factor.diagonal()[-len(factor) // 4 :]) ** 2 < 1e3 * tol * largest)
