"""Chooses the form of H that is the quickest to solve with.

Each solve with a ``Hessian`` is a call into Python, so a small one is written out for the sparse
factorisation. A subclass of a structure may mean another matrix, so it is left as it is.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from elefant.core import checks
from elefant.core.checks import Array
from elefant.opt.hessians.base import Hessian
from elefant.opt.hessians.dense import Dense
from elefant.opt.hessians.low_rank import LowRank
from elefant.opt.hessians.regression import Regression
from elefant.opt.saddle import Matrix

# An array goes to LAPACK if it is this full, and has this many rows with A's, most of them its own.
DENSE_SIZE, DENSE_SHARE = 750, 0.1
# The products Zᵀx become variables if that leaves A with at most this many entries.
LIFTED_ENTRIES = 60_000


def best_form(H: Any, rows: int) -> Any:
    """H as a ``Hessian``, or as a matrix if it belongs in the sparse factorisation."""
    if type(H) is Dense and len(H.matrix) + rows < DENSE_SIZE:
        return H.matrix
    if type(H) is Regression and type(H.K) is Dense and H.half < DENSE_SIZE / 5:
        return np.kron([[1, -1], [-1, 1]], H.K.matrix) + np.diag(H.added)
    shape: tuple[int, ...] = () if H is None or isinstance(H, Hessian) else np.shape(H)
    if len(shape) != 2 or shape[0] + rows < DENSE_SIZE or rows > shape[0]:
        return H
    if sparse.issparse(H):
        return Dense(H.toarray()) if H.nnz > 0.5 * math.prod(shape) else H
    sample = checks.floats("H", H)[:: shape[0] // 20 + 1]
    return Dense(H) if np.count_nonzero(sample) > DENSE_SHARE * sample.size else H


def small_factor(H: Any, rows: int) -> tuple[Array, Array] | None:
    """Z and d, if H is ZZᵀ + diag(d) and small enough for ``lifted``."""
    if type(H) is LowRank and (H.Z.shape[1] + rows) * sum(H.Z.shape) <= LIFTED_ENTRIES:
        return H.Z, H.added
    if type(H) is Regression and type(H.K) is LowRank and (half := small_factor(H.K, rows)):
        return None if half[1].any() else (np.vstack([half[0], -half[0]]), H.added)
    return None


def lifted(Z: Array, diagonal: Array, A: Any, rows: int) -> tuple[Matrix, Matrix]:
    """H and A with further variables t, whose curvature is 1, and further rows Zᵀx - t."""
    variables, rank = Z.shape
    widened, counts = np.zeros((rows + rank, variables + rank)), np.arange(variables + rank + 1)
    if rows:
        widened[:rows, :variables] = A.toarray() if sparse.issparse(A) else A
    widened[rows:, :variables] = Z.T
    np.fill_diagonal(widened[rows:, variables:], -1)
    H = sparse.csr_array((np.concatenate([diagonal, np.ones(rank)]), counts[:-1], counts))
    return Matrix("H", H), Matrix("A", widened)
