"""Mean field: the Gaussian q with independent latent values that minimises KL(q ‖ posterior).

The bound is Σ eᵢ - ½(gᵀK⁻¹g + Σ vᵢ(K⁻¹)ᵢᵢ - Σ log vᵢ + log|K| - n). It needs K⁻¹, so where rows
nearly repeat it depends on the jitter, and is far below the other methods' bounds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.gp import blas, triangles
from elefant.gp.inference.base import QuasiNewton, run_lbfgs
from elefant.gp.inference.kl_cholesky import Frame
from elefant.gp.inference.mode import starting_sites
from elefant.gp.posteriors.diagonal import DiagonalPosterior
from elefant.gp.priors.base import Sites
from elefant.gp.priors.dense import DensePrior
from elefant.gp.priors.low_rank import full_prior
from elefant.gp.problem import Approximation, Problem, Slopes

# As shares of the mean variance: a pivot below the first brings in the second as jitter.
LEAST_PIVOT = 1e-7
JITTER = 1e-6


@dataclass(eq=False, repr=False)
class KLDiagonal(QuasiNewton):
    """Variational inference with a diagonal covariance, by L-BFGS on 2n numbers."""

    max_iter: int = 5000

    def square_arrays(self, problem: Problem) -> int:
        return 6

    def uses_low_rank(self, problem: Problem) -> bool:
        return False

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        sites = start or starting_sites(full_prior(problem))
        prior = DensePrior(problem, problem.kernel.bind(problem.X), in_place=True)
        factor = triangles.clear_above(_factorise(prior))
        frame, count = Frame.of(np.ascontiguousarray(factor.T), sites), len(problem)
        constant = triangles.log_determinant(factor) - count
        inverse = triangles.invert(factor)
        precisions = blas.column_squares(inverse)
        first_variances = 1 / (precisions + np.maximum(sites.precision, 0))

        def unpack(x: Array) -> tuple[Array, Array, Array]:
            z, offsets = np.split(frame.centre + blas.product(frame.root.T, x[:count]), 2)
            return z, offsets, first_variances * np.exp(np.minimum(x[count:], 200))

        def evaluate(x: Array) -> tuple[float, Array]:
            z, offsets, variances = unpack(x)
            expected = problem.likelihood.expected(problem.y, problem.mean + offsets, variances)
            spread = (variances * precisions - np.log(variances)).sum()
            by_centre = blas.product(frame.root, np.concatenate([z, -expected[1]]))
            by_spread = variances * (precisions / 2 - expected[2]) - 0.5
            value = (blas.dot(z, z) + spread + constant) / 2 - expected[0].sum()
            return value, np.concatenate([by_centre, by_spread])

        result = run_lbfgs(evaluate, np.zeros(2 * count), self.line_search, self.limits(problem))
        z, offsets, variances = unpack(result.x)
        marginals = (problem.y, problem.mean + offsets, variances)
        _, by_mean, by_variance = problem.likelihood.expected(*marginals)
        weights = blas.multiply(inverse, z.copy(), transposed=True)

        def gradients() -> Slopes:
            removed = triangles.square(inverse)
            blas.add_square(removed, triangles.symmetric(removed) * np.sqrt(variances), -1.0)
            own = problem.likelihood.expected_gradient(*marginals)
            return Slopes(prior.contract(removed, weights, weights), own, by_mean.sum())

        def posterior() -> DiagonalPosterior:
            diagonal = DiagonalPosterior(problem, weights, variances, prior.jitter)
            return diagonal.holding(inverse, inverted=True)

        state = Sites.touching(offsets, by_mean, -2 * by_variance)
        history = -result.details["history"][1:]
        details = (result.status, result.iterations, prior.jitter, state, history)
        return Approximation(-result.objective, gradients, posterior, *details)


def _factorise(prior: DensePrior) -> Array:
    if prior.problem.jitter is None:
        try:
            matrix = triangles.kernel_triangle(prior.bound)
            return triangles.factorise(matrix, LEAST_PIVOT * prior.scale)
        except triangles.NotPositiveDefiniteError:
            prior.jitter = JITTER * prior.scale
    return prior.factorise(np.zeros(len(prior.bound)))
