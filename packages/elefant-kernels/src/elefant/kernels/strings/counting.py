"""Short substrings as explicit counts, whose dot products are the kernel's values."""

from typing import Any

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.kernels.dot_product import LinearKernel
from elefant.kernels.frame import Frame
from elefant.kernels.native import native
from elefant.kernels.points import Points
from elefant.kernels.strings.text import Strings, Text
from elefant.kernels.strings.weighting import Weighting
from elefant.kernels.vector_bound import BoundLinear

# For longer substrings, or more of them in all, a suffix array takes less time and memory.
LONGEST_COUNTED = 10
MOST_COUNTED = 3e7


def suits_counting(strings: Strings, weighting: Weighting) -> bool:
    """Whether the substrings are short and few enough to count."""
    return weighting.longest <= LONGEST_COUNTED and weighting.longest * strings.size <= MOST_COUNTED


class Vocabulary:
    """The substrings of some strings. ``counts`` is the linear kernel bound to their counts."""

    def __init__(self, strings: Strings, weighting: Weighting) -> None:
        self._weighting = weighting
        self._tables: list[Array] = []
        self._sizes: list[int] = []
        matrix = self._count(strings, learning=True)
        self._frame = Frame(matrix.shape[1], True, None, np.ones(()))
        self.counts = self._bound(matrix)

    def count(self, strings: Strings) -> BoundKernel:
        """Other strings, fit only to meet ``counts``: substrings unknown here are left out."""
        return self._bound(self._count(strings, learning=False))

    def _bound(self, matrix: Any) -> BoundKernel:
        return BoundLinear(LinearKernel(), self._frame, Points(matrix))

    def _count(self, strings: Strings, *, learning: bool) -> Any:
        from scipy.sparse import csr_array

        text, shortest = Text.join(strings), self._weighting.shortest
        length, longest = len(text.symbols), int(self._weighting.longest)
        numbers = np.zeros((longest + 1, length), np.int32)
        for size in range(1, longest + 1):
            (self._learn if learning else self._look_up)(text, size, numbers)
        offsets = np.cumsum([0, *self._sizes[shortest - 1 :]])
        counted, width = numbers[shortest:], max(int(offsets[-1]), 1)
        starts, seen = np.empty(len(strings) + 1, np.int64), np.zeros(width, np.int64)
        features, counts = np.empty(counted.size, np.int64), np.empty(counted.size)
        source = (counted, len(counted), offsets, length, text.starts, len(strings))
        native.call("count_substrings", *source, seen, starts, features, counts)
        parts = (counts[: starts[-1]], features[: starts[-1]], starts)
        return csr_array(parts, shape=(len(strings), width))

    def _learn(self, text: Text, size: int, numbers: Array) -> None:
        expected = min(len(text.symbols), 4 * self._sizes[-1] + 2048 if self._sizes else 128)
        slots = 1 << (2 * expected).bit_length()
        while (count := _number(text, size, numbers, table := _table(slots), grow=True)) < 0:
            slots *= 8
        self._tables.append(table)
        self._sizes.append(count)

    def _look_up(self, text: Text, size: int, numbers: Array) -> None:
        _number(text, size, numbers, self._tables[size - 1], grow=False)


def _table(slots: int) -> Array:
    return np.zeros((slots, 3), np.int32)


def _number(text: Text, size: int, numbers: Array, table: Array, *, grow: bool) -> int:
    source = (text.symbols, len(text.symbols), size, numbers[size - 1])
    return int(native.call("number_substrings", *source, table, len(table), grow, numbers[size]))
