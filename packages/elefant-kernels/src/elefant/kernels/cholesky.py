"""Pivoted (incomplete) Cholesky factorisation: K ≈ FFᵀ from a few columns of K.

Pivots are chosen a block at a time, so that the work is matrix products. A small set of
candidates is factorised first, and only those that stay good pivots have their columns computed.
Drawing candidates at random follows Chen, Epperly, Tropp and Webber's randomly pivoted Cholesky.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from elefant.core import BoundKernel, checks
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.threads import parallel_map, single_threaded_blas, spans

CANDIDATES = 96
# A candidate is taken while its pivot is at least this share of the block's first.
THRESHOLD = 0.1
# Rows that one thread handles in a turn.
BAND = 2048
# A residual this far below 0, as a share of the diagonal, is more than rounding.
INDEFINITE = 1e-6


@dataclass(frozen=True)
class LowRankFactor:
    """K ≈ ``factor @ factor.T``, exactly so in the rows and columns ``pivots``.

    Attributes
    ----------
    factor
        n x r. Its rows at ``pivots`` are lower triangular.
    residual
        The diagonal of what is left. No entry of that exceeds the largest here.
    converged
        Whether the tolerance was met within the rank allowed.
    landmarks
        The pivots' rows of the data.
    """

    factor: Array
    pivots: Array
    residual: Array
    converged: bool
    landmarks: BoundKernel

    def extend(self, new: BoundKernel, dtype: DTypeLike = np.float64) -> Array:
        """The factor's rows for more data, bound from the same set."""
        rank = len(self.pivots)
        out = allocate((len(new), rank), dtype, "the low-rank factor", "lower the rank")
        if rank == 0:
            return out

        def fill(rows: slice) -> None:
            out[rows] = new.new_tile(rows, self.landmarks, slice(0, rank)) @ inverse.T

        with single_threaded_blas():
            # A product is several times as fast as a triangular solve. Its extra rounding falls on
            # the last columns, whose small values make up for it.
            inverse = _inverted(self.factor[self.pivots])
            parallel_map(fill, spans(len(new), BAND))
        return out

    def coefficients(self, weights: Array) -> Array:
        """The alpha for which ``new.expand(landmarks, alpha)`` is ``extend(new) @ weights``."""
        from scipy.linalg import solve_triangular

        return np.asarray(solve_triangular(self.factor[self.pivots], weights, "T", lower=True))


def pivoted_cholesky(
    bound: BoundKernel,
    rank: int | None = None,
    *,
    tol: float = 1e-9,
    random_state: int | np.random.Generator | None = None,
) -> LowRankFactor:
    """Factorise a bound kernel's matrix, in O(n·r²) time and O(n·r) memory.

    Parameters
    ----------
    rank
        The most columns to take. None sets no limit.
    tol
        Stop once no residual exceeds this share of the largest diagonal value.
    random_state
        None takes the largest residuals, which is best for reaching a tolerance. A seed draws
        pivots in proportion to their residuals, which is better at a rank far too low for that,
        where the largest are all outliers.

    Raises
    ------
    ValueError
        If the kernel turns out not to be positive semi-definite.
    """
    count = len(bound)
    most = count if rank is None else min(checks.integer("rank", rank, at_least=1), count)
    random = None if random_state is None else np.random.default_rng(random_state)
    residual = np.array(checks.finite(f"the diagonal of {bound.kernel!r}", bound.diag()))
    scale = abs(residual).max(initial=0)
    floor = max(checks.number("tol", tol, at_least=0), 1e-15) * scale
    columns, pivots = np.empty((0, count)), np.zeros(0, np.int64)
    with single_threaded_blas():
        while True:
            if not residual.min(initial=0) >= -INDEFINITE * scale:
                raise ValueError(f"{bound.kernel!r} is not positive semi-definite on these data")
            done = len(pivots)
            if done == most or residual.max() <= floor:
                break
            candidates = _candidates(np.where(residual > floor, residual, 0), random)
            chosen, triangle = _choose(bound, columns[:done], candidates, residual, floor)
            chosen = chosen[: most - done]
            columns = _with_room(columns, done, done + len(chosen), most)
            _add_columns(bound, columns, pivots, chosen, triangle, residual)
            pivots = np.concatenate([pivots, chosen])
    converged = bool(residual.max(initial=0) <= floor)
    factor = columns[: len(pivots)].T
    return LowRankFactor(factor, pivots, np.maximum(residual, 0), converged, bound.take(pivots))


def _candidates(residual: Array, random: np.random.Generator | None) -> Array:
    if len(residual) <= CANDIDATES:
        return np.flatnonzero(residual)
    totals = np.cumsum(residual)
    if random is not None:
        return np.unique(totals.searchsorted(random.random(CANDIDATES) * totals[-1], "right"))
    # The largest residuals tend to be neighbours, so an even sample joins them.
    half = CANDIDATES // 2
    sample = totals.searchsorted((np.arange(half) + 0.5) / half * totals[-1], "right")
    largest = np.argpartition(residual, -half)[-half:]
    return np.union1d(sample, largest[residual[largest] > 0])


def _choose(
    bound: BoundKernel, columns: Array, candidates: Array, residual: Array, floor: float
) -> tuple[Array, Array]:
    """The candidates to take, in order, and the Cholesky factor of their residual block."""
    from scipy.linalg.lapack import dpstrf

    known = columns[:, candidates]
    block = bound.block(candidates, candidates) - known.T @ known
    # The running residuals are known to be positive, so the first pivot is always taken.
    np.fill_diagonal(block, residual[candidates])
    least = max(THRESHOLD * residual[candidates].max(), floor)
    triangle, order, taken, _ = dpstrf(block, tol=least, lower=True)
    return candidates[order[:taken] - 1], np.tril(triangle[:taken, :taken])


def _with_room(columns: Array, used: int, needed: int, most: int) -> Array:
    if needed <= len(columns):
        return columns
    # Untouched pages cost nothing, so a known limit is allocated whole.
    size = most if most < columns.shape[1] else min(max(2 * needed, 256), most)
    grown = allocate((size, columns.shape[1]), np.float64, "the low-rank factor", "lower the rank")
    grown[:used] = columns[:used]
    return grown


def _add_columns(
    bound: BoundKernel,
    columns: Array,
    pivots: Array,
    chosen: Array,
    triangle: Array,
    residual: Array,
) -> None:
    done, size = len(pivots), len(chosen)
    triangle = triangle[:size, :size]
    # The threshold keeps the triangle well conditioned, so its inverse is safe to use.
    inverse = _inverted(triangle)
    landmarks, known = bound.take(chosen), columns[:done, chosen].T
    new = columns[done : done + size]

    def fill(part: slice) -> None:
        values = landmarks.new_tile(slice(0, size), bound, part)
        values -= known @ columns[:done, part]
        values = new[:, part] = inverse @ values
        residual[part] -= np.einsum("ij,ij->j", values, values)

    parallel_map(fill, spans(len(bound), BAND))
    new[:, pivots] = 0
    new[:, chosen] = triangle.T
    residual[chosen] = 0
    residual[pivots] = 0


def _inverted(triangle: Array) -> Array:
    from scipy.linalg.lapack import dtrtri

    return np.asarray(dtrtri(triangle, lower=True)[0])
