"""Tables that hold only some of their entries."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from elefant.beliefprop.distributions import Distribution, divisor
from elefant.beliefprop.nodes import Node
from elefant.beliefprop.semirings import built_in
from elefant.core import Semiring
from elefant.core.checks import Array
from elefant.core.component import resolve

Entries = dict[tuple[Any, ...], Any]


class SparseTable(Distribution):
    """A table without its zeros, whose cost follows the entries that it keeps.

    Parameters
    ----------
    entries
        A dict from tuples of the nodes' values, or an array.
    keep
        The rejection rule: it sees each entry of a normalised message, and a false answer drops
        the entry. That makes inference approximate.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        entries: Any,
        semiring: Any = "sum-product",
        keep: Callable[[Any], bool] | None = None,
    ) -> None:
        self.nodes, self.keep = tuple(nodes), keep
        self.semiring = resolve("semiring", semiring, Semiring)
        if not isinstance(entries, Mapping):
            domains = [node.domain for node in self.nodes]
            entries = {
                tuple(domain[i] for domain, i in zip(domains, index, strict=True)): value
                for index, value in np.ndenumerate(np.asarray(entries).astype(object))
            }
        known = built_in(self.semiring)
        for key, value in entries.items():
            if not isinstance(key, tuple) or len(key) != len(self.nodes):
                raise ValueError(f"the key {key!r} must be a tuple of {len(self.nodes)} values")
            if known and not known.valid(np.float64(value)):  # type: ignore[arg-type]
                raise ValueError(f"the entry at {key} is {value}, but must be {known.allowed}")
        self.entries: Entries = {k: v for k, v in entries.items() if v != self.semiring.zero}

    def multiply(self, other: Self) -> Self:
        shared = [node for node in other.nodes if node in self.nodes]
        extra = [node for node in other.nodes if node not in self.nodes]
        mine, theirs, rest = self._picker(shared), other._picker(shared), other._picker(extra)
        matches = defaultdict(list)
        for key, value in other.entries.items():
            matches[theirs(key)].append((rest(key), value))
        product = self._like(
            (*self.nodes, *extra),
            {
                key + more: self.semiring.multiply(value, factor)
                for key, value in self.entries.items()
                for more, factor in matches.get(mine(key), ())
            },
        )
        product.keep = self.keep or other.keep
        return product

    def marginalise(self, nodes: Sequence[Node]) -> Self:
        pick = self._picker(nodes)
        sums: Entries = {}
        for key, value in self.entries.items():
            kept = pick(key)
            sums[kept] = self.semiring.add(sums[kept], value) if kept in sums else value
        return self._like(nodes, sums)

    def to_array(self, nodes: Sequence[Node]) -> Array:
        dtype = type(self.semiring.one) if built_in(self.semiring) else object
        array = np.empty([len(node.domain) for node in nodes], dtype)
        array.fill(self.semiring.zero)
        states = [{value: i for i, value in enumerate(node.domain)} for node in nodes]
        for key, value in self.marginalise(nodes).entries.items():
            index: Any = tuple(own.get(v) for own, v in zip(states, key, strict=True))
            if None not in index:
                array[index] = value
        return array

    def normalise(self) -> tuple[Self, float]:
        semiring = self.semiring
        total = functools.reduce(semiring.add, self.entries.values(), semiring.zero)
        inverse, log_total = divisor(semiring, total)
        entries = self.entries
        if inverse is not None:
            entries = {key: semiring.multiply(value, inverse) for key, value in entries.items()}
        if self.keep is not None:
            entries = {key: value for key, value in entries.items() if self.keep(value)}
            if not entries:
                raise ValueError(f"keep rejected every entry of a message on {self.nodes}")
        return self._like(self.nodes, entries), log_total

    def under(self, semiring: Semiring) -> Self:
        return type(self)(self.nodes, self.entries, semiring, self.keep)

    def _picker(self, nodes: Sequence[Node]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
        axes = [self.nodes.index(node) for node in nodes]
        return lambda key: tuple([key[axis] for axis in axes])

    def _like(self, nodes: Sequence[Node], entries: Entries) -> Self:
        table = object.__new__(type(self))
        vars(table).update(vars(self), nodes=tuple(nodes), entries=entries)
        return table
