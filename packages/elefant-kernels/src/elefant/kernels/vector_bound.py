"""The bound form of radial and dot-product kernels: fused tiles in C."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from elefant.core import BoundKernel
from elefant.core.block_bound import STEP
from elefant.core.bound import Gradients
from elefant.core.checks import Array
from elefant.core.component import once, restore
from elefant.core.data import Data, as_dense, is_sparse
from elefant.kernels.frame import Frame
from elefant.kernels.native import native
from elefant.kernels.points import Points

if TYPE_CHECKING:
    from elefant.kernels.vector import VectorKernel

# float32 keeps six digits of a distance kernel on points within this squared length, in widths.
SINGLE_PRECISION_REACH = 1e3
# With more columns of coefficients than this, BLAS multiplies a tile faster than the fused loop.
MOST_FUSED_OUTPUTS = 48
# Closer points count as one: their slope at a kink would swamp the sums that it enters.
COINCIDENT = 1e-20


class BoundVectors(BoundKernel):
    """Points in a frame. A profile written in Python is applied to tiles of its base quantity."""

    kernel: "VectorKernel"
    # Stretching every feature by s multiplies the base quantity by this power of s.
    homogeneity = 2

    def __init__(self, kernel: "VectorKernel", frame: Frame, points: Points) -> None:
        shape = kernel.native_shape()
        self.kernel = kernel
        self.frame = frame
        self._fused = shape is not None
        self._base = kernel.c_profile(None)
        self._profile = self._base if shape is None else kernel.c_profile(shape)
        self.tile_area = 16 if self._fused else 1
        self._hold(points)

    def __len__(self) -> int:
        return int(self.points.count)

    def bind(self, X: object) -> Self:
        matrix = self.frame.apply(self.kernel.check(X))
        return self._with(matrix if self.dtype == matrix.dtype else matrix.astype(self.dtype))

    def take(self, index: Array | slice) -> Self:
        return self._with(self.points.matrix[index])

    def single_precision(self) -> BoundKernel:
        if self.dtype == np.float32 or not self._fused:
            return self
        if self.points.norms.max(initial=0) > SINGLE_PRECISION_REACH:
            return self
        if not 1e-12 < abs(self.diag()).max(initial=1e-11) < 1e5:
            return self
        return self._with(self.points.matrix.astype(np.float32))

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        self._fill(rows, other, columns, self._profile, out)
        if not self._fused:
            out[...] = self.kernel.profile(out)

    def tile_product(self, rows: slice, other: Self, columns: slice, alpha: Array) -> Array:
        outputs = alpha.shape[1]
        if not self._fused or outputs > MOST_FUSED_OUTPUTS:
            return super().tile_product(rows, other, columns, alpha)
        sides = self._sides(rows, other, columns, (rows.stop - rows.start, len(alpha)))
        weights = native.pointer(np.ascontiguousarray(alpha.T, self.dtype))
        out = np.zeros((rows.stop - rows.start, outputs))
        multiply = native.typed("multiply_tile", self.dtype)
        multiply(*sides, self._profile, weights, len(alpha), outputs, native.pointer(out))
        return out

    def diag(self) -> Array:
        return np.full(len(self), self.kernel.profile(self._own_bases()))

    def bases(self, other: Self, rows: slice | None = None, columns: slice | None = None) -> Array:
        """The base quantities of a tile, or of everything, before the profile is applied."""
        rows, columns = rows or slice(0, len(self)), columns or slice(0, len(other))
        bases = np.empty((rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        self._fill(rows, other, columns, self._base, bases)
        return bases

    def tile_gradients(
        self, rows: slice, other: Self, columns: slice, weights: Array, inputs: bool
    ) -> Gradients:
        bases = self.bases(other, rows, columns)
        values, pull = self.kernel.curve(bases)
        pull *= weights
        by_stretch, by_input = None, None
        if inputs or self.frame.stretch.ndim:
            left, right = self.points.matrix[rows], other.points.matrix[columns]
            by_stretch, by_input = self._coordinate_gradients(pull, bases, left, right, inputs)
        if self.frame.stretch.ndim == 0 or by_stretch is None:
            by_stretch = np.array([self.homogeneity * _total(pull, bases)])
        theta = self._by_theta(by_stretch, bases, weights)
        by_input = None if by_input is None else by_input * self.frame.stretch
        return Gradients(_total(weights, values), theta, by_input)

    def diag_gradients(self, weights: Array, *, inputs: bool = False) -> Gradients:
        bases, matrix = self._own_bases()[:, None], self.points.matrix
        values, slopes = self.kernel.curve(bases)
        if self.kernel.is_distance:
            # Every row is at distance 0 from itself, wherever it is moved.
            weights, by_stretch = weights.sum(keepdims=True), np.zeros(self.frame.stretch.size)
            by_input = np.zeros(matrix.shape) if inputs else None
        else:
            by_input = self._own_slopes() * (slopes * weights[:, None])
            by_stretch = (by_input * matrix).sum(axis=0)
            by_stretch = by_stretch if self.frame.stretch.ndim else by_stretch.sum(keepdims=True)
            by_input = as_dense(by_input) * self.frame.stretch if inputs else None
        theta = self._by_theta(by_stretch, bases, weights[:, None])
        return Gradients(_total(weights[:, None], values), theta, by_input)

    def _own_bases(self) -> Array:
        """Each row's base quantity with itself; one value if they are all the same."""
        return np.zeros(1) if self.kernel.is_distance else self.points.norms.astype(np.float64)

    def _own_slopes(self) -> Data:
        """The derivatives of ``_own_bases`` by the coordinates, unless those are distances."""
        return 2 * self.points.matrix

    def _coordinate_gradients(
        self, pull: Array, bases: Array, left: Data, right: Data, inputs: bool
    ) -> tuple[Array, Array | None]:
        """The derivatives of Σ pull·bases, by each feature's log stretch and by ``left``."""
        if not self.kernel.is_distance:
            return _product_gradients(pull, left, right, inputs)
        pull[bases < COINCIDENT] = 0
        return _distance_gradients(pull, left, right, inputs)

    def _by_theta(self, by_stretch: Array, bases: Array, weights: Array) -> Array:
        """The stretch's derivatives in their places; other parameters by finite differences."""
        stretching, shifted = self._theta_plan
        theta = np.empty(len(stretching))
        if self.kernel.stretched_by is not None and stretching.any():
            active = np.atleast_1d(self.frame.stretch > 0)
            theta[stretching] = self.kernel.stretched_by[1] * by_stretch[active]
        theta[~stretching] = [
            _total(weights, up.profile(bases.copy()) - down.profile(bases.copy())) / (2 * STEP)
            for up, down in shifted
        ]
        return theta

    @once
    def _theta_plan(self) -> tuple[Array, list[tuple["VectorKernel", "VectorKernel"]]]:
        name = self.kernel.stretched_by and self.kernel.stretched_by[0]
        stretching = np.array([entry == name for entry in self.kernel.theta_names], bool)
        return stretching, [
            self.kernel.nudged(entry, STEP) for entry in np.flatnonzero(~stretching)
        ]

    def _hold(self, points: Points) -> None:
        self.points = points
        self.dtype = points.dtype
        self.cost = points.cost + (16 if self._fused else 256)

    def _with(self, matrix: Data) -> Self:
        twin = restore(type(self), vars(self))
        twin._hold(Points(matrix if is_sparse(matrix) else np.ascontiguousarray(matrix)))
        return twin

    def _fill(self, rows: slice, other: Self, columns: slice, profile: Any, out: Array) -> None:
        sides = self._sides(rows, other, columns, out.shape)
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        native.typed("fill_tile", self.dtype)(*sides, profile, *native.rows(out))

    def _sides(
        self, rows: slice, other: Self, columns: slice, shape: tuple[int, ...]
    ) -> tuple[Any, Any, Any]:
        """The C arguments that describe a tile, once it is certain that C can trust them."""
        if getattr(other, "frame", None) is not self.frame or other.dtype != self.dtype:
            raise ValueError(
                "bound sets can meet only if one was bound from the other, in one dtype"
            )
        if not (
            0 <= rows.start <= rows.stop <= self.points.count
            and 0 <= columns.start <= columns.stop <= other.points.count
            and shape == (rows.stop - rows.start, columns.stop - columns.start)
        ):
            raise ValueError(f"the tile {rows}, {columns} does not fit the data or shape {shape}")
        tile = [(rows.start, rows.stop, columns.start, columns.stop)]
        return self.points.as_rows(), other.points.as_columns(), tile


