"""Regression with Gaussian noise, whose sites are the observations themselves."""

from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.gp import blas
from elefant.gp.inference.base import Inference, at_stationary_sites
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.likelihoods.noise import Gaussian
from elefant.gp.priors.base import Prior, Sites
from elefant.gp.priors.dense import DensePrior
from elefant.gp.priors.low_rank import full_prior
from elefant.gp.problem import Approximation, Problem

# Noise-free rows get this share of the prior variance: nothing, but with a finite inverse.
LEAST_NOISE = 1e-20


class Exact(Inference):
    """The closed form, by one Cholesky factorisation."""

    def square_arrays(self, problem: Problem) -> int:
        return 1

    def uses_low_rank(self, problem: Problem) -> bool:
        return False

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        return conjugate(self.prior(problem))

    def suits(self, likelihood: Likelihood) -> bool:
        return type(likelihood) is Gaussian

    def prior(self, problem: Problem) -> Prior:
        likelihood: Any = problem.likelihood
        if problem.final or not np.all(likelihood.noise):
            return DensePrior(problem, problem.kernel.bind(problem.X), in_place=True)
        return full_prior(problem, in_place=True)


def conjugate(prior: Prior) -> Approximation:
    """Condition any prior on Gaussian observations. A dense one takes a matrix of targets too."""
    problem, total = prior.problem, prior.problem.total
    likelihood: Any = problem.likelihood
    floor = LEAST_NOISE * prior.scale if isinstance(prior, DensePrior) else prior.jitter
    noise = np.broadcast_to(np.maximum(likelihood.noise, floor), len(problem))
    residuals = problem.y - problem.mean
    conditioned = prior.condition(Sites(1 / noise, (residuals.T / noise).T))
    weights = conditioned.solution.weights
    normaliser = total(np.log(2 * np.pi * noise).sum()) + conditioned.log_determinant
    misfit = total(blas.dot(residuals, weights)) + conditioned.unexplained
    value = -(misfit + normaliser * np.prod(problem.y.shape[1:])) / 2

    def by_noise() -> Array:
        if not likelihood.learns_noise:
            return np.zeros(0)
        shared = conditioned.effective_parameters() + conditioned.unexplained
        # Every holder of rows knows all of that, and reports its own share.
        own = shared * len(problem) / total(len(problem))
        return np.array([(blas.dot(weights, weights * noise) - len(problem) + own) / 2])

    return at_stationary_sites(conditioned, value, by_noise)
