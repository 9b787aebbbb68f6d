"""The schedule of exact inference: a binary join tree (Shenoy 1997), as a list of slots.

A slot is a table. In order, the slots are

1. the leaves: each factor, each node's evidence, and the number one;
2. inward messages, which eliminate the nodes and end in the total;
3. outward messages, one for each slot above in reverse: the product of everything else;
4. the beliefs of the factors and of the nodes: a leaf times its outward message.

Every slot but a leaf is the product of two earlier ones, summed onto its own nodes. Nothing is
divided, so any semiring will do, and no clique's table is kept for longer than it takes to sum it.
"""

import numpy as np

from elefant.beliefprop.native import native
from elefant.beliefprop.tables import Tables
from elefant.beliefprop.triangulation import USE_LOOPY, Triangulation, first_triangulation, improve
from elefant.core.checks import Array
from elefant.core.component import once
from elefant.core.memory import format_size

LEFT, RIGHT, OFFSET, SIZE, FIRST_AXIS, AXES = range(6)


class Plan:
    """The slots for an order whose ``Triangulation`` is complete."""

    def __init__(self, tables: Tables, order: Array) -> None:
        n, factors = len(tables.sizes), tables.factor_count
        most = 2 * factors + 3 * n + 2
        self.order = order
        self._lengths, self.eliminated_by = np.empty((2, n), np.int64)
        slots = np.empty((3 * most, 6), np.int64)
        self.c = native.ffi.new("Plan *")
        self.c.order, self.c.lengths = native.pointer(order), native.pointer(self._lengths)
        self.c.eliminated_by = native.pointer(self.eliminated_by)
        self.c.slots = native.ffi.from_buffer("Slot[]", slots)
        values = 0 if tables.values is None else len(tables.values)
        capacity, scratch = len(tables.scopes) + 4 * most + 64, np.empty(4 * most, np.int64)
        while True:
            self._axes = np.empty((capacity, 2), np.int64)
            self.c.axes = native.ffi.from_buffer("Axis[]", self._axes)
            if native.call("make_plan", tables.for_c(), values, capacity, scratch, self.c):
                break
            capacity *= 4
        self.slots = slots[: self.c.slot_count]
        self.leaves: int = factors + n + 1
        self.total: int = self.c.inward - 1
        self.factor_beliefs: int = 2 * self.c.inward
        self.node_beliefs: int = self.factor_beliefs + factors

    def nodes_of(self, slot: int) -> list[int]:
        first, count = self.slots[slot, FIRST_AXIS:]
        nodes: list[int] = self.order[self._axes[first : first + count, 0]].tolist()
        return nodes

    def cliques(self) -> list[set[int]]:
        """The maximal cliques of the triangulated graph."""
        operands = self.slots[self.eliminated_by, :OFFSET].tolist()
        cliques = [{*self.nodes_of(left), *self.nodes_of(right)} for left, right in operands]
        messages = {frozenset(self.nodes_of(slot)) for slot in self.eliminated_by}
        return [clique for clique in cliques if frozenset(clique) not in messages]


class Layout:
    """The junction tree of a structure: a first estimate at once, and the search when it is due."""

    def __init__(self, tables: Tables, order: Array | None = None, *, dense: bool = True) -> None:
        self.tables, self.given, self._dense = tables, order is not None, dense
        self.first = first_triangulation(tables, order, dense=dense)

    @once
    def best(self) -> Triangulation:
        best = self.first if self.given else improve(self.tables, self.first, dense=self._dense)
        if not best.complete:
            raise MemoryError(
                f"the junction tree needs more than {format_size(8 * best.entries)}; {USE_LOOPY}"
            )
        return best

    @once
    def plan(self) -> Plan:
        return Plan(self.tables, self.best.order)
