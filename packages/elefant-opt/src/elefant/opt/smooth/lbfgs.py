"""Limited-memory BFGS: Liu and Nocedal (1989), on the variables that no bound holds."""

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.opt.native import native
from elefant.opt.smooth.descent import Descent, Directions
from elefant.opt.smooth.objective import Objective, Point, inner


class LBFGS(Descent):
    """Limited-memory BFGS.

    Parameters
    ----------
    line_search
        ``"more-thuente"``, or backtracking to the ``"armijo"``, ``"wolfe"`` or
        ``"strong-wolfe"`` conditions.
    memory
        How many past steps shape the next one.
    """

    def __init__(self, line_search: str = "more-thuente", memory: int = 10) -> None:
        self.line_search = line_search
        self.memory = memory

    def directions(self, objective: Objective) -> Directions:
        return _Pairs(checks.integer("memory", self.memory, at_least=1), len(objective.start.x))


class _Pairs:
    """The last few steps, and the change in the gradient over each."""

    def __init__(self, capacity: int, size: int) -> None:
        self.ring = allocate((2, capacity, size), float, "L-BFGS's memory", "lower memory=")
        self.scratch = np.empty(2 * capacity)
        self.stored = 0
        self.last: Point | None = None

    def __call__(self, point: Point, gradient: Array, free: Array | None) -> Array | None:
        capacity = self.ring.shape[1]
        if self.last is not None:
            step, change = point.x - self.last.x, point.gradient - self.last.gradient
            if inner(step, change) > 0:
                self.ring[:, self.stored % capacity] = step, change
                self.stored += 1
            else:
                # Old pairs would repeat the same short step all along a concave stretch.
                self.stored = 0
        self.last = point
        count, newest = min(self.stored, capacity), (self.stored - 1) % capacity
        steps, changes = self.ring if free is None else self.ring[:, :count] * free
        direction = -gradient
        used = native.call(
            "two_loop_recursion",
            *(len(direction), capacity, count, newest, steps, changes, self.scratch, direction),
        )
        return direction if used else None
