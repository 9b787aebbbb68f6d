"""Iterative refinement by generalised conjugate residuals, with the factors as preconditioner.

Eisenstat, Elman and Schultz (1983). Unlike plain refinement it cannot diverge, and it removes a
few large errors, such as replaced pivots leave, in as many steps.
"""

import math

import numpy as np

from elefant.core.checks import Array
from elefant.opt.interior.iterate import Direction, Iterate
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.native import native
from elefant.opt.smooth.objective import inner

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
        return self._descend(direction.step, error) if 1 < error < math.inf else error

    def _descend(self, step: Array, error: float) -> float:
        iterate, residual, size = self.iterate, self.residual, self.iterate.size
        basis: list[tuple[Array, Array]] = []
        norms = [inner(residual, residual)]
        while error > 1 and self.steps < MAX_STEPS:
            move, effect = np.zeros((2, len(step)))
            self.system.solve(residual[:size] / iterate.precision[:size], move)
            iterate.apply_hessian(move)
            native.call("newton_residual", iterate.state, None, move, effect)
            for earlier_move, earlier_effect in basis:
                overlap = inner(effect, earlier_effect)
                effect -= overlap * earlier_effect
                move -= overlap * earlier_move
            length = math.sqrt(inner(effect, effect))
            if not 0 < length < math.inf:
                break
            move /= length
            effect /= length
            basis.append((move, effect))
            amount = inner(residual, effect)
            residual -= amount * effect
            step -= amount * move
            error = float(abs(residual).max())
            self.steps += 1
            norms.append(inner(residual, residual))
            if self.steps >= PATIENCE and norms[-1] > norms[-1 - PATIENCE] / 4:
                break
        return error
