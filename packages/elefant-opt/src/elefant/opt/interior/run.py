"""Drives the primal-dual loop of ``csrc/run.c``, a slice of whole iterations at a time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.core.threads import checkpoint
from elefant.opt.interior.kkt import KKTSystem
from elefant.opt.interior.polish import polished
from elefant.opt.native import lay_out, native

# In the order of C's Verdict and Figures.
VERDICTS = None, Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED, Status.STALLED
CURVES = "objective", "primal_residual", "dual_residual", "gap"
# A record is the iteration, the length of its step, and the curves.
RECORD = 2 + len(CURVES)
# An elastic problem is solved as exactly as it can be, for the sake of its certificate.
ELASTIC_TOL = 1e-13


class Vectors(NamedTuple):
    """What may change between solves.

    ``table`` has the costs, the lower bounds and the upper bounds as its rows. Each runs over the
    variables and then the rows of A.
    """

    table: Array
    constant: float = 0.0


@dataclass(slots=True)
class Budget:
    """The limits and the record that all the runs of one solve share."""

    tol: float
    max_iter: int
    verbose: bool = False
    report: Callable[..., None] | None = None
    deadline: float = math.inf
    iterations: int = 0
    history: list[Array] = field(default_factory=list)

    def exhausted(self) -> Status | None:
        if self.iterations >= self.max_iter:
            return Status.ITERATION_LIMIT
        return Status.TIME_LIMIT if time.monotonic() >= self.deadline else None

    def allowance(self, wanted: int) -> int:
        """How many iterations may pass before the next look."""
        if self.exhausted():
            return 0
        watched = self.verbose or self.report or self.deadline < math.inf
        return 1 if watched else min(wanted, self.max_iter - self.iterations)

    def announce(self, purpose: str) -> None:
        if self.verbose:
            print(f"{purpose}\niteration         objective    primal      dual       gap   step")

    def record(self, records: Array, iterations: int) -> None:
        if self.verbose or self.report:
            for iteration, step, objective, *errors in records.tolist():
                if self.report and iteration > self.iterations:
                    self.report(1, gap=max(errors))
                if self.verbose:
                    shown = "".join(f"{error:10.1e}" for error in errors)
                    print(f"{iteration:9.0f}{objective:18.9e}{shown}{step:7.3f}", flush=True)
        self.history.append(records[:, 2:])
        self.iterations = iterations


@dataclass(slots=True)
class Outcome:
    """The best point of a run: ``solution`` holds (x, y) and (z, y), ``figures`` the CURVES."""

    status: Status
    solution: Array
    figures: tuple[float, ...] = (math.nan, math.inf, math.inf, math.inf)
    error: float = math.inf
    feasible: bool = False
    scales: tuple[float, float] = (1.0, 1.0)
    certificate: Array | None = None


class Run:
    """One pass of the method, from one starting point.

    Parameters
    ----------
    original
        For an elastic problem, a run on the problem that it may prove infeasible.
    """

    def __init__(
        self,
        system: KKTSystem,
        vectors: Vectors,
        budget: Budget,
        *,
        cautious: bool = False,
        original: "Run | None" = None,
    ) -> None:
        system.restart(cautious)
        self.system, self.vectors, self.budget, self.original = system, vectors, budget, original
        self.best = np.zeros(vectors.table.shape)
        tables = native.pointer(vectors.table), native.pointer(self.best)
        tols = ELASTIC_TOL if original else budget.tol, budget.tol
        fields = vectors.constant, *tols, system.effort, budget.iterations, cautious
        self.struct = run = native.ffi.new("Run *", (system.saddle.struct, *tables, *fields))
        if original:
            run.original = original.struct
        run.has_operator, run.wants_precision = system.has_operator, cautious
        self.memory = lay_out(native.lib.lay_out_run, run, "the interior-point method")

    def solve(self, earlier: Outcome | None = None) -> Outcome:
        """Run from a cold start, or from near an earlier solution."""
        run, budget = self.struct, self.budget
        if earlier is not None:
            self.best[:2] = earlier.solution[:2]
            run.warm, (run.primal_scale, run.dual_scale) = True, earlier.scales
        raised: list[BaseException] = []
        system, callback, status = self.system, None, None
        while status is None:
            checkpoint()
            if run.wants_precision and not run.precise:
                run.precise = system.sharpen()
            if system.slice:
                run.factor = system.struct
            elif callback is None:
                callback = self._callback(raised)
                run.factor, run.ask = native.ffi.NULL, callback
            count = budget.allowance(system.slice or 1)
            records = np.empty((count + 1, RECORD))
            verdict = native.lib.continue_run(run, count, native.pointer(records))
            if run.wants_proof and self._complete_proof():
                verdict = run.suspected
            if raised:
                raise raised.pop()
            budget.record(records[: run.recorded], run.iterations)
            status = VERDICTS[verdict] or budget.exhausted()
        solved = run.error <= run.tol and not self.original
        return self._outcome(Status.OPTIMAL if solved else status)

    @np.errstate(all="ignore")
    def _complete_proof(self) -> bool:
        """Whether the close certificate could be made an exact one."""
        run, owner = self.struct, self.original or self
        problem = owner.system.saddle, owner.vectors.table
        candidates = polished(*problem, self.best[2], run.suspected == native.lib.UNBOUNDED)
        return any(native.call("accept_proof", run, candidate) for candidate in candidates)

    def _callback(self, raised: list[BaseException]) -> Any:
        """How C reaches the system. An exception, Ctrl-C too, makes C return and ask no more."""
        system, lib, memory = self.system, native.lib, self.memory
        base, size = native.pointer(memory), system.saddle.size

        # Diverging iterates overflow by design, and are judged by their figures.
        @np.errstate(all="ignore")
        def ask(request: int, given: Any, result: Any) -> Any:
            checkpoint()
            vector, out = memory[given - base :][:size], memory[result - base :][:size]
            if request == lib.MULTIPLY:
                system.multiply(vector, out)
            elif request == lib.SOLVE:
                system.solve(vector, out)
            elif not system.factor(vector, roughly=request == lib.FACTOR_ROUGHLY):
                return lib.REFUSED
            return lib.DONE_ROUGHLY if system.rough else lib.DONE

        def keep(kind: type, error: BaseException, traceback: Any) -> None:
            raised.append(error.with_traceback(traceback))

        signature = native.ffi.typeof(self.struct.ask)
        return native.ffi.callback(signature, ask, error=lib.RAISED, onerror=keep)

    def _outcome(self, status: Status) -> Outcome:
        run, saddle, best = self.struct, self.system.saddle, self.struct.figures
        figures = best.objective, best.primal_error, best.dual_error, best.gap_error
        scales = run.primal_scale, run.dual_scale
        outcome = Outcome(status, self.best, figures, run.error, run.feasible, scales)
        if status in (Status.INFEASIBLE, Status.UNBOUNDED):
            length = saddle.rows if status == Status.INFEASIBLE else saddle.variables
            outcome.certificate = self.best[2, :length].copy()
        return outcome
