"""A quasi-Newton method for linear risks, started and preconditioned from samples of the rows.

A loss with kinks is smoothed about its last slopes, less each time: the method of multipliers.
The smoothed loss's slopes are feasible for the true one, so they certify the true gap.
"""

import dataclasses
from collections.abc import Callable

import numpy as np

from elefant.bmrm.certificate import Bounds, dual_bound, is_level, penalised, penalty, plane_bound
from elefant.bmrm.directions import Directions, takes_one_step
from elefant.bmrm.line_search import Line, is_no_worse, penalty_slope
from elefant.bmrm.risk import LinearProblem, Smoothing
from elefant.bmrm.working_set import is_wide, solve_in_parts
from elefant.core import Result, Solver, Status
from elefant.core.checks import Array
from elefant.core.progress import progress, silent
from elefant.core.threads import single_threaded_blas

ITERATION_LIMIT = 5000
PATIENCE = 50
# In the first of these, only a bound that would end the fit is worth a pass.
FEW_ITERATIONS = 6
SAMPLE_SHARE = 0.05
# A sample is worth solving if it has this many rows for each weight, and the data this many values.
SAMPLE_ROWS_FOR_EACH_WEIGHT = 20
SAMPLED_ENTRIES = 2_000_000
SAMPLE_ITERATIONS = 30
SHARPENING = 2.5
# Slopes are residuals over the smoothing, so less than this part of the first leaves only rounding.
LEAST_SMOOTHING = 1e-5
# A step is long enough once the slope along it has fallen to this part.
FLAT = 0.5


class QuasiNewton(Solver):
    """Takes the built-in losses with any penalty, and suits up to a few thousand features."""

    problem = LinearProblem

    def solve(self, problem: LinearProblem) -> Result:
        problem.risk.require_native("quasi-newton")
        with single_threaded_blas(), progress(problem.verbose, "quasi-newton") as advance:
            if is_wide(problem):
                bounds = Bounds(problem, advance, ITERATION_LIMIT, ITERATION_LIMIT)
                bounds.raise_lower(problem.floor)
                return solve_in_parts(problem, bounds, _minimise)
            return _minimise(problem, advance)


def _minimise(problem: LinearProblem, advance: Callable[..., None] = silent) -> Result:
    bounds = Bounds(problem, advance, ITERATION_LIMIT, PATIENCE)
    bounds.raise_lower(problem.floor)
    search = _start(problem)
    while (status := _certify(search, bounds)) is None:
        search.advance(bounds.allowed)
    return bounds.result(status, search.here.slopes)


