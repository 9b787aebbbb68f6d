"""Data sets as kernels and models see them: one example a row, indexable by NumPy's rules.

A data set is a 2-d float array, a CSR array with sorted and unique indices, or a 1-d object
array (strings, say). None of these functions changes its input.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, TypeAlias

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.memory import require_memory

Data: TypeAlias = Any


def is_sparse(X: object) -> bool:
    """Whether ``X`` is one of SciPy's sparse types, without the cost of importing them."""
    sparse = None if type(X) is np.ndarray else sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def as_vectors(X: object, name: str = "X", *, keep_float32: bool = False) -> Data:
    """``X`` as finite floats in a 2-d array, or in a CSR array if it is sparse."""
    matrix: Any = X if is_sparse(X) else checks.floats(name, X, keep_float32=keep_float32)
    if matrix.ndim != 2:
        raise ValueError(
            f"{name} must be 2-d, with one example a row, but has shape {matrix.shape}. Reshape "
            "your data with reshape(-1, 1) for one feature, or reshape(1, -1) for one example"
        )
    if is_sparse(matrix):
        return _as_csr(matrix, name, keep_float32)
    return checks.finite(name, matrix)


def as_objects(X: object, name: str = "X") -> Array:
    """``X`` as a 1-d object array. A table of one column gives that column."""
    if isinstance(X, str | bytes | Mapping | Set) or is_sparse(X) or not isinstance(X, Iterable):
        raise TypeError(f"{name} must be a sequence of examples, not one {type(X).__name__}")
    if hasattr(X, "shape"):
        table = np.asarray(X)
        X = table[:, 0] if table.shape[1:] == (1,) else table
    return np.fromiter(X, dtype=object)


def holds_objects(X: Any) -> bool:
    """Whether ``X`` is a sequence of things other than numbers or equal rows of numbers."""
    if is_sparse(X) or np.ndim(getattr(X, "shape", ())) != 1 or not isinstance(X, Iterable):
        return False
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes):
        return True
    try:
        array = np.asarray(X)
    except ValueError:
        return True
    if array.dtype.kind not in "OSUT" or array.size == 0 or array.shape[1:] not in {(), (1,)}:
        return False
    return not isinstance(array.flat[0], int | float | np.number)


def as_dense(X: Data) -> Data:
    """A sparse data set as an array; any other as it is."""
    if not is_sparse(X):
        return X
    require_memory(math.prod(X.shape) * X.dtype.itemsize, f"a dense copy of {X.shape} data")
    return X.toarray()


def stacked(parts: Sequence[Data]) -> Data:
    """The rows of several data sets, one after another. They are sparse if any part is."""
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    from scipy.sparse import csr_array, vstack

    return vstack(list(map(csr_array, parts)), format="csr")


def check_width(X: Data, expected: tuple[int, ...]) -> None:
    """Raise unless the examples of ``X`` have the same shape as those that they will meet."""
    if X.shape[1:] != expected:
        found, wanted = (f"{s[0]} features" if s else "objects" for s in (X.shape[1:], expected))
        raise ValueError(f"the data sets do not match: one has {found}, the other {wanted}")


def same_data(first: Data, second: Data) -> bool:
    """Whether two data sets hold the same values in the same form."""
    if is_sparse(first) != is_sparse(second):
        return False
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    return bool((first != second).nnz == 0 if is_sparse(first) else np.array_equal(first, second))


def check_indices(X: Any, name: str) -> None:
    """Raise unless a CSR or CSC matrix's indices lie within it. C will trust them."""
    lines, width = X.shape if X.format == "csr" else X.shape[::-1]
    starts, indices = X.indptr, X.indices
    if (
        starts.shape != (lines + 1,)
        or starts[0] != 0
        or starts[-1] > min(len(indices), len(X.data))
        or np.count_nonzero(starts[1:] < starts[:-1])
    ):
        raise ValueError(f"{name} is a damaged sparse matrix: its indptr does not fit its values")
    used = indices[: starts[-1]]
    if len(used) and not 0 <= used.min() <= used.max() < width:
        raise ValueError(
            f"{name} is a damaged sparse matrix: indices must be from 0 to {width - 1}"
        )


def _as_csr(X: Any, name: str, keep_float32: bool) -> Data:
    from scipy.sparse import csr_array

    if X.format in {"csr", "csc"}:
        check_indices(X, name)
    matrix = csr_array(X)
    matrix.data = checks.floats(name, matrix.data, keep_float32=keep_float32)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not checks.all_finite(matrix.data):
        at = np.isfinite(matrix.data).argmin()
        row = np.searchsorted(matrix.indptr, at, side="right") - 1
        raise checks.not_finite(name, matrix.data[at], (row, matrix.indices[at]))
    return matrix
