"""Dual coordinate descent for linear risks with an L2 penalty.

Each step improves one row's slopes, and rows whose slopes stay put are visited less and less
often. With A = Σᵢ shareᵢ·slopeᵢ·rowᵢ the weights would be -A/l2, which under a weak penalty
swing wildly from row to row. So each epoch adds pull/2·‖w - centre‖², about the last epoch's
weights, making them (pull·centre - A)/(l2 + pull): a proximal point method. Intercepts are moved
in the same way. The slopes stay feasible for the true dual, which gives the lower bound.

Over p ranks, each runs its epoch as if its steps moved the weights p times as far. The mean of
their weights then is the sum of their steps, and no worse than before (CoCoA+, by Ma and others).
"""

import math

import numpy as np

from elefant.bmrm.certificate import Bounds, dual_bound, plane_bound
from elefant.bmrm.native import native
from elefant.bmrm.risk import LinearProblem, LinearRisk
from elefant.bmrm.rows import LARGEST_SLICE
from elefant.core import Result, Solver
from elefant.core.checks import Array
from elefant.core.progress import progress
from elefant.core.threads import checkpoint, single_threaded_blas, spans

EPOCH_LIMIT = 20_000
PATIENCE = 2000
# The square of the intercepts' feature, as a part of the rows' mean squared length.
LIFT = 0.1
# However short the rows, the intercepts add this much stiffness.
LEAST_LIFT = 0.02
# The gap is first measured when it seems to be this part of what is allowed.
FIRST_CAUTION = 0.9
# The part of an epoch by which the estimate of the gap trails it.
LAG = 0.75
# However far off the gap seems, it is measured after this many visits for each row.
VISITS_BETWEEN_CHECKS = 20
# Ranks that cannot see each other's steps swing as if the rows were this much stiffer still.
CROWDING = 40
# In multiplications: as many epochs as make up this much run without a return to Python.
BURST_WORK = 200_000
LONGEST_BURST = 24


class DualCoordinateDescent(Solver):
    """Takes the built-in losses with an L2 penalty, and suits many sparse features."""

    problem = LinearProblem

    def solve(self, problem: LinearProblem) -> Result:
        risk = problem.risk
        risk.require_native("dual-cd")
        if problem.l1:
            raise ValueError(
                "solver='dual-cd' takes only penalty='l2'; use 'quasi-newton' or 'bmrm'"
            )
        with single_threaded_blas(), progress(problem.verbose, "dual-cd") as advance:
            bounds = Bounds(problem, advance, EPOCH_LIMIT, PATIENCE)
            bounds.raise_lower(problem.floor)
            bounds.offer(problem.start, risk.value(problem.start))
            descent = _Descent(problem, bounds)
            bounds.record(0)
            status, caution = None, FIRST_CAUTION
            while status is None:
                epochs, estimate, target = descent.run(caution)
                descent.certify()
                status = bounds.record(epochs)
                if estimate <= target and bounds.gap > bounds.allowed:
                    caution *= max(0.9 * bounds.allowed / bounds.gap, 0.25)
                    if estimate < 0.3 * bounds.gap:
                        descent.wake()
            return bounds.result(status, descent.slopes)


def stiffness(risk: LinearRisk, l2: float) -> float:
    """How far a row's prediction would move with its own slope, on average, without a pull."""
    return risk.mean(risk.shares * risk.rows.squared_norms) / l2


def _give(problem: LinearProblem) -> float:
    """Roughly how far a prediction must move for the loss's slope to change by 1."""
    risk, loss = problem.risk, problem.risk.native_loss
    if loss.task != "regression":
        return 1.0 if risk.has_kinks else 4.0
    if smoothing := loss.first_smoothing(abs(problem.reference or 1.0)):
        return smoothing
    return 4 / (risk.mean(loss.curvature(np.zeros(risk.shape), risk.y, 0.0)) or 1.0)


