"""Expectation propagation: each site makes its marginal match the moments under the true factor.

Rasmussen and Williams, sections 3.6 and 5.5.2, with all sites updated in parallel.
"""

from functools import partial
from typing import Any

import numpy as np

from elefant.gp import blas
from elefant.gp.inference.base import Iterative
from elefant.gp.inference.fixed_point import Update, iterate_sites
from elefant.gp.inference.mode import starting_sites
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.priors.base import Conditioned, Sites
from elefant.gp.problem import Approximation, Problem


class ExpectationPropagation(Iterative):
    """EP, for log-concave likelihoods."""

    def __init__(self, tol: float = 1e-5, max_iter: int = 500) -> None:
        self.tol = tol
        self.max_iter = max_iter

    def suits(self, likelihood: Likelihood) -> bool:
        return super().suits(likelihood) and likelihood.log_concave

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        prior = self.prior(problem)
        sites = start or starting_sites(prior)
        return iterate_sites(prior, _match_moments, sites, self.limits(problem), ascends=False)


def _match_moments(conditioned: Conditioned) -> Update:
    problem, (weights, offsets, _) = conditioned.prior.problem, conditioned.solution
    # The cavity is the marginal with the row's own site divided out.
    kept = np.maximum(1 - conditioned.sites.precision * conditioned.variances, 1e-15)
    variance = conditioned.variances / kept
    centre = offsets - variance * weights
    cavity = (problem.y, problem.mean + centre, variance)
    normaliser, slope, bend = problem.likelihood.tilted(*cavity)
    bend = np.minimum(bend, 0)
    narrowing = np.maximum(1 + variance * bend, 1e-15)
    target = Sites(-bend / narrowing, (slope - centre * bend) / narrowing)
    penalty = conditioned.log_determinant + np.log(kept).sum() + blas.dot(weights, centre)
    value = normaliser.sum() - penalty / 2
    return Update(target, value, partial(problem.likelihood.tilted_gradient, *cavity))
