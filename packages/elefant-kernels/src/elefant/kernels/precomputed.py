"""A kernel whose values the user has computed."""

import copy
import hashlib
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, Kernel, checks
from elefant.core.checks import Array
from elefant.core.data import Data, as_dense, check_width
from elefant.core.kernel import PreparedKernel

NEW = -1


class PrecomputedKernel(PreparedKernel):
    """Values from a table.

    With a square ``matrix``, an example is a row number in it. Without one, the data are the
    values themselves, as in scikit-learn: the square matrix of the training set in ``fit``, and
    afterwards a row for each new example with its values against that set.
    """

    tunable = ()
    # A digest of each training row, by which a model's stored rows are known again.
    fingerprints: Array | None = None

    def __init__(self, matrix: Any = None) -> None:
        self.matrix = matrix

    @property
    def takes(self) -> str:  # type: ignore[override]
        return "vectors" if self.pairwise else "objects"

    @property
    def pairwise(self) -> bool:
        """Whether the data are kernel values, so that cross-validation must cut their columns."""
        return self.matrix is None

    def for_training(self, X: Data, weights: Array) -> Kernel:
        if not self.pairwise:
            return self
        trained = copy.copy(self)
        trained.fingerprints = _fingerprints(_square("X", X))
        return trained

    def prepare(self, data: Data) -> BoundKernel:
        if not self.pairwise:
            table = _square("matrix", self.matrix)
            numbers = row_numbers(data, len(table), "row")
            return _BoundTable(self, table, numbers, numbers)
        if self.fingerprints is None:
            return self.for_training(data, np.ones(data.shape[0])).prepare(data)
        check_width(data, self.fingerprints.shape)
        table = np.array(as_dense(data), np.float64, order="C")
        known = {fingerprint: row for row, fingerprint in enumerate(self.fingerprints.tolist())}
        columns = [known.get(fingerprint, NEW) for fingerprint in _fingerprints(table).tolist()]
        return _BoundTable(self, table, np.arange(len(table)), np.array(columns, np.int64))


class _BoundTable(BoundKernel):
    """Each example has a row in ``table``, and a column too unless it is new."""

    kernel: PrecomputedKernel
    cost = 64.0

    def __init__(
        self, kernel: PrecomputedKernel, table: Array, rows: Array, columns: Array
    ) -> None:
        self.kernel = kernel
        self.table = table
        self.rows = rows
        self.columns = columns

    def __len__(self) -> int:
        return len(self.rows)

    def bind(self, X: object) -> BoundKernel:
        data = self.kernel.check(X)
        if self.kernel.pairwise:
            return self.kernel.prepare(data)
        numbers = row_numbers(data, len(self.table), "row")
        return _BoundTable(self.kernel, self.table, numbers, numbers)

    def take(self, index: Array | slice) -> Self:
        return type(self)(self.kernel, self.table, self.rows[index], self.columns[index])

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        if NEW in other.columns[columns]:
            out[...] = other.table[np.ix_(other.rows[columns], _known(self.columns[rows]))].T
        else:
            out[...] = self.table[np.ix_(self.rows[rows], other.columns[columns])]

    def diag(self) -> Array:
        return np.asarray(self.table[self.rows, _known(self.columns)])


def row_numbers(X: Array, count: int, unit: str) -> Array:
    """Examples that are positions in a table of ``count`` rows, as integers."""
    numbers = checks.floats("X", X)
    if numbers.ndim != 1:
        raise ValueError(f"X must hold one {unit} number for each example")
    wrong = ~((numbers >= 0) & (numbers < count) & (numbers == np.floor(numbers)))
    if wrong.any():
        at = wrong.argmax()
        raise ValueError(f"X has {X[at]} at position {at}, but a {unit} number is 0 to {count - 1}")
    return numbers.astype(np.int64)


def _square(name: str, values: Any) -> Array:
    table = np.array(checks.finite(name, checks.floats(name, as_dense(values))), order="C")
    if table.ndim != 2 or table.shape[0] != table.shape[1]:
        raise ValueError(f"a precomputed {name} must be square, but has shape {table.shape}")
    if abs(table - table.T).max(initial=0) > 1e-5 * abs(table).max(initial=0):
        raise ValueError(f"a precomputed {name} must be symmetric")
    return table


def _fingerprints(table: Array) -> Array:
    digests = b"".join(hashlib.sha256(row).digest()[:8] for row in table)
    return np.frombuffer(digests, "<u8")


def _known(columns: Array) -> Array:
    if NEW in columns:
        raise ValueError(
            "values between new examples are needed, which rows against the training set lack; "
            "use PrecomputedKernel(matrix) over all examples, with row numbers as the data"
        )
    return columns
