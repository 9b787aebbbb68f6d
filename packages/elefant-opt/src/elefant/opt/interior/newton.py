"""One step: Mehrotra's predictor and corrector, then Gondzio's centring correctors.

Mehrotra, "On the implementation of a primal-dual interior point method" (1992); Gondzio,
"Multiple centrality corrections in a primal-dual method for linear programming" (1996).
"""

import math
from typing import Any

from elefant.opt.interior.iterate import Direction, Iterate
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.interior.refinement import Refinement
from elefant.opt.native import native

# These are shares of the neutral barrier, so they do not depend on the units of the data.
REGULARISATION = 1e-10
LEAST_REGULARISATION, MOST_REGULARISATION = 1e-20, 1e-2
START_REGULARISATION = 1e-8
# Refinement that ends this many times above the wanted precision has failed.
FAILED = 20.0
# Regularisation may leave this share of an error after a step.
HARMFUL = 0.05
# With ρδ above this the factors are stable, so more would not help refinement.
STABLE = 1e-16
# Complementarity is kept above this share of the rest of the gap.
LAG = 1e-3


class Regularisation:
    """ρ or δ. ``harm`` is the share of the iterate's error that it would leave after a step."""

    def __init__(self) -> None:
        self.value, self.least, self.harm = REGULARISATION, LEAST_REGULARISATION, 0.0

    def relax(self, damping: Any, error: float, gap: float, tol: float) -> None:
        harm = self.value * max(damping.error / max(error, tol), damping.gap / (gap or 1))
        self.harm = harm if harm >= 0 else 0.0
        if self.harm > HARMFUL:
            self.value = max(self.value * max(HARMFUL / (3 * harm), 0.01), self.least)

    def strengthen(self, factor: float) -> None:
        self.value = min(factor * self.value, MOST_REGULARISATION)
        self.least = min(3 * self.least, self.value)
        self.harm *= factor


class Newton:
    """Takes the steps of one run, and adapts the regularisation as it goes.

    Regularisation falls when it is what keeps a residual up, and rises when the factors fail.
    A ``cautious`` run refines every solve, and takes equal and shorter steps.
    """

    def __init__(self, iterate: Iterate, system: KKTSystem, tol: float, cautious: bool) -> None:
        system.restart(cautious)
        self.iterate, self.system, self.tol, self.cautious = iterate, system, tol, cautious
        self.refinement = Refinement(iterate, system)
        self.direction, self.trial = Direction(iterate.stride), Direction(iterate.stride)
        self.primal, self.dual = Regularisation(), Regularisation()
        self.correctors = 1 if system.effort < 3 else 2 if system.effort < 10 else 3
        self.refine_all = cautious
        self.lengths = 0.0, 0.0

    def start(self) -> bool:
        """Put the iterate at its first point; False if no regularisation allows that."""
        iterate, state, lib = self.iterate, self.iterate.state, native.lib
        right, solution = self.direction.right, self.direction.step
        regularisation = START_REGULARISATION
        while True:
            lib.pose_primal_start(state, regularisation, self.direction.struct.right)
            if self.system.factor(iterate.diagonal):
                break
            if (regularisation := 100 * regularisation) > 1e3:
                return False
        self.system.solve(right, iterate.point)
        x, vectors = iterate.point[: iterate.variables], iterate.vectors
        fixed = (vectors.lower == vectors.upper)[: len(x)]
        x[fixed], iterate.point[len(x) :] = vectors.lower[: len(x)][fixed], 0
        iterate.apply_hessian(x)
        lib.pose_dual_start(state, self.direction.struct.right)
        self.system.solve(right, solution)
        lib.start_cold(state, self.direction.struct.step)
        return True

    def step(self) -> bool:
        """Move the iterate; False if no direction can be found."""
        state = self.iterate.state
        for _ in range(8):
            native.lib.pose_newton(state, self.primal.value, self.dual.value)
            if not self.system.factor(self.iterate.diagonal):
                self._strengthen(100)
            elif self._find_direction():
                self._advance()
                return True
        return False

    def _find_direction(self) -> bool:
        """If the direction is no good, change something and return False."""
        centre = self._predict_and_correct()
        for _ in range(self.correctors if centre else 0):
            if not self._improve_centring(centre):
                break
        before = min(self._lengths(self.direction))
        error = self.refinement.refine(self.direction)
        if self.refinement.steps:
            native.lib.complete(self.iterate.state, self.direction.struct)
        misled = not self.refine_all and not min(self._lengths(self.direction)) >= 0.7 * before
        if error > 1 and self.system.rough:
            self.system.rough = False
            return False
        if error > FAILED and self.primal.value * self.dual.value < STABLE:
            self._strengthen(30)
            return False
        self.refine_all |= misled
        return math.isfinite(error) and not misled

    def _predict_and_correct(self) -> float:
        """Returns the product of slack and dual that the corrector aims at."""
        state, lib, predictor = self.iterate.state, native.lib, self.trial
        centre = 0.0
        lib.aim_predictor(state, predictor.struct)
        if state.complementarity > 0:
            self._solve(predictor)
            left = lib.complementarity_after(state, predictor.struct, *self._lengths(predictor))
            share = max(left / state.complementarity, 1e-3)
            # Products that fall far ahead of the residuals would jam the iterate at its bounds.
            share = min(max(share**3, LAG * (state.gap / state.complementarity - 1)), 1.0)
            centre = share * state.complementarity / state.barriers
        lib.aim_corrector(state, predictor.struct, centre, self.direction.struct)
        self._solve(self.direction)
        return centre

    def _improve_centring(self, centre: float) -> bool:
        primal, dual = self._lengths(self.direction)
        if min(primal, dual) > 0.9:
            return False
        reach = min(1.5 * primal + 0.1, 1.0), min(1.5 * dual + 0.1, 1.0)
        native.lib.aim_centring(
            self.iterate.state, self.direction.struct, centre, *reach, self.trial.struct
        )
        self._solve(self.trial)
        new_primal, new_dual = self._lengths(self.trial)
        if not new_primal * new_dual > 1.01 * primal * dual:
            return False
        self.direction, self.trial = self.trial, self.direction
        return new_primal + new_dual > primal + dual + 0.05

    def _solve(self, direction: Direction) -> None:
        self.system.solve(direction.right, direction.step)
        if self.refine_all:
            self.refinement.refine(direction)
        native.lib.complete(self.iterate.state, direction.struct)

    def _lengths(self, direction: Direction, share: float = 1.0) -> tuple[float, float]:
        primal = min(share * direction.struct.primal_length, 1.0)
        dual = min(share * direction.struct.dual_length, 1.0)
        return (min(primal, dual),) * 2 if self.cautious else (primal, dual)

    def _advance(self) -> None:
        state, direction = self.iterate.state, self.direction.struct
        reach = min(self._lengths(self.direction))
        share = 0.95 if self.cautious else 0.9 + 0.099 * reach
        self.lengths = self._lengths(self.direction, share)
        native.lib.advance(state, direction, *self.lengths)
        self.primal.relax(state.dual_damping, state.dual_error, state.gap, self.tol)
        self.dual.relax(state.primal_damping, state.slack_error, state.gap, self.tol)

    def _strengthen(self, factor: float) -> None:
        """Stability depends on the product of the two, so spare one that is already in the way."""
        both = self.primal, self.dual
        harmless = [side for side in both if side.harm < min(1, 10 * min(s.harm for s in both))]
        for side in harmless or both:
            side.strengthen(factor if len(harmless) != 1 else factor**1.5)
