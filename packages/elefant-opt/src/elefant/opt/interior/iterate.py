"""The arrays of the method, which ``csrc/native.h`` describes."""

from typing import NamedTuple

import numpy as np

from elefant.core.checks import Array
from elefant.opt.hessians.base import Hessian
from elefant.opt.native import attach, carve, native
from elefant.opt.saddle import Saddle

WIDEST_VECTOR = 8
# An empty name is the second half of an array with two sides.
FIELDS = (
    *("point", "multiplier", "value", "unit", "cost", "lower", "upper", "extent", "curvature"),
    *("root", "diagonal", "precision", "pinned", "residual", "barrier"),
    *("bounded", "", "bound", "", "slack", "", "dual", "", "slack_residual", ""),
)
DIRECTION_FIELDS = "right", "step", "pull", "target", "", "slack_step", "", "dual_step", ""


class Vectors(NamedTuple):
    """What may change between solves. The bounds run over the variables and then the rows."""

    cost: Array
    lower: Array
    upper: Array
    constant: float = 0.0


class Direction:
    """A Newton direction, and the right-hand side that it solves."""

    def __init__(self, stride: int) -> None:
        self.struct = native.ffi.new("Direction *")
        self.right, self.step = carve(self.struct, np.float64, stride, DIRECTION_FIELDS)[:2]


class Iterate:
    """The current point of one run. ``state`` is the C structure, with its figures."""

    def __init__(self, saddle: Saddle, hessian: Hessian | None, vectors: Vectors) -> None:
        self.saddle, self.hessian, self.vectors = saddle, hessian, vectors
        self.variables, self.size = variables, size = saddle.variables, saddle.size
        self.stride = -(-size // WIDEST_VECTOR) * WIDEST_VECTOR
        self.state = native.ffi.new("Iterate *", (self.stride, saddle.struct))
        self.state.constant, self.state.balance = vectors.constant, saddle.curvature
        table = carve(self.state, np.float64, self.stride, FIELDS)
        self._in_use = attach(self.state, in_use=np.zeros(2 * self.stride // WIDEST_VECTOR, bool))
        self.solution = table[:2, :size]
        self.point, self.multiplier, self.value, unit, cost, lower, upper = table[:7]
        extent, self.curvature, root, self.diagonal, self.precision = table[7:12]
        unit[size:] = extent[size:] = 1
        unit[:size], cost[:variables] = saddle.unit, vectors.cost
        lower[:size], upper[:size] = vectors.lower, vectors.upper
        if hessian is not None:
            root[:size] = np.sqrt(abs(saddle.diagonal))

    def apply_hessian(self, vector: Array) -> None:
        """Leave H times a vector for C to use, where C does not have H itself."""
        if self.hessian is not None:
            self.curvature[: self.variables] = self.hessian.product(vector[: self.variables].copy())

    def measure(self) -> float:
        """Update the figures, and return the largest relative error."""
        state = self.state
        self.apply_hessian(self.point)
        native.lib.measure(state)
        return float(max(state.gap_error, state.primal_error, state.dual_error))
