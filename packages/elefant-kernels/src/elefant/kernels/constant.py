"""Kernels that ignore what the examples are."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, checks
from elefant.core.bound import Gradients
from elefant.core.checks import Array
from elefant.core.data import Data
from elefant.core.kernel import PreparedKernel


class _LevelKernel(PreparedKernel):
    tunable = ("variance",)

    def __init__(self, variance: float = 1.0) -> None:
        self.variance = variance


class ConstantKernel(_LevelKernel):
    """``variance``, for any two examples."""

    def prepare(self, data: Data) -> BoundKernel:
        return _BoundConstant(self, data.shape[1:], np.arange(data.shape[0]), object())


class WhiteKernel(_LevelKernel):
    """``variance`` for an example with itself in ``gram(X)``, and 0 between two data sets."""

    def prepare(self, data: Data) -> BoundKernel:
        return _BoundWhite(self, data.shape[1:], np.arange(data.shape[0]), object())


class _BoundConstant(BoundKernel):
    """Examples are known by their position in the set, ``source``, that was bound."""

    kernel: _LevelKernel
    cost = 4.0
    tile_area = 16
    linear_expansion = True

    def __init__(
        self, kernel: _LevelKernel, width: tuple[int, ...], positions: Array, source: object
    ) -> None:
        self.kernel = kernel
        self.variance = checks.number("variance", kernel.variance, at_least=0)
        self.width = width
        self.positions = positions
        self.source = source

    def __len__(self) -> int:
        return len(self.positions)

    def bind(self, X: object) -> BoundKernel:
        return self.kernel.prepare(self.kernel.check(X))

    def take(self, index: Array | slice) -> Self:
        return type(self)(self.kernel, self.width, self.positions[index], self.source)

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        out.fill(self.variance)

    def diag(self) -> Array:
        return np.full(len(self), self.variance)

    def expand(self, other: Any, alpha: Array) -> Array:
        return np.asarray(other.expansion(alpha)(self))

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        total = self.variance * alpha.sum(axis=0)
        return lambda new: np.full((len(new), *alpha.shape[1:]), total)

    def tile_gradients(
        self, rows: slice, other: Self, columns: slice, weights: Array, inputs: bool
    ) -> Gradients:
        value = np.einsum("ij,ij->", weights, self.new_tile(rows, other, columns))
        return self._gradients(float(value), len(weights), inputs)

    def diag_gradients(self, weights: Array, *, inputs: bool = False) -> Gradients:
        return self._gradients(self.variance * float(weights.sum()), len(weights), inputs)

    def _gradients(self, value: float, count: int, inputs: bool) -> Gradients:
        theta = np.full(int(self.variance > 0), value)
        return Gradients(value, theta, np.zeros((count, *self.width)) if inputs else None)


class _BoundWhite(_BoundConstant):
    def against(self, other: Any, out: Array | None = None) -> Array:
        if out is not None or other.source is self.source:
            return super().against(other, out)
        # The system supplies zeros without touching them.
        return np.zeros((len(self), len(other)))

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        out.fill(0)
        if other.source is self.source:
            left, right = self.positions[rows], other.positions[columns]
            shared = np.flatnonzero(np.isin(right, left))
            out[:, shared] = self.variance * (left[:, None] == right[shared])

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        def product(new: _BoundWhite) -> Array:
            if new.source is not self.source:
                return np.zeros((len(new), *alpha.shape[1:]))
            count = 1 + max(self.positions.max(initial=0), new.positions.max(initial=0))
            totals = np.zeros((count, *alpha.shape[1:]))
            np.add.at(totals, self.positions, alpha)
            return np.asarray(self.variance * totals[new.positions])

        return product
