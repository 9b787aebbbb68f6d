"""A bounded store of kernel rows, fetched in blocks; the least recently used give way."""

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.threads import checkpoint, parallel_map, spans
from elefant.svm.native import native

# Enough rows at once to repay streaming the data through the processor.
BLOCK_ROWS = 96
# Values that one thread adds up in a turn.
SHARE = 1 << 19


class RowCache:
    """Rows of one kernel matrix, within ``budget`` bytes. It serves one thread at a time."""

    def __init__(self, kernel: BoundKernel, budget: int) -> None:
        count = len(kernel)
        capacity = min(max(budget // (count * kernel.dtype.itemsize), 1), count)
        self.kernel = kernel
        self.overflowed = False
        self._store = allocate((capacity, count), kernel.dtype, "the cache", "lower cache_size")
        self._slot_of_row = np.full(count, -1)
        self._row_of_slot = np.full(capacity, -1)
        self._last_use = np.zeros(capacity, np.int64)
        self._filled = 0
        self._clock = 0

    def product(self, rows: Array, weights: Array) -> Array:
        """The sum of some distinct rows, each times its weight."""
        total = np.zeros(len(self.kernel))
        held = self._slot_of_row[rows] >= 0
        self._add(self._slot_of_row[rows[held]], weights[held], total)
        rows, weights = rows[~held], weights[~held]
        for part in spans(len(rows), min(BLOCK_ROWS, len(self._store))):
            checkpoint()
            self._add(self._fetch(rows[part]), weights[part], total)
        return total

    def copy_rows(self, rows: Array, out: Array) -> None:
        """Write some distinct rows to ``out``."""
        held = self._slot_of_row[rows] >= 0
        out[held] = self._store[self._touch(self._slot_of_row[rows[held]])]
        missing = np.flatnonzero(~held)
        for part in spans(len(missing), len(self._store)):
            out[missing[part]] = self._store[self._touch(self._fetch(rows[missing[part]]))]

    def _fetch(self, rows: Array) -> Array:
        begin, end = self._filled, self._filled + len(rows)
        if end <= len(self._store):
            slots = np.arange(begin, end)
            self.kernel.block(rows, out=self._store[begin:end])
            self._filled = end
        else:
            slots = np.argpartition(self._last_use, len(rows) - 1)[: len(rows)]
            evicted = self._row_of_slot[slots]
            self._slot_of_row[evicted[evicted >= 0]] = -1
            self._store[slots] = self.kernel.block(rows)
            self._filled, self.overflowed = len(self._store), True
        self._row_of_slot[slots] = rows
        self._slot_of_row[rows] = slots
        return slots

    def _touch(self, slots: Array) -> Array:
        self._clock += 1
        self._last_use[slots] = self._clock
        return slots

    def _add(self, slots: Array, weights: Array, total: Array) -> None:
        self._touch(slots)
        parts = spans(len(total), max(SHARE // max(len(slots), 1), 2048))
        parallel_map(lambda part: add_rows(self._store, slots, weights, part, total), parts)


def add_rows(matrix: Array, rows: Array, weights: Array, columns: slice, total: Array) -> None:
    """``total[columns] += weights @ matrix[rows, columns]``, in float64 and without a copy."""
    store, slots, factors, out = map(native.pointer, (matrix, rows, weights, total))
    add = native.typed("add_rows", matrix.dtype)
    add(store, matrix.shape[1], slots, factors, len(rows), columns.start, columns.stop, out)
