"""The Hessian of support-vector regression, at the cost of one n x n factorisation.

With u = x₁ - x₂ and diagonals d₁ and d₂, the two halves of the system add up to
d₁x₁ + d₂x₂ = b₁ + b₂, which leaves (K + d₁d₂ / (d₁ + d₂)) u = (d₂b₁ - d₁b₂) / (d₁ + d₂).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from elefant.core.checks import Array
from elefant.opt.hessians.base import Hessian, Solve, added_diagonal
from elefant.opt.hessians.dense import Dense


class Regression(Hessian):
    """H = [[K + diag(d1), -K], [-K, K + diag(d2)]], on twice as many variables as K has rows.

    Parameters
    ----------
    K
        An array, or another ``Hessian``: ``Regression(LowRank(Z))`` is low-rank regression.
    d1, d2
        Each a number or one for each row of K, at least 0.
    """

    def __init__(self, K: Any, d1: Any = 0.0, d2: Any = 0.0) -> None:
        self.K = K if isinstance(K, Hessian) else Dense(K.toarray() if sparse.issparse(K) else K)
        self.half = len(self.K.diagonal())
        self.added = np.concatenate(
            [added_diagonal("d1", d1, self.half), added_diagonal("d2", d2, self.half)]
        )
        self.convex, self.effort = self.K.convex, self.K.effort

    def diagonal(self) -> Array:
        return np.asarray(np.tile(self.K.diagonal(), 2) + self.added)

    def product(self, x: Array) -> Array:
        upper = self.K.product(x[: self.half] - x[self.half :])
        return np.asarray(np.concatenate([upper, -upper]) + self.added * x)

    def factor(self, shift: Array) -> Solve:
        solve = self._reduce(self.K.factor, shift)
        assert solve is not None
        return solve

    def factor_roughly(self, shift: Array) -> Solve | None:
        return self._reduce(self.K.factor_roughly, shift)

    def _reduce(self, factor: Callable[[Array], Solve | None], shift: Array) -> Solve | None:
        first, second = (shift + self.added).reshape(2, -1)
        total = first + second
        first_share, second_share = first / total, second / total
        solve_half = factor(first * second_share)
        if solve_half is None:
            return None

        def solve(right: Array) -> Array:
            upper, lower = right.reshape(2, -1)
            difference = solve_half(second_share * upper - first_share * lower)
            common = (upper + lower) / total
            return np.concatenate(
                [common + second_share * difference, common - first_share * difference]
            )

        return solve
