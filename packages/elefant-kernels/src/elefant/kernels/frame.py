"""The coordinates in which a vector kernel works: shifted, stretched, and dense or sparse."""

from dataclasses import dataclass

import numpy as np

from elefant.core.checks import Array
from elefant.core.data import Data, as_dense, check_width, is_sparse
from elefant.core.memory import allocate

SAMPLE_ROWS = 15
# Below this share of non-zeros a large dense set is faster as sparse; above twice it, the reverse.
SPARSE_DENSITY = 0.15


@dataclass(frozen=True)
class Frame:
    """The map x ↦ (x - origin)·stretch, chosen for one data set and applied to all that meet it."""

    features: int
    sparse: bool
    origin: Array | None
    stretch: Array

    def apply(self, X: Data) -> Data:
        """A float64 copy of ``X`` in these coordinates."""
        check_width(X, (self.features,))
        return self._apply_sparse(X) if self.sparse else self._apply_dense(as_dense(X))

    def _apply_dense(self, X: Array) -> Array:
        out = allocate(X.shape, np.float64, "a prepared copy of the data")
        if self.origin is None:
            np.multiply(X, self.stretch, out=out, dtype=np.float64)
            return out
        np.subtract(X, self.origin, out=out)
        out *= self.stretch
        return out

    def _apply_sparse(self, X: Data) -> Data:
        from scipy.sparse import csr_array

        out = csr_array(X, dtype=np.float64, copy=True)
        if self.origin is not None:
            out = out - csr_array(self.origin[None, :])[np.zeros(X.shape[0], int)]
        out.data *= self.stretch[out.indices] if self.stretch.ndim else self.stretch
        return out


def suits_sparse(X: Data) -> bool:
    """Whether ``X`` is faster to work on as sparse rows."""
    count, features = X.shape
    if is_sparse(X):
        return bool(X.nnz <= 2 * SPARSE_DENSITY * count * features)
    if count < 4000 or features < 64:
        return False
    sample = X[:: count // 100]
    return bool(np.count_nonzero(sample) < SPARSE_DENSITY * sample.size)


def typical_row(X: Data, sparse: bool) -> Array | None:
    """A point amid the data, from which small distances keep their digits; None for the origin.

    Each coordinate is the median of a few rows, so outliers do not move it and whole numbers stay
    whole. If the rows are to be sparse, only columns that look full are moved.
    """
    count = X.shape[0]
    if count == 0:
        return None
    sample = X[:: -(-count // SAMPLE_ROWS)]
    if not sparse:
        return np.array(np.sort(as_dense(sample), axis=0)[sample.shape[0] // 2], np.float64)
    columns, filled = np.unique(sample.nonzero()[1], return_counts=True)
    full = columns[filled == sample.shape[0]]
    # A short sample cannot tell a full column from a lucky one.
    if full.size == 0 or sample.shape[0] < 3:
        return None
    origin = np.zeros(X.shape[1])
    origin[full] = typical_row(sample[:, full], sparse=False)
    return origin
