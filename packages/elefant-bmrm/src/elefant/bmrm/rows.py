"""The data matrix as C reads it, and threaded passes over it.

Whatever depends on all rows leaves this module through ``Rows.total``. In one process that does
nothing; for rows that are spread over several it is their sum.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from elefant.bmrm.native import native
from elefant.core.checks import Array
from elefant.core.component import once
from elefant.core.data import Data, is_sparse
from elefant.core.memory import allocate
from elefant.core.native import has_contiguous_rows
from elefant.core.ranks import ALONE, Ranks
from elefant.core.threads import checkpoint, parallel_map, spans, thread_count

T = TypeVar("T")
Total = Callable[[Array], Array]

# In multiplications: a slice is worth a thread, but ends soon enough for Ctrl-C.
LEAST_SLICE = 100_000
LARGEST_SLICE = 1 << 27
SAMPLE_ROWS = 256
# A sparse column is shifted if its mean is this many times its spread.
FAR = 30


def weighted_mean(values: Array, weights: Array, total: Total) -> Array:
    """The mean row. A second step removes the rounding, so that a constant is its own mean."""
    mass = total(weights.sum(keepdims=True))[0]
    rough = total(np.atleast_1d(weights @ values)) / mass
    return np.asarray(rough + total(np.atleast_1d(weights @ (values - rough))) / mass)


class Rows:
    """The rows of ``X``, less ``centre``. ``X`` itself is used wherever its layout allows."""

    X: Data

    def __init__(self, X: Data, centre: Array | None = None, ranks: Ranks = ALONE) -> None:
        self.count, self.width = map(int, X.shape)
        self.sparse = is_sparse(X)
        self.ranks, self.total = ranks, ranks.total
        self.centre = np.zeros(self.width) if centre is None else centre
        self.struct = native.ffi.new("Rows *", {"width": self.width})
        self.struct.single = X.dtype == np.float32
        if self.sparse:
            self._hold_sparse(X)
        else:
            self._hold_dense(X)
        self.entries = int(X.nnz if self.sparse else X.size)

    @classmethod
    def centred(cls, X: Data, ranks: Ranks = ALONE) -> "Rows":
        """The rows about a point near their mean, which only an intercept can make up for."""
        sample, total = _sample(X), ranks.total
        ones = np.ones(sample.shape[0])
        if not is_sparse(X):
            return cls(X, weighted_mean(sample, ones, total), ranks)
        # A column with a zero in it cannot be far from the origin, so the rest stay sparse.
        centre = np.zeros(X.shape[1])
        full = np.flatnonzero(total(_zeros_in_columns(sample)) == 0)
        if len(full):
            values = sample[:, full].toarray()
            mean = weighted_mean(values, ones, total)
            far = mean**2 > FAR**2 * weighted_mean((values - mean) ** 2, ones, total)
            if far.any():
                centre[full] = mean * (far & (total(_zeros_in_columns(X))[full] == 0))
        return cls(X, centre, ranks)

    def take(self, index: Array) -> "Rows":
        """A copy of some rows, about the same centre."""
        return Rows(self.X[index], None if self.sparse else self.centre, self.ranks)

    def take_columns(self, index: Array) -> "Rows":
        """A copy of some columns, given in order."""
        if not self.sparse:
            return Rows(self.X.take(index, axis=1), self.centre[index], self.ranks)
        places, starts = np.full(self.width, -1, np.int32), np.empty(self.count + 1, np.int64)
        places[index] = np.arange(len(index))
        # Memory that is not written to costs nothing.
        indices, values = np.empty(self.entries + 1, np.int32), np.empty(self.entries + 1)
        kept = native.call("take_columns", self.struct, self.count, places, starts, indices, values)
        parts = values[:kept], indices[:kept], starts.astype(self.X.indptr.dtype)
        return Rows(type(self.X)(parts, (self.count, len(index))), None, self.ranks)

    @once
    def unevenness(self) -> float:
        """The largest column's scale over the median's. Zeros that are not stored do not count."""
        scales = self.column_scales
        if self.sparse:
            stored = self.total(np.bincount(self.X.indices, minlength=self.width).astype(float))
            scales = scales[stored > 0] / np.sqrt(stored[stored > 0])
        return float(scales.max() / np.median(scales)) if len(scales) else 1.0

    @once
    def size(self) -> tuple[float, float]:
        """The numbers of rows and of stored values, over all processes."""
        count, entries = self.total(np.array([self.count, self.entries], float))
        return count, entries

    @once
    def squared_norms(self) -> Array:
        """The squared length of each row."""
        norms = np.empty(self.count)

        def fill(parts: Iterator[slice]) -> None:
            for part in parts:
                native.call("squared_norms", self.struct, part.start, part.stop, norms)

        share_out(self.count, self.entries, fill)
        return norms

    @once
    def column_scales(self) -> Array:
        """Roughly the root mean square of each column, and never 0."""
        if self.sparse:
            squares = self.column_squares(np.ones(self.count)) / self.size[0]
        else:
            sample = _sample(self.X)
            squares = weighted_mean((sample - self.centre) ** 2, np.ones(len(sample)), self.total)
        used = squares[squares > 0]
        return np.asarray(np.sqrt(np.where(squares > 0, squares, used.min() if len(used) else 1)))

    def column_squares(self, factors: Array) -> Array:
        """For each column, the sum over rows of factor times squared value."""
        sums = np.zeros(self.width)
        if self.sparse:
            native.call(
                "add_column_squares", self.struct, factors.reshape(self.count), self.count, sums
            )
        else:
            for part in spans(self.count, max(1, (1 << 20) // self.width)):
                sums += factors[part] @ (self.X[part] - self.centre) ** 2
        return np.asarray(self.total(sums))

    def predict(self, weights: Array, intercepts: Array) -> Array:
        """The rows times ``weights`` (width × columns), plus ``intercepts``."""
        predictions = allocate((self.count, len(intercepts)), np.float64, "the predictions")
        examples = native.ffi.new("Examples *", {"predictions": native.pointer(predictions)})
        self._sweep(len(intercepts), examples, weights, intercepts, native.ffi.NULL, add=False)
        return predictions

    def accumulate(
        self,
        columns: int,
        examples: Any,
        weights: Array | None = None,
        intercepts: Array | None = None,
        loss: Any = None,
    ) -> tuple[Array, Array]:
        """The gradient, (width + 1) × columns, and the three sums of the C function ``sweep``."""
        parts = self._sweep(columns, examples, weights, intercepts, loss or native.ffi.NULL, True)
        for part in parts[1:]:
            parts[0] += part
        sums = self.total(parts[0])
        gradient = sums[:-3].reshape(self.width + 1, columns)
        gradient[:-1] = self.from_native(gradient[:-1])
        return gradient, sums[-3:]

    def to_native(self, weights: Array) -> Array:
        """Weights (width × columns) in the order that C takes them."""
        return np.ascontiguousarray(weights if self.sparse else weights.T, np.float64)

    def from_native(self, weights: Array) -> Array:
        """A view that undoes ``to_native``."""
        return weights.reshape(self.width, -1) if self.sparse else weights.reshape(-1, self.width).T

    def _sweep(
        self,
        columns: int,
        examples: Any,
        weights: Array | None,
        intercepts: Array | None,
        loss: Any,
        add: bool,
    ) -> list[Array]:
        if weights is not None:
            if weights.shape != (self.width, columns):
                raise ValueError(
                    f"weights of shape {weights.shape} do not fit {self.width} features"
                )
            weights, intercepts = self.to_native(weights), np.array(intercepts, np.float64)
        size = self.width * columns if add else 0
        work = (self.entries / (1 if self.sparse else 4) + 4 * self.count) * columns

        def run(parts: Iterator[slice]) -> Array:
            out = np.zeros(size + columns + 3)
            outputs = (out[-3:], out if add else None, out[size:])
            inputs = (self.struct, columns, weights, intercepts, loss, examples)
            for part in parts:
                native.call("sweep", *inputs, part.start, part.stop, *outputs)
            return out

        return share_out(self.count, work, run)

    def _hold_dense(self, X: Array) -> None:
        if not has_contiguous_rows(X):
            copy = allocate(X.shape, X.dtype, "a row-major copy of X", "pass it in C order")
            copy[...] = X
            X = copy
        self.X = X
        self.struct.values, self.struct.stride = native.rows(X)
        self.struct.centre = native.pointer(self.centre)

    def _hold_sparse(self, X: Data) -> None:
        if self.width >= 2**31:
            raise ValueError(f"X has {self.width} features, but the limit is {2**31 - 1}")
        if self.centre.any():
            X = type(X)((X.data - self.centre[X.indices], X.indices, X.indptr), shape=X.shape)
            self.struct.single = False
        self.X = X
        self._arrays = (
            np.ascontiguousarray(X.data),
            np.ascontiguousarray(X.indptr, np.int64),
            np.ascontiguousarray(X.indices, np.int32),
        )
        pointers = map(native.pointer, self._arrays)
        self.struct.values, self.struct.starts, self.struct.indices = pointers


def share_out(count: int, work: float, task: Callable[[Iterator[slice]], T]) -> list[T]:
    """Give each thread that the work deserves its rows, in slices short enough for Ctrl-C."""
    if work < 2 * LEAST_SLICE:
        return [task(iter([slice(0, count)] * (count > 0)))]
    threads = min(thread_count(), int(work / LEAST_SLICE))
    longest = max(int(count * LARGEST_SLICE / work), 1)

    def slices(thread: int) -> Iterator[slice]:
        end = count * (thread + 1) // threads
        for start in range(count * thread // threads, end, longest):
            checkpoint()
            yield slice(start, min(start + longest, end))

    return parallel_map(lambda thread: task(slices(thread)), range(threads))


def _sample(X: Data) -> Data:
    # An odd step does not fall in with classes that alternate.
    return X[:: X.shape[0] // SAMPLE_ROWS | 1]


def _zeros_in_columns(X: Data) -> Array:
    return np.asarray(X.shape[0] - np.bincount(X.indices, minlength=X.shape[1]), float)
