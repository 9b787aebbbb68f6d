"""The primal-dual loop for min ½xᵀHx + cᵀx with bounds on x and on Ax.

It is an infeasible path-following method with proximal regularisation: Friedlander and Orban, "A
primal-dual regularized interior-point method for convex quadratic programs" (2012).
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.core.threads import checkpoint
from elefant.opt.interior.certificates import farkas_certificate, ray_certificate
from elefant.opt.interior.iterate import Iterate
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.interior.newton import Newton
from elefant.opt.native import native

# Iterations without progress before a run gives up.
PATIENCE, POLISHING_PATIENCE = 15, 3
# Iterates this many times the data's scale are worth testing as certificates.
SUSPICIOUS = 1e3
# A run is jammed after this many steps this short, if it has outgrown its start by this factor.
JAMMED, SHORT, OUTGROWN = 4, 0.02, 100
MAX_WIDENINGS, WIDTH = 2, 0.3
CURVES = "objective", "primal_residual", "dual_residual", "gap"


@dataclass
class Budget:
    """The limits and the record that all the runs of one solve share."""

    tol: float
    max_iter: int
    deadline: float = math.inf
    verbose: bool = False
    report: Callable[..., None] | None = None
    iterations: int = 0
    history: list[tuple[float, ...]] = field(default_factory=list)

    def exhausted(self) -> Status | None:
        if self.iterations >= self.max_iter:
            return Status.ITERATION_LIMIT
        return Status.TIME_LIMIT if time.monotonic() >= self.deadline else None

    def announce(self, purpose: str) -> None:
        if self.verbose:
            print(f"{purpose}\niteration         objective    primal      dual       gap   step")


@dataclass
class Outcome:
    """The best point of a run: ``solution`` holds (x, y) and (z, y), ``figures`` the CURVES."""

    status: Status
    solution: Array
    figures: tuple[float, ...] = (math.nan, math.inf, math.inf, math.inf)
    error: float = math.inf
    certificate: Array | None = None
    feasible: bool = False
    scales: tuple[float, float] = (1.0, 1.0)


class Run:
    """One pass of the method, from one starting point.

    Parameters
    ----------
    original
        For an elastic problem, the iterate of the problem that it may prove infeasible.
    """

    def __init__(
        self,
        iterate: Iterate,
        system: KKTSystem,
        budget: Budget,
        *,
        cautious: bool = False,
        original: Iterate | None = None,
    ) -> None:
        self.iterate, self.budget, self.original = iterate, budget, original
        self.tol = 1e-13 if original else budget.tol
        self.newton = Newton(iterate, system, self.tol, cautious)
        self.best = Outcome(Status.STALLED, iterate.solution.copy())
        self.records = [math.inf] * 4
        self.idle = self.short_steps = self.widenings = 0
        self.reach: tuple[float, float] | None = None
        self.shortfall = math.inf

    def solve(self, earlier: Outcome | None = None) -> Outcome:
        status = None if self._start(earlier) else Status.STALLED
        while status is None:
            checkpoint()
            status = self._judge(self.iterate.measure()) or self.budget.exhausted()
            if status is None:
                self._unjam()
                self.budget.iterations += 1
                status = None if self.newton.step() else Status.STALLED
        self.best.status = Status.OPTIMAL if self.best.error <= self.tol else status
        self.best.scales = self.iterate.state.primal_scale, self.iterate.state.dual_scale
        return self.best

    def _start(self, earlier: Outcome | None) -> bool:
        if earlier is None:
            return self.newton.start()
        iterate, state, variables = self.iterate, self.iterate.state, self.iterate.variables
        native.lib.pose_primal_start(state, 0, self.newton.direction.struct.right)
        state.primal_scale, state.dual_scale = earlier.scales
        iterate.solution[:] = earlier.solution
        cost, lower, upper, _ = iterate.vectors
        x, y = np.split(iterate.point[: iterate.size], [variables])
        np.clip(x, lower[:variables], upper[:variables], out=x)
        iterate.apply_hessian(x)
        gradient, rows = iterate.saddle.product(x, y)
        gradient += cost + iterate.curvature[:variables] + iterate.multiplier[:variables]
        values = iterate.value[: iterate.size]
        values[:] = np.concatenate([x, rows])
        unit = iterate.saddle.unit
        primal = abs((values - np.clip(values, lower, upper)) / unit).max() / state.primal_scale
        dual = abs(gradient * unit[:variables]).max() / state.dual_scale
        native.lib.start_warm(state, *earlier.scales, min(max(primal, dual, 1e-4), 1.0))
        return True

    def _unjam(self) -> None:
        """A start far smaller than the solution leaves steps too short to get there: widen it."""
        state = self.iterate.state
        self.short_steps = self.short_steps + 1 if 0 < min(self.newton.lengths) < SHORT else 0
        if self.short_steps < JAMMED or self.widenings == MAX_WIDENINGS:
            return
        primal, dual = self.reach or (state.primal_scale, state.dual_scale)
        if state.primal_size > OUTGROWN * primal or state.dual_size > OUTGROWN * dual:
            self.reach = max(primal, state.primal_size), max(dual, state.dual_size)
            native.lib.start_warm(state, *self.reach, WIDTH)
            self.iterate.measure()
            self.records, self.short_steps = [math.inf] * 4, 0
            self.widenings += 1

    def _judge(self, error: float) -> Status | None:
        state = self.iterate.state
        figures = state.objective, state.primal_error, state.dual_error, state.gap_error
        self._record(figures)
        if not math.isfinite(state.objective + state.gap_error):
            return Status.STALLED
        self.best.feasible |= state.primal_error <= self.budget.tol
        shortfall = self._shortfall() if error <= self.tol else math.inf
        if shortfall < self.shortfall or (self.tol < self.best.error and error < self.best.error):
            self.best.solution[:] = self.iterate.solution
            self.best.error, self.best.figures = error, figures
        if self.best.error > self.tol:
            return self._certify() or self._stalled()
        self.idle = 0 if shortfall < self.shortfall / 2 else self.idle + 1
        self.shortfall = min(shortfall, self.shortfall)
        return Status.OPTIMAL if shortfall <= 1 or self.idle >= POLISHING_PATIENCE else None

    def _shortfall(self) -> float:
        """Above 1 while a solved problem has errors that a user would still notice.

        Users judge rows in their own units, and small objectives relatively. A QP's objective
        often lacks a constant that would cancel most of it, as in least squares.
        """
        state, size = self.iterate.state, abs(self.iterate.state.objective)
        allowed = max(100 * size, 0.01)
        if self.iterate.saddle.diagonal.any():
            allowed = min(allowed, max(1e-3 * size, 50))
        return float(max(state.violation / 10, state.gap / allowed) / self.tol)

    def _certify(self) -> Status | None:
        iterate, state, step = self.iterate, self.iterate.state, self.newton.direction.step
        x, y = slice(iterate.variables), slice(iterate.variables, iterate.size)
        diverging = state.dual_size > SUSPICIOUS * state.dual_scale and not self.best.feasible
        if self.original or diverging:
            for candidate in (iterate.point[y], step[y]):
                self.best.certificate = farkas_certificate(self.original or iterate, candidate)
                if self.best.certificate is not None:
                    return Status.INFEASIBLE
        if state.primal_size > SUSPICIOUS * state.primal_scale and state.dual_error > self.tol:
            for candidate in (iterate.point[x], step[x]):
                self.best.certificate = ray_certificate(iterate, candidate)
                if self.best.certificate is not None:
                    return Status.UNBOUNDED
        return None

    def _stalled(self) -> Status | None:
        state = self.iterate.state
        self.idle += 1
        for k, figure in enumerate(
            (state.slack_error, state.dual_error, state.gap, self.best.error)
        ):
            if figure < 0.7 * self.records[k] and self.records[k] > self.tol * (k < 2):
                self.records[k], self.idle = figure, 0
        return Status.STALLED if self.idle >= PATIENCE else None

    def _record(self, figures: tuple[float, ...]) -> None:
        budget = self.budget
        if budget.report and budget.history:
            budget.report(1, gap=max(figures[1:]))
        budget.history.append(figures)
        if budget.verbose:
            errors = "".join(f"{error:10.1e}" for error in figures[1:])
            length = min(self.newton.lengths)
            print(f"{budget.iterations:9}{figures[0]:18.9e}{errors}{length:7.3f}", flush=True)
