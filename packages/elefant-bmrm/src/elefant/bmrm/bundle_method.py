"""The bundle method for regularised risk minimisation (Teo, Vishwanathan, Smola & Le, JMLR 2010).

Each subgradient is a plane below the risk. The next point minimises the highest plane plus the
penalty, and that minimum is a lower bound. Two things steady the points. A line search keeps the
best one, and the next planes are cut close to it. A pull towards the best point stands in for the
curvature that an intercept, an L1 penalty or a weak L2 one lacks; it fades as the planes take
over, and the lower bound never relies on it.
"""

import math

import numpy as np

from elefant.bmrm.bundle import Bundle
from elefant.bmrm.certificate import Bounds, penalised, penalty
from elefant.bmrm.line_search import Line, Probe
from elefant.bmrm.risk import LinearProblem
from elefant.core import Result, Solver, Status, checks
from elefant.core.checks import Array
from elefant.core.problems import RegularisedRisk
from elefant.core.progress import progress
from elefant.core.threads import single_threaded_blas

ITERATION_LIMIT = 10_000
PATIENCE = 300
BUNDLE_BYTES = 512 << 20
MOST_PLANES = 400
# How far from the best point towards the inner problem's solution the next plane is cut.
CUT_STEP = 0.2
# One reading gives a whole fan of planes: at the best point, at that solution, and at these steps.
FAN_STEPS = -0.1, 0.1, 0.3
# That pays if planes are small beside the data, and the rows are too few to make the risk smooth.
FAN_ROWS_FOR_EACH_WEIGHT, FAN_MOST_ROWS, FAN_LEAST_PLANES = 4, 30_000, 100
# The first pull, as a part of that which would step straight down the first plane to the floor.
FIRST_PULL = 0.01
LEAST_PULL = 1e-10
# The pull fades when the gain that the planes promise is less than this part of the gap.
HELD_BACK = 0.3
# Iterations spent, once the gap is met, on finding a point with exact zeros that meets it too.
SPARSITY_TRIES = 50


