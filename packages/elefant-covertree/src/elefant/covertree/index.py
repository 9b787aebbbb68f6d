"""A fixed set of points, searched by its tree or by a scan, whichever will be quicker."""

import functools

import numpy as np

from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.threads import parallel_map, spans
from elefant.covertree.building import WIDE_LEAVES, FlatTree, build, is_one_leaf
from elefant.covertree.collectors import Collector, Nearest
from elefant.covertree.metrics import Metric, VectorMetric
from elefant.covertree.native import native
from elefant.covertree.pivots import Pivots
from elefant.covertree.scans import has_fast_scan, scan, scan_advantage
from elefant.covertree.spaces import Pairing, VectorSpace

# So many queries go through the tree first, to show how well it prunes.
TRIAL_QUERIES = 16
# A tree of a sample that measures more than this share of it is not worth building in full.
HOPELESS_SHARE = 0.25
SMALLEST_SAMPLE = 1024
# Up to so many narrow rows, the whole tree costs about as much as that of a sample.
UNSAMPLED = 6000
# In multiply-adds: the size of one call into C.
SLICE_WORK = 3e7
# What a query costs apart from its distances, in distances.
OVERHEAD = 50
# Sorting queries by leaf pays once there are this many, and as many points of 48 features.
SORTED_FROM = 2048
# Where distances are dear, so many points start with pivots in the place of a tree.
PIVOTS_FROM = 256


