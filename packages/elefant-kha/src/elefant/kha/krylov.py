"""The solvers ``block-krylov`` and ``dense-eigen``.

Block Krylov is the Lanczos method on a block of vectors, with full orthogonalisation and thick
restarts. A pass over the matrix costs about the same for a block as for one vector, so it needs
only a handful of passes.
"""

import numpy as np

from elefant.core import Result, Solver, Status
from elefant.core.checks import Array
from elefant.core.kernel import overflow
from elefant.core.memory import require_memory
from elefant.core.problems import Eigenproblem
from elefant.core.threads import single_threaded_blas
from elefant.kha.centred_matrix import CentredMatrix, relative_residuals

TOLERANCE = 1e-5
MOST_PASSES = 300
# Vectors beyond those wanted, which speed up the last of them.
EXTRA = 8
MOST_BLOCKS = 10


class DenseEigen(Solver):
    """LAPACK on the whole matrix: O(n³), for small sets or most of the spectrum."""

    problem = Eigenproblem

    def solve(self, problem: Eigenproblem) -> Result:
        from scipy.linalg import eigh

        count = len(problem.kernel)
        require_memory(
            24 * count**2, f"all of a {count} x {count} matrix", "ask for fewer components"
        )
        matrix = problem.kernel.block()
        if not np.isfinite(matrix).all():
            raise overflow(problem.kernel.kernel)
        means = matrix.mean(axis=1)
        matrix -= means
        matrix -= (means - means.mean())[:, None]
        wanted = (count - problem.count, count - 1)
        values, vectors = eigh(
            matrix.T, subset_by_index=wanted, overwrite_a=True, check_finite=False
        )
        details = {"eigenvalues": values[::-1], "row_means": means}
        return Result(vectors[:, ::-1], values.sum(), Status.OPTIMAL, 1, gap=0.0, details=details)


class BlockKrylov(Solver):
    """Accurate leading components in O(n²) time a pass, and memory within the cache."""

    problem = Eigenproblem

    def solve(self, problem: Eigenproblem) -> Result:
        count, tolerance = len(problem.kernel), problem.tol or TOLERANCE
        width = min(problem.count + EXTRA, count)
        require_memory(8 * count * width * (2 * MOST_BLOCKS + 16), f"{problem.count} components")
        start = problem.random.standard_normal((count, width))
        gaps: list[float] = []
        single = problem.kernel.single_precision() if tolerance >= 1e-5 else problem.kernel
        with single_threaded_blas():
            matrix = CentredMatrix(single, problem.cache_bytes)
            vectors, values, noise = _iterate(matrix, start, problem, gaps)
            if (
                matrix.kernel.dtype == np.float32
                and noise > 10 * tolerance * values[problem.count - 1]
            ):
                # The smallest component is too close to float32's rounding errors.
                matrix = CentredMatrix(problem.kernel, problem.cache_bytes)
                vectors, values, _ = _iterate(matrix, vectors, problem, gaps)
        values = values[: problem.count]
        status = Status.OPTIMAL if gaps[-1] <= tolerance else Status.ITERATION_LIMIT
        history = {"residual": np.array(gaps)}
        details = {"eigenvalues": values, "row_means": matrix.row_means, "history": history}
        return Result(
            vectors[:, : problem.count], values.sum(), status, len(gaps), None, gaps[-1], details
        )


def _iterate(
    matrix: CentredMatrix, start: Array, problem: Eigenproblem, gaps: list[float]
) -> tuple[Array, Array, float]:
    """A block of Ritz vectors, their values, and the size of the matrix's rounding errors."""
    (count, width), tolerance = start.shape, problem.tol or TOLERANCE
    # One vector to a row, so that the part in use is contiguous.
    basis, images = np.empty((2, MOST_BLOCKS * width, count))
    projected, used, block = np.zeros((len(basis), len(basis))), 0, _orthonormal(start.T, basis[:0])
    while True:
        new = slice(used, used := used + len(block))
        basis[new], images[new] = block, matrix.times(block.T).T
        projected[new, :used] = images[new] @ basis[:used].T
        values, rotation = np.linalg.eigh(projected[:used, :used])
        values, rotation = values[::-1], np.ascontiguousarray(rotation[:, ::-1].T)
        vectors = rotation[:width] @ basis[:used]
        residuals = rotation[:width] @ images[:used] - values[:width, None] * vectors
        size = abs(values).max() + abs(matrix.row_means).sum()
        noise = size * (2e-7 if matrix.kernel.dtype == np.float32 else 1e-14)
        errors = relative_residuals(residuals.T, values[:width], noise)
        gaps.append(float(errors[: problem.count].max()))
        problem.report(residual=gaps[-1])
        if gaps[-1] <= tolerance or len(gaps) >= (problem.max_iter or MOST_PASSES):
            return vectors.T, values[:width], noise
        if used + width > len(basis):
            kept = 3 * width
            basis[:kept], images[:kept] = (
                rotation[:kept] @ basis[:used],
                rotation[:kept] @ images[:used],
            )
            projected[:kept, :kept], used = np.diag(values[:kept]), kept
        block = _orthonormal(residuals[errors > tolerance / 4], basis[:used])
        if not len(block):
            return vectors.T, values[:width], noise


def _orthonormal(rows: Array, basis: Array) -> Array:
    """An orthonormal basis for what the rows add to ``basis``."""
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    for _ in range(2):
        rows = rows - (rows @ basis.T) @ basis
        squares, rotation = np.linalg.eigh(rows @ rows.T)
        kept = squares > 1e-12
        rows = (rotation[:, kept] / np.sqrt(squares[kept])).T @ rows
    return np.asarray(rows)
