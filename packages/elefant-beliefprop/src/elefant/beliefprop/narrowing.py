"""Exact inference on a tree that is built for the evidence, where the whole graph's is large.

States that the evidence rules out, directly or through zeros in the potentials, leave their
domains, and a node with one state left cuts the graph apart. In a Bayesian network, a query about
one node or about the evidence also needs no node but their ancestors.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from elefant.beliefprop.errors import ImpossibleEvidenceError
from elefant.beliefprop.evidence import Evidence, state_weights
from elefant.beliefprop.native import native
from elefant.beliefprop.plan import Layout, Plan
from elefant.beliefprop.program import Program
from elefant.beliefprop.propagation import Propagation, holding_factor
from elefant.beliefprop.semirings import LOGARITHMIC, BuiltIn, SumProduct
from elefant.beliefprop.tables import Tables, starts_of
from elefant.core.checks import Array
from elefant.core.component import once
from elefant.core.memory import fits_in_memory

# A new tree must also be found and allocated, so it has to be this much smaller than the whole.
WORTHWHILE = 0.5
# A row that sums to within this of 1 is a distribution, written in single precision.
ROUNDING = 1e-6


def overhead(layout: Layout) -> float:
    """What it costs to narrow a graph, in entries of cliques."""
    assert layout.tables.values is not None
    return 2e5 + 4 * (layout.first.work + len(layout.tables.values))


class Narrowing(Propagation):
    """Hands each query to the cheapest tree that can answer it. Trees are built on demand."""

    def __init__(self, tables: Tables, layout: Layout, semiring: BuiltIn, directed: bool) -> None:
        self.tables, self._layout, self._semiring = tables, layout, semiring
        self._values = tables.checked_values(semiring)
        self._has_barren = directed and isinstance(semiring, SumProduct)
        self._evidence: Evidence | None = None
        self._last_layout: tuple[bytes, Layout] | None = None
        first = layout.first
        self._cost = first.entries
        if not (first.complete and fits_in_memory(8 * Plan(tables, first.order).c.memory)):
            # Only the full search can tell whether the graph is too wide.
            self._whole.observe({})
            self._cost = layout.best.entries

    def observe(self, evidence: Evidence) -> None:
        if evidence == self._evidence:
            return
        tables, self._evidence = self.tables, None
        live = state_weights(tables, evidence, self._semiring, LOGARITHMIC) > -np.inf
        turns = np.zeros(len(tables.sizes) + tables.factor_count, np.int64)
        zero, supported = float(self._semiring.zero), np.zeros(len(live), bool)
        native.call("prune_states", tables.for_c(), self._values, zero, live, supported, turns)
        if not np.logical_or.reduceat(live, tables.state_starts[:-1]).all():
            raise ImpossibleEvidenceError
        self._live, self._spent = live, 0.0
        self._all: _Narrowed | None = None
        self._part: _Narrowed | None = None
        self._evidence = evidence

    def node_beliefs(self) -> dict[Any, Any]:
        return self._for_all().node_beliefs()

    def node_belief(self, node: int) -> Any:
        return self._for([node]).node_belief(node)

    def joint_belief(self, nodes: list[int]) -> Any:
        return self._for_all().joint_belief(nodes)

    def log_total(self) -> float:
        return self._for([]).log_total()

    def total(self) -> Any:
        return self._for([]).total()

    def decode(self, uniform: Array | None) -> Array:
        return self._for_all().decode(uniform)

    @once
    def _whole(self) -> Program:
        return Program(self.tables, self._layout.plan, self._semiring)

    def _for_all(self) -> Propagation:
        self._spent, self._part = math.inf, None
        narrowed = self._with_all_nodes()
        return self._observing(narrowed if self._pays(narrowed) else self._whole)

    def _for(self, nodes: list[int]) -> Propagation:
        """Trees without barren nodes, until they have cost as much as one tree for all nodes."""
        if self._part is not None and self._part.present[nodes].all():
            return self._observing(self._part)
        if not self._has_barren or (self._spent and self._spent > self._with_all_nodes().cost):
            return self._for_all()
        tables, n = self.tables, len(self.tables.sizes)
        needed, (kept, present) = np.zeros(n, bool), self._everything()
        needed[[*nodes, *(self._evidence or ())]] = True
        given = tables.for_c(), self._values, ROUNDING, needed, np.zeros(3 * n, np.int64)
        native.call("drop_barren", *given, kept, present)
        part = self._narrowed(kept, present)
        if not self._pays(part):
            return self._for_all()
        self._part = part
        self._spent += part.cost + overhead(part.layout)
        return self._observing(part)

    def _with_all_nodes(self) -> "_Narrowed":
        if self._all is None:
            self._all = self._narrowed(*self._everything())
        return self._all

    def _everything(self) -> tuple[Array, Array]:
        return np.ones(self.tables.factor_count, bool), np.ones(len(self.tables.sizes), bool)

    def _narrowed(self, kept: Array, present: Array) -> "_Narrowed":
        """Other values of the same observed nodes often leave the same structure."""
        whole = self.tables
        live = self._live & np.repeat(present, whole.sizes)
        live[whole.state_starts[:-1][~present]] = True
        sizes = np.add.reduceat(live, whole.state_starts[:-1], dtype=np.int64)
        key = sizes.tobytes() + kept.tobytes()
        if live.all() and kept.all():
            self._last_layout = key, self._layout
        elif self._last_layout is None or self._last_layout[0] != key:
            self._last_layout = key, Layout(_structure(whole, sizes, kept))
        return _Narrowed(whole, self._last_layout[1], self._semiring, live, kept, present)

    def _pays(self, narrowed: "_Narrowed") -> bool:
        return narrowed.cost < WORTHWHILE * self._cost

    def _observing(self, run: Propagation) -> Propagation:
        run.observe(self._evidence or {})
        return run


def _structure(whole: Tables, sizes: Array, kept: Array) -> Tables:
    """The kept factors on smaller domains, without the nodes of one state. Its tables are blank."""
    stays = kept[whole.owners] & (sizes[whole.scopes] > 1)
    arities = np.bincount(whole.owners[stays], minlength=len(kept))[kept]
    tables = replace(
        whole,
        sizes=sizes,
        scope_starts=starts_of(arities),
        scopes=whole.scopes[stays],
        table_starts=arities,
    )
    return tables.with_values(np.empty(tables.table_sizes.sum()))


class _Narrowed(Propagation):
    """A tree on the ``live`` states and ``kept`` factors, which answers in the whole's terms."""

    def __init__(
        self,
        whole: Tables,
        layout: Layout,
        semiring: BuiltIn,
        live: Array,
        kept: Array,
        present: Array,
    ) -> None:
        self.tables, self.layout, self.present = whole, layout, present
        self.cost = layout.first.entries if layout.first.complete else math.inf
        self._semiring, self._live, self._kept = semiring, live, kept

    def observe(self, evidence: Evidence) -> None:
        """Only soft evidence is left to apply."""
        soft = {
            node: [seen[state] for state in self._states(node)]
            for node, seen in evidence.items()
            if isinstance(seen, list)
        }
        self._program.observe(soft)

    def node_beliefs(self) -> dict[Any, Any]:
        beliefs = self._program.flat_beliefs()
        return self.tables.by_node(self._widened(beliefs, self._live, len(self._live)))

    def node_belief(self, node: int) -> Array:
        belief = self._program.node_belief(node)
        return self._widened(belief, self._states(node), self.tables.sizes[node])

    def joint_belief(self, nodes: list[int]) -> Array | None:
        if holding_factor(self.tables, nodes) is None:
            return None
        program, sizes = self._program, self.layout.tables.sizes
        free = [node for node in nodes if sizes[node] > 1]
        belief: Any = program.joint_belief(free) if free else program.node_belief(nodes[0])
        places = np.ix_(*map(self._states, nodes))
        return self._widened(belief.reshape(sizes[nodes]), places, self.tables.sizes[nodes])

    def log_total(self) -> float:
        return self._program.log_total()

    def total(self) -> Any:
        return self._program.total()

    def decode(self, uniform: Array | None) -> Array:
        positions = self._program.decode(uniform) + self.layout.tables.state_starts[:-1]
        return np.asarray(np.flatnonzero(self._live)[positions] - self.tables.state_starts[:-1])

    @once
    def _program(self) -> Program:
        whole, own = self.tables, self.layout.tables
        values = np.empty(own.table_sizes.sum())
        native.call("gather_tables", whole.for_c(), whole.values, self._live, self._kept, values)
        return Program(replace(own, values=values), self.layout.plan, self._semiring)

    def _states(self, node: int) -> Array:
        return np.flatnonzero(self._live[slice(*self.tables.state_starts[node : node + 2])])

    def _widened(self, beliefs: Array, places: Any, shape: Any) -> Array:
        widened = np.full(shape, self._semiring.zero, beliefs.dtype)
        widened[places] = beliefs
        return widened