class Index:
    """Keeps a copy of the points in ``parts``, and numbers them from ``offset``.

    Attributes
    ----------
    tree
        None while only scans or pivots have been needed.
    pivots
        What answers the first queries of a dear metric.
    """

    def __init__(self, metric: Metric, parts: list[Array], offset: int) -> None:
        self.metric = metric
        self.offset = offset
        # Rows are copied last, as columns may take their place.
        borrowed = len(parts) == 1 and type(metric).space is VectorMetric.space
        self.space = metric.space(parts[0] if borrowed else joined(parts))
        self.count = len(self.space.points)
        self.pivots = Pivots(self.space) if self.space.dear and self.count > PIVOTS_FROM else None
        self.tree = build(self.space) if not self.pivots and self._is_promising() else None
        if self.tree and self.space.narrow:
            self.space.points = self.space.points[:0].copy()
        elif borrowed and np.may_share_memory(self.space.points, parts[0]):
            self.space.points = joined([self.space.points])

    def points(self) -> Array:
        """The points, in their original order."""
        if self.tree and not len(self.space.points):
            return self.tree.rows(self.space.features)
        return self.space.points

    def nbytes(self) -> int:
        """The memory of all its arrays."""
        held = vars(self.space) | (self.tree.arrays if self.tree else {})
        rows = [row for _, row in self.pivots.table] if self.pivots else []
        return sum(
            array.nbytes for array in (*held.values(), *rows) if isinstance(array, np.ndarray)
        )

    def refine(self) -> None:
        """Replace pivots by a tree. Searches under way keep them, as does a failure."""
        if self.pivots:
            self.tree, self.pivots = build(self.space), None

    def search(self, sources: Array, collector: Collector, method: str) -> None:
        """Offer each source's neighbours to the collector."""
        if method != "scan" and (pivots := self.pivots):
            if method == "auto" and len(sources) <= pivots.queries_left:
                pivots.search(sources, collector, self.offset)
                return
            self.refine()
        if method == "scan" or (method == "auto" and self.tree is None):
            self._scan(sources, None, collector)
            return
        if self.tree is None:
            self.tree = build(self.space)
        pairing = self.space.pair(sources)
        walk = _Walk(self.tree, pairing, collector, self.offset)
        count = len(sources)
        brief = count <= TRIAL_QUERIES or not pairing.is_long(
            count * self.count * self._tree_share()
        )
        if brief or self.space.dear:
            walk.run()
            return
        trial = np.arange(TRIAL_QUERIES) * (count // TRIAL_QUERIES)
        measured = walk.run(trial) / TRIAL_QUERIES
        if method == "auto" and measured * scan_advantage(self.space, count) > self.count:
            self._scan(sources, np.delete(np.arange(count), trial), collector)
            return
        many = count >= SORTED_FROM and self.count * self.space.cost >= SORTED_FROM * 64
        if isinstance(self.space, VectorSpace) and many:
            walk.run_all(walk.by_leaf(trial), measured)
        else:
            walk.run_all(np.delete(np.arange(count), trial), measured)

    def _tree_share(self) -> float:
        """About the most of a plain scan's work that the tree could take."""
        return 1 / 8 if self.space.narrow and not has_fast_scan(self.space) else 1

    def _scan(self, sources: Array, queries: Array | None, collector: Collector) -> None:
        space = self.space if len(self.space.points) else self.metric.space(self.points())
        scan(space.pair(sources), queries, collector, self.offset)

    def _is_promising(self) -> bool:
        """Whether to build a tree: not if a scan is quick and the tree would gain little."""
        if is_one_leaf(self.space):
            return False
        if not has_fast_scan(self.space):
            return True
        size = max(SMALLEST_SAMPLE, self.count // 64)
        if self.count < 2 * size:
            return not isinstance(self.space, VectorSpace)
        if self.space.narrow and self.count <= UNSAMPLED:
            return True
        chosen = np.random.default_rng(0).choice(self.count, size + TRIAL_QUERIES, replace=False)
        sample = self.metric.space(self.space.points[chosen[:size]])
        pairing = sample.pair(self.space.points[chosen[size:]])
        walk = _Walk(build(sample, WIDE_LEAVES), pairing, Nearest(TRIAL_QUERIES, 1, size), 0)
        return walk.run() < HOPELESS_SHARE * size * TRIAL_QUERIES


class _Walk:
    """Searches of one tree for one set of sources."""

    def __init__(self, tree: FlatTree, pairing: Pairing, collector: Collector, offset: int) -> None:
        self.tree = tree
        self.struct = tree.struct
        self.pairing = pairing
        self.collector = collector
        self.offset = offset

    def run(self, queries: Array | None = None) -> int:
        """Search for these queries, or for all, and count the distances that it took."""
        count = len(self.pairing.sources if queries is None else queries)
        chosen = native.pointer(queries)
        search = functools.partial(self.pairing.call, "search_tree", self.struct, chosen, count)
        return int(self.collector.collect(search, self.offset))

    def run_all(self, queries: Array, measured: float) -> None:
        """``run`` in slices, given the distances that a query takes."""
        slices = 8 if self.pairing.is_long(work := (measured + OVERHEAD) * len(queries)) else 1
        size = min(SLICE_WORK / (measured + 1) / self.pairing.space.cost, len(queries) / slices)
        parts = spans(len(queries), int(size) + 1)
        self.pairing.map(lambda part: self.run(queries[part]), parts, work)

    def by_leaf(self, done: Array) -> Array:
        """The queries that are not ``done``, in the order of the leaves that they fall in."""
        count = len(self.pairing.sources)
        positions = np.empty(count, np.int32)
        out = native.pointer(positions)
        self.pairing.map(
            lambda part: self.pairing.call("locate", self.struct, part.start, part.stop, out),
            spans(count, min(count // 4 + 1, 2**14)),
            32 * count,
        )
        # Those that are done get a group of their own, the first.
        groups = self.struct.points // native.lib.GROUP_POINTS + 2
        positions[done] = -native.lib.GROUP_POINTS
        queries = np.empty(count, np.int64)
        native.call(
            "order_by_position", positions, count, np.zeros(groups, np.int64), groups, queries
        )
        return queries[len(done) :]


def joined(parts: list[Array]) -> Array:
    """The parts in one new array. Threads share the copying of a large one."""
    if len(parts) == 1 and parts[0].size < 2**18:
        return parts[0].copy()
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    whole = allocate(shape, np.result_type(*parts), "the tree's copy of the data")
    if len(parts) > 1:
        return np.concatenate(parts, out=whole)
    rows = 2**22 * len(whole) // whole.nbytes + 1
    parallel_map(lambda part: np.copyto(whole[part], parts[0][part]), spans(len(whole), rows))
    return whole
