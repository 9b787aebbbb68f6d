"""Search by a table of pivots, for the first queries of a metric whose distances are dear.

With each point's distance to a pivot p at hand, d(q, x) ≥ |d(q, p) - d(x, p)|. A query measures
the points in the order of their best such bound, until it exceeds the k-th distance. A pivot costs
one distance for each point, where a tree costs 10 to 25, but every query reads the whole table.
"""

import functools

import numpy as np

from elefant.core.checks import Array
from elefant.core.threads import spans
from elefant.covertree.collectors import Collector
from elefant.covertree.native import native
from elefant.covertree.spaces import Pairing, Space

MOST_PIVOTS = 16
# Reading the table this often takes about as long as building a tree for a quick Python function.
MOST_QUERIES = 1000
# About the share of a query's distances that one more pivot saves.
SAVING = 0.4
# The distances in one call of the metric's callback.
BATCH = 4096


class Pivots:
    """``table`` pairs each pivot with its distances. It is replaced whole, as threads share it."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.count = len(space.points)
        self.table: list[tuple[int, Array]] = []
        self.queries_left = MOST_QUERIES
        self._add(self.count // 2)

    def search(self, sources: Array, collector: Collector, offset: int) -> None:
        """Offer each source's neighbours, and add a pivot whenever that looks set to repay it."""
        pairing = self.space.pair(sources)
        self.queries_left -= len(sources)
        for query in range(len(sources)):
            while self._repays_a_pivot(len(sources) - query):
                # Far from the others, it tells most about the points that they confuse.
                self._add(int(functools.reduce(np.minimum, dict(self.table).values()).argmax()))
            lower = self._lower_bounds(pairing, query)
            lists = native.pointer(lower.argsort().astype(np.int32)), native.pointer(lower)
            offer = functools.partial(pairing.call, "offer_in_order", query, *lists, self.count)
            self._measured += collector.collect(offer, offset)
            self._queries += 1

    def _repays_a_pivot(self, coming: int) -> bool:
        """The queries since the last pivot stand for those to come, or else a hopeful guess."""
        queries, guess = self._queries, self.count / 4 ** len(self.table)
        spared = SAVING * (self._measured / queries if queries else guess) * max(coming, queries)
        return len(self.table) < MOST_PIVOTS and spared > self.count

    def _add(self, pivot: int) -> None:
        everything = np.arange(self.count, dtype=np.int32)
        distances = _distances(self.space.pair(self.space.points), pivot, everything)
        self.table = [*self.table, (pivot, distances)]
        self._measured = self._queries = 0

    def _lower_bounds(self, pairing: Pairing, query: int) -> Array:
        pivots, rows = zip(*self.table, strict=True)
        own, lower = _distances(pairing, query, np.array(pivots, np.int32)), np.zeros(self.count)
        for distance, row in zip(own, rows, strict=True):
            np.maximum(lower, abs(row - distance), out=lower)
        relative, absolute = self.space.errors
        return np.asarray(lower * (1 - relative) - 2 * (relative * own.max() + absolute))


def _distances(pairing: Pairing, source: int, targets: Array) -> Array:
    out = np.empty(len(targets))
    for part in spans(len(targets), BATCH):
        chosen, size = native.pointer(targets[part]), part.stop - part.start
        pairing.call("measure_from", source, chosen, size, native.pointer(out[part]))
    return out
