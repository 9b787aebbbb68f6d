"""HSIC as Σᵢⱼ Wᵢⱼ·Gᵢⱼ, where the weights W come from the labels' matrix L alone."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.threads import map_lots, upper_tiles

TILE = 128
LOTS = 16
MOST_KEPT_ROWS = 4000


def centre(tile: Array, rows: slice, columns: slice, sums: Array, *, unbiased: bool) -> Array:
    """A tile of W from that of L and from L's row sums, which omit the diagonal if ``unbiased``."""
    m = len(sums)
    each, whole, divisor = (
        (m - 2, (m - 1) * (m - 2), m * (m - 3)) if unbiased else (m, m * m, (m - 1) ** 2)
    )
    weights = (
        tile - sums[rows, None] / each - (sums[columns] / each - sums.sum() / whole)
    ) / divisor
    if unbiased and rows == columns:
        np.fill_diagonal(weights, 0)
    return np.asarray(weights)


class Weights:
    """W in tiles, folded onto the upper triangle. They are kept if there are few enough."""

    def __init__(self, labels: BoundKernel, *, unbiased: bool) -> None:
        self._labels, self._unbiased = labels, unbiased
        self._sums = labels.expand(labels, np.ones(len(labels))) - unbiased * labels.diag()
        self._tiles = upper_tiles(len(labels), TILE)
        self._kept: dict[int, Array] = {}

    def total(self, term: Callable[[slice, slice, Array], Any]) -> Any:
        """The sum of ``term(rows, columns, weights)`` over the tiles."""

        def lot(numbers: Iterator[int]) -> Any:
            return sum(term(*self._tiles[number], self._tile(number)) for number in numbers)

        # A second thread would have next to nothing to do.
        lots = LOTS if len(self._labels) > 1.5 * TILE else 1
        return sum(map_lots(lot, range(len(self._tiles)), lots))

    def hsic(self, data: BoundKernel) -> float:
        """The criterion for a kernel on the same rows."""
        return float(self.total(lambda r, c, w: np.einsum("ij,ij->", w, data.new_tile(r, data, c))))

    def _tile(self, number: int) -> Array:
        if number in self._kept:
            return self._kept[number]
        rows, columns = self._tiles[number]
        values = self._labels.new_tile(rows, self._labels, columns)
        weights = centre(values, rows, columns, self._sums, unbiased=self._unbiased)
        folded = np.triu(weights) + np.triu(weights, 1) if rows == columns else 2 * weights
        if len(self._labels) <= MOST_KEPT_ROWS:
            self._kept[number] = folded
        return folded
