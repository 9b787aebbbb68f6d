"""Dual coordinate descent for linear risks with an L2 penalty.

The weights are -Σᵢ shareᵢ·slopeᵢ·rowᵢ / l2, and each step improves one row's slopes. Rows whose
slopes stay put are visited less and less often. Intercepts are the multipliers of the constraint
that the slopes sum to zero, and are updated after each epoch.
"""

import numpy as np

from elefant.bmrm.certificate import Bounds, dual_bound
from elefant.bmrm.native import native
from elefant.bmrm.risk import LinearProblem
from elefant.bmrm.rows import LARGEST_SLICE
from elefant.core import Result, Solver
from elefant.core.checks import Array
from elefant.core.progress import progress
from elefant.core.threads import checkpoint, single_threaded_blas, spans

EPOCH_LIMIT = 20_000
PATIENCE = 2000
# The square of the intercepts' feature, as a part of the rows' mean squared length.
LIFT = 0.1
# However far off the gap seems, it is measured after this many visits for each row.
VISITS_BETWEEN_CHECKS = 20


class DualCoordinateDescent(Solver):
    """Takes the built-in losses with an L2 penalty, and suits many sparse features."""

    problem = LinearProblem

    def solve(self, problem: LinearProblem) -> Result:
        risk = problem.risk
        risk.require_native("dual-cd")
        if problem.l1:
            raise ValueError("solver='dual-cd' takes only penalty='l2'; use 'quasi-newton' or 'bmrm'")
        with single_threaded_blas(), progress(problem.verbose, "dual-cd") as advance:
            bounds = Bounds(problem, advance, EPOCH_LIMIT, PATIENCE)
            bounds.raise_lower(problem.floor)
            descent = _Descent(problem)
            bounds.offer(problem.start, descent.first_risk)
            status, caution = bounds.record(0), 1.0
            while status is None or not bounds.iterations:
                epochs, estimate = descent.run(caution * bounds.allowed, bounds.remaining())
                x = descent.point()
                bounds.offer(x, risk.evaluate(risk.predict(x)).value)
                bounds.raise_lower(descent.lower_bound(x))
                status = bounds.record(epochs)
                if estimate <= caution * bounds.allowed < bounds.gap:
                    caution = min(caution, max(estimate / bounds.gap, caution / 4))
                    descent.wake()
            return bounds.result(status, descent.slopes)


class _Descent:
    """The slopes, and the weights that go with them."""

    def __init__(self, problem: LinearProblem) -> None:
        risk = self._risk = problem.risk
        rows = risk.rows
        self._problem = problem
        self._intercepts = risk.split(problem.start)[1].copy()
        if problem.slopes is None:
            self.slopes, gradient = np.zeros(risk.shape), np.zeros(risk.size)
        else:
            self.slopes, gradient = problem.slopes.copy(), risk.gradient(problem.slopes)
        warm = problem.start[: rows.width * risk.columns].any()
        self.first_risk = (
            risk.evaluate(risk.predict(problem.start)) if warm else risk.at_constant(self._intercepts)
        ).value
        self._weights = rows.to_native(risk.split(gradient)[0] / -problem.l2)
        self._imbalance = risk.split(gradient)[1].copy()
        self._rests = np.zeros(rows.count, np.uint8)
        self._order = np.empty(rows.count, np.int64)
        self._scratch = np.empty(2 * risk.columns)
        self._epoch = 0
        self._lift = (LIFT * risk.mean(rows.squared_norms) or 1.0) if risk.intercept else 0.0
        arrays = (rows.squared_norms, self._weights, self._intercepts, self._imbalance)
        pointers = map(native.pointer, (*arrays, self._rests, self._scratch))
        self._struct = native.ffi.new("Descent *", [problem.l2, self._lift, *pointers])

    def run(self, target: float, most_epochs: int) -> tuple[int, float]:
        """Run until the gap seems to be within ``target``. Returns the epochs, and that estimate."""
        risk, rows = self._risk, self._risk.rows
        assert risk.form is not None
        problem = (rows.struct, risk.form.struct, risk.examples(self.slopes), self._struct)
        most_rows = max(LARGEST_SLICE * rows.count // (rows.entries * risk.columns + rows.count), 1)
        visits, epochs, estimate = 0, 0, np.inf
        while (
            estimate > target and epochs < most_epochs and visits < VISITS_BETWEEN_CHECKS * rows.count
        ):
            due = native.call("schedule_rows", self._rests, rows.count, self._epoch, self._order)
            estimate = 0.0
            for part in spans(due, most_rows):
                checkpoint()
                estimate += native.call("descend", *problem, self._order[part], part.stop - part.start)
            if self._lift:
                self._intercepts -= self._lift / self._problem.l2 * self._imbalance
            visits, epochs, self._epoch = visits + due, epochs + 1, self._epoch + 1
        risk.passes += visits / rows.count
        return epochs, estimate

    def wake(self) -> None:
        """Make every row due."""
        np.minimum(self._rests, 1, out=self._rests)

    def point(self) -> Array:
        """A copy of the weights and intercepts."""
        x = np.empty(self._risk.size)
        weights, intercepts = self._risk.split(x)
        weights[:], intercepts[:] = self._risk.rows.from_native(self._weights), self._intercepts
        return x

    def lower_bound(self, x: Array) -> float:
        """The dual objective."""
        return dual_bound(self._problem, self.slopes, x)
