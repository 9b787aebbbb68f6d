"""Proven bounds on a regularised risk's minimum, and the stopping rule that all solvers share.

Any plane below the risk gives a lower bound: the minimum of that plane plus the penalty. It is
finite only if the plane is level along the intercepts and, under a pure L1 penalty, nowhere
steeper than that. Mixing the plane with the risk's floor flattens it enough.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from elefant.bmrm.risk import LinearProblem
from elefant.core import Result, Status
from elefant.core.checks import Array
from elefant.core.problems import RegularisedRisk
from elefant.core.threads import checkpoint

# A sum of slopes that is this small, beside their magnitudes, is zero but for rounding.
ROUNDING = 1e-12


def penalised(problem: RegularisedRisk, x: Array) -> Array:
    """The entries that the penalty applies to."""
    return x[: len(x) - problem.unpenalised]


def penalty(problem: RegularisedRisk, x: Array) -> float:
    """l2/2·‖w‖² + l1·‖w‖₁"""
    w = penalised(problem, x)
    return float(problem.l2 / 2 * (w @ w) + (problem.l1 and problem.l1 * np.abs(w).sum()))


def shrink(values: Array, amount: float | Array) -> Array:
    """``values`` moved towards zero, and no further."""
    return np.asarray(values - np.clip(values, -amount, amount))


def plane_bound(problem: RegularisedRisk, offset: float, slope: Array) -> float:
    """The bound from the plane offset + slope·w, where w is the penalised entries."""
    if problem.l2:
        excess = shrink(slope, problem.l1) if problem.l1 else slope
        return offset - float(excess @ excess) / (2 * problem.l2)
    part = problem.l1 / max(float(np.abs(slope).max(initial=0)), problem.l1)
    return part * offset + (1 - part) * problem.floor


def dual_bound(problem: LinearProblem, slopes: Array, x: Array) -> tuple[float, Array]:
    """The bound from any feasible slopes, and its plane's gradient, for a reading of the data."""
    risk = problem.risk
    loss, given = risk.native_loss, slopes
    if risk.intercept:
        slopes = loss.balanced(slopes, risk.y, risk.shares, risk.rows.total)
    gradient = risk.gradient(slopes)
    if not is_level(problem, given, gradient):
        return -math.inf, gradient
    offset = float(risk.split(gradient)[1] @ risk.split(x)[1])
    offset -= risk.mean(loss.conjugate(slopes, risk.y))
    return plane_bound(problem, offset, penalised(problem, gradient)), gradient


def is_level(problem: LinearProblem, slopes: Array, gradient: Array) -> bool:
    """Whether the gradient that these slopes gave is 0 along the intercepts, but for rounding."""
    risk = problem.risk
    return not risk.intercept or bool(
        abs(risk.split(gradient)[1]).max() <= ROUNDING * risk.mean(np.abs(slopes))
    )


class Bounds:
    """The best point so far, the best lower bound, and whether to stop.

    Parameters
    ----------
    limit
        The most iterations, where the problem names no limit.
    patience
        How many iterations may pass with neither bound moving.
    """

    def __init__(
        self, problem: RegularisedRisk, advance: Callable[..., None], limit: int, patience: int
    ) -> None:
        self.problem = problem
        self.x = problem.start
        self.upper = math.inf
        self.lower = -math.inf
        self.iterations = 0
        self._reference = problem.reference
        self._advance = advance
        self._limit = problem.max_iter or limit
        self._patience = patience
        self._moved_at = 0
        self._history: list[tuple[int, float, float]] = []

    @property
    def gap(self) -> float:
        """How far the best point can be above the minimum."""
        return max(self.upper - self.lower, 0.0)

    @property
    def allowed(self) -> float:
        """The gap at which to stop."""
        return self.allowed_at(self.upper)

    def allowed_at(self, objective: float) -> float:
        """The gap at which to stop, were the objective this."""
        return self.problem.tol * max(abs(objective), 1e-3 * abs(self._reference or 0))

    def offer(self, x: Array, risk: float) -> None:
        """Keep ``x``, which must not change afterwards, if it is the best."""
        objective = risk + penalty(self.problem, x)
        if self._reference is None:
            self._reference = objective
        if objective < self.upper:
            self.x, self.upper, self._moved_at = x, objective, self.iterations

    def raise_lower(self, bound: float) -> None:
        """Keep a proven lower bound, if it is the best."""
        if bound > self.lower:
            self.lower, self._moved_at = bound, self.iterations

    def record(self, iterations: int = 1) -> Status | None:
        """Count some iterations, and say why to stop, if it is time to."""
        checkpoint()
        self.iterations += iterations
        self._history.append((self.iterations, self.upper, min(self.lower, self.upper)))
        self._advance(iterations, objective=self.upper, gap=self.gap)
        if not math.isfinite(self.upper):
            return Status.DIVERGED
        if self.gap <= self.allowed:
            return Status.OPTIMAL
        if self.iterations >= self._limit:
            return Status.ITERATION_LIMIT
        return Status.STALLED if self.iterations - self._moved_at > self._patience else None

    def remaining(self) -> int:
        """The iterations left before the limit."""
        return self._limit - self.iterations

    def result(self, status: Status, slopes: Array | None = None, **details: Any) -> Result:
        """The best point, with both bounds after each iteration in ``details["history"]``."""
        ends, uppers, lowers = map(np.array, zip(*self._history, strict=True))
        steps = np.arange(1, self.iterations + 1)
        known = np.maximum(np.searchsorted(ends, steps, side="right") - 1, 0)
        details["history"] = {"upper": uppers[known], "lower": lowers[known]}
        return Result(self.x, self.upper, status, self.iterations, slopes, self.gap, details)
