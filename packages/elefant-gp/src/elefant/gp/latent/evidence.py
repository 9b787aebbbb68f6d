"""The log likelihood of a table whose D columns are noisy functions of unknown positions X.

The columns share one kernel and one noise, so one factorisation serves them all. The ``Problem``
holds the positions as ``X``, and the centred table as ``y``.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from elefant.core.checks import Array
from elefant.core.threads import single_threaded_blas
from elefant.gp import blas, triangles
from elefant.gp.posteriors.base import Posterior
from elefant.gp.posteriors.dense import DensePosterior
from elefant.gp.posteriors.inducing import InducingPosterior
from elefant.gp.priors.basis import Basis
from elefant.gp.priors.dense import DensePrior
from elefant.gp.priors.features import row_blocks, sum_blocks
from elefant.gp.problem import Problem, Slopes

# More than in regression, as inducing points in a few dimensions crowd each other.
JITTER = 1e-6


class Evidence(NamedTuple):
    """The value, its gradients by the hyperparameters and the positions, and the predictor."""

    value: float
    slopes: Slopes
    by_positions: Array
    posterior: Callable[[], Posterior]


def evidence(problem: Problem) -> Evidence:
    """The exact value, or with inducing points Titsias's lower bound."""
    likelihood: Any = problem.likelihood
    if problem.inducing is None:
        with blas.threads_for(len(problem)):
            return _dense(problem, likelihood.noise)
    with single_threaded_blas():
        return _sparse(problem, likelihood.noise)


def _dense(problem: Problem, noise: float) -> Evidence:
    """With C = K + noise·I and α = C⁻¹y, the derivative by C is ½(ααᵀ - D·C⁻¹)."""
    y, bound = problem.y, problem.kernel.bind(problem.X)
    prior = DensePrior(problem, bound, in_place=True)
    factor = prior.factorise(np.full(len(y), noise))
    normaliser = y.shape[1] * triangles.log_determinant(factor) + y.size * np.log(2 * np.pi)
    weights = triangles.apply_inverse(triangles.invert(factor), y)
    # This is twice the derivative, over -D.
    pull = blas.add_square(triangles.square(factor), weights, -1 / y.shape[1])
    _, by_kernel, by_positions = bound.gradients(bound, triangles.mirror(pull), inputs=True)
    assert by_positions is not None
    share = -y.shape[1] / 2
    return Evidence(
        -float(normaliser + blas.dot(y, weights)) / 2,
        Slopes(share * by_kernel, share * noise * pull.trace(dtype=float)[None], 0.0),
        2 * share * by_positions,
        lambda: DensePosterior(problem, weights, np.full(len(y), noise + prior.jitter)),
    )


def _sparse(problem: Problem, noise: float) -> Evidence:
    """With features A, the whitened values have Σ = (I + AAᵀ/noise)⁻¹ and the mean ΣAy/noise."""
    y, columns = problem.y, problem.y.shape[1]
    basis = Basis.of(problem.kernel, problem.inducing, None, JITTER)
    blocks, kept = row_blocks(len(y), len(basis)), {}

    def statistics(rows: slice) -> tuple[Array, Array, float, float]:
        _, features, residual = kept[rows.start] = basis.project(problem.X[rows])
        squares = blas.add_square(np.zeros((len(basis),) * 2), features)
        return squares, blas.product(features, y[rows]), residual.sum(), blas.dot(y[rows], y[rows])

    squares, pulled, residual, energy = (part / noise for part in sum_blocks(statistics, blocks))
    root = triangles.inverse_factor(triangles.add_to_diagonal(squares.copy(), 1))
    means = triangles.apply_inverse(root, pulled)
    misfit = energy - blas.dot(pulled, means) + columns * residual
    normaliser = y.size * np.log(2 * np.pi * noise) - columns * triangles.log_determinant(root)

    # The derivative by the features is (means·yᵀ + middle·A) / noise.
    middle = triangles.add_to_diagonal(-columns * triangles.square(root.copy()), columns)
    middle = triangles.mirror(blas.add_square(middle, means, -1.0))
    moments = blas.product(means, pulled.T, blas.product(middle, triangles.mirror(squares)), keep=1)
    by_targets, by_features = basis.unwhiten(means / noise), basis.unwhiten(middle / noise)
    by_positions = np.empty(problem.X.shape)

    def contract(rows: slice) -> tuple[Array]:
        bound, features, _ = kept.pop(rows.start)
        by_cross = blas.product(by_targets, y[rows].T, blas.product(by_features, features), keep=1)
        by_diagonal = np.full(len(bound), -columns / noise / 2)
        by_positions[rows] = basis.input_gradients(bound, by_cross, by_diagonal)
        return (basis.row_gradients(bound, by_cross, by_diagonal, problem.moves_inducing),)

    (of_rows,) = sum_blocks(contract, blocks)
    by_kernel, by_points = basis.finish_gradients(of_rows, moments, problem.moves_inducing)
    by_noise = (misfit + middle.trace() - y.size) / 2
    return Evidence(
        -float(normaliser + misfit) / 2,
        Slopes(by_kernel, np.array([by_noise]), 0.0, by_points),
        by_positions,
        lambda: InducingPosterior(problem, basis, means, root[None]),
    )
