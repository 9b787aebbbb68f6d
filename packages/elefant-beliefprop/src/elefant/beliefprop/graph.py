"""Factor graphs."""

import graphlib
import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from elefant.beliefprop.distributions import Distribution
from elefant.beliefprop.gaussian_mixture import GaussianMixture
from elefant.beliefprop.nodes import Factor, Node, Revised
from elefant.beliefprop.tables import Tables
from elefant.core import Component, checks
from elefant.core.checks import Array, brief_list


class FactorGraph(Component):
    """A product of factors. It follows changes to its nodes and factors.

    Parameters
    ----------
    factors
        ``Factor`` or ``Distribution`` objects.
    nodes
        Fixes the order of results, and adds nodes that no factor has.
    directed
        Each factor is the distribution of its last node given the others. ``EM`` keeps it so.
    """

    _changes_seen: int
    _revisions_seen: int

    def __init__(
        self,
        factors: Iterable[Factor | Distribution],
        nodes: Iterable[Node] = (),
        *,
        directed: bool = False,
    ) -> None:
        own = tuple(Factor(f.nodes, f) if isinstance(f, Distribution) else f for f in factors)
        for factor in own:
            if not isinstance(factor, Factor):
                raise TypeError(f"factors must be Factor objects, not {factor!r}")
        joined = tuple(dict.fromkeys([*nodes, *(node for f in own for node in f.nodes)]))
        if not joined:
            raise ValueError("a graph needs at least one node")
        self.directed = directed
        self._field: dict[str, Array] | None = None
        self._objects: tuple[Sequence[Node], Sequence[Factor]] | None = joined, own
        self._take_snapshot()

    @classmethod
    def pairwise(cls, unary: Any, edges: Any, pairwise: Any) -> Self:
        """A field of n nodes, named 0 to n - 1, each with the values 0 to k - 1.

        Parameters
        ----------
        unary : (n, k)
        edges : (e, 2) integers
        pairwise : (k, k) or (e, k, k)
            Rows belong to an edge's first node.
        """
        graph = cls.__new__(cls)
        graph._hold_field(unary, edges, pairwise)
        return graph

    @property
    def nodes(self) -> Sequence[Node]:
        return self._made_objects()[0]

    @property
    def factors(self) -> Sequence[Factor]:
        return self._made_objects()[1]

    def __getitem__(self, name: Hashable) -> Node:
        return self.nodes[self.tables.number(name)]

    @property
    def tables(self) -> Tables:
        """The snapshot that algorithms read. It is a new object after any change."""
        if self._changes_seen != Revised.changes:
            if self._revisions() != self._revisions_seen:
                self._take_snapshot()
            self._changes_seen = Revised.changes
        return self._tables

    def require_network(self) -> None:
        """Raise unless each node is last in exactly one factor, and none is its own ancestor."""
        tables = self.tables
        keys = [tables.keys[node] for node in tables.scopes.tolist()]
        families = [keys[a:b] for a, b in itertools.pairwise(tables.scope_starts.tolist())]
        counts = Counter(family[-1] for family in families if family)
        for key in tables.keys:
            if counts[key] != 1:
                raise ValueError(f"node {key!r} has {counts[key]} probability tables, not one")
        try:
            graphlib.TopologicalSorter({f[-1]: f[:-1] for f in families if f}).prepare()
        except graphlib.CycleError as error:
            raise ValueError(f"the network has a cycle: {brief_list(error.args[1])}") from None

    def _revisions(self) -> int:
        return sum(part.revision for parts in self._objects or () for part in parts)

    def _take_snapshot(self) -> None:
        tables = Tables.of(self.nodes, self.factors)
        if len(tables.numbers) < len(tables.keys):
            raise ValueError(f"two nodes are named {Counter(tables.keys).most_common(1)[0][0]!r}")
        self._tables, self._field = tables, None
        self._changes_seen, self._revisions_seen = Revised.changes, self._revisions()

    def _hold_field(self, unary: Any, edges: Any, pairwise: Any) -> None:
        unary, edges, pairwise = _checked_field(unary, edges, pairwise)
        (n, k), e = unary.shape, len(edges)
        values = np.concatenate([unary, pairwise], axis=None)
        scopes = np.concatenate([np.arange(n), edges], axis=None)
        self.directed = False
        self._objects = None
        self._field = {
            "unary": values[: n * k].reshape(n, k),
            "edges": scopes[n:].reshape(e, 2),
            "pairwise": values[n * k :].reshape(pairwise.shape),
        }
        step = k * k if pairwise.ndim == 3 else 0
        self._tables = Tables(
            range(n),
            [range(k)] * n,
            np.full(n, k),
            np.concatenate([np.arange(n), n + 2 * np.arange(e + 1)]),
            scopes,
            np.concatenate([k * np.arange(n), n * k + step * np.arange(e)]),
            values,
            self._made_objects,
        )
        self._changes_seen, self._revisions_seen = Revised.changes, 0

    def _made_objects(self) -> tuple[Sequence[Node], Sequence[Factor]]:
        if self._objects is None:
            assert self._field is not None
            unary, edges, pairwise = self._field.values()
            n, k = unary.shape
            nodes = tuple(Node(range(k), name) for name in range(n))
            pairs = zip(edges.tolist(), np.broadcast_to(pairwise, (len(edges), k, k)), strict=True)
            links = [Factor([nodes[i], nodes[j]], table) for (i, j), table in pairs]
            self._objects = nodes, (*map(Factor, zip(nodes), unary), *links)
        return self._objects

    def __getstate__(self) -> dict[str, Any]:
        tables = self.tables
        if self._field is not None:
            return dict(self._field)
        state: dict[str, Any] = {
            "names": [node.name for node in self.nodes],
            "domains": list(tables.domains),
            "scopes": [tables.scope(f) for f in range(tables.factor_count)],
            "unknown": [f for f, factor in enumerate(self.factors) if factor.potential is None],
            "directed": self.directed,
        }
        if tables.values is not None:
            return state | {"values": tables.values}
        potentials = [
            f.potential.state() if isinstance(f.potential, GaussianMixture) else f.table
            for f in self.factors
        ]
        return state | {"potentials": potentials}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "unary" in state:
            self._hold_field(**state)
            return
        nodes = list(map(Node, state["domains"], state["names"]))
        factors, at, unknown = [], 0, set(state["unknown"])
        for number, scope in enumerate(state["scopes"]):
            own = [nodes[node] for node in scope]
            if "values" in state:
                shape = [len(node.domain) for node in own]
                size = int(np.prod(shape))
                potential, at = state["values"][at : at + size].reshape(shape), at + size
            elif isinstance(potential := state["potentials"][number], dict):
                potential = GaussianMixture.from_state(own, **potential)
            factors.append(Factor(own, None if number in unknown else potential))
        FactorGraph.__init__(self, factors, nodes, directed=state["directed"])

    def __repr__(self) -> str:
        return f"<FactorGraph: {len(self.tables.keys)} nodes, {self.tables.factor_count} factors>"