class _Descent:
    """The slopes, and the weights that go with them."""

    def __init__(self, problem: LinearProblem, bounds: Bounds) -> None:
        risk = self._risk = problem.risk
        rows = risk.rows
        self._problem, self._bounds = problem, bounds
        give = _give(problem)
        # The root balances the swings against the drag of the pull.
        self._holders = rows.total(float(rows.count > 0))
        stiff = stiffness(risk, problem.l2) / give
        stiff *= CROWDING * self._holders if self._holders > 1 else 1
        self._pull = problem.l2 * (2 * math.sqrt(stiff) - 1) if stiff > 1 else 0.0
        self.slopes = np.zeros(risk.shape) if problem.slopes is None else problem.slopes.copy()
        weights, intercepts = risk.split(problem.start.copy())
        self._centre = rows.to_native(weights)
        # All that the ranks add up after an epoch, which ends with that epoch's two figures.
        self._state = np.zeros(weights.size + 2 * risk.columns + 2)
        self._weights = self._state[: weights.size].reshape(self._centre.shape)
        self._intercepts, self._imbalance = self._state[weights.size : -2].reshape(2, -1)
        np.multiply(self._centre, self._pull / (problem.l2 + self._pull), out=self._weights)
        self._intercepts[:] = intercepts
        if problem.slopes is not None:
            gradient, self._imbalance[:] = risk.split(risk.gradient(self.slopes))
            self._weights -= rows.to_native(gradient) / (problem.l2 + self._pull)
        self._rests = np.zeros(rows.count, np.uint8)
        self._order = np.empty(rows.count, np.int64)
        self._scratch = np.empty(2 * risk.columns)
        self._epoch, self._visits = 0, 0.0
        work = rows.entries * risk.columns + 20 * rows.count + risk.size
        self._burst = min(BURST_WORK // work, LONGEST_BURST) if rows.ranks.size == 1 else 0
        lift = 0.0
        if risk.intercept:
            least = give * rows.size[0] * (problem.l2 + self._pull) / self._holders
            lift = max(LIFT * risk.mean(rows.squared_norms), LEAST_LIFT * least)
        self._curvature = problem.l2 + self._pull
        settings = (self._curvature / self._holders, lift, self._pull / self._curvature)
        arrays = (rows.squared_norms, self._weights, self._centre, self._intercepts)
        pointers = map(native.pointer, (*arrays, self._imbalance, self._rests, self._scratch))
        self._struct = native.ffi.new("Descent *", [*settings, self._holders, *pointers])
        assert risk.form is not None
        self._arguments = (rows.struct, risk.form.struct, risk.examples(self.slopes), self._struct)

    def run(self, caution: float) -> tuple[int, float, float]:
        """Run until the gap seems small enough. Returns the epochs, its estimate and target."""
        count, first, self._visits = self._risk.rows.size[0], self._epoch, 0.0
        most_visits = VISITS_BETWEEN_CHECKS * count * max(self._burst, 1)
        target, during = caution * self._bounds.allowed, math.inf
        while True:
            unwatched = self._run_unwatched(self._bounds.remaining() - (self._epoch - first) - 1)
            due, from_rows = self._visit() if self._risk.rows.ranks.size == 1 else self._visit_all()
            before, during = during, from_rows + self._recentre()
            # Each row was judged before its step, so the gap has fallen a little further since.
            fall = during / before if 0 < during < before < math.inf else 1.0
            estimate = during * fall ** (LAG / (1 + unwatched))
            self._epoch += 1
            self._visits += due
            if estimate <= target and not first:
                # The objective has fallen since the start, and with it the gap that is allowed.
                target = caution * self._bounds.allowed_at(self._dual_objective())
            spent = self._epoch - first >= self._bounds.remaining()
            if not estimate > target or spent or self._visits >= most_visits:
                self._risk.passes += self._visits / count
                return self._epoch - first, estimate, target

    def certify(self) -> None:
        """Measure both bounds."""
        risk = self._risk
        x = np.empty(risk.size)
        weights, intercepts = risk.split(x)
        weights[:] = risk.rows.from_native(self._centre if self._pull else self._weights)
        intercepts[:] = self._intercepts - self._intercept_step()
        self._bounds.offer(x, risk.value(x))
        # Under a strong pull, A is a small difference of the weights and the centre.
        afresh = risk.intercept or self._pull > 100 * self._problem.l2
        lower = dual_bound(self._problem, self.slopes, x)[0] if afresh else self._dual_objective()
        self._bounds.raise_lower(lower)

    def wake(self) -> None:
        """Make every row due."""
        self._rests[:] = 0

    def _run_unwatched(self, most: int) -> int:
        """Run the epochs that are too short to be worth a look each. Returns their number."""
        epochs = min(self._burst, self._epoch // 3, most)
        if epochs <= 0:
            return 0
        extent = (self._risk.rows.count, self._epoch, self._epoch + epochs)
        self._visits += native.call("run_epochs", *self._arguments, *extent, self._order)
        self._epoch += epochs
        return epochs

    def _visit_all(self) -> tuple[float, float]:
        """``_visit`` on every rank, and the state that their steps add up to."""
        state, rows = self._state, self._risk.rows
        imbalance = self._imbalance.copy()
        state[-2:] = self._visit()
        # The weights and intercepts are averaged over the ranks that have rows.
        self._imbalance -= imbalance
        state[: -2 - len(imbalance)] *= (rows.count > 0) / self._holders
        state[:] = rows.total(state)
        self._imbalance += imbalance
        return state[-2], state[-1]

    def _visit(self) -> tuple[float, float]:
        """One epoch. Returns the number of rows that were due, and their part of the gap."""
        risk, rows = self._risk, self._risk.rows
        due = native.call("schedule_rows", self._rests, rows.count, self._epoch, self._order)
        work = rows.entries * risk.columns + rows.count
        most_rows = max(LARGEST_SLICE * rows.count // max(work, 1), 1)
        estimate = 0.0
        for part in spans(due, most_rows):
            checkpoint()
            listed = self._order[part]
            estimate += native.call("descend", *self._arguments, listed, len(listed))
        return due, estimate

    def _recentre(self) -> float:
        """Move the centre to the weights, and return the pull's part of the gap."""
        square = native.lib.recentre(self._struct, self._risk.rows.width, self._risk.columns)
        return float(self._pull**2 / (2 * self._problem.l2) * square)

    def _intercept_step(self) -> Array:
        return np.asarray(-self._struct.lift / self._curvature * self._imbalance)

    def _dual_objective(self) -> float:
        """The lower bound, if there are no intercepts."""
        risk = self._risk
        gradient = self._weights * -self._curvature
        if self._pull:
            gradient += self._pull * self._centre
        offset = -risk.mean(risk.native_loss.conjugate(self.slopes, risk.y))
        offset += float(self._imbalance @ self._intercepts)
        return plane_bound(self._problem, offset, gradient.ravel())
