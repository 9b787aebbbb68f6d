"""The solver ``interior-point``: a kernel QP, with its Hessian's structure, for elefant-opt."""

from dataclasses import replace
from typing import Any

import numpy as np

from elefant.core import Result, Solver, Status
from elefant.core.checks import Array
from elefant.core.memory import require_memory
from elefant.core.problems import KernelQP
from elefant.svm.features import explicit_features
from elefant.svm.smo import SMO
from elefant.svm.starts import repaired


class InteriorPoint(Solver):
    """A few dozen factorisations, however ill-conditioned the problem is.

    Interior points never reach a bound, so variables that are pressed against one are then set to
    it, and pair steps remove what little violation that leaves.
    """

    problem = KernelQP

    def solve(self, problem: KernelQP) -> Result:
        from elefant.opt import solve_qp

        hessian, signs = _hessian(problem)
        groups = np.zeros(len(signs), int) if problem.groups is None else problem.groups
        sums = np.bincount(groups, problem.start)
        ends = signs * problem.lower, signs * problem.upper
        limit = {} if problem.max_iter is None else {"max_iter": problem.max_iter}
        found = solve_qp(
            hessian,
            signs * problem.linear,
            A=signs * (groups == np.arange(len(sums))[:, None]),
            row_lower=sums,
            row_upper=sums,
            lower=np.minimum(*ends),
            upper=np.maximum(*ends),
            report=problem.report,
            **limit,
        )
        if found.status == Status.NOT_CONVEX:
            raise ValueError(
                f"{problem.kernel.kernel!r} is not positive semi-definite on these data, which an "
                "interior-point method needs; use solver='smo'"
            )
        start = repaired(problem, _snapped(problem, signs * found.x, signs * found.z))
        stopped = found.status == Status.ITERATION_LIMIT and problem.max_iter is not None
        finished = SMO().solve(replace(problem, start=start, max_iter=0 if stopped else None))
        return replace(
            finished, iterations=found.iterations, details={"pair_steps": finished.iterations}
        )


def _hessian(problem: KernelQP) -> tuple[Any, Array]:
    """The Hessian in its cheapest form, for variables multiplied by the signs."""
    from elefant.opt import Dense, LowRank, Regression

    kernel, rows, count = problem.kernel, problem.rows, len(problem.kernel)
    doubled = rows is not None and np.array_equal(rows, np.tile(np.arange(count), 2))
    if rows is not None and not doubled:
        kernel = kernel.take(rows)
    features = explicit_features(kernel, len(kernel) // 2)
    hessian: Any
    if features is None:
        require_memory(
            24 * len(kernel) ** 2,
            f"an interior-point fit on {len(kernel)} rows",
            "use solver='smo', or rank=",
        )
        hessian = Dense(kernel.block())
    else:
        whole = np.array_equal(features.rows, np.arange(len(features.matrix)))
        hessian = LowRank(features.matrix if whole else features.matrix[features.rows])
    if doubled:
        return Regression(hessian), np.repeat([1.0, -1.0], count)
    return hessian, np.ones(len(kernel))


def _snapped(problem: KernelQP, x: Array, multipliers: Array) -> Array:
    """A variable is at a bound if its multiplier outweighs its distance, each in its own scale."""
    size = abs(x).max()
    force = abs(problem.linear).max() or size * abs(problem.kernel.diag()).max() or 1.0
    pushed = x + multipliers * (size / force)
    return np.where(
        pushed <= problem.lower, problem.lower, np.where(pushed >= problem.upper, problem.upper, x)
    )
