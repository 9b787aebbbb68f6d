"""The dense methods on a prior through m inducing points, in O(n·m²) time."""

from abc import ABC
from typing import Any

import numpy as np

from elefant.gp.inference.base import Inference
from elefant.gp.inference.exact import Exact, conjugate
from elefant.gp.inference.kl_covariance import KLCovariance
from elefant.gp.inference.laplace import Laplace
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.likelihoods.noise import Gaussian
from elefant.gp.priors.base import Prior, Sites
from elefant.gp.priors.inducing import FITCPrior, InducingPrior
from elefant.gp.problem import Approximation, Problem


class Sparse(Inference, ABC):
    """A method with inducing points, whose search starts with the quickest dense one."""

    sparse = True

    def pilot(self, likelihood: Likelihood) -> Inference:
        if type(likelihood) is Gaussian:
            return Exact()
        return KLCovariance() if likelihood.task == "regression" else Laplace()


class FITC(Sparse, Exact):
    """Regression with the fully independent training conditional (Snelson and Ghahramani)."""

    def prior(self, problem: Problem) -> Prior:
        return FITCPrior(problem)


class FITCLaplace(Sparse, Laplace):
    """The Laplace approximation under the FITC prior, by Newton's method."""

    solver = "newton"

    def __init__(self, tol: float = 1e-6, max_iter: int = 2000) -> None:
        self.tol = tol
        self.max_iter = max_iter

    def suits(self, likelihood: Likelihood) -> bool:
        return likelihood.task != "multiclass"

    def prior(self, problem: Problem) -> Prior:
        return FITCPrior(problem)


class Variational(Sparse, KLCovariance):
    """The best Gaussian over the inducing values by KL(q ‖ posterior).

    With Gaussian noise that is Titsias's closed form; otherwise natural gradients find it.
    """

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        if type(problem.likelihood) is Gaussian:
            return conjugate(self.prior(problem))
        return super().infer(problem, start)

    def prior(self, problem: Problem) -> Prior:
        return InducingPrior(problem)

    def _first_sites(self, prior: Prior) -> Sites:
        problem = prior.problem
        latent = np.full(len(problem), problem.mean)
        precision = problem.likelihood.safe_curvature(problem.y, latent)
        return Sites(precision, problem.likelihood.derivatives(problem.y, latent)[1])
