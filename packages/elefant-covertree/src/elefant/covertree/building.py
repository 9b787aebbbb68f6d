"""Builds the flat arrays of a cover tree, a level at a time. ``csrc/build.c`` has the method."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.threads import spans
from elefant.covertree.native import native
from elefant.covertree.spaces import Pairing, Space

FAN: int = native.lib.FAN
# After so many splits in a row that shrank neither a node nor its radius, try splitting off
# shells; after so many more, the points are about equidistant and stay together.
STALLS_BEFORE_SHELLS = 2
STALLS_BEFORE_LEAF = 6
# The points that a leaf should hold, and the most that it may. Columns are quick to scan.
NARROW_LEAVES = (32, 96)
WIDE_LEAVES = (16, 32)
# In multiply-adds: the size of one call into C, so that threads balance and Ctrl-C is seen.
SLICE_WORK = 2e7


@dataclass
class Nodes:
    """One row a node. ``Tree`` in ``csrc/native.h`` describes the fields."""

    centre: Array
    begin: Array
    end: Array
    radius: Array
    gaps: Array
    first_child: Array
    children: Array
    voronoi: Array

    @classmethod
    def leaves(cls, centre: Array, begin: Array, end: Array, radius: Array, gaps: Array) -> "Nodes":
        """Nodes that have no children yet."""
        count = len(centre)
        unsplit = np.zeros(count, np.int32), np.zeros(count, np.uint8), np.ones(count, np.uint8)
        return cls(centre, begin, end, radius, gaps, *unsplit)


@dataclass
class FlatTree:
    """A finished tree. With few features, ``columns`` replaces the rows of its space."""

    nodes: Nodes
    order: Array
    to_centre: Array | None
    columns: Array | None = None
    centre_columns: Array | None = None

    def arrays(self) -> dict[str, Array]:
        """Every array, by its name in C."""
        parts = vars(self.nodes) | vars(self)
        return {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}

    def struct(self) -> Any:
        """The C ``Tree``, which is valid while this object lives."""
        pointers = {name: native.pointer(array) for name, array in self.arrays().items()}
        sizes = {"points": len(self.order), "nodes": len(self.nodes.centre)}
        return native.ffi.new("Tree *", pointers | sizes)


def build(space: Space) -> FlatTree:
    """The tree of a space's points. It does not depend on the number of threads."""
    builder = _Builder(space)
    levels = [builder.root()]
    stalls = np.zeros(1, np.int64)
    total = 1
    while True:
        nodes = levels[-1]
        sizes = nodes.end - nodes.begin
        divisible = (sizes > builder.largest_leaf) & (nodes.radius > 0)
        parents = np.flatnonzero(divisible & (stalls < STALLS_BEFORE_LEAF)).astype(np.int32)
        if not len(parents):
            return builder.finish(levels)
        nodes.voronoi[stalls >= STALLS_BEFORE_SHELLS] = 0
        children = builder.split(nodes, parents)
        nodes.first_child[:] = total + nodes.children.cumsum() - nodes.children
        total += len(children.centre)
        parent = np.repeat(parents, nodes.children[parents])
        stalled = children.end - children.begin > 0.9 * sizes[parent]
        stalled &= children.radius > 0.75 * nodes.radius[parent]
        stalls = (stalls[parent] + 1) * stalled
        levels.append(children)


