"""The Hessian of a kernel QP, as decomposition uses it: small blocks, and products with changes."""

import math
from typing import Any

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.native import aligned_empty
from elefant.svm.native import native
from elefant.svm.row_cache import RowCache

# A cheaper kernel value is computed again sooner than it is read back from memory.
CACHED_COST = 96


def worth_caching(kernel: BoundKernel) -> bool:
    """Whether keeping this kernel's rows saves time."""
    return kernel.cost > CACHED_COST and not kernel.linear_expansion


class Hessian:
    """The kernel matrix of the rows that the variables belong to."""

    def __init__(self, kernel: BoundKernel, rows: Array | None, cache_bytes: int) -> None:
        self.kernel = kernel
        self._rows = rows
        self._cache_bytes = cache_bytes
        self._cache: RowCache | None = None

    @property
    def gains_by_shrinking(self) -> bool:
        """False while the cache holds every row asked for, as shrinking would empty it."""
        if not worth_caching(self.kernel):
            return True
        return self._cache is not None and self._cache.overflowed

    @property
    def largest_block(self) -> float:
        """The side of a block that would fill the cache."""
        return math.sqrt(self._cache_bytes / self.kernel.dtype.itemsize)

    def block(self, members: Array | None) -> Array:
        """The square block of some variables, or of all, with room after each row."""
        rows = self._rows_of(members)
        count = len(self.kernel if rows is None else rows)
        width = count + native.lib.ROW_SLACK
        padded = aligned_empty((count, width + -width % 16), self.kernel.dtype)
        padded[:, count:] = 0
        self.kernel.block(rows, rows, out=padded[:, :count])
        return padded[:, :count]

    def product(self, members: Array, changes: Array, targets: Array | None = None) -> Array:
        """How the gradients of ``targets``, or of all, move when ``members`` change."""
        rows, weights = members, changes
        if self._rows is not None:
            rows, position = np.unique(self._rows[members], return_inverse=True)
            weights = np.bincount(position, changes, len(rows))
        if targets is not None:
            return self.kernel.take(self._rows_of(targets)).expand(self.kernel.take(rows), weights)
        if worth_caching(self.kernel):
            self._cache = self._cache or RowCache(self.kernel, self._cache_bytes)
            values = self._cache.product(rows, weights)
        else:
            values = self.kernel.expand(self.kernel.take(rows), weights)
        return values if self._rows is None else values[self._rows]

    def restricted(self, members: Array) -> "Hessian":
        """The Hessian of some variables. It takes over the cache's memory."""
        self._cache = None
        if self._rows is None:
            return Hessian(self.kernel.take(members), None, self._cache_bytes)
        rows, position = np.unique(self._rows[members], return_inverse=True)
        return Hessian(self.kernel.take(rows), position, self._cache_bytes)

    def _rows_of(self, members: Any) -> Any:
        if members is None or self._rows is None:
            return self._rows if members is None else members
        return self._rows[members]
