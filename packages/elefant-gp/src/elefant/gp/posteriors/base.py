"""A posterior process: its mean is a kernel expansion, and its covariance a corrected prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from elefant.core import BoundKernel, Component, Kernel
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data
from elefant.core.memory import require_memory
from elefant.core.threads import parallel_map, spans
from elefant.gp import blas, triangles

R = TypeVar("R")

MEAN_ROWS = 2**16
# BLAS is a tenth faster on blocks whose width is a multiple of its register tiles'.
BLAS_WIDTH = 24


class Term(NamedTuple):
    """Adds matrixᵀ·diag(weight)·matrix to the covariance of the latent functions ``outputs``."""

    weight: Any
    matrix: Array
    outputs: Any = slice(None)


class Posterior(Component, ABC):
    """f(x) has the mean ``mean + k(x, points) @ weights``. A subclass gives ``terms``.

    ``weights`` is a vector, or has a column for each latent function.
    """

    def __init__(self, kernel: Kernel, points: Data, mean: Any, weights: Array) -> None:
        self.kernel = kernel
        self.points = points.copy()
        self.mean = mean
        self.weights = weights

    @abstractmethod
    def terms(self, cross: Array) -> list[Term]:
        """The corrections for new rows, from k(points, new), which it may overwrite."""

    def components(self) -> list[tuple[float, "Posterior"]]:
        """The Gaussian processes of which this is a mixture, each with its weight."""
        return [(1.0, self)]

    def prepare(self) -> None:
        """Build whatever ``terms`` needs, before threads start to call it."""

    @cached
    def bound(self) -> BoundKernel:
        """The points."""
        return self.kernel.bind(self.points)

    def means(self, X: Data) -> Array:
        """The latent mean at each row."""
        parts = [self._expansion(self.bound.bind(X[rows])) for rows in spans(X.shape[0], MEAN_ROWS)]
        return np.asarray(self.mean + np.concatenate(parts))

    def moments(self, X: Data) -> tuple[Array, Array]:
        """The latent mean and variance at each row, in arrays of one shape."""
        blocks = self.map_blocks(self._block_moments, X)
        if len(blocks) == 1:
            return blocks[0]
        means, variances = zip(*blocks, strict=True)
        return np.concatenate(means), np.concatenate(variances)

    def class_roots(self, new: BoundKernel) -> tuple[Array, Array]:
        """For a block of rows, the means and what turns normal draws into latent values."""
        means, variances = self._block_moments(new)
        return means, np.sqrt(variances)

    def covariance(self, X: Data) -> Array:
        """The latent covariance of the rows; with several latent functions, each one's."""
        return self._covariance(self.bound.bind(X))

    def at_points(self) -> Array:
        """``means`` at the posterior's own points."""
        return np.asarray(self.mean + self._expansion(self.bound))

    def covariance_at_points(self) -> Array:
        """``covariance`` at the posterior's own points."""
        return self._covariance(self.bound)

    def map_blocks(self, function: Callable[[BoundKernel], R], X: Data) -> list[R]:
        """Apply a function to each block of rows, on threads."""
        self.prepare()
        bound, count = self.bound, X.shape[0]
        if count <= BLAS_WIDTH:
            return [function(bound.bind(X))]
        quick = int(triangles.CALL_WORK / self.weights.size / len(bound))
        most = max(min(quick, max(len(bound) // 2, 256)), 64, 2**17 // self.weights.size)
        blocks = -(-count // most)
        blocks += blocks % 2 if blocks > 1 else 0
        size = -(-count // (blocks * BLAS_WIDTH)) * BLAS_WIDTH
        return parallel_map(lambda rows: function(bound.bind(X[rows])), spans(count, size))

    def cross(self, new: BoundKernel) -> Array:
        """k(points, new)."""
        if len(new) > 1:
            return self.bound.against(new)
        # The points are already packed as columns, and one row is the same in either layout.
        return new.new_tile(slice(0, 1), self.bound, slice(0, len(self.bound))).T

    def _block_moments(self, new: BoundKernel) -> tuple[Array, Array]:
        cross = self.cross(new)
        means = self.mean + blas.product(cross.T, self.weights)
        variances = np.repeat(new.diag()[:, None], means[0].size, axis=1)
        for weight, matrix, outputs in self.terms(cross):
            if np.ndim(weight):
                change = np.einsum("i,ij,ij->j", weight, matrix, matrix)
            else:
                change = weight * blas.column_squares(matrix)
            variances.T[outputs] += change
        return means, np.maximum(variances, 0).reshape(means.shape)

    def _covariance(self, new: BoundKernel) -> Array:
        functions = self.weights[0].size
        needed = 8 * len(new) * ((functions + 3) * len(new) + 2 * self.weights.size)
        require_memory(needed, f"the covariance of {len(new)} rows", "ask for deviations only")
        self.prepare()
        result = np.repeat(new.block()[None], functions, axis=0)
        for weight, matrix, outputs in self.terms(self.bound.against(new)):
            result[outputs] += triangles.symmetric(blas.product(matrix.T * weight, matrix))
        diagonals = np.einsum("kii->ki", result)
        np.maximum(diagonals, 0, out=diagonals)
        return result[0] if self.weights.ndim == 1 else np.moveaxis(result, 0, -1)

    @cached
    def _expansion(self) -> Callable[[BoundKernel], Array]:
        return self.bound.expansion(self.weights)
