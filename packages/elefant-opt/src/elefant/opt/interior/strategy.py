"""Which runs to make: the usual one, and when that fails, a diagnosis and a cautious one."""

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.opt.hessians.base import Hessian
from elefant.opt.interior.auxiliary import elastic, recession, without_cost
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.interior.run import Budget, Outcome, Run, Vectors
from elefant.opt.interior.schur_kkt import SchurSystem
from elefant.opt.interior.sparse_kkt import SparseSystem
from elefant.opt.native import native
from elefant.opt.saddle import Saddle

# A problem that is solved to this error has no ray to find.
NEARLY = 1e-4


class Strategy:
    """Holds the analysis of H and A, for any number of solves."""

    def __init__(self, saddle: Saddle, hessian: Hessian | None) -> None:
        self.saddle = saddle
        self.system: KKTSystem = (
            SparseSystem(saddle) if hessian is None else SchurSystem(hessian, saddle)
        )
        known = hessian.convex if hessian else native.lib.is_diagonally_dominant(saddle.struct)
        self.convex = known or self._factors_as_convex()

    def solve(self, vectors: Vectors, budget: Budget, earlier: Outcome | None) -> Outcome:
        if not self.convex:
            return Outcome(Status.NOT_CONVEX, self._nearest_to_zero(vectors))
        if earlier is not None:
            budget.announce("warm start")
            outcome = Run(self.system, vectors, budget).solve(earlier)
            if outcome.status not in (Status.STALLED, Status.UNBOUNDED):
                return outcome
        budget.announce(f"{self.saddle.variables} variables, {self.saddle.rows} rows")
        run = Run(self.system, vectors, budget)
        outcome = run.solve()
        if outcome.status == Status.STALLED:
            outcome = self._recover(run, outcome, budget)
        if outcome.status == Status.UNBOUNDED and not outcome.feasible:
            outcome = self._confirm_feasible(vectors, outcome, budget)
        return outcome

    def _recover(self, run: Run, outcome: Outcome, budget: Budget) -> Outcome:
        if not outcome.feasible and self._is_infeasible(run, outcome, budget):
            return outcome
        budget.announce("again, cautiously")
        again = Run(self.system, run.vectors, budget, cautious=True).solve()
        again.feasible = outcome.feasible = again.feasible or outcome.feasible
        if again.error < outcome.error or again.certificate is not None:
            outcome = again
        outcome.status = again.status
        if outcome.status == Status.STALLED and outcome.error > NEARLY:
            budget.announce("looking for a ray")
            ray = Run(self.system, recession(run.vectors), budget).solve()
            if ray.status == Status.UNBOUNDED:
                outcome.status, outcome.certificate = ray.status, ray.certificate
        return outcome

    def _confirm_feasible(self, vectors: Vectors, outcome: Outcome, budget: Budget) -> Outcome:
        """A ray shows that a problem is unbounded only if there is a point to start it from."""
        found = self.solve(without_cost(vectors), budget, None)
        if found.feasible:
            outcome.solution = found.solution
            return outcome
        outcome.status, outcome.certificate = found.status, found.certificate
        return outcome

    def _is_infeasible(self, run: Run, outcome: Outcome, budget: Budget) -> bool:
        if not np.isfinite(self.saddle.units()).all():
            return False
        budget.announce("minimising the violation")
        saddle, vectors = elastic(self.saddle, run.vectors)
        found = Run(SparseSystem(saddle), vectors, budget, original=run).solve()
        if found.status == Status.INFEASIBLE:
            outcome.status, outcome.certificate = found.status, found.certificate
        return found.status == Status.INFEASIBLE

    def _nearest_to_zero(self, vectors: Vectors) -> Array:
        """What stands for a solution where there is not even a first iterate."""
        solution = np.zeros((2, self.saddle.size))
        solution[0] = np.clip(0, *vectors.table[1:])
        return solution

    def _factors_as_convex(self) -> bool:
        diagonal = np.empty(self.saddle.size)
        native.lib.pose_convexity(self.saddle.struct, native.pointer(diagonal))
        self.system.restart(cautious=False)
        return self.system.factor(diagonal, roughly=True)
