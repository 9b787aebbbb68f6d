"""The reduced KKT system, [[H, Aᵀ], [A, 0]] plus a diagonal, and its solution by a Hessian."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas

from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.opt.hessians.base import Hessian, Solve
from elefant.opt.hessians.dense import cholesky
from elefant.opt.saddle import Saddle

# Rounding can make the complement of redundant rows indefinite by about this share.
REDUNDANCY = 1e-13
FEW_ROWS = 4


class KKTSystem(ABC):
    """The diagonal is positive for the variables and negative for the rows.

    Attributes
    ----------
    effort
        The cost of ``factor`` over that of ``solve``.
    rough
        Whether the factors are a cheap approximation. Clearing this makes the next ones exact.
    """

    effort: float
    rough = False

    @abstractmethod
    def factor(self, diagonal: Array) -> bool:
        """Factor, and say whether the pivots had the signs that a convex H gives."""

    @abstractmethod
    def solve(self, right: Array, solution: Array) -> None:
        """Solve with the last factors. Both arrays may run on past the system's size."""

    def restart(self, cautious: bool) -> None:  # noqa: B027
        """Prepare for a new run, choosing stability over speed if ``cautious``."""


class SchurSystem(KKTSystem):
    """Eliminates the variables with a ``Hessian``'s own factors, leaving a dense system of rows."""

    def __init__(self, hessian: Hessian, saddle: Saddle) -> None:
        self.hessian, self.saddle = hessian, saddle
        self.effort = hessian.effort + saddle.rows / 10
        shape, advice = (2, saddle.rows, saddle.variables), "give H as a sparse matrix"
        self.A, self.solved = allocate(shape, float, "A beside a structured H", advice)
        entries = saddle.constraints()
        self.A.fill(0)
        self.A[entries.row, entries.column] = entries.value

    def restart(self, cautious: bool) -> None:
        self.rough = not cautious

    def factor(self, diagonal: Array) -> bool:
        variables, size = self.saddle.variables, self.saddle.size
        self.solve_variables: Solve = self.hessian.product  # frees the old factors first
        try:
            self.solve_variables = self._factor_hessian(diagonal[:variables].copy())
            if size > variables:
                complement = self._complement()
                shift = REDUNDANCY * abs(complement.diagonal()) - diagonal[variables:size]
                self.solve_rows = cholesky(complement, shift)
        except np.linalg.LinAlgError:
            if not self.rough:
                return False
            self.rough = False
            return self.factor(diagonal)
        return True

    def solve(self, right: Array, solution: Array) -> None:
        variables, size = self.saddle.variables, self.saddle.size
        x = solution[:variables]
        x[:] = self.solve_variables(right[:variables].copy())
        if size > variables:
            y = self.solve_rows(np.einsum("ij,j->i", self.A, x) - right[variables:size])
            x -= np.einsum("ij,i->j", self.solved, y)
            solution[variables:size] = y

    def _complement(self) -> Array:
        """A (H + diagonal)⁻¹ Aᵀ."""
        if self.hessian.solves_many and len(self.A) > FEW_ROWS:
            self.solved = self.solve_variables(self.A)
            return np.asarray(blas.dgemm(1.0, self.A.T, self.solved.T, trans_a=True).T)
        for row, solved in zip(self.A, self.solved, strict=True):
            solved[:] = self.solve_variables(row.copy())
        many = len(self.A) > FEW_ROWS
        return np.ascontiguousarray(np.einsum("ik,jk->ij", self.A, self.solved, optimize=many))

    def _factor_hessian(self, shift: Array) -> Solve:
        solve = self.hessian.factor_roughly(shift) if self.rough else None
        self.rough = solve is not None
        return solve or self.hessian.factor(shift)
