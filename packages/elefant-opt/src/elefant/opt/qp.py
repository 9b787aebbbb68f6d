"""Convex quadratic and linear programs: min ½xᵀHx + cᵀx with bounds on x and on Ax."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from elefant.core import Status, checks
from elefant.opt.forms import best_form, lifted, small_factor
from elefant.opt.hessians.base import Hessian
from elefant.opt.interior.run import CURVES, Budget, Outcome, Vectors
from elefant.opt.interior.strategy import Strategy
from elefant.opt.intervals import fill_interval
from elefant.opt.result import QPResult
from elefant.opt.saddle import Matrix, Saddle

NO_SOLUTION = {Status.INFEASIBLE: math.inf, Status.UNBOUNDED: -math.inf}


class QPSolver:
    """A solver for one H and A, which keeps its analysis of them from one ``solve`` to the next.

    Parameters
    ----------
    H
        An array, a SciPy sparse matrix, a ``Hessian`` such as ``LowRank(Z)``, or None for an LP.
    A
        An array or a sparse matrix with a column for each variable, or None.
    """

    def __init__(self, H: Any, A: Any = None) -> None:
        if H is None and A is None:
            raise ValueError("H and A are both None, so the number of variables is unknown")
        constraints = None if A is None else Matrix("A", A)
        rows = constraints.shape[0] if constraints else 0
        H = best_form(H, rows)
        hessian = H if isinstance(H, Hessian) else None
        entries = diagonal = None
        if hessian is not None:
            diagonal = np.array(checks.floats("H", hessian.diagonal()))
            shape = checks.finite("H's diagonal", diagonal).shape * 2
        elif H is None and constraints is not None:
            shape = constraints.shape[1:] * 2
        else:
            entries = Matrix("H", H)
            shape = entries.shape
        if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
            raise ValueError(f"H has shape {shape}, but must be square and not empty")
        if constraints and constraints.shape[1] != shape[1]:
            raise ValueError(f"A has shape {constraints.shape}, but H has {shape[1]} columns")
        if entries:
            entries.refuse_triangle()
        variables = size = shape[0]
        if factor := small_factor(H, rows):
            entries, constraints = lifted(*factor, A, rows)
            size, hessian, diagonal = entries.shape[0], None, None
        self._strategy = Strategy(Saddle(size, entries, constraints, diagonal), hessian)
        # Where the caller's variables and rows are, among those of the saddle.
        self._box, self._rows = slice(0, variables), slice(size, size + rows)
        self._last: Outcome | None = None
        # The factors are shared, so solves from several threads take turns.
        self._lock = threading.RLock()

    def solve(
        self,
        c: Any,
        *,
        row_lower: Any = None,
        row_upper: Any = None,
        lower: Any = None,
        upper: Any = None,
        constant: float = 0.0,
        tol: float = 1e-8,
        max_iter: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = True,
        verbose: bool = False,
        report: Callable[..., None] | None = None,
    ) -> QPResult:
        """Solve for these vectors. Nothing but H and A carries over from an earlier call.

        Parameters
        ----------
        row_lower, row_upper, lower, upper
            Bounds on Ax and on x, each a number or a vector. None, infinity or a magnitude of
            1e20 or more is no bound.
        constant
            Added to the objective.
        tol
            The relative error allowed in the constraints, the multipliers and the objective.
        max_iter, time_limit
            In iterations (None is 500) and in seconds.
        warm_start
            Whether to start near the last optimal solution, if there is one.
        verbose
            Whether to print a line for each iteration.
        report
            Called after each iteration with 1 and ``gap=``, as by ``elefant.core.progress``.
        """
        box, rows = self._box, self._rows
        table = np.zeros((3, self._strategy.saddle.size))
        if box.stop < rows.start:
            table[1:, box.stop : rows.start] = [-math.inf], [math.inf]
        fill_interval(("lower", "upper"), lower, upper, table[1, box], table[2, box])
        if rows.stop > rows.start:
            names = "row_lower", "row_upper"
            fill_interval(names, row_lower, row_upper, table[1, rows], table[2, rows])
        elif any(bound is not None and np.size(bound) for bound in (row_lower, row_upper)):
            raise ValueError("row_lower or row_upper is given, but there are no rows in A")
        table[0, box] = checks.vector("c", c, box.stop)
        vectors = Vectors(table, checks.number("constant", constant))
        budget = Budget(
            checks.number("tol", tol, above=0, below=1),
            500 if max_iter is None else checks.integer("max_iter", max_iter, at_least=0),
            bool(verbose),
            report,
        )
        if time_limit is not None:
            budget.deadline = time.monotonic() + checks.number("time_limit", time_limit, at_least=0)
        with self._lock:
            outcome = self._strategy.solve(vectors, budget, self._last if warm_start else None)
        if outcome.status == Status.OPTIMAL:
            self._last = outcome
        if verbose:
            print(f"{outcome.status} after {budget.iterations} iterations")
        return _result(outcome, box, rows, budget)


def solve_qp(H: Any, c: Any, *, A: Any = None, **options: Any) -> QPResult:
    """Minimise ½ xᵀHx + cᵀx subject to row_lower ≤ Ax ≤ row_upper and lower ≤ x ≤ upper.

    H and A are as in ``QPSolver``. The bounds, ``tol`` and the other ``options`` are those of
    ``QPSolver.solve``.
    """
    if H is None and A is None:
        A = np.empty((0, np.size(c)))
    return QPSolver(H, A).solve(c, **options)


def solve_lp(c: Any, *, A: Any = None, **options: Any) -> QPResult:
    """Minimise cᵀx: ``solve_qp`` without H. A variable is free unless it is given a bound."""
    return solve_qp(None, c, A=A, **options)


def _result(outcome: Outcome, box: slice, rows: slice, budget: Budget) -> QPResult:
    solution, (objective, primal, dual, gap) = outcome.solution, outcome.figures
    history = np.concatenate(budget.history or [np.empty((0, len(CURVES)))])
    own = rows if outcome.status == Status.INFEASIBLE else box
    certificate = outcome.certificate
    return QPResult(
        x=solution[0, box].copy(),
        objective=NO_SOLUTION.get(outcome.status, objective),
        status=outcome.status,
        iterations=budget.iterations,
        y=solution[1, rows].copy(),
        gap=gap,
        details={"history": {name: history[:, k] for k, name in enumerate(CURVES)}},
        z=solution[1, box].copy(),
        primal_residual=primal,
        dual_residual=dual,
        certificate=None if certificate is None else certificate[: own.stop - own.start],
    )
