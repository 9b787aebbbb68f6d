"""Kernels that map each example to a vector, and apply another kernel to those."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, Kernel
from elefant.core.bound import Gradients
from elefant.core.checks import Array
from elefant.core.data import Data, as_dense, check_width
from elefant.core.kernel import PreparedKernel


class MappedKernel(PreparedKernel):
    """inner(features(x), features(x′)).

    ``theta`` has the inner kernel's entries, if that is a parameter, and then the map's.
    """

    takes = "vectors"
    takes_sparse = True

    @abstractmethod
    def inner(self) -> Kernel:
        """The kernel on the features."""

    @abstractmethod
    def features(self, X: Data) -> Data:
        """The vector of each example."""

    def by_inputs(self, X: Array, by_features: Array) -> Array:
        """Derivatives by the features, carried back to the examples."""
        raise TypeError(f"{type(self).__name__} has no gradients by its inputs")

    def by_map(self, X: Data, by_features: Array) -> Array:
        """Derivatives by the features, carried back to the map's entries of ``theta``."""
        return np.zeros(0)

    def prepare(self, data: Data) -> BoundKernel:
        return BoundMapped(self, data.copy(), self.inner().bind(self.features(data)))


class BoundMapped(BoundKernel):
    """The examples, for gradients, and the inner kernel bound to their features."""

    kernel: MappedKernel

    def __init__(self, kernel: MappedKernel, data: Data, inner: BoundKernel) -> None:
        self.kernel = kernel
        self.data = data
        self.inner = inner
        self.cost, self.dtype, self.tile_area = inner.cost, inner.dtype, inner.tile_area
        self.linear_expansion = inner.linear_expansion

    def __len__(self) -> int:
        return len(self.inner)

    def bind(self, X: object) -> Self:
        data = self.kernel.check(X)
        check_width(data, self.data.shape[1:])
        return type(self)(self.kernel, data.copy(), self.inner.bind(self.kernel.features(data)))

    def take(self, index: Array | slice) -> Self:
        return type(self)(self.kernel, self.data[index], self.inner.take(index))

    def single_precision(self) -> Self:
        return type(self)(self.kernel, self.data, self.inner.single_precision())

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        self.inner.tile(rows, other.inner, columns, out)

    def diag(self) -> Array:
        return self.inner.diag()

    def expand(self, other: Any, alpha: Array) -> Array:
        return self.inner.expand(other.inner, alpha)

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        inner = self.inner.expansion(alpha)
        return lambda new: inner(new.inner)

    def tile_gradients(
        self, rows: slice, other: Self, columns: slice, weights: Array, inputs: bool
    ) -> Gradients:
        tuned = self._map_is_tuned()
        found = self.inner.tile_gradients(rows, other.inner, columns, weights, inputs or tuned)
        by_map = self._by_map(rows, found)
        if tuned:
            reverse = other.inner.tile_gradients(columns, self.inner, rows, weights.T, True)
            by_map = by_map + other._by_map(columns, reverse)
        return self._carried_back(rows, found, by_map, inputs)

    def diag_gradients(self, weights: Array, *, inputs: bool = False) -> Gradients:
        found = self.inner.diag_gradients(weights, inputs=inputs or self._map_is_tuned())
        return self._carried_back(slice(None), found, self._by_map(slice(None), found), inputs)

    def _map_is_tuned(self) -> bool:
        return bool(self.kernel.tunable or self.kernel.tunable_signed)

    def _by_map(self, rows: slice, found: Gradients) -> Array:
        if found.inputs is None:
            return np.zeros(0)
        return self.kernel.by_map(self.data[rows], found.inputs)

    def _carried_back(
        self, rows: slice, found: Gradients, by_map: Array, inputs: bool
    ) -> Gradients:
        theta = np.concatenate([found.theta, by_map]) if hasattr(self.kernel, "kernel") else by_map
        if not inputs or found.inputs is None:
            return Gradients(found.value, theta)
        by_input = self.kernel.by_inputs(as_dense(self.data[rows]), found.inputs)
        return Gradients(found.value, theta, by_input)
