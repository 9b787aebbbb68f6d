"""Convex quadratic and linear programs: min ½xᵀHx + cᵀx with bounds on x and on Ax."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from elefant.core import Status, checks
from elefant.opt.hessians.base import Hessian
from elefant.opt.hessians.dense import Dense
from elefant.opt.interior.iterate import Vectors
from elefant.opt.interior.loop import CURVES, Budget, Outcome
from elefant.opt.interior.strategy import Strategy
from elefant.opt.intervals import interval
from elefant.opt.result import QPResult
from elefant.opt.saddle import Entries, Saddle

# An array goes to LAPACK if it is this large and full, and A has no more rows than it has.
# Otherwise the sparse factorisation is the faster.
DENSE_SIZE, DENSE_SHARE = 200, 0.1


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
        constraints = None if A is None else Entries.of("A", A)
        hessian = _structure(H, 0 if constraints is None else constraints.shape[0])
        diagonal = None
        if hessian is not None:
            diagonal = checks.finite("H's diagonal", checks.floats("H", hessian.diagonal()))
            entries = Entries.none(len(diagonal), len(diagonal))
        elif H is None and constraints is not None:
            entries = Entries.none(constraints.shape[1], constraints.shape[1])
        else:
            entries = Entries.of("H", H)
        variables = entries.shape[1]
        if entries.shape[0] != variables or not variables:
            raise ValueError(f"H has shape {entries.shape}, but must be square and not empty")
        constraints = constraints or Entries.none(0, variables)
        if constraints.shape[1] != variables:
            raise ValueError(f"A has shape {constraints.shape}, but H has {variables} columns")
        self._strategy = Strategy(Saddle(entries, constraints, diagonal), hessian)
        self._last: Outcome | None = None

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
        saddle = self._strategy.saddle
        box = interval("lower", lower, "upper", upper, (saddle.variables,))
        if not saddle.rows and any(b is not None and np.size(b) for b in (row_lower, row_upper)):
            raise ValueError("row_lower or row_upper is given, but there are no rows in A")
        rows = interval("row_lower", row_lower, "row_upper", row_upper, (saddle.rows,))
        vectors = Vectors(
            checks.vector("c", c, saddle.variables),
            np.concatenate([box[0], rows[0]]),
            np.concatenate([box[1], rows[1]]),
            checks.number("constant", constant),
        )
        budget = Budget(
            checks.number("tol", tol, above=0, below=1),
            500 if max_iter is None else checks.integer("max_iter", max_iter, at_least=0),
            verbose=bool(verbose),
            report=report,
        )
        if time_limit is not None:
            budget.deadline = time.monotonic() + checks.number("time_limit", time_limit, at_least=0)
        # Diverging iterates overflow by design, and are judged by their figures.
        with np.errstate(all="ignore"):
            outcome = self._strategy.solve(vectors, budget, self._last if warm_start else None)
        if outcome.status == Status.OPTIMAL:
            self._last = outcome
        if verbose:
            print(f"{outcome.status} after {budget.iterations} iterations")
        return _result(outcome, vectors, budget)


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


def _structure(H: Any, rows: int) -> Hessian | None:
    """H as an operator, or None if it belongs in the sparse factorisation."""
    if H is None or isinstance(H, Hessian):
        return H
    shape = np.shape(H)
    if len(shape) != 2 or shape[0] < DENSE_SIZE or rows > shape[0]:
        return None
    if sparse.issparse(H):
        return Dense(H.toarray()) if H.nnz > 0.5 * math.prod(shape) else None
    sample = checks.floats("H", H)[:: shape[0] // 20]
    return Dense(H) if np.count_nonzero(sample) > DENSE_SHARE * sample.size else None


def _result(outcome: Outcome, vectors: Vectors, budget: Budget) -> QPResult:
    variables = len(vectors.cost)
    point, multipliers = outcome.solution
    objective, primal, dual, gap = outcome.figures
    no_solution = {Status.INFEASIBLE: math.inf, Status.UNBOUNDED: -math.inf}
    history = np.array(budget.history).reshape(-1, len(CURVES))
    return QPResult(
        x=np.minimum(np.maximum(point, vectors.lower), vectors.upper)[:variables],
        objective=no_solution.get(outcome.status, objective),
        status=outcome.status,
        iterations=budget.iterations,
        y=multipliers[variables:].copy(),
        gap=gap,
        details={"history": dict(zip(CURVES, history.T, strict=True))},
        z=multipliers[:variables].copy(),
        primal_residual=primal,
        dual_residual=dual,
        certificate=outcome.certificate,
    )
