"""Which runs to make: the usual one, and when that fails, a diagnosis and a cautious one."""

import numpy as np

from elefant.core import Status
from elefant.opt.hessians.base import Hessian
from elefant.opt.interior.certificates import elastic, recession
from elefant.opt.interior.iterate import Iterate, Vectors
from elefant.opt.interior.kkt import KKTSystem, SchurSystem
from elefant.opt.interior.loop import Budget, Outcome, Run
from elefant.opt.interior.sparse_kkt import SparseSystem
from elefant.opt.native import native
from elefant.opt.saddle import Saddle

# H may be indefinite by this share of its diagonal, as rounded data often are.
ROUNDED = 1e-4
# A problem that is solved to this error has no ray to find.
NEARLY = 1e-4


class Strategy:
    """Holds the analysis of H and A, for any number of solves."""

    def __init__(self, saddle: Saddle, hessian: Hessian | None) -> None:
        self.saddle, self.hessian = saddle, hessian
        self.system: KKTSystem = (
            SparseSystem(saddle) if hessian is None else SchurSystem(hessian, saddle)
        )
        self.convex = self._is_convex()

    def solve(self, vectors: Vectors, budget: Budget, earlier: Outcome | None) -> Outcome:
        if not self.convex:
            return Outcome(Status.NOT_CONVEX, np.zeros((2, self.saddle.size)))
        if earlier is not None:
            budget.announce("warm start")
            outcome = Run(self._iterate(vectors), self.system, budget).solve(earlier)
            if outcome.status not in (Status.STALLED, Status.UNBOUNDED):
                return outcome
        budget.announce(f"{self.saddle.variables} variables, {self.saddle.rows} rows")
        iterate = self._iterate(vectors)
        outcome = Run(iterate, self.system, budget).solve()
        if outcome.status == Status.STALLED:
            outcome = self._recover(iterate, outcome, budget)
        if outcome.status == Status.UNBOUNDED and not outcome.feasible:
            outcome = self._confirm_feasible(iterate, outcome, budget)
        return outcome

    def _recover(self, iterate: Iterate, outcome: Outcome, budget: Budget) -> Outcome:
        if not outcome.feasible and self._is_infeasible(iterate, outcome, budget):
            return outcome
        budget.announce("again, cautiously")
        again = Run(self._iterate(iterate.vectors), self.system, budget, cautious=True).solve()
        again.feasible = outcome.feasible = again.feasible or outcome.feasible
        if again.error < outcome.error or again.certificate is not None:
            outcome = again
        outcome.status = again.status
        if outcome.status == Status.STALLED and outcome.error > NEARLY:
            budget.announce("looking for a ray")
            ray = Run(self._iterate(recession(iterate.vectors)), self.system, budget).solve()
            if ray.status == Status.UNBOUNDED:
                outcome.status, outcome.certificate = ray.status, ray.certificate
        return outcome

    def _confirm_feasible(self, iterate: Iterate, outcome: Outcome, budget: Budget) -> Outcome:
        """A ray shows that a problem is unbounded only if there is a point to start it from."""
        found = self.solve(iterate.vectors._replace(cost=np.zeros(iterate.variables)), budget, None)
        if found.feasible:
            outcome.solution = found.solution
            return outcome
        outcome.status, outcome.certificate = found.status, found.certificate
        return outcome

    def _is_infeasible(self, iterate: Iterate, outcome: Outcome, budget: Budget) -> bool:
        budget.announce("minimising the violation")
        saddle, vectors = elastic(self.saddle, iterate.vectors)
        relaxed = Iterate(saddle, None, vectors)
        found = Run(relaxed, SparseSystem(saddle), budget, original=iterate).solve()
        if found.status == Status.INFEASIBLE:
            outcome.status, outcome.certificate = found.status, found.certificate
        return found.status == Status.INFEASIBLE

    def _iterate(self, vectors: Vectors) -> Iterate:
        return Iterate(self.saddle, self.hessian, vectors)

    def _is_convex(self) -> bool:
        saddle, hessian = self.saddle, self.hessian
        if hessian.convex if hessian else native.lib.is_diagonally_dominant(saddle.struct):
            return True
        # Rows with so large a diagonal have no effect, which leaves a factorisation of H.
        scale = saddle.curvature / saddle.unit**2
        diagonal = ROUNDED * abs(saddle.diagonal) + 1e-10 * scale
        diagonal[saddle.variables :] = -1e60 / scale[saddle.variables :]
        self.system.restart(cautious=False)
        return self.system.factor(diagonal)