def _checked_field(unary: Any, edges: Any, pairwise: Any) -> tuple[Array, Array, Array]:
    unary, pairwise = checks.floats("unary", unary), checks.floats("pairwise", pairwise)
    if unary.ndim != 2 or not unary.size:
        raise ValueError(f"unary has shape {unary.shape}, but needs (nodes, values)")
    n, k = unary.shape
    edges = np.asarray(edges) if np.size(edges) else np.empty((0, 2), np.int64)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise ValueError(f"edges must be (e, 2) integers, not {edges.shape} of {edges.dtype}")
    wrong = (edges < 0) | (edges >= n) | (edges[:, :1] == edges[:, 1:])
    if wrong.any():
        row = wrong.argmax() // 2
        raise ValueError(
            f"edges[{row}] is {edges[row].tolist()}, but must be two different nodes in 0..{n - 1}"
        )
    if pairwise.shape not in {(k, k), (len(edges), k, k)}:
        raise ValueError(
            f"pairwise has shape {pairwise.shape}, but needs {(k, k)} or {(len(edges), k, k)}"
        )
    for name, array in (("unary", unary), ("pairwise", pairwise)):
        if np.isnan(array).any():
            raise checks.not_finite(name, np.nan, tuple(np.argwhere(np.isnan(array))[0]))
    return unary, edges.astype(np.int64, copy=False), pairwise
