"""One pass over two kernel matrices, tile by tile, for the sums that HSIC is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.kernel import overflow
from elefant.core.threads import map_lots, upper_tiles
from elefant.hsic.native import native

TILE = 192
LOTS = 16


@dataclass(frozen=True)
class Moments:
    """``products`` is ΣK∘L, ΣK∘K and ΣL∘L. The others have a row for K, and one for L."""

    products: Array
    row_sums: Array
    diagonals: Array

    def centred_product(self, first: int, second: int, *, unbiased: bool) -> float:
        """HSIC between two of the matrices, where K is 0 and L is 1."""
        m, pair = self.row_sums.shape[1], [first, second]
        product, sums = self.products[0 if first != second else 1 + first], self.row_sums[pair]
        if not unbiased:
            total = product - 2 * sums[0] @ sums[1] / m + sums[0].sum() * sums[1].sum() / m**2
            return float(total / (m - 1) ** 2)
        product -= self.diagonals[first] @ self.diagonals[second]
        sums = sums - self.diagonals[pair]
        whole = sums[0].sum() * sums[1].sum() / ((m - 1) * (m - 2))
        return float((product + whole - 2 * sums[0] @ sums[1] / (m - 2)) / (m * (m - 3)))


def moments(first: BoundKernel, second: BoundKernel) -> Moments:
    """In memory linear in the number of rows."""
    count = len(first)

    def lot(tiles: Iterator[tuple[slice, slice]]) -> tuple[Array, Array]:
        products, sums = np.zeros(3), np.zeros((2, count))
        for rows, columns in tiles:
            values = [side.new_tile(rows, side, columns) for side in (first, second)]
            own, by_row, by_column = np.zeros(3), *(np.zeros((2, n)) for n in values[0].shape)
            native.call("add_tile_moments", *values, *values[0].shape, own, by_row, by_column)
            products += own if rows == columns else 2 * own
            sums[:, rows] += by_row
            if rows != columns:
                sums[:, columns] += by_column
        return products, sums

    products, sums = (
        np.sum(part, axis=0)
        for part in zip(*map_lots(lot, upper_tiles(count, TILE), LOTS), strict=True)
    )
    for side, squares in zip((first, second), products[1:], strict=True):
        if not np.isfinite(squares):
            raise overflow(side.kernel)
    return Moments(products, sums, np.array([first.diag(), second.diag()]))
