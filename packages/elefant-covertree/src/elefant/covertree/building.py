"""Builds the flat arrays of a cover tree, a level at a time. ``csrc/build.c`` has the method."""

import itertools
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.threads import spans
from elefant.covertree.native import native
from elefant.covertree.spaces import Pairing, Space, described

FAN: int = native.lib.FAN
# The points that a leaf should hold, and the most that it may. Columns are quick to scan.
NARROW_LEAVES = (64, 192)
WIDE_LEAVES = (16, 32)
# So few narrow rows are quicker to scan than to divide.
ONE_LEAF = 320
# In multiply-adds: the size of one call into C, so that threads balance and Ctrl-C is seen.
SLICE_WORK = 2e7
# The type of each array that has a row for each node, and the values in a row.
NODE_ARRAYS = {
    **dict.fromkeys(("centre", "begin", "end", "first_child"), (np.int32, 1)),
    **dict.fromkeys(("children", "voronoi"), (np.uint8, 1)),
    "radius": (np.float64, 1),
    "gaps": (np.float64, FAN),
}


class Structure:
    """A C structure, and the arrays that its fields point at."""

    def __init__(self, kind: str, *numbers: int) -> None:
        self.struct: Any = native.ffi.new(kind, numbers)
        self.arrays: dict[str, Array] = {}

    def hold(self, **arrays: Array) -> None:
        struct, pointer = self.struct, native.pointer
        for name, array in arrays.items():
            setattr(struct, name, pointer(array))
        self.arrays |= arrays


class FlatTree(Structure):
    """C's ``Tree``. With few features, ``columns`` replaces the rows of its space."""

    def __init__(self, points: int, room: int) -> None:
        super().__init__("Tree *", points, 1)
        self.room = room
        # C reads FAN radii at a time.
        self.hold(
            order=np.arange(points, dtype=np.int32),
            **{k: np.zeros(room * n + FAN, dtype) for k, (dtype, n) in NODE_ARRAYS.items()},
        )
        self.struct.centre[0], self.struct.end[0] = points // 2, points

    def resize(self, room: int) -> None:
        """Have room for this many nodes."""
        self.room = room
        self.hold(
            **{k: _resized(self.arrays[k], room * n + FAN) for k, (_, n) in NODE_ARRAYS.items()}
        )

    def rows(self, features: int) -> Array:
        """The points that its columns hold, in their original order."""
        rows = np.empty((self.struct.points, features), self.arrays["columns"].dtype)
        native.lib.restore_rows([described(rows)], self.struct)
        return rows


def _table(count: int, rows: Array) -> Array:
    """Room for so many of these rows in columns. The root's centre has a place, but no block."""
    size = count * rows.shape[1] + native.lib.COLUMN_PADDING
    table = allocate((size,), rows.dtype, "the tree's copy of the data")
    table[: rows.shape[1]] = table[-native.lib.COLUMN_PADDING :] = 0
    return table


def _resized(array: Array, length: int) -> Array:
    resized = np.zeros(length, array.dtype)
    resized[: len(array)] = array[:length]
    return resized


def is_one_leaf(space: Space) -> bool:
    """Whether the points are too few to be worth dividing."""
    return space.narrow and len(space.points) <= ONE_LEAF


