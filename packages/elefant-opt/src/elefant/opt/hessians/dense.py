"""A dense Hessian, factored by Cholesky's method. All of its BLAS is SciPy's."""

from typing import Any

import numpy as np
from scipy.linalg import blas, get_blas_funcs, get_lapack_funcs

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.opt.hessians.base import Hessian, Solve
from elefant.opt.native import native
from elefant.opt.saddle import Entries, refuse_triangle

# Smaller matrices are factored too quickly for single precision to pay for its refinement.
ROUGH_SIZE = 300


class Dense(Hessian):
    """H as an array, which is not copied if it is symmetric, contiguous and float64."""

    solves_many = True

    def __init__(self, H: Any) -> None:
        matrix = checks.floats("H", H)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
            raise ValueError(f"H has shape {matrix.shape}, but must be a square matrix")
        self.matrix = _symmetric(matrix)
        self.effort = len(matrix) / 60

    def diagonal(self) -> Array:
        return self.matrix.diagonal()

    def product(self, x: Array) -> Array:
        return np.asarray(blas.dsymv(1.0, self.matrix.T, x, lower=True))

    def factor(self, shift: Array) -> Solve:
        return cholesky(self.matrix, shift)

    def factor_roughly(self, shift: Array) -> Solve | None:
        return cholesky(self.matrix, shift, np.float32) if len(shift) >= ROUGH_SIZE else None


def cholesky(matrix: Array, shift: Array | float, precision: type = np.float64) -> Solve:
    """Solves with a symmetric, C-contiguous float64 matrix plus a diagonal."""
    size, dtype = len(matrix), np.dtype(precision)
    diagonal = matrix.diagonal() + shift
    if not diagonal.min() > 0:
        raise np.linalg.LinAlgError("the diagonal is not positive")
    scale = diagonal**-0.5
    triangle = allocate((size, size), dtype, "the Cholesky factor", "use LowRank or a sparse H")
    native.typed("scaled_triangle", dtype)(size, *map(native.pointer, (matrix, scale, triangle)))
    potrf, potrs = get_lapack_funcs(("potrf", "potrs"), dtype=dtype)
    trsv = get_blas_funcs("trsv", dtype=dtype)
    lower, failed = potrf(triangle.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")

    def solve(right: Array) -> Array:
        right = right * scale
        # Keeps the numbers within float32's range.
        largest = abs(right).max(-1, keepdims=True) + 1e-300
        right /= largest
        right = right.astype(dtype, copy=False)
        if right.ndim == 2:
            solution = potrs(lower, right.T, lower=True, overwrite_b=True)[0].T
        else:
            solution = trsv(lower, trsv(lower, right, lower=True), lower=True, trans=1)
        return np.asarray(solution * (largest * scale))

    return solve


def _symmetric(given: Array) -> Array:
    """Two products find NaN and asymmetry, in less time than comparing with the transpose."""
    matrix = np.ascontiguousarray(given.T if given.flags.f_contiguous else given)
    probe = 2 + np.sin(np.arange(len(matrix)))
    left, right = (blas.dgemv(1.0, matrix.T, probe, trans=side) for side in (0, 1))
    if not np.isfinite(left).all():
        checks.finite("H", given)
    root = np.sqrt(abs(matrix.diagonal()))
    if (abs(left - right) <= 1e-13 * root * root.sum()).all():
        return matrix
    if not (np.tril(matrix, -1).any() and np.triu(matrix, 1).any()):
        refuse_triangle(Entries.of("H", matrix))
    return np.ascontiguousarray((matrix + matrix.T) / 2)
