"""Kernels of the dot product p. A ``scale`` may hold one value for each feature."""

import copy
from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from elefant.core import Kernel, checks
from elefant.core.data import Data
from elefant.kernels.frame import typical_row
from elefant.kernels.spread import Spread
from elefant.kernels.vector import DotProductKernel, Shape
from elefant.kernels.vector_bound import BoundLinear, BoundVectors


class LinearKernel(DotProductKernel):
    """p."""

    wants_scaled_columns = True

    def centred(self, X: Data) -> Kernel:
        centre = typical_row(X, sparse=True)
        if centre is None or self.centre is not None or self.native_shape() is None:
            return self
        centred = copy.copy(self)
        centred.centre = centre
        return centred

    def _shape(self) -> Shape:
        return Shape("IDENTITY")

    def _bound_type(self) -> type[BoundVectors]:
        return BoundVectors if self.native_shape() is None else BoundLinear


class _AffineKernel(DotProductKernel):
    """A function of scale·p + offset."""

    stretched_by = ("scale", 0.5)
    tunable = ("scale", "offset")

    def __init__(self, scale: ArrayLike = 1.0, offset: float = 1.0) -> None:
        self.scale = scale
        self.offset = offset

    def _take_spread(self, spread: Spread, fixed: Collection[str]) -> None:
        super()._take_spread(spread, fixed)
        # Columns that are mostly 0 stay where they are, so that sparse rows stay sparse.
        self.centre = np.where(spread.mostly_filled, spread.mean, 0.0)


class PolynomialKernel(_AffineKernel):
    """(scale·p + offset)^degree, for a whole degree."""

    def __init__(self, scale: ArrayLike = 1.0, offset: float = 1.0, degree: int = 2) -> None:
        super().__init__(scale, offset)
        self.degree = degree

    @property
    def positive_definite(self) -> bool:
        return self.offset >= 0

    def _shape(self) -> Shape:
        degree = checks.integer("degree", self.degree, at_least=1, at_most=10**6)
        return Shape("POLYNOMIAL", checks.number("offset", self.offset), degree)


class TanhKernel(_AffineKernel):
    """tanh(scale·p + offset), which is not positive semi-definite."""

    @property
    def positive_definite(self) -> bool:
        return False

    def _take_spread(self, spread: Spread, fixed: Collection[str]) -> None:
        super()._take_spread(spread, fixed)
        # Below 0 the curve is convex, where the kernel is close to positive definite.
        if "offset" not in fixed:
            self.offset = -1.0

    def _shape(self) -> Shape:
        return Shape("TANH", checks.number("offset", self.offset))


class ExpKernel(_AffineKernel):
    """exp(scale·p + offset)."""

    def _shape(self) -> Shape:
        return Shape("EXP", checks.number("offset", self.offset))