class BoundLinear(BoundVectors):
    """The linear kernel, whose expansions are one weight vector."""

    linear_expansion = True

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        weights = _product(self.points.matrix.T, alpha)
        return lambda new: _product(new.points.matrix, weights)

    def expand(self, other: BoundKernel, alpha: Array) -> Array:
        return other.expansion(alpha)(self)


def _distance_gradients(
    pull: Array, left: Data, right: Data, inputs: bool
) -> tuple[Array, Array | None]:
    """The derivatives of Σᵢₖ pullᵢₖ‖leftᵢ - rightₖ‖², by log stretch and by ``left``."""
    row_pull, column_pull = pull.sum(axis=1), pull.sum(axis=0)
    cross, by_input = _product_gradients(pull, left, right, inputs)
    by_stretch = 2 * (row_pull @ (left * left) + column_pull @ (right * right) - cross)
    if by_input is not None:
        by_input = 2 * (row_pull[:, None] * as_dense(left) - by_input)
    return by_stretch, by_input


def _product_gradients(
    pull: Array, left: Data, right: Data, inputs: bool
) -> tuple[Array, Array | None]:
    """The derivatives of Σᵢₖ pullᵢₖ⟨leftᵢ, rightₖ⟩, by log stretch and by ``left``."""
    if is_sparse(left) and not inputs:
        # Only the shared features matter, and all of them might not fit in a dense tile.
        shared = np.intersect1d(left.indices, right.indices)
        by_stretch = np.zeros(left.shape[1])
        by_stretch[shared] = 2 * (left[:, shared] * (pull @ right[:, shared])).sum(axis=0)
        return by_stretch, None
    pulled = pull @ right
    return 2 * np.einsum("ij,ij->j", as_dense(left), pulled), pulled if inputs else None


def _total(first: Array, second: Array) -> float:
    return float(np.einsum("ij,ij->", first, second))


def _product(matrix: Data, factor: Array) -> Array:
    # A vector goes around BLAS, whose threads would go on spinning beside the pool's.
    if is_sparse(matrix) or factor.ndim == 2:
        return np.asarray(matrix @ factor)
    return np.asarray(np.einsum("ij,j->i", matrix, factor))
