"""The variables of a kernel QP, and the optimality conditions on them."""

from typing import NamedTuple, Self

import numpy as np

from elefant.core.checks import Array
from elefant.svm.native import native


class Optimality(NamedTuple):
    """``gap`` is the largest violation. The others have a value for each group.

    Attributes
    ----------
    lowest, highest
        The extreme gradients of variables that can rise, and of those that can fall.
    level
        The gradient that free variables share at the optimum.
    """

    gap: float
    lowest: Array
    highest: Array
    level: Array


class Variables:
    """Values, gradients and bounds as the rows of one table, with group 0 before ``split``."""

    def __init__(self, table: Array, split: int) -> None:
        self.table = np.ascontiguousarray(table, np.float64)
        self.split = split
        self.x, self.gradient, self.lower, self.upper = self.table
        count = len(self.x)
        self._memory = native.pointer(self.table)
        rows = (self._memory + row * count for row in range(4))
        self.structure = native.ffi.new("Variables *", (count, split, *rows))

    def __len__(self) -> int:
        return len(self.x)

    @property
    def groups(self) -> list[slice]:
        """Where each group lies."""
        return [slice(0, self.split), slice(self.split, len(self))]

    def subset(self, members: Array) -> Self:
        """A copy of some variables, whose positions are sorted."""
        return type(self)(self.table.take(members, axis=1), int(members.searchsorted(self.split)))

    def examine(self) -> Optimality:
        """How far these values are from the optimum."""
        levels = np.empty((2, 3))
        return Optimality(native.lib.examine(self.structure, native.pointer(levels)), *levels.T)

    def contenders(self, optimality: Optimality, margin: float = 0.0) -> Array:
        """The variables that are free or in a violating pair, or within ``margin`` of being so."""
        sizes = [self.split, len(self) - self.split]
        rises = (self.x < self.upper) & (self.gradient <= optimality.highest.repeat(sizes) + margin)
        falls = (self.x > self.lower) & (self.gradient >= optimality.lowest.repeat(sizes) - margin)
        return np.flatnonzero(rises | falls)

    def is_free(self, members: Array) -> Array:
        """Which of these lie strictly within their bounds."""
        x = self.x[members]
        return np.asarray((x > self.lower[members]) & (x < self.upper[members]))
