"""The posterior of softmax Laplace, whose classes are coupled (Rasmussen and Williams, 3.5).

With π the class shares at the mode, E_c = (K + diag(1/π_c))⁻¹ and S = Σ E_c, the covariance of
classes c and d at a new row is δ_cd (k** - k*ᵀE_c k*) + k*ᵀE_c S⁻¹ E_d k*.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.threads import parallel_map
from elefant.gp import blas, triangles
from elefant.gp.posteriors.base import Posterior, Term

if TYPE_CHECKING:
    from elefant.gp.problem import Problem

T = TypeVar("T")
R = TypeVar("R")

# With fewer rows, a class is done before a second thread has started.
THREADED_ROWS = 128


def map_classes(function: Callable[[T], R], items: Sequence[T], rows: int) -> Iterable[R]:
    """``map``, on threads if the classes' matrices are too small for those of BLAS."""
    if THREADED_ROWS <= rows <= blas.FEW_ROWS:
        return parallel_map(function, items)
    return map(function, items)


def coupling_factor(inverses: Sequence[Array]) -> Array:
    """The Cholesky factor of S, from the inverse of each class's factor."""
    total = np.zeros_like(inverses[0])
    for part in map_classes(
        lambda own: triangles.square(triangles.copy(own)), inverses, len(total)
    ):
        total += triangles.clear_above(part)
    return triangles.factorise(total)


class SoftmaxPosterior(Posterior):
    """``noise`` has a row 1/π_c for each class."""

    def __init__(self, problem: "Problem", weights: Array, noise: Array) -> None:
        super().__init__(problem.kernel, problem.X, problem.mean, weights)
        self.noise = noise

    def holding(self, inverses: list[Array], coupling: Array) -> Self:
        """Hand over the factors, to save computing them again."""
        self._handed.append((inverses, coupling))
        return self

    def prepare(self) -> None:
        _ = self._factors

    def terms(self, cross: Array) -> list[Term]:
        inverses, coupling = self._factors
        terms = []
        for number, inverse in enumerate(inverses):
            explained = blas.multiply(inverse, cross.copy())
            pulled = blas.multiply(inverse, explained.copy(), transposed=True)
            shared = blas.multiply(coupling, pulled)
            terms += [Term(-1.0, explained, number), Term(1.0, shared, number)]
        return terms

    def class_roots(self, new: BoundKernel) -> tuple[Array, Array]:
        (inverses, coupling), prior = self._factors, new.diag()
        cross = np.ascontiguousarray(self.cross(new).T)
        shared, own = np.empty((len(inverses), *cross.shape)), np.empty((len(inverses), len(new)))
        for inverse, rows, variances in zip(inverses, shared, own, strict=True):
            rows[:] = cross
            blas.multiply(inverse, rows, transposed=True, right=True)
            variances[:] = prior - blas.column_squares(rows.T)
            blas.multiply(inverse, rows, right=True)
        blas.multiply(coupling, shared.reshape(-1, len(coupling)), transposed=True, right=True)
        covariances = shared.transpose(1, 0, 2) @ shared.transpose(1, 2, 0)
        # The floor keeps the matrix definite through rounding.
        np.einsum("icc->ci", covariances)[:] += np.maximum(own, 1e-10 * prior + 1e-300)
        return self.mean + blas.product(cross, self.weights), np.linalg.cholesky(covariances)

    @cached
    def _factors(self) -> tuple[list[Array], Array]:
        try:
            inverses, coupling = self._handed.pop()
        except IndexError:
            matrix = triangles.kernel_triangle(self.bound)
            noisy = (triangles.add_to_diagonal(triangles.copy(matrix), row) for row in self.noise)
            inverses = [triangles.invert(triangles.factorise(part)) for part in noisy]
            coupling = coupling_factor(inverses)
        return inverses, triangles.invert(coupling)

    @cached
    def _handed(self) -> list[tuple[list[Array], Array]]:
        return []
