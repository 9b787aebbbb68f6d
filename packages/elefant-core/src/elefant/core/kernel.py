"""The kernel protocol: one method to write, and the common interface that follows from it."""

import copy
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, Self

import numpy as np

from elefant.core import checks
from elefant.core.block_bound import BlockBound
from elefant.core.bound import BoundKernel, check_output, new_kernel_matrix
from elefant.core.checks import Array
from elefant.core.component import Named, cached, resolve
from elefant.core.data import Data, as_objects, as_vectors, holds_objects, is_sparse
from elefant.core.hyperparameters import Tunable
from elefant.core.remembered import Remembered


class Kernel(Tunable, ABC):
    """A symmetric function of two examples. A subclass needs only ``block``.

    Attributes
    ----------
    takes
        ``"vectors"``, ``"objects"`` (``block`` gets 1-d object arrays), or ``"any"``, which
        goes by the data.
    takes_sparse
        Whether ``block`` wants sparse rows as they are. If not, each tile is made dense.
    block_size
        The side of a tile. Set it on an instance to tune for another cache size.
    """

    takes: str = "any"
    takes_sparse: bool = False
    block_size: int = 256
    # Makes ``numpy.float64(2) * kernel`` come to ``__rmul__``.
    __array_ufunc__ = None

    @abstractmethod
    def block(self, X1: Data, X2: Data) -> Array:
        """The ``len(X1) x len(X2)`` values. It may be called from several threads at once."""

    @property
    def positive_definite(self) -> bool:
        """Whether every matrix of this kernel is positive semi-definite."""
        return True

    def check(self, X: object, name: str = "X") -> Data:
        """``X`` as a data set of the kind that this kernel takes. It may share X's memory."""
        if self.takes == "objects" or (self.takes == "any" and holds_objects(X)):
            return as_objects(X, name)
        return as_vectors(X, name)

    def bind(self, X: object) -> BoundKernel:
        """Prepare a data set. Later changes to ``X`` or to this kernel do not reach the result."""
        checks.integer("block_size", self.block_size, at_least=1)
        return copy.copy(self).prepare(self.check(X))

    def prepare(self, data: Data) -> BoundKernel:
        """``bind`` for checked data. Override it to replace ``block`` by a faster bound form."""
        return BlockBound(self, data.copy())

    def adapt(self, X: Data, weights: Array, fixed: Collection[str] = ()) -> "Kernel":
        """A kernel with widths that suit the data. Models call it on one given by name.

        Every weight is positive, and the parameters named in ``fixed`` must stay as they are.
        """
        return self

    def for_training(self, X: Data, weights: Array) -> "Kernel":
        """The kernel for a training set, whether it was given by name or not. Weights may be 0."""
        return self

    def narrowed(self, factor: float) -> "Kernel | None":
        """A copy that sees all distances ``factor`` times as large, if it has a width at all."""
        return None

    def centred(self, X: Data) -> "Kernel":
        """A better-conditioned kernel that gives the same model, if that has an intercept."""
        return self

    def gram(
        self,
        X1: object,
        X2: object = None,
        *,
        y1: object = None,
        y2: object = None,
        index1: object = None,
        index2: object = None,
        out: Array | None = None,
    ) -> Array:
        """The kernel matrix G, or G ∘ y1 y2ᵀ. It is float32 if both data sets are.

        Parameters
        ----------
        X2
            None means ``X1`` itself; ``y2`` then defaults to ``y1``.
        y1, y2
            One factor for each row of ``X1`` and of ``X2``, before any index is applied.
        index1, index2
            The rows to use, as a slice, a sequence of integers or a mask. None means all.
        out
            A float array to fill and return.
        """
        left, right, dtype = self._sides(X1, X2, y1, y2, index1, index2)
        if out is None and left.bound.dtype != dtype:
            out = new_kernel_matrix((len(left.bound), len(right.bound)), dtype)
        out = left.bound.against(right.bound, out)
        if left.labels is not None:
            out *= left.labels[:, None]
        if right.labels is not None:
            out *= right.labels
        return out

    def __call__(self, X1: object, X2: object = None, **options: Any) -> Array:
        return self.gram(X1, X2, **options)

    def expand(
        self,
        X1: object,
        X2: object,
        alpha: object,
        *,
        y1: object = None,
        y2: object = None,
        index1: object = None,
        index2: object = None,
        out: Array | None = None,
    ) -> Array:
        """``gram(...) @ alpha``, without ever storing the matrix.

        ``alpha`` is a vector or matrix with a row for every row of ``X2``, and is subset by
        ``index2`` along with it.
        """
        left, right, dtype = self._sides(X1, X2, y1, y2, index1, index2)
        weights = checks.finite("alpha", checks.floats("alpha", alpha))
        if weights.ndim not in {1, 2} or len(weights) != right.length:
            raise ValueError(
                f"alpha has shape {weights.shape}, but needs {right.length} rows, as X2 has"
            )
        weights = weights[right.index]
        if out is not None:
            check_output(out, (len(left.bound), *weights.shape[1:]))
        if right.labels is not None:
            weights = (weights.T * right.labels).T
        result = left.bound.expand(right.bound, weights)
        if left.labels is not None:
            result = (result.T * left.labels).T
        if out is None:
            return result.astype(dtype if _is_float32(alpha) else np.float64, copy=False)
        out[...] = result
        return out

    def value(self, a: Any, b: Any) -> float:
        """The kernel of two examples."""
        return float(self.gram(self._one_example(a), self._one_example(b))[0, 0])

    def diag(self, X: object) -> Array:
        """The diagonal of ``gram(X)``."""
        return self._bind_pair(X, None)[0].diag()

    def remember(self, X1: object, X2: object = None) -> None:
        """Keep these data sets prepared for later calls on the same objects.

        Results never go stale: a change to the data or to a parameter is noticed.
        """
        left, right = self._bind_pair(X1, X2)
        self._remembered.add(self, X1, left)
        if X2 is not None and X2 is not X1:
            self._remembered.add(self, X2, right)

    def forget(self, X1: object = None, X2: object = None) -> None:
        """Release what ``remember`` kept for these data sets, or with no arguments for all."""
        if X1 is None and X2 is None:
            self._clear_caches()
        self._remembered.drop(X1)
        self._remembered.drop(X2)

    def __add__(self, other: object) -> "Kernel":
        from elefant.core.algebra import SumKernel

        return SumKernel(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: object) -> "Kernel":
        # The built-in ``sum`` starts from 0.
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, other: object) -> "Kernel":
        from elefant.core.algebra import ProductKernel, ScaledKernel

        if isinstance(other, numbers.Real):
            return ScaledKernel(checks.number("a kernel's factor", other, at_least=0), self)
        return ProductKernel(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    @cached
    def _remembered(self) -> Remembered:
        return Remembered()

    def _one_example(self, example: Any) -> object:
        if is_sparse(example):
            return example.reshape(1, -1)
        if self.takes == "objects" or (self.takes == "any" and holds_objects([example])):
            return [example]
        return np.reshape(example, (1, -1))

    def _bind_pair(self, X1: object, X2: object) -> tuple[BoundKernel, BoundKernel]:
        left = self._remembered.find(self, X1)
        if X2 is None:
            left = self._bind_as("X1", X1, self) if left is None else left
            return left, left
        right = self._remembered.find(self, X2)
        if right is None and left is not None:
            return left, self._bind_as("X2", X2, left)
        if right is None:
            right = self._bind_as("X2", X2, self)
        if left is None or left is right or left.kernel is not right.kernel:
            left = self._bind_as("X1", X1, right)
        return left, right

    def _bind_as(self, name: str, X: object, binder: "Kernel | BoundKernel") -> BoundKernel:
        """Binding checks the data, so they are checked under their own name only if that fails."""
        try:
            return binder.bind(X)
        except (TypeError, ValueError) as error:
            failure = error
        self.check(X, name)
        raise failure

    def _sides(
        self, X1: object, X2: object, y1: object, y2: object, index1: object, index2: object
    ) -> tuple["_Side", "_Side", type]:
        first, second = self._bind_pair(X1, X2)
        single = _is_float32(X1) and (X2 is None or _is_float32(X2))
        if single:
            narrow_first = first.single_precision()
            narrow_second = narrow_first if second is first else second.single_precision()
            if narrow_first.dtype == narrow_second.dtype:
                first, second = narrow_first, narrow_second
        left = _Side("1", first, y1, index1)
        right = _Side("2", second, y1 if X2 is None and y2 is None else y2, index2)
        return left, right, np.float32 if single else np.float64


class _Side:
    """One argument of ``gram`` or ``expand``, with its index applied to its rows and labels."""

    def __init__(self, suffix: str, bound: BoundKernel, labels: object, index: object) -> None:
        self.length = len(bound)
        self.index: Array | slice = slice(None)
        self.bound = bound
        if index is not None:
            self.index = checks.indices(f"index{suffix}", index, self.length)
            self.bound = bound.take(self.index)
        self.labels = None
        if labels is not None:
            self.labels = checks.vector(f"y{suffix}", labels, self.length)[self.index]


class PreparedKernel(Kernel):
    """A kernel whose values come from its own bound form, so that ``block`` is derived."""

    @abstractmethod
    def prepare(self, data: Data) -> BoundKernel: ...

    def block(self, X1: Data, X2: Data) -> Array:
        right = self.prepare(self.check(X2, "X2"))
        return right.bind(X1).against(right)

    def bind(self, X: object) -> BoundKernel:
        if type(self).block is PreparedKernel.block:
            return super().bind(X)
        # A subclass that overrides ``block`` means it.
        return BlockBound(copy.copy(self), self.check(X).copy())


class FunctionKernel(Kernel):
    """A plain ``function(X1, X2)``, as scikit-learn's models take one."""

    def __init__(self, function: Callable[[Data, Data], Array]) -> None:
        self.function = function

    def block(self, X1: Data, X2: Data) -> Array:
        return self.function(X1, X2)


def resolve_kernel(given: object) -> Kernel:
    """A model's own copy of the kernel for a name, an object or a function."""
    if callable(given) and not isinstance(given, Kernel | type):
        return FunctionKernel(given)
    kernel: Kernel = resolve("kernel", given, Kernel)
    return copy.deepcopy(kernel) if kernel is given else kernel


def kernel_for(given: object, X: Data, weights: Array | None = None) -> Kernel:
    """``resolve_kernel``, with widths from the checked data ``X`` if it was given by name."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    kernel = resolve_kernel(given)
    if kernel.takes == "vectors" and X.dtype == object:
        raise ValueError(f"the kernel {given!r} takes numbers, but X holds other objects")
    kernel = kernel.for_training(X, weights)
    if not isinstance(given, str | Named):
        return kernel
    if not weights.all():
        X, weights = X[np.flatnonzero(weights)], weights[weights > 0]
    return kernel.adapt(X, weights, given.parameters if isinstance(given, Named) else ())


def kernels_to_try(given: object, X: Data) -> list[Kernel]:
    """For a search: the kernel for these data at a range of widths, the widest first."""
    kernel = kernel_for(given, X)
    narrowed = [kernel.narrowed(2 ** (step / 2)) for step in range(-5, 7)]
    return [candidate for candidate in narrowed if candidate is not None] or [kernel]


def overflow(kernel: Kernel) -> ValueError:
    """The error for a kernel whose values are not finite."""
    return ValueError(
        f"{kernel!r} gives NaN or infinity on these data; scale the columns or lower its parameters"
    )


def _is_float32(X: object) -> bool:
    return bool(getattr(X, "dtype", None) == np.float32)
