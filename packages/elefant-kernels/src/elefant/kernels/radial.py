"""Kernels of the Euclidean distance d. A ``scale`` may hold one value for each feature."""

from collections.abc import Collection
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from elefant.core import checks
from elefant.kernels.spread import Spread
from elefant.kernels.vector import RadialKernel, Shape


class GaussKernel(RadialKernel):
    """exp(-scale·d²)."""

    stretched_by = ("scale", 0.5)
    tunable = ("scale",)

    def __init__(self, scale: ArrayLike = 1.0) -> None:
        self.scale = scale

    @classmethod
    def from_lengthscale(cls, lengthscale: ArrayLike) -> Self:
        """exp(-d² / (2·lengthscale²))."""
        lengths = checks.floats("lengthscale", lengthscale)
        if not (lengths > 0).all():
            raise ValueError(f"lengthscale={lengthscale!r} must be positive")
        scale = 0.5 / np.square(lengths)
        return cls(scale if lengths.ndim else float(scale))

    def _shape(self) -> Shape:
        return Shape("GAUSS", 1.0)


class LaplaceKernel(RadialKernel):
    """exp(-scale·d)."""

    stretched_by = ("scale", 1.0)
    tunable = ("scale",)

    def __init__(self, scale: ArrayLike = 1.0) -> None:
        self.scale = scale

    def _shape(self) -> Shape:
        return Shape("LAPLACE")


class _InverseKernel(RadialKernel):
    stretched_by = ("scale", 0.5)
    tunable = ("epsilon", "scale")

    def __init__(self, epsilon: float = 1e-6, scale: ArrayLike = 1.0) -> None:
        self.epsilon = epsilon
        self.scale = scale

    def _take_spread(self, spread: Spread, fixed: Collection[str]) -> None:
        super()._take_spread(spread, fixed)
        # Epsilon is a squared width too; a tiny one would let a model only memorise its rows.
        if "epsilon" not in fixed:
            self.epsilon = 1.0


class InverseDistanceKernel(_InverseKernel):
    """1 / √(scale·d² + epsilon)."""

    def _shape(self) -> Shape:
        return Shape("INVERSE_ROOT", checks.number("epsilon", self.epsilon, above=0))


class InverseSquaredDistanceKernel(_InverseKernel):
    """1 / (scale·d² + epsilon)."""

    def _shape(self) -> Shape:
        return Shape("INVERSE", checks.number("epsilon", self.epsilon, above=0))
