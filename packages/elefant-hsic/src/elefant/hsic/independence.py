"""Tests of independence on HSIC (Gretton et al., "A kernel statistical test of independence")."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from elefant.core import BoundKernel, checks
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.threads import parallel_map, spans
from elefant.hsic import samples
from elefant.hsic.moments import Moments, moments
from elefant.hsic.native import native
from elefant.kernels import pivoted_cholesky

FACTOR_TOLERANCE = 1e-8
# Permuting fewer values than this is quicker than looking for factors. Making the matrices costs
# as much as the given number of permutations.
FACTOR_WORK = 3e7
SET_UP_PERMUTATIONS = 50
# Permuted statistics this close to the observed one, as a share of their largest possible value,
# are ties that rounding has split.
TIE = 1e-7
Statistics = Callable[[Array], Array]


class IndependenceTest(NamedTuple):
    """``statistic`` is the biased HSIC."""

    statistic: float
    pvalue: float


def hsic_test(
    X: Any,
    Y: Any,
    kernel_x: Any = "gauss",
    kernel_y: Any = "gauss",
    *,
    method: str = "permutation",
    n_permutations: int = 1000,
    random_state: Any = None,
) -> IndependenceTest:
    """Test whether X and Y are independent. The sides are as in ``hsic``.

    Parameters
    ----------
    method
        ``"permutation"`` is exact: the p-value is (1 + the number of permutations that score as
        high) / (1 + ``n_permutations``). ``"gamma"`` fits the first two moments of the null
        distribution in one pass, which suits a hundred rows or more.
    """
    checks.choice("method", method, ["permutation", "gamma"])
    count = checks.integer("n_permutations", n_permutations, at_least=1)
    sides = samples.bind(X, kernel_x, "X"), samples.bind(Y, kernel_y, "Y")
    rows = len(sides[0])
    samples.require_pairs(rows, len(sides[1]), 6 if method == "gamma" else 2)
    if method == "gamma":
        return _gamma_test(moments(*sides))
    small = (count + SET_UP_PERMUTATIONS) * rows**2 < FACTOR_WORK
    by_factors = None if small else _by_factors(*sides)
    statistics, largest = by_factors or _by_matrices(*sides)
    identity = np.arange(rows, dtype=np.int32)[None]
    observed = float(statistics(identity)[0])
    batches = spans(count, max(min(2**25 // rows**2, 64), 8 if by_factors else 1))
    seeds = checks.random_generator(random_state).integers(2**62, size=len(batches))

    def exceeding(number: int) -> int:
        orders = np.repeat(identity, batches[number].stop - batches[number].start, axis=0)
        np.random.default_rng(seeds[number]).permuted(orders, axis=1, out=orders)
        return int((statistics(orders) >= observed - TIE * largest).sum())

    pvalue = (1 + sum(parallel_map(exceeding, range(len(batches))))) / (1 + count)
    # Where a pass over the matrices is affordable, it gives the statistic to the last digit.
    if by_factors and rows > 20_000:
        return IndependenceTest(observed / (rows - 1) ** 2, pvalue)
    return IndependenceTest(moments(*sides).centred_product(0, 1, unbiased=False), pvalue)


def _gamma_test(sums: Moments) -> IndependenceTest:
    from scipy.special import gammaincc

    m = sums.row_sums.shape[1]
    statistic = sums.centred_product(0, 1, unbiased=False)
    traces = sums.diagonals.sum(axis=1) - sums.row_sums.sum(axis=1) / m
    mean = traces.prod() / (m - 1) ** 3
    norms = [sums.centred_product(side, side, unbiased=True) for side in (0, 1)]
    variance = 2 * m * (m - 3) * norms[0] * norms[1] / (m - 1) ** 4
    constant = (traces <= 1e-12 * abs(sums.diagonals).sum(axis=1)).any()
    if constant or min(norms) <= 0:
        return IndependenceTest(statistic, 1.0)
    pvalue = gammaincc(mean**2 / variance, max(statistic, 0) * mean / variance)
    return IndependenceTest(statistic, float(pvalue))


def _by_factors(first: BoundKernel, second: BoundKernel) -> tuple[Statistics, float] | None:
    """O(m·r²) for each permutation, if both matrices have accurate factors of low rank."""
    most, factors = min(int(2 * len(first) ** 0.5), 400), []
    for side in (first, second):
        if len(side) < 100 or not side.kernel.positive_definite:
            return None
        found = pivoted_cholesky(side, most, tol=FACTOR_TOLERANCE)
        if not found.converged:
            return None
        factors.append(np.ascontiguousarray(found.factor - found.factor.mean(axis=0)))
    left, right = factors

    def statistics(orders: Array) -> Array:
        return np.array([np.square(left.T @ right.take(order, axis=0)).sum() for order in orders])

    return statistics, float(np.linalg.norm(left.T @ left) * np.linalg.norm(right.T @ right))


def _by_matrices(first: BoundKernel, second: BoundKernel) -> tuple[Statistics, float]:
    """O(m²) for each permutation. Rounding the matrices once leaves the test exact."""
    rows, matrices = len(first), []
    for side in (first, second):
        matrix = allocate((rows, rows), np.float32, "a permutation test", "use method='gamma'")
        means = side.expand(side, np.full(rows, 1 / rows))
        scale = abs(side.diag().mean() - means.mean()) or 1.0
        for band in spans(rows, 256):
            values = side.take(band).against(side)
            matrix[band] = (values - means - (means[band, None] - means.mean())) / scale
        matrices.append(matrix)

    def statistics(orders: Array) -> Array:
        out = np.empty(len(orders))
        native.call("permuted_products", *matrices, rows, orders, len(orders), out)
        return out

    squares = [np.einsum("ij,ij->", matrix, matrix, dtype=float) for matrix in matrices]
    return statistics, float(np.sqrt(np.prod(squares)))
