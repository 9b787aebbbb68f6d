"""Kernels of a sum over the features other than a product or a squared difference.

They work on dense rows. All but ``ManhattanKernel`` are for histograms, and refuse a negative
value.
"""

import copy
from abc import abstractmethod
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from elefant.core import BoundKernel, Kernel
from elefant.core.checks import Array
from elefant.core.data import Data, as_dense
from elefant.kernels.frame import Frame, typical_row
from elefant.kernels.points import Points
from elefant.kernels.spread import measure_spread
from elefant.kernels.vector import Shape, VectorKernel
from elefant.kernels.vector_bound import BoundVectors


class TermwiseKernel(VectorKernel):
    """A profile of Σⱼ term(xⱼ, x′ⱼ), where scaling both arguments scales the term."""

    non_negative = True

    @abstractmethod
    def term_slope(self, x: Array, y: Array) -> Array:
        """The term's derivative by its first argument."""

    def check(self, X: object, name: str = "X") -> Data:
        data = as_dense(super().check(X, name))
        if self.non_negative and data.min(initial=0) < 0:
            row, column = np.argwhere(data < 0)[0]
            raise ValueError(
                f"{type(self).__name__} needs values of at least 0, but {name} has "
                f"{data[row, column]} at row {row}, column {column}"
            )
        return data

    def prepare(self, data: Data) -> BoundKernel:
        origin = None if self.non_negative else typical_row(data, sparse=False)
        frame = Frame(data.shape[1], False, origin, self._stretch(data.shape[1]))
        return _BoundTerms(self, frame, Points(frame.apply(data)))

    def adapt(self, X: Data, weights: Array, fixed: Collection[str] = ()) -> Kernel:
        return self


class _TermwiseDistance(TermwiseKernel):
    """exp(-scale·distance)."""

    stretched_by = ("scale", 1.0)
    tunable = ("scale",)
    is_distance = True

    def __init__(self, scale: ArrayLike = 1.0) -> None:
        self.scale = scale

    def adapt(self, X: Data, weights: Array, fixed: Collection[str] = ()) -> Kernel:
        if "scale" in fixed:
            return self
        spread, adapted = measure_spread(X, weights), copy.copy(self)
        adapted.scale = spread.stretch
        # The average row is put at a distance of 1 from the mean.
        bound: Any = adapted.bind(X)
        typical = np.average(bound.bases(bound.bind(spread.mean[None, :]))[:, 0], weights=weights)
        adapted.scale = spread.stretch / (typical or 1.0)
        return adapted

    def _shape(self) -> Shape:
        return Shape("GAUSS", 1.0)


class ManhattanKernel(_TermwiseDistance):
    """exp(-scale·Σⱼ |xⱼ - x′ⱼ|)."""

    base = "MANHATTAN"
    non_negative = False

    def term_slope(self, x: Array, y: Array) -> Array:
        return np.asarray(np.sign(x - y))


class ChiSquaredKernel(_TermwiseDistance):
    """exp(-scale·Σⱼ (xⱼ - x′ⱼ)² / (xⱼ + x′ⱼ))."""

    base = "CHI_SQUARED"

    def term_slope(self, x: Array, y: Array) -> Array:
        return np.asarray(1 - 4 * _share(y, x) ** 2)


class AdditiveChiSquaredKernel(TermwiseKernel):
    """Σⱼ 2·xⱼ·x′ⱼ / (xⱼ + x′ⱼ)."""

    base = "HARMONIC"

    def term_slope(self, x: Array, y: Array) -> Array:
        return np.asarray(2 * _share(y, x) ** 2)

    def _shape(self) -> Shape:
        return Shape("IDENTITY")


class HistogramIntersectionKernel(TermwiseKernel):
    """Σⱼ min(xⱼ, x′ⱼ)."""

    base = "MINIMUM"

    def term_slope(self, x: Array, y: Array) -> Array:
        return np.asarray((1 + np.sign(y - x)) / 2)

    def _shape(self) -> Shape:
        return Shape("IDENTITY")


class _BoundTerms(BoundVectors):
    kernel: TermwiseKernel
    homogeneity = 1

    def single_precision(self) -> BoundKernel:
        # A term's error goes with the size of its arguments, not with their difference.
        wide = self.kernel.is_distance and abs(self.points.matrix).sum(axis=1).max(initial=0) > 100
        return self if wide else super().single_precision()

    def _own_bases(self) -> Array:
        if self.kernel.is_distance:
            return np.zeros(1)
        return np.asarray(self.points.matrix.sum(axis=1, dtype=np.float64))

    def _own_slopes(self) -> Data:
        return np.ones(self.points.matrix.shape)

    def _coordinate_gradients(
        self, pull: Array, bases: Array, left: Data, right: Data, inputs: bool
    ) -> tuple[Array, Array | None]:
        slope = self.kernel.term_slope
        by_left, by_stretch = np.empty(left.shape), np.empty(left.shape[1])
        for feature, (x, y) in enumerate(zip(left.T, right.T, strict=True)):
            by_left[:, feature] = np.einsum("ik,ik->i", pull, slope(x[:, None], y))
            by_right = np.einsum("ik,ik->k", pull, slope(y, x[:, None]))
            by_stretch[feature] = by_left[:, feature] @ x + by_right @ y
        return by_stretch, by_left if inputs else None


def _share(part: Array, rest: Array) -> Array:
    """part / (part + rest), and a half where both are 0."""
    total = part + rest
    return np.asarray(np.divide(part, total, out=np.full(total.shape, 0.5), where=total > 0))
