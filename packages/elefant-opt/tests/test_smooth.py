import numpy as np
import pytest
from scipy import optimize

from elefant.core.problems import SmoothFunction
from elefant.opt import LBFGS, NewtonCG, minimize
from elefant.opt.smooth.line_search import LINE_SEARCHES
from elefant.opt.smooth.objective import Objective, Ray

SOLVERS = [*map(LBFGS, LINE_SEARCHES), NewtonCG(), NewtonCG("armijo")]
every_solver = pytest.mark.parametrize("solver", SOLVERS, ids=repr)


def rosenbrock(x):
    return optimize.rosen(x.ravel()), optimize.rosen_der(x.ravel()).reshape(x.shape)


@every_solver
@pytest.mark.parametrize("start", [np.array([-1.2, 1]), np.zeros((3, 2, 2), order="F")])
def test_rosenbrock_is_solved_in_any_shape(solver, start):
    result = minimize(rosenbrock, start, solver=solver, tol=1e-9)
    assert result.status == "optimal" and result.gap <= 1e-9
    np.testing.assert_allclose(result.x, np.ones(start.shape), atol=1e-7, strict=True)
    assert len(result.details["history"]) == result.iterations + 1


def test_lbfgs_needs_about_as_many_evaluations_as_scipy(instruction_set):
    start = np.zeros(37)
    peer = optimize.minimize(
        rosenbrock, start, jac=True, method="L-BFGS-B", options={"ftol": 0, "gtol": 1e-6}
    )
    assert minimize(rosenbrock, start).details["evaluations"] <= 1.15 * peer.nfev


def test_newton_uses_the_hessian_product():
    result = minimize(
        rosenbrock, [-1.2, 1], solver="newton-cg", hessian_product=optimize.rosen_hess_prod
    )
    assert result.converged and result.details["evaluations"] < 2 * result.iterations < 100


@every_solver
@pytest.mark.parametrize("outside", [(np.inf, None), (np.nan, None), (0.0, np.full(3, np.nan))])
def test_it_backs_off_from_outside_the_domain(solver, outside):
    weights = np.array([1e3, 50, 1])

    def barrier(x):
        return (weights @ x - np.log(x).sum(), weights - 1 / x) if x.min() > 0 else outside

    result = minimize(barrier, np.full(3, 0.3), solver=solver)
    assert result.converged
    np.testing.assert_allclose(result.x, 1 / weights, rtol=1e-5)


@every_solver
def test_bounds_give_the_bounded_least_squares_solution(solver, rng):
    A, b = rng.normal(size=(60, 40)), 3 * rng.normal(size=60)

    def squares(x):
        assert x.min() >= -0.1 and x.max() <= 0.4
        return np.sum((A @ x - b) ** 2) / 2, A.T @ (A @ x - b)

    result = minimize(squares, np.ones(40), solver=solver, lower=-0.1, upper=0.4, tol=1e-9)
    assert result.converged and result.iterations < 100
    expected = optimize.lsq_linear(A, b, (-0.1, 0.4), method="bvls").x
    np.testing.assert_allclose(result.x, expected, atol=1e-8)


@pytest.mark.parametrize("name", ["more-thuente", "strong-wolfe"])
@pytest.mark.parametrize("step", [1e-6, 1e-3, 0.1, 10, 1e3])
def test_a_search_meets_the_strong_wolfe_conditions(name, step):
    def quintic(x):
        return float(x[0] ** 5 - 2 * x[0] ** 4), 5 * x**4 - 8 * x**3

    objective = Objective(SmoothFunction(quintic, np.array([0.04])))
    ray = Ray(objective, objective.start, np.ones(1))
    trial = LINE_SEARCHES[name](ray, step)
    assert trial.change <= 1e-4 * trial.step * ray.origin.slope
    assert abs(trial.slope) <= 0.9 * abs(ray.origin.slope)


def test_the_status_says_why_it_stopped():
    start = np.array([-1.2, 1])
    limited = minimize(rosenbrock, start, max_iter=3)
    assert (limited.status, limited.iterations) == ("iteration-limit", 3)
    assert minimize(lambda x: (x @ x, -x), start).status == "stalled"
    assert minimize(lambda x: (-x @ x, -2 * x), start).status == "diverged"
    early = minimize(rosenbrock, start, tol=0, relative_decrease=1e-6)
    assert early.converged and early.gap > 0


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="not finite at start"):
        minimize(lambda x: (np.nan, x), [1.0])
    with pytest.raises(ValueError, match=r"gradient has shape \(1,\)"):
        minimize(lambda x: (0.0, x[:1]), [1.0, 2.0])
    with pytest.raises(ValueError, match="lower is above upper at position 1"):
        minimize(rosenbrock, [1.0, 2.0], lower=[0, 3], upper=2)
    with pytest.raises(ValueError, match="line_search='exact' must be one of"):
        minimize(rosenbrock, [1.0, 2.0], solver=LBFGS("exact"))