class _Search:
    """A point, the smoothed risk there, and what is known of its curvature."""

    def __init__(self, problem: LinearProblem, x: Array, smoothing: Smoothing) -> None:
        self.problem, self.x, self.smoothing = problem, x, smoothing
        self.here, self.gradient = problem.risk.sweep(x, smoothing)
        self._directions = Directions(problem)
        self._least_smoothing = LEAST_SMOOTHING * smoothing.strength

    def advance(self, allowed: float) -> float:
        """Step, and perhaps smooth less. Returns an estimate of what there was to gain."""
        whole = self._with_l2(self.x, self.gradient)
        strength = self.smoothing.strength
        direction = self._directions.propose(self.x, whole, self.here.slopes, strength)
        descent = -self._slope(self.x, self.gradient, direction, leaving=True)
        before = self.x
        length = self._step(direction, descent) if descent > 0 else 0.0
        self._directions.adapt_damping(length)
        if not length:
            self._directions.forget()
        else:
            self._directions.learn(self.x - before, self._with_l2(self.x, self.gradient) - whole)
        from_kinks = self.here.value - self.here.tangent
        if strength and from_kinks > 0.7 * allowed and descent < from_kinks:
            self._sharpen()
        return descent / 2 + from_kinks

    def _step(self, direction: Array, descent: float) -> float:
        """Move along ``direction``, and return how many times its length."""
        problem, risk, here = self.problem, self.problem.risk, self.here
        end = self.x + direction
        there, gradient = risk.sweep(end, self.smoothing)
        slope = self._slope(end, gradient, direction, leaving=False)
        values = there.smoothed + penalty(problem, end), here.smoothed + penalty(problem, self.x)
        if abs(slope) <= FLAT * descent and is_no_worse(*values):
            self.x, self.here, self.gradient = end, there, gradient
            return 1.0
        line = Line(
            problem, self.x, direction, (here.predictions, there.predictions), self.smoothing
        )
        first = dataclasses.replace(line.probe(0, here), slope=-descent)
        best = line.minimise(first, line.probe(1, there), FLAT / 2)
        if best.step > 1:
            # Extrapolated predictions magnify their rounding, so they are computed afresh.
            self.x, (self.here, self.gradient) = best.x, risk.sweep(best.x, self.smoothing)
        elif best is not first:
            self.x, self.here = best.x, best.evaluation
            self.gradient = gradient if self.here is there else risk.gradient(self.here.slopes)
        return best.step

    def _sharpen(self) -> None:
        risk = self.problem.risk
        strength = max(self.smoothing.strength / SHARPENING, self._least_smoothing)
        self.smoothing = Smoothing(strength, self.here.slopes)
        self.here = risk.evaluate(self.here.predictions, self.smoothing)
        self.gradient = risk.gradient(self.here.slopes)

    def _with_l2(self, x: Array, gradient: Array) -> Array:
        whole = gradient.copy()
        penalised(self.problem, whole)[:] += self.problem.l2 * penalised(self.problem, x)
        return whole

    def _slope(self, x: Array, gradient: Array, direction: Array, *, leaving: bool) -> float:
        along = penalty_slope(self.problem, x, direction, leaving=leaving)
        return float(gradient @ direction) + along


def _start(problem: LinearProblem) -> _Search:
    risk = problem.risk
    reference = problem.reference or 0.0
    strength = risk.native_loss.first_smoothing(abs(reference) or 1.0)
    if problem.slopes is not None:
        return _Search(problem, problem.start, Smoothing(strength / SHARPENING**2, problem.slopes))
    count, entries = risk.rows.size
    if (
        SAMPLE_SHARE * count >= SAMPLE_ROWS_FOR_EACH_WEIGHT * risk.size
        and entries > SAMPLED_ENTRIES
        and not takes_one_step(risk)
    ):
        search = _Search(problem, *_solve_sample(problem, strength))
        if search.here.value < reference:
            return search
    return _Search(problem, problem.start, Smoothing(strength))


def _solve_sample(problem: LinearProblem, strength: float) -> tuple[Array, Smoothing]:
    """A sample's solution, about as exact as the sample itself, and the smoothing it ended on."""
    count = problem.risk.rows.count
    index = np.random.default_rng(0).choice(count, int(SAMPLE_SHARE * count), replace=False)
    sample = dataclasses.replace(problem, risk=problem.risk.take(np.sort(index)))
    search = _Search(sample, problem.start, Smoothing(strength))
    noise = problem.risk.size / sample.risk.rows.size[0]
    for _ in range(SAMPLE_ITERATIONS):
        allowed = noise * abs(search.here.value - problem.floor)
        if search.advance(allowed) <= 2 * allowed:
            break
    return search.x, Smoothing(search.smoothing.strength / 2)


def _certify(search: _Search, bounds: Bounds) -> Status | None:
    problem, x, here = search.problem, search.x, search.here
    bounds.offer(x, here.value)
    slope = penalised(problem, search.gradient)
    bound = plane_bound(problem, here.tangent - float(slope @ penalised(problem, x)), slope)
    # That holds only for these intercepts. To free them takes a pass, so it waits for good news.
    promised = bounds.upper - bound
    worth = max(bounds.allowed, 0.01 * bounds.gap if bounds.iterations >= FEW_ITERATIONS else 0)
    if not problem.unpenalised or promised <= worth or bounds.remaining() == 1:
        level = is_level(problem, here.slopes, search.gradient)
        bounds.raise_lower(bound if level else dual_bound(problem, here.slopes, x)[0])
    return bounds.record()
