"""The matrix [[H, Aᵀ], [A, 0]], in the one sparse form that all of the C reads."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.memory import require_memory
from elefant.opt.native import attach, native

MAX_SIZE = 2**31 - 2


class Entries(NamedTuple):
    """A matrix as triplets. Duplicates add up."""

    shape: tuple[int, int]
    row: Array
    column: Array
    value: Array

    @classmethod
    def none(cls, rows: int, columns: int) -> "Entries":
        return cls((rows, columns), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    @classmethod
    def of(cls, name: str, matrix: Any) -> "Entries":
        """The entries of a dense or sparse matrix. A vector is one row."""
        if not sparse.issparse(matrix) or matrix.ndim != 2:
            matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
            matrix = np.atleast_2d(checks.floats(name, matrix))
            if matrix.ndim != 2:
                raise ValueError(f"{name} has shape {matrix.shape}, but must be a matrix")
            require_memory(64 * int(np.count_nonzero(matrix)), f"{name} in sparse form")
            row, column = np.nonzero(matrix)
            value = matrix[row, column]
        elif matrix.format in ("csr", "csc"):
            # Converting through SciPy would take longer than solving a small problem.
            starts = matrix.indptr
            outer = np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])
            inner, value = matrix.indices[: len(outer)], matrix.data[: len(outer)]
            row, column = (outer, inner) if matrix.format == "csr" else (inner, outer)
        else:
            matrix = matrix.tocoo()
            row, column, value = matrix.row, matrix.col, matrix.data
        row, column = np.ascontiguousarray(row, np.int64), np.ascontiguousarray(column, np.int64)
        return cls(matrix.shape, row, column, np.ascontiguousarray(checks.floats(name, value)))

    def checked(self, name: str) -> Any:
        """The C structure, which is valid while these arrays live."""
        if not len(self.row) == len(self.column) == len(self.value):
            raise ValueError(f"{name} is malformed: its indices and values differ in number")
        arrays = map(native.pointer, self[1:])
        struct = native.ffi.new("Entries *", (len(self.value), *arrays))
        if (bad := native.lib.first_bad_entry(struct, *self.shape)) >= 0:
            position = self.row[bad], self.column[bad]
            if np.isfinite(self.value[bad]):
                raise ValueError(f"{name} is malformed: it has an entry outside its shape")
            raise checks.not_finite(name, self.value[bad], position)
        return struct


class Saddle:
    """H and A together, with the natural unit of each variable and row.

    Parameters
    ----------
    diagonal
        That of a Hessian that is an operator, whose ``hessian`` entries are then empty.
    """

    def __init__(self, hessian: Entries, constraints: Entries, diagonal: Array | None) -> None:
        self.rows, self.variables = constraints.shape
        self.size = size = self.variables + self.rows
        if size > MAX_SIZE:
            raise ValueError(f"{size} variables and rows are more than the limit of {MAX_SIZE}")
        room = 2 * (len(hessian.value) + len(constraints.value))
        require_memory(12 * room + 600 * size, "the interior-point method")
        self.diagonal, self.unit = np.zeros((2, size))
        start, split, scratch = np.empty((3, size + 1), np.int64)
        self.struct = native.ffi.new("Saddle *", (size, self.variables))
        self._arrays = attach(
            self.struct,
            start=start,
            split=split,
            index=np.empty(room, np.int32),
            value=np.empty(room),
            diagonal=self.diagonal,
        )
        lopsided = native.lib.assemble_saddle(
            self.struct, hessian.checked("H"), constraints.checked("A"), native.pointer(scratch)
        )
        if lopsided:
            refuse_triangle(hessian)
        if diagonal is not None:
            self.diagonal[: self.variables] = diagonal
        self.entries = int(start[size])
        self.curvature: float = native.lib.equilibrate(self.struct, native.pointer(self.unit))

    def constraints(self) -> Entries:
        """The entries of A."""
        start = self._arrays["start"][self.variables :]
        span = slice(start[0], start[-1])
        row = np.arange(self.rows).repeat(np.diff(start))
        column = self._arrays["index"][span].astype(np.int64)
        return Entries((self.rows, self.variables), row, column, self._arrays["value"][span])

    def product(self, x: Array | float, y: Array | float) -> tuple[Array, Array]:
        """Hx + Aᵀy, without an H that is an operator, and Ax."""
        vector, product = np.empty((2, self.size))
        vector[: self.variables], vector[self.variables :] = x, y
        native.call("saddle_product", self.struct, vector, product)
        return product[: self.variables], product[self.variables :]


def refuse_triangle(hessian: Entries) -> None:
    """Other solvers take one triangle to stand for both, so its meaning is in doubt."""
    offsets = (hessian.column - hessian.row)[hessian.value != 0]
    if offsets.min() >= 0 or offsets.max() <= 0:
        raise ValueError("H is triangular, but must be the whole symmetric matrix")
