"""Makes a close certificate exact, where that is possible.

Either kind is a vector v such that some entries of Mv may not be positive, or negative: M is A for
a ray, and -Aᵀ for weights on the rows. An iterate has small entries that ought to be 0, and errors
in the rest. So the small ones are dropped, and the others change by the least shares of themselves
that bring the offending entries of Mv to 0. ``csrc/certificates.c`` judges the result.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from elefant.core.checks import Array
from elefant.opt.interior.sparse_kkt import SparseSystem
from elefant.opt.saddle import Matrix, Saddle

# What to take for noise, in turn, as a share of the largest entry.
NOISE = 1e-7, 1e-11, 0
ROUNDS = 8
# An entry of Mv that is this share of its terms is 0.
ROUNDING = 2e-15
# An entry of v that a projection leaves less than this share of is 0.
WIPED_OUT = 1e-6
REGULARISATION = 1e-24


def polished(saddle: Saddle, table: Array, proof: Array, is_ray: bool) -> Iterator[Array]:
    """Candidates for an exact certificate, from a close one at the start of ``proof``."""
    columns, rows = slice(saddle.variables), slice(saddle.variables, None)
    A, units, bounded = saddle.constraints(), saddle.units(), np.isfinite(table[1:])
    if is_ray:
        matrix, scales, barred = A, 1 / units[columns], bounded[:, rows]
    else:
        matrix, scales, barred = -A.T.tocsr(), units[rows], ~bounded[:, columns]
    vector = proof[: len(scales)].copy()
    sizes, tried = abs(vector) * scales, 0
    for noise in NOISE:
        kept = sizes > noise * sizes.max()
        if kept.sum() > tried:
            tried = kept.sum()
            yield _settled(matrix, barred, vector * kept)


def _settled(matrix: sparse.csr_array, barred: Array, vector: Array) -> Array:
    """``barred`` says which entries of the product may not be negative, and positive."""
    magnitudes, held = abs(matrix), barred.all(axis=0)
    for _ in range(ROUNDS):
        sums, terms = matrix @ vector, magnitudes @ abs(vector)
        offending = np.where(sums < 0, *barred) & (abs(sums) > ROUNDING * terms)
        if not offending.any():
            break
        held = (held | offending) & (terms > 0)
        shares = matrix[held].multiply(vector).multiply(1 / terms[held, None])
        factors = 1 - _least_solution(shares, sums[held] / terms[held])
        vector = vector * np.where(factors > WIPED_OUT, factors, 0)
    return vector


def _least_solution(matrix: sparse.sparray, right: Array) -> Array:
    """The shortest x with matrix @ x = right, whose rows may be redundant."""
    rows, columns = matrix.shape
    system = SparseSystem(Saddle(columns, None, Matrix("A", matrix)))
    solution = np.empty(columns + rows)
    system.restart(cautious=True)
    system.sharpen()
    system.factor(np.repeat([1, -REGULARISATION], [columns, rows]))
    system.solve(np.r_[np.zeros(columns), right], solution)
    return solution[:columns]
