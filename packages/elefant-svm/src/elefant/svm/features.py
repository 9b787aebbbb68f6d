"""A kernel in the form K = ZZᵀ, with the rows of Z at hand."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, Kernel
from elefant.core.checks import Array
from elefant.core.data import as_dense
from elefant.core.memory import fits_in_memory
from elefant.core.threads import parallel_map, spans
from elefant.kernels.vector_bound import BoundLinear
from elefant.svm.native import native
from elefant.svm.row_cache import add_rows

# Values of Z that one thread passes over in a turn.
SHARE = 1 << 21


class BoundFeatures(BoundKernel):
    """Some rows of a matrix, which subsets share. It may be float32; arithmetic is float64."""

    linear_expansion = True

    def __init__(self, kernel: Kernel, matrix: Array, rows: Array | None = None) -> None:
        self.kernel = kernel
        self.matrix = np.ascontiguousarray(matrix)
        self.rows = np.arange(len(matrix)) if rows is None else np.ascontiguousarray(rows)
        self.rank = matrix.shape[1]
        self.cost = float(max(self.rank, 1))

    def __len__(self) -> int:
        return len(self.rows)

    def bind(self, X: object) -> BoundKernel:
        raise TypeError("a reduced-rank kernel holds only its training rows")

    def take(self, index: Array | slice) -> Self:
        return type(self)(self.kernel, self.matrix, self.rows[index])

    def dense(self, part: slice = slice(None)) -> Array:
        """A float64 copy of some rows."""
        return self.matrix.take(self.rows[part], axis=0).astype(np.float64, copy=False)

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        out[...] = self.dense(rows) @ other.dense(columns).T

    def diag(self) -> Array:
        def norms(part: slice) -> Array:
            rows = self.matrix.take(self.rows[part], axis=0)
            return np.asarray(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))

        return np.concatenate([np.zeros(0), *self._by_parts(norms)])

    def combine(self, alpha: Array) -> Array:
        """Zᵀ alpha, for a vector."""
        alpha = np.ascontiguousarray(alpha, np.float64).reshape(len(self))

        def add(part: slice) -> Array:
            total = np.zeros(self.rank)
            add_rows(self.matrix, self.rows[part], alpha[part], slice(0, self.rank), total)
            return total

        return sum(self._by_parts(add), np.zeros(self.rank))

    def times(self, weights: Array) -> Array:
        """Z weights, for a vector."""
        weights = np.ascontiguousarray(weights, np.float64).reshape(self.rank)
        out, dot_rows = np.empty(len(self)), native.typed("dot_rows", self.matrix.dtype)

        def multiply(part: slice) -> None:
            rows, pointer = self.rows[part], native.pointer
            where = (pointer(self.matrix), self.rank, pointer(rows), len(rows))
            dot_rows(*where, pointer(weights), pointer(out[part]))

        self._by_parts(multiply)
        return out

    def gram(self) -> Array:
        """ZᵀZ."""

        def square(part: slice) -> Array:
            rows = self.dense(part)
            return rows.T @ rows

        return sum(self._by_parts(square, SHARE // 4), np.zeros((self.rank, self.rank)))

    def expand(self, other: Any, alpha: Array) -> Array:
        if alpha.ndim == 2:
            return np.column_stack([self.expand(other, column) for column in alpha.T])
        return self.times(other.combine(alpha))

    def _by_parts(self, task: Callable[[slice], Any], share: int = SHARE) -> list[Any]:
        return parallel_map(task, spans(len(self), max(share // max(self.rank, 1), 256)))


def explicit_features(kernel: BoundKernel, most: int) -> BoundFeatures | None:
    """A kernel's own features, if it has them and they number at most ``most``."""
    if isinstance(kernel, BoundFeatures):
        return kernel if kernel.rank <= most else None
    if not isinstance(kernel, BoundLinear) or kernel.points.features > most:
        return None
    if kernel.points.sparse and not fits_in_memory(8 * len(kernel) * kernel.points.features, 0.25):
        return None
    return BoundFeatures(kernel.kernel, as_dense(kernel.points.matrix))
