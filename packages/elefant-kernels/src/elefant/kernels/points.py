"""Prepared vectors, in the layouts that the C tiles read."""

from functools import cached_property
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.data import Data, is_sparse
from elefant.core.memory import require_memory
from elefant.core.native import aligned_empty
from elefant.kernels.native import native

# The widest panel of any instruction set.
PADDING = 64
# Sparse columns at least this full are faster as dense panels than as an inverted index.
PANEL_DENSITY = 0.03


class Points:
    """Rows that nothing else will change: a C-contiguous array or a canonical CSR array."""

    def __init__(self, matrix: Data) -> None:
        self.matrix = matrix
        self.count, self.features = matrix.shape
        self.dtype: np.dtype[Any] = matrix.dtype
        self.sparse = is_sparse(matrix)
        self.packed = not self.sparse or matrix.nnz >= PANEL_DENSITY * self.count * self.features

    @property
    def cost(self) -> float:
        """Roughly the multiply-adds of one dot product."""
        if not self.sparse:
            return float(self.features)
        filled = self.matrix.nnz / max(self.count, 1)
        return float(3 * filled if self.packed else 64 + 4 * filled)

    @property
    def norms(self) -> Array:
        """The squared length of each row."""
        return self._padded_norms[: self.count]

    def as_rows(self) -> Any:
        """The C structure for the rows of a tile."""
        return self._rows[0]

    def as_columns(self) -> Any:
        """The C structure for the columns of a tile."""
        return self._columns[0]

    @cached_property
    def _padded_norms(self) -> Array:
        norms = np.zeros(self.count + PADDING, self.dtype)
        with np.errstate(over="ignore"):
            if self.sparse:
                starts = self.matrix.indptr
                filled = np.flatnonzero(np.diff(starts))
                norms[filled] = np.add.reduceat(self.matrix.data**2, starts[filled])
            else:
                np.einsum("ij,ij->i", self.matrix, self.matrix, out=norms[: self.count])
        return norms

    @cached_property
    def _rows(self) -> tuple[Any, dict[str, Any]]:
        arrays = {"values": self.matrix, "norms": self._padded_norms}
        if self.sparse:
            arrays |= zip(("values", "indices", "starts"), _sparse_parts(self.matrix), strict=True)
        fields = {name: native.pointer(array) for name, array in arrays.items()}
        return _structure(fields | {"count": self.count, "features": self.features})

    @cached_property
    def _columns(self) -> tuple[Any, dict[str, Any]]:
        if self.packed:
            arrays = {"panels": self._panels()}
        else:
            names = ("posting_values", "posting_rows", "posting_starts")
            arrays = dict(zip(names, _sparse_parts(self.matrix.tocsc()), strict=True))
        return _structure(self._rows[1] | {k: native.pointer(v) for k, v in arrays.items()})

    def _panels(self) -> Array:
        width = native.typed("panel_width", self.dtype)()
        shape = (self.count + -self.count % width, self.features)
        require_memory(shape[0] * shape[1] * self.dtype.itemsize, f"preparing {shape} values")
        panels = aligned_empty(shape, self.dtype)
        native.typed("pack_panels", self.dtype)(self.as_rows(), native.pointer(panels))
        return panels


def _structure(fields: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    # The fields go along, as only they keep the buffers alive.
    return native.ffi.new("Points *", fields), fields


def _sparse_parts(matrix: Data) -> tuple[Array, Array, Array]:
    return (
        np.ascontiguousarray(matrix.data),
        np.ascontiguousarray(matrix.indices, np.int64),
        np.ascontiguousarray(matrix.indptr, np.int64),
    )
