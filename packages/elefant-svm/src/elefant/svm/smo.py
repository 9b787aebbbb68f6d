"""The solver ``smo``: decomposition in float32 where that is safe, confirmed in float64."""

import numpy as np

from elefant.core import BoundKernel, Result, Solver, Status
from elefant.core.checks import Array
from elefant.core.problems import KernelQP
from elefant.svm.decomposition import Budget, descend
from elefant.svm.hessian import Hessian
from elefant.svm.variables import Variables

# A generous bound on the error of a float32 kernel value, as a share of the largest.
SINGLE_ERROR = 1e-5
# Below this many multiply-adds for the whole matrix, confirming costs more than float32 saves.
SINGLE_WORK = 1e7


class SMO(Solver):
    """Sequential minimal optimisation. ``iterations`` counts pair steps."""

    problem = KernelQP

    def solve(self, problem: KernelQP) -> Result:
        order = None if problem.groups is None else np.argsort(problem.groups, kind="stable")
        variables, rows = _arrange(problem, order)
        linear = variables.gradient.copy()
        exact = Hessian(problem.kernel, rows, problem.cache_bytes)
        budget = _budget(problem)

        rough = _single_precision(problem, variables)
        if rough is None:
            _recompute_gradient(variables, linear, exact)
            status = descend(variables, exact, problem.tol, budget)
        else:
            _descend_roughly(
                variables, linear, Hessian(rough, rows, problem.cache_bytes), problem, budget
            )
            status = _confirm(variables, linear, exact, problem.tol, budget)

        optimality = variables.examine()
        objective = float(np.einsum("i,i", variables.x, variables.gradient + linear)) / 2
        x = variables.x if order is None else variables.x[np.argsort(order)]
        multipliers = -optimality.level[: 1 if order is None else 2]
        return Result(x, objective, status, budget.steps, multipliers, optimality.gap)


def _arrange(problem: KernelQP, order: Array | None) -> tuple[Variables, Array | None]:
    """The variables in group order, with the linear term as their gradient, and their rows."""
    table = np.array([problem.start, problem.linear, problem.lower, problem.upper], np.float64)
    if order is None or problem.groups is None:
        return Variables(table, table.shape[1]), problem.rows
    split = len(order) - int(np.count_nonzero(problem.groups))
    return Variables(table[:, order], split), order if problem.rows is None else problem.rows[order]


def _budget(problem: KernelQP) -> Budget:
    count = len(problem.start)
    if problem.max_iter is not None:
        return Budget(problem.max_iter, 10**4 + count + problem.max_iter // 1000, problem.report)
    return Budget(max(10**7, 500 * count), 10**4 + count, problem.report)


def _single_precision(problem: KernelQP, variables: Variables) -> BoundKernel | None:
    kernel = problem.kernel
    if len(kernel) ** 2 * kernel.cost < SINGLE_WORK or kernel.linear_expansion:
        return None
    single = kernel.single_precision()
    if single.dtype == kernel.dtype:
        return None
    widest = (variables.upper - variables.lower).max()
    return None if 0.1 * SINGLE_ERROR * widest * abs(kernel.diag()).max() > problem.tol else single


def _descend_roughly(
    variables: Variables, linear: Array, hessian: Hessian, problem: KernelQP, budget: Budget
) -> None:
    _recompute_gradient(variables, linear, hessian)
    # The tighter aim leaves room for the rounding errors.
    descend(variables, hessian, 0.9 * problem.tol, budget)


def _confirm(
    variables: Variables, linear: Array, exact: Hessian, tolerance: float, budget: Budget
) -> Status:
    """Recompute in float64 each gradient that rounding could have misjudged; go on if needed."""
    margin = 2 * SINGLE_ERROR * abs(variables.x).sum() * abs(exact.kernel.diag()).max()
    doubtful = variables.contenders(variables.examine(), margin)
    _recompute_gradient(variables, linear, exact, doubtful)
    if variables.examine().gap <= tolerance:
        return Status.OPTIMAL
    _recompute_gradient(variables, linear, exact, np.delete(np.arange(len(variables)), doubtful))
    return descend(variables, exact, tolerance, budget)


def _recompute_gradient(
    variables: Variables, linear: Array, hessian: Hessian, targets: Array | None = None
) -> None:
    chosen = slice(None) if targets is None else targets
    variables.gradient[chosen] = linear[chosen]
    support = np.flatnonzero(variables.x)
    if len(support):
        variables.gradient[chosen] += hessian.product(support, variables.x[support], targets)