def build(space: Space, leaves: tuple[int, int] | None = None) -> FlatTree:
    """The tree of a space's points. It does not depend on the number of threads.

    ``leaves`` has the points that a leaf should hold, and the most that it may.
    """
    count = len(space.points)
    leaves = leaves or (NARROW_LEAVES if space.narrow else WIDE_LEAVES)
    builder = _Builder(space, FlatTree(count, 3 * count // (2 * leaves[0]) + FAN))
    builder.measure_root()
    if not is_one_leaf(space):
        builder.grow(leaves)
    if space.narrow:
        builder.store_columns()
    return builder.tree


class _Builder:
    def __init__(self, space: Space, tree: FlatTree) -> None:
        self.space = space
        self.pairing: Pairing = space.pair(space.points)
        self.count = count = len(space.points)
        self.tree = tree
        self.slice_points = int(min(max(SLICE_WORK / FAN / space.cost, 256), count // 4 + 256))

    def measure_root(self) -> None:
        tree, to_centre = self.tree.struct, np.empty(self.count)
        self.tree.hold(to_centre=to_centre)
        self._share(0, self.count, 1, "start_root", tree)
        to_centre[tree.centre[0]] = 0
        tree.radius[0] = to_centre.max()

    def grow(self, leaves: tuple[int, int]) -> None:
        """Split a level at a time, until only leaves are left."""
        tree, lib = self.tree, native.lib
        level = Structure("Level *", *leaves)
        level.hold(
            open=np.empty(self.count // leaves[1] + 1, np.int32),
            stalls=np.zeros(tree.room, np.uint8),
            owner=np.empty(self.count, np.uint8),
            spare_order=np.empty(self.count, np.int32),
            spare_distances=np.empty(self.count),
        )
        first = 0
        while count := lib.open_nodes(tree.struct, level.struct, first):
            first, slots = tree.struct.nodes, count * FAN
            level.hold(
                centre=np.zeros(slots, np.int32),
                end=np.empty(slots, np.int32),
                radius=np.empty(slots),
                gaps=np.zeros(slots * FAN),
            )
            parents = level.arrays["open"][:count]
            self._split(level.struct, parents)
            if (needed := first + int(tree.arrays["children"][parents].sum())) > tree.room:
                tree.resize(needed + needed // 2)
                level.hold(stalls=_resized(level.arrays["stalls"], tree.room))
            lib.adopt_children(tree.struct, level.struct, count)
        tree.resize(tree.struct.nodes)

    def store_columns(self) -> None:
        tree, rows = self.tree, self.space.points
        nodes = tree.struct.nodes
        tree.hold(columns=_table(self.count, rows), centre_columns=_table(nodes, rows))
        targets = native.ffi.addressof(self.pairing.struct, "targets")
        self.pairing.map(
            lambda part: native.lib.store_columns(targets, tree.struct, part.start, part.stop),
            spans(nodes, self.slice_points // 32),
            self.count,
        )
        tree.struct.to_centre = native.ffi.NULL
        del tree.arrays["to_centre"]

    def _split(self, level: Any, parents: Array) -> None:
        """Divide the points of each parent among new children."""
        tree, pairing, node = self.tree.struct, self.pairing, int(parents[0])
        if not pairing.is_long(FAN * self.count):
            pairing.call("split_nodes", tree, level, 0, len(parents))
        elif len(parents) == 1 and tree.voronoi[node]:
            pairing.call("choose_centres", tree, level, 0)
            self._share(tree.begin[node], tree.end[node], FAN, "assign_points", tree, level, 0)
            native.lib.gather_children(tree, level, 0)
        else:
            sizes = self.tree.arrays["end"][parents] - self.tree.arrays["begin"][parents]
            slices = (sizes.cumsum() - sizes) // max(self.slice_points // 2, 1)
            cuts = [0, *(np.flatnonzero(slices[1:] != slices[:-1]) + 1).tolist(), len(sizes)]
            pairing.map(
                lambda span: pairing.call("split_nodes", tree, level, *span),
                list(itertools.pairwise(cuts)),
                FAN * int(sizes.sum()),
            )

    def _share(self, begin: int, end: int, distances: int, *call: Any) -> None:
        """Make a call for each slice of these positions, each of which takes so many distances."""
        pairing, total = self.pairing, distances * (end - begin)
        size = self.slice_points if pairing.is_long(total) else end - begin
        starts = range(begin, end, size)
        pairing.map(lambda start: pairing.call(*call, start, min(start + size, end)), starts, total)
