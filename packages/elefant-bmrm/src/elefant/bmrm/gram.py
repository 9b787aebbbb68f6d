"""Weighted sums of zzᵀ over some of this process's rows, where z is a row and a 1."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from elefant.bmrm.native import native
from elefant.bmrm.rows import Rows, share_out
from elefant.core.checks import Array
from elefant.core.threads import spans

TILE_ROWS = 1024
TILE_VALUES = 1 << 16


def gram(rows: Rows, index: Array, factors: Array) -> Array:
    """Σᵢ factorsᵢ·zᵢzᵢᵀ over the rows in ``index``, for factors that are not negative."""
    add = _add_in_c if rows.sparse or rows.width <= native.lib.WIDEST_GRAM else _add_by_blas
    work = len(index) * (rows.entries / max(rows.count, 1)) ** 2 / (2 if rows.sparse else 50)
    parts = share_out(len(index), work, partial(add, rows, index, factors))
    return sum(parts[1:], parts[0])


def narrow_grams(rows: Rows, index: Array, factors: Array) -> Array:
    """``gram`` of dense rows for each column of ``factors``, of any sign, in one product."""
    side = rows.width + 1

    def add(parts: Iterator[slice]) -> Array:
        total = np.zeros((factors.shape[1], side * side))
        for part in parts:
            for span in spans(part.stop - part.start, max(TILE_VALUES // side**2, 8)):
                chosen = index[part][span]
                tile = np.empty((len(chosen), side))
                ones = np.ones(len(chosen))
                native.call("scaled_rows", rows.struct, chosen, ones, len(chosen), tile)
                outer = np.einsum("ij,ik->ijk", tile, tile).reshape(len(chosen), -1)
                total += factors[part][span].T @ outer
        return total

    parts = share_out(len(index), factors.size * side**2 / 50, add)
    return sum(parts[1:], parts[0]).reshape(-1, side, side)


def _add_in_c(rows: Rows, index: Array, factors: Array, parts: Iterator[slice]) -> Array:
    total = np.zeros((rows.width + 1,) * 2)
    for part in parts:
        count = part.stop - part.start
        native.call("add_gram", rows.struct, index[part], factors[part], count, total)
    return total


def _add_by_blas(rows: Rows, index: Array, factors: Array, parts: Iterator[slice]) -> Array:
    total = np.zeros((rows.width + 1,) * 2)
    room = np.empty((min(len(index), TILE_ROWS), rows.width + 1))
    for part in parts:
        for span in spans(part.stop - part.start, TILE_ROWS):
            tile = room[: span.stop - span.start]
            chosen = (index[part][span], factors[part][span])
            native.call("scaled_rows", rows.struct, *chosen, len(tile), tile)
            total += tile.T @ tile
    return total
