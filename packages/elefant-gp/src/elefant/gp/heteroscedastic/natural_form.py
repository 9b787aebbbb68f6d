"""The most probable natural parameters η = mean / variance and τ = 1 / variance.

With features A and B from the two kernels' incomplete Cholesky factors, η = Aᵀu and τ = Bᵀv + τ₀:

    minimise Σ [(τy - η)² / (2τ) - ½ log τ] + ½ λ₁|u|² + ½ λ₂|v|²,   τ > 0.

That is jointly convex, and damped Newton steps solve it. τ₀ is the last weight, of a constant
feature, and is all but free.
"""

from typing import NamedTuple

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.core.threads import single_threaded_blas
from elefant.gp import blas, triangles
from elefant.gp.priors.features import row_blocks, sum_blocks

MAX_ITER = 200
TOL = 1e-9
# Keeps τ₀ finite on data without noise.
OFFSET_PENALTY = 1e-14


class Fit(NamedTuple):
    """The weights, τ at the rows, the Hessian's Cholesky factor, and the Laplace evidence."""

    weights: Array
    precisions: Array
    factor: Array
    evidence: float
    status: str
    history: Array


class NaturalForm:
    """The problem for targets y, with a column of each kind of features for each row."""

    def __init__(
        self, y: Array, signal: Array, noise: Array, penalties: tuple[float, float]
    ) -> None:
        self.y = y
        self.signal = signal
        self.noise = np.vstack([noise, np.ones(len(y))])
        self.penalties = np.repeat([*penalties, OFFSET_PENALTY], [len(signal), len(noise), 1])

    def solve(self, precision: float, start: Array | None = None, tol: float = TOL) -> Fit:
        """Iterate from a constant τ, or from weights for the same features."""
        weights = np.r_[np.zeros(len(self.penalties) - 1), precision] if start is None else start
        value, history, status = self._objective(weights), [], Status.ITERATION_LIMIT
        with single_threaded_blas():
            for _ in range(MAX_ITER):
                gradient, factor = self._expand(weights)
                step = blas.solve(factor, blas.solve(factor, -gradient), transposed=True)
                decrement = -blas.dot(gradient, step)
                history.append(value)
                if decrement <= tol:
                    status = Status.OPTIMAL
                    break
                for length in 0.5 ** np.arange(50):
                    if (
                        there := self._objective(weights + length * step)
                    ) < value - 1e-2 * length * decrement:
                        break
                else:
                    status = Status.OPTIMAL if decrement < 1e-3 else Status.STALLED
                    break
                weights, value = weights + length * step, there
        volume = np.log(self.penalties[:-1]).sum() - triangles.log_determinant(factor)
        evidence = float(volume - len(self.y) * np.log(2 * np.pi)) / 2 - value
        return Fit(weights, self._natural(weights)[1], factor, evidence, status, np.array(history))

    def _natural(self, weights: Array) -> tuple[Array, Array]:
        u, v = np.split(weights, [len(self.signal)])
        return blas.product(self.signal.T, u), blas.product(self.noise.T, v)

    def _objective(self, weights: Array) -> float:
        eta, tau = self._natural(weights)
        if not tau.min() > 0:
            return np.inf
        misfit = ((tau * self.y - eta) ** 2 / tau - np.log(tau)).sum()
        return float(misfit + blas.dot(weights, self.penalties * weights)) / 2

    def _expand(self, weights: Array) -> tuple[Array, Array]:
        """The gradient, and the Hessian's factor."""
        eta, tau = self._natural(weights)
        mean, rank = eta / tau, len(self.signal)
        by_signal = blas.product(self.signal, mean - self.y)
        by_noise = blas.product(self.noise, (self.y**2 - mean**2 - 1 / tau) / 2)

        def curvature(rows: slice) -> tuple[Array]:
            # A row's Hessian is (1, -mean)ᵀ(1, -mean) / τ, and 1 / (2τ²) more for τ.
            joint = np.vstack([self.signal[:, rows], self.noise[:, rows] * -mean[rows]])
            joint /= np.sqrt(tau[rows])
            hessian = blas.add_square(np.zeros((len(weights),) * 2), joint)
            blas.add_square(hessian[rank:, rank:], self.noise[:, rows] / tau[rows], 0.5)
            return (hessian,)

        (hessian,) = sum_blocks(curvature, row_blocks(len(tau), len(weights)))
        # The second term is what rounding may have taken from the diagonal.
        triangles.add_to_diagonal(hessian, self.penalties + 1e-13 * hessian.diagonal())
        gradient = np.concatenate([by_signal, by_noise]) + self.penalties * weights
        return gradient, triangles.factorise(hessian)