class _Builder:
    def __init__(self, space: Space) -> None:
        self.space = space
        self.pairing: Pairing = space.pair(space.points)
        self.count = count = len(space.points)
        self.leaf_points, self.largest_leaf = NARROW_LEAVES if space.narrow else WIDE_LEAVES
        self.order = np.arange(count, dtype=np.int32)
        self.to_centre = np.empty(count)
        self.work: dict[str, Array] = {
            "owner": np.empty(count, np.uint8),
            "spare_order": np.empty(count, np.int32),
            "spare_distances": np.empty(count),
        }
        self.slice_points = int(min(max(SLICE_WORK / FAN / space.cost, 256), count // 4 + 256))

    def root(self) -> Nodes:
        centre, begin, end = np.array([[self.count // 2], [0], [self.count]], np.int32)
        root = Nodes.leaves(centre, begin, end, np.zeros(1), np.zeros((1, FAN)))
        tree = self._struct(root)
        self.pairing.map(
            lambda part: self.pairing.call("start_root", tree, part.start, part.stop),
            spans(self.count, self.slice_points),
            self.count,
        )
        self.to_centre[centre] = 0
        root.radius[0] = self.to_centre.max()
        return root

    def split(self, nodes: Nodes, parents: Array) -> Nodes:
        """Divide the points of each parent among new children."""
        shape = (len(parents), FAN)
        slots: dict[str, Array] = {
            "centre": np.zeros(shape, np.int32),
            "end": np.zeros(shape, np.int32),
            "radius": np.zeros(shape),
            "gaps": np.zeros((*shape, FAN)),
        }
        arrays: dict[str, Array] = {"open": parents, **self.work, **slots}
        level = native.ffi.new("Level *", {k: native.pointer(a) for k, a in arrays.items()})
        level.leaf_points = self.leaf_points
        tree = self._struct(nodes)
        if len(parents) == 1 and nodes.voronoi[parents[0]]:
            self._split_one(tree, level, int(nodes.begin[parents[0]]), int(nodes.end[parents[0]]))
        else:
            self._split_many(tree, level, (nodes.end - nodes.begin)[parents])
        used = np.arange(FAN) < nodes.children[parents, None]
        begin = np.column_stack([nodes.begin[parents], slots["end"][:, :-1]])
        return Nodes.leaves(begin=begin[used], **{k: array[used] for k, array in slots.items()})

    def finish(self, levels: list[Nodes]) -> FlatTree:
        parts = {f.name: [getattr(nodes, f.name) for nodes in levels] for f in fields(Nodes)}
        # C reads FAN radii at a time.
        parts["radius"].append(np.zeros(FAN))
        nodes = Nodes(**{name: np.concatenate(arrays) for name, arrays in parts.items()})
        if not self.space.narrow:
            return FlatTree(nodes, self.order, self.to_centre)
        columns = self._columns(self.order).astype(self.space.points.dtype, copy=False)
        return FlatTree(nodes, self.order, None, columns, self._columns(nodes.centre))

    def _split_one(self, tree: Any, level: Any, begin: int, end: int) -> None:
        """One node, whose points the threads share."""

        def assign(part: slice) -> None:
            self.pairing.call(
                "assign_points", tree, level, 0, begin + part.start, begin + part.stop
            )

        self.pairing.call("choose_centres", tree, level, 0)
        self.pairing.map(assign, spans(end - begin, self.slice_points), FAN * (end - begin))
        native.lib.gather_children(tree, level, 0)

    def _split_many(self, tree: Any, level: Any, sizes: Array) -> None:
        """Whole nodes for each thread."""
        slices = (sizes.cumsum() - sizes) // max(self.slice_points // 2, 1)
        cuts = [0, *(np.flatnonzero(np.diff(slices)) + 1).tolist(), len(sizes)]
        self.pairing.map(
            lambda at: self.pairing.call("split_nodes", tree, level, cuts[at], cuts[at + 1]),
            range(len(cuts) - 1),
            FAN * int(sizes.sum()),
        )

    def _columns(self, order: Array) -> Array:
        columns = np.empty(len(order) * self.space.features + FAN)
        columns[-FAN:] = 0
        rows = native.ffi.addressof(self.pairing.struct, "targets")
        self.pairing.map(
            lambda s: native.call(
                "gather_columns", rows, order, s.start, s.stop, len(order), columns
            ),
            spans(len(order), self.slice_points),
            len(order),
        )
        return columns

    def _struct(self, nodes: Nodes) -> Any:
        return FlatTree(nodes, self.order, self.to_centre).struct()
