"""The coordinates in which a vector kernel works: shifted, stretched, and dense or sparse."""

import copy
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

        if self.origin is not None:
            out = csr_array(X) - csr_array(self.origin[None, :])[np.zeros(X.shape[0], int)]
        else:
            out = copy.copy(X) if is_sparse(X) else csr_array(X)
            out.data = out.data.astype(np.float64)
            # C reads 64-bit indices.
            out.indices, out.indptr = out.indices.astype(np.int64), out.indptr.astype(np.int64)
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


def typical_row(X: Data, sparse: bool, remoteness: float = 0.0) -> Array | None:
    """A point amid the data, from which small distances keep their digits; None for the origin.

    Each coordinate is the median of a few rows, so outliers do not move it and whole numbers stay
    whole. If the rows are to be sparse, only columns that look full are moved, and only those
    that lie ``remoteness`` times their own spread from 0.
    """
    count = X.shape[0]
    # A short sample cannot tell a full column from a lucky one.
    if count < (3 if sparse else 1):
        return None
    step = -(-count // SAMPLE_ROWS)
    if not sparse:
        return _medians(as_dense(X[::step]))
    full, sample = _full_columns(X, step)
    if full.size == 0:
        return None
    medians = _medians(sample)
    moved = abs(medians) >= remoteness * _medians(abs(sample - medians))
    origin = np.zeros(X.shape[1])
    origin[full[moved]] = medians[moved]
    return origin if moved.any() else None


def _medians(sample: Array) -> Array:
    return np.array(np.sort(sample, axis=0)[len(sample) // 2], np.float64)


def _full_columns(X: Data, step: int) -> tuple[Array, Array]:
    """The columns that have a value in every ``step``-th row, and those values."""
    if not is_sparse(X):
        full = np.flatnonzero(X[::step].all(axis=0))
        return full, X[::step, full]
    rows = list(map(slice, X.indptr[:-1:step].tolist(), X.indptr[1::step].tolist()))
    stored = np.concatenate([X.indices[row] for row in rows])
    ordered = np.sort(stored)
    is_full = ordered.searchsorted(stored, "right") - ordered.searchsorted(stored) == len(rows)
    values = np.concatenate([X.data[row] for row in rows])[is_full].reshape(len(rows), -1)
    return stored[is_full][: values.shape[1]], values
