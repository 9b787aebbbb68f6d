"""A snapshot of a graph as flat arrays: what every algorithm reads."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elefant.beliefprop.native import native
from elefant.beliefprop.nodes import WIDEST, Factor, Node
from elefant.beliefprop.semirings import BuiltIn
from elefant.core import checks
from elefant.core.checks import Array, brief_list
from elefant.core.component import once

# Far more than memory holds, and few enough that no sum of sizes overflows.
MOST_STATES = 2**48


def starts_of(lengths: Any) -> Array:
    """Where each of some adjacent runs starts, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


@dataclass(frozen=True, eq=False)
class Tables:
    """Factor f joins the nodes ``scope(f)``, and its table starts at ``values[table_starts[f]]``.

    Factors may share a table. ``values`` is None unless all potentials are tables of numbers.
    ``objects`` gives the nodes and factors, which a pairwise field makes only on request.
    """

    keys: Sequence[Hashable]
    domains: Sequence[Any]
    sizes: Array
    scope_starts: Array
    scopes: Array
    table_starts: Array
    values: Array | None
    objects: Callable[[], tuple[Sequence[Node], Sequence[Factor]]]

    @classmethod
    def of(cls, nodes: Sequence[Node], factors: Sequence[Factor]) -> "Tables":
        """The current state of some nodes and factors."""
        numbers = {node: i for i, node in enumerate(nodes)}
        domains = [node.domain for node in nodes]
        sizes = [len(domain or [None]) for domain in domains]
        if sum(sizes) > MOST_STATES:
            raise ValueError(f"the nodes have {sum(sizes)} values; at most 2**48 are allowed")
        scopes = [[numbers[node] for node in factor.nodes] for factor in factors]
        tables = [factor.table for factor in factors if factor.distribution is None]
        dense = len(tables) == len(factors) and all(t.dtype.kind in "biuf" for t in tables)
        # C relies on all this, which a subclass of Node or Factor could break.
        for number, scope in enumerate(scopes):
            if len(scope) > min(len(set(scope)), WIDEST):
                raise ValueError(f"{factors[number]} must have at most {WIDEST} different nodes")
            if dense:
                factors[number].require_shape(tables[number], tuple([sizes[i] for i in scope]))
        return cls(
            [node.key for node in nodes],
            domains,
            np.array(sizes, np.int64),
            starts_of(list(map(len, scopes))),
            np.fromiter(itertools.chain.from_iterable(scopes), np.int64),
            starts_of([t.size for t in tables])[:-1] if dense else np.zeros(len(scopes), np.int64),
            np.concatenate([np.empty(0), *tables], axis=None, dtype=float) if dense else None,
            lambda: (nodes, factors),
        )

    @property
    def factor_count(self) -> int:
        return len(self.table_starts)

    @once
    def state_starts(self) -> Array:
        return starts_of(self.sizes)

    @once
    def owners(self) -> Array:
        """The factor of each entry of ``scopes``."""
        return np.repeat(np.arange(self.factor_count), np.diff(self.scope_starts))

    @once
    def strides(self) -> Array:
        """The step in its table of each entry of ``scopes``."""
        strides = np.ones(len(self.scopes), np.int64)
        later = self.scope_starts[self.owners + 1] - 1 - np.arange(len(self.scopes))
        for count in range(1, later.max(initial=0) + 1):
            at = np.flatnonzero(later == count)
            strides[at] = strides[at + 1] * self.sizes[self.scopes[at + 1]]
        return strides

    @once
    def table_sizes(self) -> Array:
        sizes = np.ones(self.factor_count, np.int64)
        np.multiply.at(sizes, self.owners, self.sizes[self.scopes])
        return sizes

    @once
    def numbers(self) -> dict[Hashable, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    @once
    def _state_slices(self) -> list[slice]:
        starts = self.state_starts.tolist()
        return list(map(slice, starts, starts[1:]))

    def scope(self, factor: int) -> list[int]:
        nodes: list[int] = self.scopes[
            self.scope_starts[factor] : self.scope_starts[factor + 1]
        ].tolist()
        return nodes

    def shape(self, factor: int) -> list[int]:
        return [int(self.sizes[node]) for node in self.scope(factor)]

    def number(self, node: Any) -> int:
        """The position of a node, given itself or its name."""
        key = node.key if isinstance(node, Node) else node
        if key not in self.numbers:
            raise UnknownNameError(f"the graph has no node {key!r}; it has {brief_list(self.keys)}")
        return self.numbers[key]

    def state(self, node: int, value: Any) -> int:
        """The position of a value in a node's domain."""
        try:
            return int(self.domains[node].index(value))
        except ValueError:
            raise UnknownNameError(
                f"node {self.keys[node]!r} has no value {value!r}; "
                f"it has {brief_list(self.domains[node])}"
            ) from None

    def by_node(self, flat: Array) -> dict[Any, Any]:
        """An array with an item for every state, as a piece for each node's key."""
        if self.sizes[0] * len(self.sizes) == len(flat) == self.sizes.max() * len(self.sizes):
            return dict(zip(self.keys, flat.reshape(len(self.sizes), -1), strict=False))
        return dict(zip(self.keys, map(flat.__getitem__, self._state_slices), strict=False))

    def assignment(self, states: Array) -> dict[Any, Any]:
        """Each node's value, from its state."""
        rows = zip(self.keys, self.domains, states.tolist(), strict=True)
        return {key: domain[state] for key, domain, state in rows}

    def entries(self, states: Array) -> Array:
        """The position within each factor's table of an assignment."""
        steps = self.strides * states[self.scopes]
        return np.bincount(self.owners, steps, self.factor_count).astype(np.int64)

    def checked_values(self, semiring: BuiltIn) -> Array:
        """The potentials, if they are all elements of the semiring."""
        if self.values is None:
            tables = [checks.floats(f"the potential of {f}", f.table) for f in self.objects()[1]]
            return self.with_values(np.concatenate(tables, axis=None)).checked_values(semiring)
        valid = semiring.valid(self.values)
        if not valid.all():
            at = int(valid.argmin())
            factor = int(np.searchsorted(self.table_starts, at, "right")) - 1
            position = np.unravel_index(at - self.table_starts[factor], self.shape(factor))
            raise ValueError(
                f"the potential on {[self.keys[node] for node in self.scope(factor)]} is "
                f"{self.values[at]} at position {list(map(int, position))}; for "
                f"{type(semiring).__name__} potentials must be {semiring.allowed}"
            )
        return self.values

    def with_values(self, values: Array) -> "Tables":
        """The same structure, with a table of its own for each factor."""
        starts = starts_of(self.table_sizes)
        if len(values) != starts[-1]:
            raise ValueError(f"the potentials have {len(values)} entries, but need {starts[-1]}")
        return replace(self, values=values, table_starts=starts[:-1])

    def for_c(self) -> Any:
        """The ``Graph`` structure, which is valid while this object lives."""
        arrays = self.sizes, self.state_starts, self.scope_starts, self.scopes, self.table_starts
        return native.ffi.new(
            "Graph *", [len(self.sizes), self.factor_count, *map(native.pointer, arrays)]
        )


class UnknownNameError(ValueError, LookupError):
    """Evidence or a query names a node or a value that the graph lacks."""


def is_mapping(value: object) -> bool:
    """Whether a value has keys and items, as a pandas Series also does."""
    return isinstance(value, Mapping) or hasattr(value, "items")
