"""The Gaussian q that minimises KL(q ‖ posterior), with its covariance as (K⁻¹ + W)⁻¹.

Opper and Archambeau showed that the optimum has this form, with 2n numbers. There, each site has
the slopes of its expected log likelihood, and moving towards those is a natural-gradient step.
"""

from functools import partial
from typing import Any

from elefant.gp.inference.base import Iterative, at_stationary_sites
from elefant.gp.inference.fixed_point import Update, iterate_sites
from elefant.gp.inference.mode import starting_sites
from elefant.gp.priors.base import Conditioned, Prior, Sites
from elefant.gp.problem import Approximation, Problem
from elefant.gp.triangles import NotPositiveDefiniteError


class KLCovariance(Iterative):
    """Variational inference with a full covariance, by natural gradients."""

    def __init__(self, tol: float = 1e-5, max_iter: int = 1000) -> None:
        self.tol = tol
        self.max_iter = max_iter

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        prior = self.prior(problem)
        run = partial(iterate_sites, prior, natural_step, limits=self.limits(problem), ascends=True)
        try:
            return run(start or self._first_sites(prior))
        except NotPositiveDefiniteError:
            if start is None:
                raise
            # Negative precisions that suited one kernel can be too much for the next.
            return run(self._first_sites(prior))

    def _first_sites(self, prior: Prior) -> Sites:
        return starting_sites(prior)


def natural_step(conditioned: Conditioned) -> Update:
    """The evidence lower bound, and the sites after a natural-gradient step of length 1."""
    problem, offsets = conditioned.prior.problem, conditioned.solution.offsets
    marginals = (problem.y, problem.mean + offsets, conditioned.variances)
    expected, by_mean, by_variance = problem.likelihood.expected(*marginals)
    return Update(
        Sites.touching(offsets, by_mean, -2 * by_variance),
        problem.total(expected.sum()) - conditioned.divergence(),
        partial(problem.likelihood.expected_gradient, *marginals),
    )


def bound_at(prior: Prior, sites: Sites, **details: Any) -> Approximation:
    """The result for sites that another parameterisation found to be optimal."""
    conditioned = prior.condition(sites, variances=True)
    _, value, by_likelihood = natural_step(conditioned)
    return at_stationary_sites(conditioned, value, by_likelihood, **details)
