"""The interface of a distribution model, and dense tables in any semiring."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from elefant.beliefprop.errors import ImpossibleEvidenceError
from elefant.beliefprop.nodes import Node
from elefant.beliefprop.semirings import SumProduct, built_in, logarithm
from elefant.core import Semiring
from elefant.core.checks import Array
from elefant.core.component import resolve
from elefant.core.memory import require_memory


class Distribution(ABC):
    """A function of some nodes, in whatever representation. No method changes it.

    A model for discrete nodes is built as ``Model(nodes, array, semiring)`` and has ``to_array``.
    """

    nodes: tuple[Node, ...]
    semiring: Semiring = SumProduct()

    @abstractmethod
    def multiply(self, other: Self) -> Self:
        """The product, over the nodes of both."""

    @abstractmethod
    def marginalise(self, nodes: Sequence[Node]) -> Self:
        """The sum over all nodes but these, in this order."""

    def to_array(self, nodes: Sequence[Node]) -> Array:
        """Its values, with an axis for each of its nodes in the given order."""
        raise TypeError(f"a {type(self).__name__} has no table of values")

    def normalise(self) -> tuple[Self, float]:
        """Itself divided by its total, and the logarithm of that. Optional: it stops underflow."""
        return self, 0.0

    def observe(self, node: Node, value: float) -> Self:
        """Itself with a continuous node fixed, and gone. Optional."""
        raise TypeError(f"a {type(self).__name__} cannot take the value of a continuous node")

    def under(self, semiring: Semiring) -> Self:
        """The same values in another semiring."""
        model: Any = type(self)
        result: Self = model(self.nodes, self.to_array(self.nodes), semiring)
        return result

    def difference(self, other: Self) -> float:
        """How far it is from another over the same nodes; infinity if that is unknown."""
        pairs = zip(self.to_array(self.nodes).flat, other.to_array(self.nodes).flat, strict=True)
        try:
            return max(0.0 if a == b else float(self.semiring.difference(a, b)) for a, b in pairs)
        except NotImplementedError:
            return math.inf

    def mix(self, other: Self, share: float) -> Self:
        """A weighted mean, in which ``other`` has the given share: for damping."""
        new, old = self.to_array(self.nodes), other.to_array(self.nodes)
        if new.dtype == bool:
            return self
        ruled_out = (new == self.semiring.zero) | (old == self.semiring.zero)
        mean = np.where(ruled_out, new, (1 - share) * new + share * old)
        model: Any = type(self)
        result: Self = model(self.nodes, mean, self.semiring)
        return result


def divisor(semiring: Semiring, total: Any) -> tuple[Any, float]:
    """What normalises a table with this total (None if nothing does), and the logarithm removed."""
    if np.all(total == semiring.zero):
        if built_in(semiring) or not math.isnan(logarithm(semiring, total)):
            raise ImpossibleEvidenceError
        return None, 0.0
    try:
        inverse = semiring.inverse(total)
    except NotImplementedError:
        return None, 0.0
    return inverse, -logarithm(semiring, inverse)


class Table(Distribution):
    """A dense array with an axis for each node."""

    def __init__(self, nodes: Sequence[Node], array: Any, semiring: Any = "sum-product") -> None:
        self.nodes = tuple(nodes)
        self.semiring = semiring = resolve("semiring", semiring, Semiring)
        if known := built_in(semiring):
            self._add, self._multiply, dtype = known.adder, known.multiply, type(known.one)
        else:
            self._add = np.frompyfunc(semiring.add, 2, 1)
            self._multiply, dtype = np.frompyfunc(semiring.multiply, 2, 1), object
        self.array: Array = np.asarray(array).astype(dtype)
        self._domains = [node.domain for node in self.nodes]

    def multiply(self, other: Self) -> Self:
        nodes = tuple(dict.fromkeys(self.nodes + other.nodes))
        size = math.prod(len(node.domain) for node in nodes)
        require_memory(self.array.itemsize * 4 * size, "a clique's table", "use LoopyBP")
        return self._like(nodes, self._multiply(self._spread(nodes), other._spread(nodes))[0, ...])

    def marginalise(self, nodes: Sequence[Node]) -> Self:
        ordered = self._spread(tuple(dict.fromkeys([*nodes, *self.nodes])))
        flat = ordered.reshape(*ordered.shape[: len(nodes) + 1], -1)
        return self._like(nodes, self._add.reduce(flat, axis=-1)[0, ...])

    def to_array(self, nodes: Sequence[Node]) -> Array:
        if self._domains != [node.domain for node in self.nodes]:
            raise ValueError("a domain has changed since this Table was made; use a Factor")
        return self._spread(nodes)[0, ...]

    def normalise(self) -> tuple[Self, float]:
        inverse, log_total = divisor(self.semiring, self.marginalise(()).array[()])
        if inverse is None:
            return self, 0.0
        factor = np.empty((), self.array.dtype)
        factor[()] = inverse
        return self.multiply(self._like((), factor)), log_total

    def _like(self, nodes: Sequence[Node], array: Array) -> Self:
        table = object.__new__(type(self))
        domains = [node.domain for node in nodes]
        vars(table).update(vars(self), nodes=tuple(nodes), array=array, _domains=domains)
        return table

    def _spread(self, nodes: Sequence[Node]) -> Array:
        """With a leading axis, so that NumPy never turns a result into a scalar."""
        axes = [self.nodes.index(node) for node in nodes if node in self.nodes]
        index = tuple(slice(None) if node in self.nodes else None for node in nodes)
        return self.array.transpose(axes)[(None, *index)]
