"""Iterative refinement by generalised conjugate residuals, with the factors as preconditioner.

Eisenstat, Elman and Schultz (1983). Unlike plain refinement it cannot diverge, and it removes a
few large errors, such as replaced pivots leave, in as many steps.
"""

import math

import numpy as np

from elefant.core.threads import checkpoint
from elefant.opt.interior.iterate import Direction, Iterate
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.native import native

MAX_STEPS = 20
# Refinement gives up when this many steps have not halved the residual.
PATIENCE = 6


class Refinement:
    """Residuals are weighted, so that 1 is the most that each equation should be off by.

    Attributes
    ----------
    steps
        How many the last call took.
    """

    def __init__(self, iterate: Iterate, system: KKTSystem) -> None:
        self.iterate, self.system = iterate, system
        self.residual = np.zeros(iterate.stride)
        self._residual = native.pointer(self.residual)
        self.steps = 0

    def refine(self, direction: Direction) -> float:
        """Improve the direction's step, and return its largest weighted residual."""
        self.iterate.apply_hessian(direction.step)
        right, step = direction.struct.right, direction.struct.step
        error: float = native.lib.newton_residual(self.iterate.state, right, step, self._residual)
        self.steps = 0
        return self._descend(direction, error) if 1 < error < math.inf else error

    def _descend(self, direction: Direction, error: float) -> float:
        iterate, lib, size = self.iterate, native.lib, self.iterate.size
        moves, effects = np.zeros((2, MAX_STEPS, iterate.stride))
        tables = native.pointer(moves), native.pointer(effects)
        errors = [error]
        for count in range(MAX_STEPS):
            checkpoint()
            self.system.solve(self.residual[:size] / iterate.precision[:size], moves[count])
            iterate.apply_hessian(moves[count])
            move, effect = (table + count * iterate.stride for table in tables)
            lib.newton_residual(iterate.state, native.ffi.NULL, move, effect)
            step = direction.struct.step
            error = lib.conjugate_step(iterate.stride, count, *tables, self._residual, step)
            if math.isnan(error):
                break
            errors.append(error)
            self.steps += 1
            if error <= 1 or (self.steps >= PATIENCE and error > errors[-1 - PATIENCE] / 2):
                break
        return errors[-1]
