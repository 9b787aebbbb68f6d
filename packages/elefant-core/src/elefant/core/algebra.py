"""Sums, products and multiples of kernels."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from elefant.core import checks
from elefant.core.bound import BoundKernel, Gradients
from elefant.core.checks import Array
from elefant.core.data import Data
from elefant.core.kernel import Kernel, PreparedKernel


class CompositeKernel(PreparedKernel):
    """A kernel made from the kernels among its parameters."""

    tunable: ClassVar[tuple[str, ...]] = ()

    @property
    def parts(self) -> list[Kernel]:
        """The kernels that it is made from."""
        return [part for part in self.get_params(deep=False).values() if isinstance(part, Kernel)]

    @property
    def takes(self) -> str:  # type: ignore[override]
        return next((part.takes for part in self.parts if part.takes != "any"), "any")

    @property
    def positive_definite(self) -> bool:
        return all(part.positive_definite for part in self.parts)


class CompositeBound(BoundKernel):
    """The bound forms of a composite kernel's parts, kept in step."""

    def __init__(self, kernel: Any, parts: Sequence[BoundKernel]) -> None:
        self.kernel = kernel
        self.parts = parts
        self.cost = sum(part.cost for part in parts) + 16

    def __len__(self) -> int:
        return len(self.parts[0])

    def bind(self, X: object) -> Self:
        return type(self)(self.kernel, [part.bind(X) for part in self.parts])

    def take(self, index: Array | slice) -> Self:
        return type(self)(self.kernel, [part.take(index) for part in self.parts])


class _PairKernel(CompositeKernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    def for_training(self, X: Data, weights: Array) -> Kernel:
        return type(self)(self.left.for_training(X, weights), self.right.for_training(X, weights))


class SumKernel(_PairKernel):
    """``left + right``."""

    def prepare(self, data: Data) -> BoundKernel:
        return _BoundSum(self, [self.left.bind(data), self.right.bind(data)])

    def __repr__(self) -> str:
        return f"({self.left!r} + {self.right!r})"


class ProductKernel(_PairKernel):
    """``left * right``."""

    def prepare(self, data: Data) -> BoundKernel:
        return _BoundProduct(self, [self.left.bind(data), self.right.bind(data)])

    def __repr__(self) -> str:
        return f"{self.left!r} * {self.right!r}"


class ScaledKernel(CompositeKernel):
    """``factor * kernel``. In a Gaussian process, the factor is the signal variance."""

    tunable = ("factor",)

    def __init__(self, factor: float, kernel: Kernel) -> None:
        self.factor = factor
        self.kernel = kernel

    def for_training(self, X: Data, weights: Array) -> Kernel:
        return type(self)(self.factor, self.kernel.for_training(X, weights))

    def narrowed(self, factor: float) -> Kernel | None:
        inner = self.kernel.narrowed(factor)
        return None if inner is None else type(self)(self.factor, inner)

    def prepare(self, data: Data) -> BoundKernel:
        checks.number("factor", self.factor, at_least=0)
        return _BoundMultiple(self, [self.kernel.bind(data)])

    def __repr__(self) -> str:
        return f"{self.factor:.6g} * {self.kernel!r}"


class _BoundSum(CompositeBound):
    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        self.parts[0].tile(rows, other.parts[0], columns, out)
        out += self.parts[1].new_tile(rows, other.parts[1], columns)

    def diag(self) -> Array:
        return np.asarray(self.parts[0].diag() + self.parts[1].diag())

    def expand(self, other: Any, alpha: Array) -> Array:
        return np.asarray(other.expansion(alpha)(self))

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        left, right = (part.expansion(alpha) for part in self.parts)
        return lambda new: left(new.parts[0]) + right(new.parts[1])

    def tile_gradients(
        self, rows: slice, other: Self, columns: slice, weights: Array, inputs: bool
    ) -> Gradients:
        pairs = zip(self.parts, other.parts, strict=True)
        return _joined(*(a.tile_gradients(rows, b, columns, weights, inputs) for a, b in pairs))

    def diag_gradients(self, weights: Array, *, inputs: bool = False) -> Gradients:
        return _joined(*(part.diag_gradients(weights, inputs=inputs) for part in self.parts))


class _BoundProduct(CompositeBound):
    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        self.parts[0].tile(rows, other.parts[0], columns, out)
        out *= self.parts[1].new_tile(rows, other.parts[1], columns)

    def diag(self) -> Array:
        return np.asarray(self.parts[0].diag() * self.parts[1].diag())

    def tile_gradients(
        self, rows: slice, other: Self, columns: slice, weights: Array, inputs: bool
    ) -> Gradients:
        def factor(this: int, that: int) -> Gradients:
            scaled = self.parts[that].new_tile(rows, other.parts[that], columns)
            scaled *= weights
            return self.parts[this].tile_gradients(rows, other.parts[this], columns, scaled, inputs)

        return _joined(factor(0, 1), factor(1, 0), share=0.5)

    def diag_gradients(self, weights: Array, *, inputs: bool = False) -> Gradients:
        left, right = self.parts
        return _joined(
            left.diag_gradients(weights * right.diag(), inputs=inputs),
            right.diag_gradients(weights * left.diag(), inputs=inputs),
            share=0.5,
        )


class _BoundMultiple(CompositeBound):
    kernel: ScaledKernel

    def __init__(self, kernel: ScaledKernel, parts: Sequence[BoundKernel]) -> None:
        super().__init__(kernel, parts)
        self.dtype = parts[0].dtype
        self.linear_expansion = parts[0].linear_expansion

    def single_precision(self) -> BoundKernel:
        return type(self)(self.kernel, [self.parts[0].single_precision()])

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        self.parts[0].tile(rows, other.parts[0], columns, out)
        out *= self.kernel.factor

    def diag(self) -> Array:
        return self.kernel.factor * self.parts[0].diag()

    def expand(self, other: Any, alpha: Array) -> Array:
        return np.asarray(other.expansion(alpha)(self))

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        inner = self.parts[0].expansion(self.kernel.factor * alpha)
        return lambda new: inner(new.parts[0])

    def tile_gradients(
        self, rows: slice, other: Self, columns: slice, weights: Array, inputs: bool
    ) -> Gradients:
        return self._scaled(
            self.parts[0].tile_gradients(rows, other.parts[0], columns, weights, inputs)
        )

    def diag_gradients(self, weights: Array, *, inputs: bool = False) -> Gradients:
        return self._scaled(self.parts[0].diag_gradients(weights, inputs=inputs))

    def _scaled(self, inner: Gradients) -> Gradients:
        factor = self.kernel.factor
        theta = np.append(inner.value, inner.theta) if factor > 0 else inner.theta
        by_input = None if inner.inputs is None else factor * inner.inputs
        return Gradients(factor * inner.value, factor * theta, by_input)


def _joined(left: Gradients, right: Gradients, *, share: float = 1.0) -> Gradients:
    """Two parts' gradients. Each factor of a product reports the whole value, hence ``share``."""
    by_input = None if left.inputs is None or right.inputs is None else left.inputs + right.inputs
    total = share * (left.value + right.value)
    return Gradients(total, np.concatenate([left.theta, right.theta]), by_input)
