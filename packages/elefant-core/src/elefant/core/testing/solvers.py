"""The conformance check for solvers: small problems whose answers can be verified directly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.testing import assert_allclose

from elefant.core import Kernel, Result, Solver, Status
from elefant.core.checks import Array
from elefant.core.problems import Eigenproblem, KernelQP, RegularisedRisk, SmoothFunction
from elefant.core.testing.copies import copies


class _Bell(Kernel):
    def block(self, X1: Array, X2: Array) -> Array:
        return np.asarray(np.exp(-((X1[:, None] - X2) ** 2).sum(axis=2) / 20))


def check_solver(solver: Solver) -> None:
    """Check a solver on each kind of problem in ``elefant.core.problems`` that it takes."""
    checks = [check for kind, check in _CHECKS.items() if issubclass(kind, solver.problem)]
    assert checks, f"{solver.problem} is none of the problems in elefant.core.problems"
    for twin in copies(solver).values():
        assert twin.get_params().keys() == solver.get_params().keys(), "copies keep the parameters"
    for check in checks:
        check(solver, np.random.default_rng(0))


def _solved(solver: Solver, problem: Any) -> Result:
    start = np.array(getattr(problem, "start", ()))
    result = solver.solve(problem)
    assert isinstance(result, Result), "solve must return a Result"
    assert result.status in set(Status), f"{result.status!r} is not a Status"
    assert np.array_equal(getattr(problem, "start", ()), start), "solve must leave the start alone"
    return result


def _check_kernel_qp(solver: Solver, rng: np.random.Generator) -> None:
    kernel, linear = _Bell().bind(3 * rng.normal(size=(20, 2))), rng.normal(size=40)
    rows, groups, start = np.tile(np.arange(20), 2), np.repeat([0, 1], 20), np.full(40, 0.1)
    problem = KernelQP(kernel, linear, -np.ones(40), np.ones(40), start, groups, rows, tol=1e-5)
    result = _solved(solver, problem)
    assert result.converged and result.y is not None, f"the status is {result.status}"
    x, gradient = result.x, kernel.block(rows, rows) @ result.x + linear
    assert_allclose(np.bincount(groups, x), 2, atol=1e-6, err_msg="each group must keep its sum")
    stepped = np.clip(x - gradient - result.y[groups], -1, 1)
    assert_allclose(stepped, x, atol=1e-3, err_msg="x and y must meet the optimality conditions")
    assert_allclose(result.objective, x @ (gradient + linear) / 2, 1e-6, err_msg="the objective")


def _check_eigenproblem(solver: Solver, rng: np.random.Generator) -> None:
    kernel, centring = _Bell().bind(rng.normal(size=(80, 3)) * [3, 1.5, 0.3]), np.eye(80) - 1 / 80
    values, vectors = np.linalg.eigh(centring @ kernel.block() @ centring)
    result = _solved(solver, Eigenproblem(kernel, 2, rng, tol=1e-3, max_iter=300))
    assert_allclose(result.details["eigenvalues"], values[:-3:-1], 0.02, err_msg="the eigenvalues")
    overlaps = abs((result.x * vectors[:, :-3:-1]).sum(axis=0))
    assert_allclose(overlaps, 1, atol=0.02, err_msg="x must hold the unit eigenvectors")


def _check_smooth(solver: Solver, rng: np.random.Generator) -> None:
    centre = rng.normal(size=(2, 3))

    def evaluate(x: Array) -> tuple[float, Array]:
        return float(np.cosh(x - centre).sum()), np.sinh(x - centre)

    result = _solved(solver, SmoothFunction(evaluate, np.zeros((2, 3)), tol=1e-6))
    assert result.converged, f"the status is {result.status}"
    assert_allclose(result.x, centre, atol=1e-5, err_msg="x must be the minimum, in its shape")


def _check_risk(solver: Solver, rng: np.random.Generator) -> None:
    centre = 3 * rng.normal(size=4)

    def risk(w: Array) -> tuple[float, Array]:
        return float(abs(w - centre).sum()), np.sign(w - centre)

    best = np.clip(centre, -1, 1)
    result = _solved(solver, RegularisedRisk(risk, np.zeros(4), l2=1.0, tol=1e-4))
    excess = result.x @ result.x / 2 + risk(result.x)[0] - (best @ best / 2 + risk(best)[0])
    assert result.converged and excess < 1e-2, f"{result.status}, and {excess} above the minimum"
    assert result.gap is not None and excess <= result.gap + 1e-9, "gap must bound the error"


_CHECKS: dict[type, Callable[[Solver, np.random.Generator], None]] = {
    KernelQP: _check_kernel_qp,
    Eigenproblem: _check_eigenproblem,
    SmoothFunction: _check_smooth,
    RegularisedRisk: _check_risk,
}