class BMRM(Solver):
    """Takes any convex risk, by its values and subgradients.

    Parameters
    ----------
    stabilise
        False gives plain cutting planes: no line search, and no pull where L2 applies.
    max_planes
        The most planes to keep. None allows 400, or as many as fit in 512 MB.
    """

    problem = RegularisedRisk

    def __init__(self, stabilise: bool = True, max_planes: int | None = None) -> None:
        self.stabilise = stabilise
        self.max_planes = max_planes

    def solve(self, problem: RegularisedRisk) -> Result:
        if not max(checks.number("l2", problem.l2, at_least=0), problem.l1) > 0:
            raise ValueError("l2 or l1 must be above 0, or no gap can be certified")
        if self.max_planes is None:
            capacity = min(max(BUNDLE_BYTES // (8 * len(problem.start)), 10), MOST_PLANES)
        else:
            capacity = checks.integer("max_planes", self.max_planes, at_least=2)
        with single_threaded_blas(), progress(problem.verbose, "bmrm") as advance:
            bounds = Bounds(problem, advance, ITERATION_LIMIT, PATIENCE)
            # The floor of any other loss may be a default that its author overlooked.
            if isinstance(problem, LinearProblem) and problem.risk.form:
                bounds.raise_lower(problem.floor)
            bundle = Bundle(problem, capacity)
            if self.stabilise and isinstance(problem, LinearProblem):
                cutter: _Cutter = _LineSearchCutter(problem, bundle, bounds)
            else:
                cutter = _Cutter(problem, bundle, bounds)
            status = _iterate(cutter, _Pull(cutter, self.stabilise))
            return bounds.result(status, planes=bundle.count)


class _Cutter:
    """Cuts each plane at the point that it is given.

    Attributes
    ----------
    scales
        How strongly each entry of a point acts on the predictions.
    steepness
        The largest slope so far, in those units.
    """

    def __init__(self, problem: RegularisedRisk, bundle: Bundle, bounds: Bounds) -> None:
        self.problem, self.bundle, self.bounds = problem, bundle, bounds
        self.scales = np.ones(len(problem.start))
        if isinstance(problem, LinearProblem):
            risk = problem.risk
            risk.split(self.scales)[0][:] = risk.rows.column_scales[:, None]
        self.steepness = 0.0

    def start(self) -> Array:
        """Cut the first plane, and return its slope."""
        return self._cut(self.problem.start, *self.problem.risk(self.problem.start))

    def approach(self, x: Array) -> float:
        """Cut a plane that rules ``x`` out unless it is good, and return its objective."""
        value, slope = self.problem.risk(x)
        self._cut(x, value, slope)
        return value + penalty(self.problem, x)

    def _cut(self, x: Array, value: float, slope: Array) -> Array:
        slope = checks.vector("the risk's subgradient", slope, len(x))
        if not math.isfinite(value):
            raise ValueError(f"the risk is {value} at weights of up to {np.abs(x).max():.3g}")
        floor = self.problem.floor
        if not self.problem.l2 and value < floor - 1e-9 * abs(floor):
            raise ValueError(
                f"the risk is {value:.6g}, which is below its floor of {floor:.6g}; an L1 penalty "
                "needs a loss that is never negative, or that defines floor(y)"
            )
        self.bounds.offer(x, value)
        self.bundle.add(value - slope @ x, slope)
        self.steepness = max(self.steepness, np.abs(slope / self.scales).max())
        return slope


class _LineSearchCutter(_Cutter):
    """Searches the line from the best point to the one given, and cuts near the minimum."""

    problem: LinearProblem

    def start(self) -> Array:
        risk, self._x = self.problem.risk, self.problem.start
        pays = FAN_ROWS_FOR_EACH_WEIGHT * risk.size <= risk.rows.size[0] <= FAN_MOST_ROWS
        self._fans = pays and risk.columns == 1 and self.bundle.capacity >= FAN_LEAST_PLANES
        self._best, slope = self.problem.risk.sweep(self._x)
        return self._cut(self._x, self._best.value, slope)

    def approach(self, x: Array) -> float:
        risk, best = self.problem.risk, self._best
        line = Line(self.problem, self._x, x - self._x, (best.predictions, risk.predict(x)))
        lowest, end = line.probe(0, best), line.probe(1)
        if lowest.slope < 0:
            lowest = line.minimise(lowest, end, 0.2, 1e-3 * self.bounds.allowed)
        self._x, self._best = lowest.x, lowest.evaluation
        if lowest.step > 2:
            # Extrapolated predictions magnify their rounding, so they are computed afresh.
            self._best = risk.evaluate(risk.predict(self._x))
        self.bounds.offer(self._x, self._best.value)
        cuts = self._choose_cuts(line, lowest, end)
        slopes = risk.gradients([cut.evaluation.slopes for cut in cuts])
        for cut, slope in zip(cuts, slopes, strict=True):
            self._cut(cut.x, cut.evaluation.value, slope)
        return end.value

    def _choose_cuts(self, line: Line, lowest: Probe, end: Probe) -> list[Probe]:
        # A plane from far up a steep loss would say little about the bottom.
        ceiling = lowest.value + 10 * max(abs(lowest.value), abs(self.problem.reference or 0))
        cuts = [lowest] * (lowest.step > 0) + [end] * (end.value <= ceiling) if self._fans else []
        for step in FAN_STEPS if self._fans else [CUT_STEP]:
            reach = step * max(1 - lowest.step, 0)
            while (cut := line.probe(lowest.step + reach)).value > ceiling and abs(reach) > 1e-12:
                reach /= 4
            cuts.append(cut)
        return list({cut.step: cut for cut in cuts}.values())


class _Pull:
    """Tops up the curvature along each entry to ``strength`` times its squared scale."""

    def __init__(self, cutter: _Cutter, everywhere: bool) -> None:
        problem, slope = cutter.problem, cutter.start() / cutter.scales
        drop = abs(cutter.bounds.upper - problem.floor) or 1.0
        weakest = 1e-6 * (problem.l1 + problem.l2) / cutter.scales.max() ** 2
        self._strength = max(FIRST_PULL * (slope @ slope) / drop, weakest)
        self._least = LEAST_PULL * self._strength
        self._squares, self._l2 = cutter.scales**2, np.zeros(len(slope))
        if problem.l2:
            penalised(problem, self._l2)[:] = problem.l2 if everywhere else np.inf
        self.weaken(1)

    def weaken(self, factor: float) -> None:
        self._strength = max(self._strength / factor, self._least)
        self.weights = np.maximum(self._strength * self._squares - self._l2, 0)


def _iterate(cutter: _Cutter, pull: _Pull) -> Status:
    problem, bundle, bounds = cutter.problem, cutter.bundle, cutter.bounds
    promised = abs(bounds.upper - problem.floor)
    tries = SPARSITY_TRIES if problem.l1 else 0
    while True:
        x = bundle.minimise(bounds.x, pull.weights, 0.01 * min(promised, bounds.allowed * 10))
        bounds.raise_lower(bundle.lower_bound(bounds.x, cutter.steepness))
        status = bounds.record()
        if status == Status.OPTIMAL and tries and bounds.remaining() > 0:
            tries -= 1
            status = status if _adopt_zeros(bounds, x) else None
        if status:
            return status
        before = bounds.upper
        promised = abs(before - bundle.height(x) - penalty(problem, x))
        gained = before - cutter.approach(x)
        if gained > 0.5 * promised or promised < HELD_BACK * max(bounds.allowed, bounds.gap):
            pull.weaken(3)


def _adopt_zeros(bounds: Bounds, solution: Array) -> bool:
    """Give the best point the zeros of the inner problem's solution, if the gap allows it."""
    problem = bounds.problem
    x = bounds.x.copy()
    penalised(problem, x)[penalised(problem, solution) == 0] = 0
    objective = problem.risk(x)[0] + penalty(problem, x)
    if not objective - bounds.lower <= bounds.allowed:
        return False
    bounds.x, bounds.upper = x, objective
    return True
