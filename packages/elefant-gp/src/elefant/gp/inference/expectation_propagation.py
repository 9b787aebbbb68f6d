"""Expectation propagation: each site makes its marginal match the moments under the true factor.

Rasmussen and Williams, sections 3.6 and 5.5.2, with all sites updated in parallel.
"""

from functools import partial
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.gp import blas
from elefant.gp.inference.base import Iterative
from elefant.gp.inference.fixed_point import Update, iterate_sites
from elefant.gp.inference.mode import starting_sites
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.priors.base import Conditioned, Prior, Sites
from elefant.gp.priors.dense import DensePrior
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
        sites = start or _first_sites(prior)
        return iterate_sites(prior, _match_moments, sites, self.limits(problem), ascends=False)


def _first_sites(prior: Prior) -> Sites:
    """Those at the mode; or if that would take factorisations, those whose cavity is the prior."""
    problem = prior.problem
    binary = problem.likelihood.task == "binary"
    if prior.products_per_factorisation or not (binary and isinstance(prior, DensePrior)):
        return starting_sites(prior)
    return _matching(problem, np.zeros(len(problem)), prior.diagonal)[0]


def _matching(problem: Problem, centre: Array, variance: Array) -> tuple[Sites, Array]:
    """The sites that give these cavities the true moments, and the true log normalisers."""
    normaliser, slope, bend = problem.likelihood.tilted(problem.y, problem.mean + centre, variance)
    bend = np.minimum(bend, 0)
    narrowing = np.maximum(1 + variance * bend, 1e-15)
    return Sites(-bend / narrowing, (slope - centre * bend) / narrowing), normaliser


def _match_moments(conditioned: Conditioned) -> Update:
    problem, (weights, offsets, _) = conditioned.prior.problem, conditioned.solution
    # The cavity is the marginal with the row's own site divided out.
    kept = np.maximum(1 - conditioned.sites.precision * conditioned.variances, 1e-15)
    variance = conditioned.variances / kept
    centre = offsets - variance * weights
    cavity = (problem.y, problem.mean + centre, variance)
    target, normaliser = _matching(problem, centre, variance)
    penalty = conditioned.log_determinant + np.log(kept).sum() + blas.dot(weights, centre)
    value = normaliser.sum() - penalty / 2
    return Update(target, value, partial(problem.likelihood.tilted_gradient, *cavity))
