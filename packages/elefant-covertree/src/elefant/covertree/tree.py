"""The cover tree that users hold."""

import itertools
import math
from typing import Any, Self

import numpy as np

from elefant.core import Component, checks
from elefant.core.checks import Array
from elefant.covertree.collectors import Collector, Nearest, Within
from elefant.covertree.index import Index, joined
from elefant.covertree.metrics import Metric, resolve_metric

MOST_POINTS = 2**31 - 1
# Each index of a growing tree is at least this many times as large as the next.
GROWTH = 4


class CoverTree(Component):
    """Exact nearest neighbours in any metric. Ties go to the lower index.

    Parameters
    ----------
    data
        Rows of numbers, or a sequence of whatever the metric takes. The tree keeps a copy.
    metric
        A registered name, a ``Metric``, a ``Kernel``, a Python function or a compiled one.
    """

    def __init__(self, data: object, metric: Any = "euclidean") -> None:
        self.metric: Metric = resolve_metric(metric)
        self._indexes: list[Index] = []
        points = self.metric.embed(self.metric.check(data, "data"), "data")
        if len(points):
            self.metric = self.metric.adapt(points)
        self._start(points)

    def __len__(self) -> int:
        return sum(index.count for index in self._indexes)

    @property
    def nbytes(self) -> int:
        """The memory of the tree's arrays, its copy of the data included."""
        return sum(index.nbytes() for index in self._indexes)

    def query(
        self, queries: object = None, k: int = 1, *, method: str = "auto"
    ) -> tuple[Array, Array]:
        """The distances and indices of each query's k nearest points, nearest first.

        If there are fewer than k points, the rest are at infinity, with the index ``len(self)``.

        Parameters
        ----------
        queries
            Examples like the data, or another tree with this metric. None asks for the
            neighbours of the tree's own points, each without itself.
        method
            ``"tree"``, ``"scan"``, or ``"auto"`` for the quicker. The answer is the same.
        """
        k = checks.integer("k", k, at_least=1)
        sources = self._sources(queries)
        nearest = Nearest(len(sources), k + (queries is None), len(self))
        self._search(sources, nearest, method)
        distances, indices = nearest.result()
        if queries is None:
            others = indices != np.arange(len(sources))[:, None]
            # A point with more than k earlier duplicates is not in its own list.
            others[others.all(axis=1), -1] = False
            distances, indices = distances[others].reshape(-1, k), indices[others].reshape(-1, k)
        return self.metric.to_distances(distances, self._features), indices

    def query_radius(
        self, queries: object, radius: float, *, method: str = "auto"
    ) -> tuple[Array, Array]:
        """The distances and indices of the points at most ``radius`` away, nearest first.

        Each is an object array that holds one array a query. The rest is as in ``query``.
        """
        radius = radius if radius == math.inf else checks.number("radius", radius, at_least=0)
        sources = self._sources(queries)
        within = Within(self.metric.to_measured(radius, self._features))
        self._search(sources, within, method)
        starts, distances, indices = within.result(len(sources))
        distances = self.metric.to_distances(distances, self._features)
        dropped = distances > radius
        if queries is None:
            dropped |= indices == np.arange(len(sources)).repeat(np.diff(starts))
        if dropped.any():
            starts -= np.flatnonzero(dropped).searchsorted(starts)
            distances, indices = distances[~dropped], indices[~dropped]
        cuts = starts.tolist()

        def rows(values: Array) -> Array:
            return np.fromiter((values[a:b] for a, b in itertools.pairwise(cuts)), object)

        return rows(distances), rows(indices)

    def insert(self, points: object) -> Self:
        """Add a sequence of examples, whose indices start at ``len(self)``.

        If it fails, the tree is unchanged.
        """
        self._add(self._checked(points, "points"))
        return self

    def refine(self) -> Self:
        """Build the tree of a Python metric now, instead of when queries have earned it."""
        for index in self._indexes:
            index.refine()
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __repr__(self) -> str:
        return f"CoverTree({len(self)} points, metric={self.metric!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {"metric": self.metric, "points": self._points()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Only points are stored, so a damaged file cannot send C astray.
        self.metric = resolve_metric(state["metric"])
        self._indexes = []
        points = state["points"]
        self._start(self.metric.check(points, "the saved points", points.ndim == 1))

    def _start(self, points: Array) -> None:
        self._empty = points[:0].copy()
        self._features = math.prod(points.shape[1:])
        self._add(points)

    def _add(self, points: Array) -> None:
        """Index the points, with the latest indexes unless those are much larger.

        A point is thus rebuilt O(log n) times (Bentley & Saxe, 1980).
        """
        if len(self) + len(points) > MOST_POINTS:
            raise ValueError(f"a tree holds at most {MOST_POINTS} points")
        if not len(points):
            return
        kept, parts = list(self._indexes), [points]
        while kept and kept[-1].count < GROWTH * sum(map(len, parts)):
            parts.insert(0, kept.pop().points())
        offset = sum(index.count for index in kept)
        self._indexes = [*kept, Index(self.metric, parts, offset)]

    def _points(self) -> Array:
        parts = [index.points() for index in self._indexes] or [self._empty]
        return parts[0] if len(parts) == 1 else joined(parts)

    def _sources(self, queries: object) -> Array:
        if queries is None:
            return self._points()
        if not isinstance(queries, CoverTree):
            return self._checked(queries, "queries")
        if type(queries.metric) is not type(self.metric):
            raise ValueError(f"queries has the metric {queries.metric!r}, not {self.metric!r}")
        return self._matching(queries._points(), "queries")

    def _checked(self, X: object, name: str) -> Array:
        points = self.metric.check(X, name, self._empty.ndim == 1)
        return self._matching(self.metric.embed(points, name), name)

    def _matching(self, points: Array, name: str) -> Array:
        if points.shape[1:] != self._empty.shape[1:]:
            found, wanted = (
                f"{p.shape[1]} features" if p.ndim == 2 else "objects"
                for p in (points, self._empty)
            )
            raise ValueError(f"{name} has {found}, but the tree has {wanted}")
        return points

    def _search(self, sources: Array, collector: Collector, method: str) -> None:
        checks.choice("method", method, ["auto", "tree", "scan"])
        for index in self._indexes if len(sources) else ():
            index.search(sources, collector, method)
