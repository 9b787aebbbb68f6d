"""The posterior given a Gaussian observation, real or made up, at each training row."""

from typing import TYPE_CHECKING, Self

import numpy as np

from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data, stacked
from elefant.gp import blas, triangles
from elefant.gp.posteriors.base import Posterior, Term

if TYPE_CHECKING:
    from elefant.gp.problem import Problem


class DensePosterior(Posterior):
    """The covariance is k** - k*ᵀ(K + diag(noise))⁻¹k*. The factor is rebuilt, never saved."""

    def __init__(self, problem: "Problem", weights: Array, noise: Array) -> None:
        super().__init__(problem.kernel, problem.X, problem.mean, weights)
        self.noise = noise

    def holding(self, triangle: Array, *, inverted: bool) -> Self:
        """Hand over the factor, or its inverse, to save computing it again."""
        self._handed.append((triangle, inverted))
        return self

    def prepare(self) -> None:
        _ = self.inverse

    def terms(self, cross: Array) -> list[Term]:
        return [Term(-1.0, blas.multiply(self.inverse, cross))]

    @cached
    def inverse(self) -> Array:
        """L⁻¹. Products with it are faster than solves with L."""
        try:
            # Taken, not read: an interrupted inversion must not be mistaken for a factor.
            triangle, inverted = self._handed.pop()
        except IndexError:
            matrix = triangles.add_to_diagonal(triangles.kernel_triangle(self.bound), self.noise)
            triangle, inverted = triangles.factorise(matrix), False
        return triangle if inverted else triangles.invert(triangle)

    def precisions(self) -> Array:
        """The diagonal of (K + diag(noise))⁻¹."""
        below = triangles.squares_below_diagonal(self.inverse)[1]
        return np.asarray(below + self.inverse.diagonal() ** 2)

    def extended(self, X: Data, y: Array, noise: Array) -> tuple["DensePosterior", float, float]:
        """The posterior with k more observations, in O(n²k + k³).

        Also returns their log density under this one, and the jitter that they needed.
        """
        old, new = len(self.noise), self.bound.bind(X)
        cross = self.bound.against(new)
        surprise = y - self.mean - blas.product(cross.T, self.weights)
        explained = blas.multiply(self.inverse, cross)
        remaining = blas.add_square(new.block(), explained.T, -1.0)
        scale = float(new.diag().mean()) or 1.0

        def attempt(jitter: float) -> Array:
            matrix = triangles.add_to_diagonal(remaining.copy(), noise + jitter)
            return triangles.invert(triangles.factorise(matrix, 1e-13 * scale))

        corner, jitter = triangles.with_jitter(attempt, 0.0, scale, self.kernel)
        regression = blas.multiply(self.inverse, explained, transposed=True)
        inverse = triangles.copy(self.inverse, old + len(y))
        inverse[old:, old:] = corner
        inverse[old:, :old] = blas.multiply(corner, np.negative(regression.T, order="C"))
        added = triangles.apply_inverse(corner, surprise)

        result = type(self).__new__(type(self))
        vars(result).update(
            vars(self),
            points=stacked([self.points, X]),
            weights=np.concatenate([self.weights - blas.product(regression, added), added]),
            noise=np.concatenate([self.noise, noise + jitter]),
        )
        normaliser = triangles.log_determinant(corner) * y[0].size - y.size * np.log(2 * np.pi)
        density = float(normaliser - blas.dot(surprise, added)) / 2
        return result.holding(inverse, inverted=True), density, jitter

    @cached
    def _handed(self) -> list[tuple[Array, bool]]:
        return []
