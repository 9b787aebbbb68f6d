"""The short cut that loopy propagation takes on Ising models; ``csrc/odds.c`` has the method."""

from collections.abc import Callable

import numpy as np

from elefant.beliefprop.native import native
from elefant.beliefprop.tables import Tables
from elefant.core.checks import Array

LARGEST_ENTRY = 1e20


class Odds:
    """The edges of a graph whose nodes are binary, and whose factors have at most two."""

    def __init__(self, tables: Tables, values: Array, cavity_of: Array) -> None:
        arities = np.diff(tables.scope_starts)
        paired = np.repeat(arities == 2, arities)
        self._ends, self._places = tables.scopes[paired], cavity_of[paired]
        starts = tables.table_starts[arities == 2]
        self._shared = bool(starts.min() == starts.max())
        self._tables = values[starts[: 1 if self._shared else None] + np.arange(4)[:, None]]

    @classmethod
    def of(cls, tables: Tables, values: Array, cavity_of: Array) -> "Odds | None":
        """None if the short cut does not apply."""
        if (tables.sizes != 2).any() or np.diff(tables.scope_starts).max(initial=0) != 2:
            return None
        odds = cls(tables, values, cavity_of)
        moderate = odds._tables.min() > 1 / LARGEST_ENTRY and odds._tables.max() < LARGEST_ENTRY
        return odds if moderate else None

    def run(
        self,
        priors: Array,
        damping: float,
        finished: Callable[[list[float]], bool],
        messages: Array,
        cavities: Array,
    ) -> list[float] | None:
        """Fill a field's messages and cavities, and give each sweep's change; None on overflow."""
        try:
            with np.errstate(all="raise", divide="ignore"):
                prior = priors[1::2] / priors[::2]
        except FloatingPointError:
            return None
        own = np.ones(len(self._ends))
        pointers = list(map(native.pointer, (self._ends, self._tables, own)))
        c = native.ffi.new("Odds *", [len(own) // 2, self._shared, *pointers])
        beliefs, updated, change = prior.copy(), np.empty(len(prior)), native.ffi.new("double *")
        changes: list[float] = []
        while not finished(changes):
            updated[:] = prior
            if native.call("odds_sweep", c, beliefs, updated, damping, change):
                return None
            beliefs, updated = updated, beliefs
            changes.append(change[0])
        native.call("odds_to_field", c, beliefs, self._places, messages, cavities)
        return changes
