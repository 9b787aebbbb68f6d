"""The centred kernel matrix K′ = HKH, as tiles that are kept if they fit and recomputed if not."""

from collections.abc import Iterator

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.component import once
from elefant.core.kernel import overflow
from elefant.core.threads import map_lots, upper_tiles

TILE = 512
LOTS = 8
# A kernel copies the data that supply its columns. Past about so many values, they supply rows.
MOST_COPIED = 2**23


class CentredMatrix:
    """``row_means`` and ``squared_norm`` are known after the first product."""

    def __init__(self, kernel: BoundKernel, cache_bytes: int, *, measure: bool = False) -> None:
        self.kernel = kernel
        self.row_means = np.zeros(0)
        self._tiles = upper_tiles(len(kernel), TILE)
        self._cache_bytes = cache_bytes
        self._measure = measure
        self._squares = 0.0
        capacity = cache_bytes // (TILE * TILE * kernel.dtype.itemsize)
        side = min(TILE, len(kernel))
        self._store = np.empty((min(capacity, len(self._tiles)), side, side), kernel.dtype)

    @property
    def squared_norm(self) -> float:
        """‖K′‖² in the Frobenius norm, if it was to be measured."""
        means, count = self.row_means, len(self.kernel)
        return float(self._squares - 2 * count * means @ means + means.sum() ** 2)

    def times(self, vectors: Array) -> Array:
        """K′ times a matrix of columns."""
        first = not self.row_means.size
        centred = vectors - vectors.mean(axis=0)
        if first:
            centred = np.column_stack([centred, np.full(len(vectors), 1 / len(vectors))])
        factor = np.ascontiguousarray(centred, self.kernel.dtype)

        def lot(numbers: Iterator[int]) -> tuple[Array, float]:
            total, squares = np.zeros_like(factor), 0.0
            for number in numbers:
                (rows, columns), tile = self._tiles[number], self._tile(number, first)
                total[rows] += tile @ factor[columns]
                if rows != columns:
                    total[columns] += tile.T @ factor[rows]
                if first and self._measure:
                    squares += (1 + (rows != columns)) * float(np.einsum("ij,ij->", tile, tile))
            return total, squares

        with np.errstate(invalid="ignore", over="ignore"):
            parts = map_lots(lot, range(len(self._tiles)), LOTS)
            product = sum((total for total, _ in parts), np.zeros(factor.shape))
        if not np.isfinite(product).all():
            raise overflow(self.kernel.kernel)
        if first:
            product, self.row_means = product[:, :-1], product[:, -1].copy()
            self._squares = sum(squares for _, squares in parts)
        return np.asarray(product - product.mean(axis=0))

    def columns(self, points: Array, out: Array) -> None:
        """Write these columns of K′ to the rows of ``out``."""
        if 8 * len(self.kernel) ** 2 <= self._cache_bytes:
            out[...] = self._whole[points]
        else:
            self._compute_columns(points, out)

    @once
    def _whole(self) -> Array:
        whole = np.empty((len(self.kernel),) * 2)
        self._compute_columns(np.arange(len(whole)), whole)
        return whole

    def _compute_columns(self, points: Array, out: Array) -> None:
        chosen = self.kernel.take(points)
        if len(self.kernel) * self.kernel.cost <= MOST_COPIED:
            values = chosen.against(self.kernel, out)
        else:
            values = self.kernel.against(chosen).T
        np.subtract(values, self.row_means, out=out)
        out -= (self.row_means[points] - self.row_means.mean())[:, None]

    def _tile(self, number: int, first: bool) -> Array:
        rows, columns = self._tiles[number]
        kept = number < len(self._store)
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        tile = (
            self._store[number, : shape[0], : shape[1]]
            if kept
            else np.empty(shape, self.kernel.dtype)
        )
        if first or not kept:
            self.kernel.tile(rows, self.kernel.take(columns), slice(0, shape[1]), tile)
        return tile


def relative_residuals(residuals: Array, eigenvalues: Array, noise: float) -> Array:
    """‖K′x - λx‖ / λ for each column, and 0 where the residual is mere ``noise``."""
    lengths = np.linalg.norm(residuals, axis=0)
    return np.where(lengths <= noise, 0, lengths / np.maximum(abs(eigenvalues), noise or 1.0))
