from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse

from elefant.core import load, save
from elefant.opt import LowRank, QPSolver, solve_lp, solve_qp

INF = np.inf
seeds = st.integers(0, 2**32 - 1)


def planted(rng, quadratic, variables=30, rows=20):
    """A degenerate problem with every kind of bound and a redundant row, and its optimum."""
    A = rng.normal(size=(rows, variables)) * (rng.random((rows, variables)) < 0.3)
    A[-1] = A[0] - 2 * A[1]
    B = rng.normal(size=(variables // 4, variables)) * quadratic
    x = rng.normal(size=variables)
    values = np.r_[x, A @ x]
    below, above = rng.choice([0, 0, 1, 1e3, INF], (2, len(values)))
    below[[variables, variables + 1, -1]] = above[[variables, variables + 1, -1]] = 0
    push_up, push_down = rng.choice([0, 0.1, 1, 5], (2, len(values)))
    z, y = np.split(push_up * (above == 0) - push_down * (below == 0), [variables])
    c = -(B.T @ B @ x + A.T @ y + z)
    (lower, row_lower), (upper, row_upper) = (
        np.split(side, [variables]) for side in (values - below, values + above)
    )
    bounds = {"lower": lower, "upper": upper, "row_lower": row_lower, "row_upper": row_upper}
    return {"H": B.T @ B, "c": c, "A": A, **bounds}, c @ x + np.sum((B @ x) ** 2) / 2


def rescaled(rng, p, orders):
    e, d = (10 ** rng.uniform(-orders, orders, length) for length in p["A"].shape)
    matrices = {"H": p["H"] * np.outer(d, d), "A": p["A"] * np.outer(e, d), "c": p["c"] * d}
    box = {key: p[key] / d for key in ("lower", "upper")}
    return matrices | box | {key: p[key] * e for key in ("row_lower", "row_upper")}


def support(multipliers, lower, upper):
    """The largest multipliersᵀv for v within the bounds, with rounding errors taken as 0."""
    used = abs(multipliers) > 1e-7
    return multipliers[used] @ np.where(multipliers > 0, upper, lower)[used]


def test_a_textbook_problem_has_its_published_solution_and_multipliers(instruction_set):
    # Hock and Schittkowski's problem 35.
    H = [[4, 2, 2], [2, 4, 0], [2, 0, 2]]
    result = solve_qp(H, [-8, -6, -4], A=[1, 1, 2], row_upper=3, lower=0, constant=9)
    assert result.status == "optimal" and result.significant_figures >= 8
    assert result.objective == pytest.approx(1 / 9, abs=1e-8)
    np.testing.assert_allclose(result.x, [4 / 3, 7 / 9, 4 / 9], atol=1e-7)
    np.testing.assert_allclose(result.y, [2 / 9], atol=1e-7)


@given(seeds, st.booleans())
def test_degenerate_problems_meet_the_optimality_conditions(seed, quadratic):
    p, optimum = planted(np.random.default_rng(seed), quadratic)
    result = solve_qp(**p)
    assert result.converged and result.objective == pytest.approx(optimum, rel=1e-7, abs=1e-7)
    assert (p["lower"] <= result.x).all() and (result.x <= p["upper"]).all()
    rows = p["A"] @ result.x
    np.testing.assert_allclose(rows, np.clip(rows, p["row_lower"], p["row_upper"]), atol=1e-6)
    stationarity = p["H"] @ result.x + p["c"] + p["A"].T @ result.y + result.z
    np.testing.assert_allclose(stationarity, 0, atol=1e-6)


@given(seeds, st.booleans(), st.sampled_from([1e-12, 1, 1e10]))
def test_units_do_not_matter(seed, quadratic, weight):
    rng = np.random.default_rng(seed)
    p, optimum = planted(rng, quadratic)
    result = solve_qp(**rescaled(rng, p | {"H": weight * p["H"], "c": weight * p["c"]}, 5))
    assert result.converged
    assert result.objective / weight == pytest.approx(optimum, rel=1e-6, abs=1e-5)


@given(seeds)
def test_small_lps_get_the_verdict_of_highs_with_a_proof(seed):
    rng = np.random.default_rng(seed)
    A, c = rng.integers(-2, 3, (5, 6)), rng.integers(-2, 3, 6)
    centre = rng.integers(-3, 4, 11)
    below, above = rng.choice([0, 1, INF], (2, 11))
    lower, upper = centre - below, centre + above
    rows, box = (lower[6:], upper[6:]), (lower[:6], upper[:6])
    result = solve_lp(c, A=A, row_lower=rows[0], row_upper=rows[1], lower=box[0], upper=box[1])
    feasible, peer = (
        optimize.milp(cost, constraints=(A, *rows), bounds=box) for cost in (0 * c, c)
    )
    proof = result.certificate
    if not feasible.success:
        assert (result.status, result.objective) == ("infeasible", INF)
        assert support(proof, *rows) + support(-A.T @ proof, *box) < -1e-6
    elif not peer.success:
        assert (result.status, result.objective) == ("unbounded", -INF) and c @ proof < -1e-6
        moves = np.r_[proof, A @ proof]
        assert (upper[moves > 1e-7] == INF).all() and (lower[moves < -1e-7] == -INF).all()
    else:
        assert result.converged and proof is None
        assert result.objective == pytest.approx(peer.fun, abs=1e-6)


@given(seeds, st.sampled_from([1e-4, 1]))
def test_asking_for_more_than_the_optimum_is_infeasible(seed, excess):
    p, optimum = planted(np.random.default_rng(seed), quadratic=False)
    p |= {"A": np.vstack([p["A"], p["c"]]), "row_lower": np.r_[p["row_lower"], -INF]}
    p |= {"row_upper": np.r_[p["row_upper"], optimum - excess * (1 + abs(optimum))]}
    assert solve_qp(**p).status == "infeasible"


@pytest.mark.parametrize("form", [lambda Z: Z @ Z.T, LowRank, type("Operator", (LowRank,), {})])
def test_a_qp_is_unbounded_only_along_a_direction_without_curvature(form):
    Z = np.array([[1.0], [-1.0]])
    result = solve_qp(form(Z), [-1, 0], lower=0)
    assert result.status == "unbounded"
    np.testing.assert_allclose(result.certificate, [1, 1])
    slight = solve_qp(form(np.diag([1, 1e-7])), [1, -1], lower=0)
    assert slight.converged and slight.x[1] == pytest.approx(1e14)
    result = solve_qp(form(Z), [-1, 0], A=[0, 0], row_lower=1, lower=0)
    assert (result.status, result.certificate.tolist()) == ("infeasible", [-1])


def test_trivial_shapes_work():
    np.testing.assert_allclose(solve_qp([[2.0]], [-4]).x, [2])
    np.testing.assert_allclose(solve_lp([1, -1], lower=-2, upper=3).x, [-2, 3], atol=1e-7)
    assert solve_lp([1, 2], lower=3, upper=3).objective == 9
    assert solve_lp([0, 0]).converged and solve_lp([0, 1]).status == "unbounded"
    assert solve_lp([1, 1], A=[1, 1], row_lower=7, lower=3, upper=3).status == "infeasible"
    assert solve_lp([1], A=np.empty((0, 1)), row_lower=[], lower=-1e30).status == "unbounded"


def test_ill_conditioned_rows_do_not_pass_for_solved():
    # The convex fit to concave data is a line. Violating rows by 1e-8 would halve the error.
    t = np.linspace(0, 1, 5000)
    A, data = sparse.diags([1.0, -2, 1], [0, 1, 2], (len(t) - 2, len(t))), np.sqrt(t)
    result = solve_qp(sparse.eye(len(t)), -data, A=A, row_lower=0, constant=data @ data / 2)
    assert result.converged
    assert result.objective == pytest.approx(np.polyfit(t, data, 1, full=True)[1][0] / 2, rel=1e-6)


@pytest.mark.parametrize("H", [[[1, 2], [2, 1]], [[0, 1], [1, 0]], [[1e6, 0], [0, -1e-3]]])
def test_an_indefinite_hessian_is_reported(H):
    result = solve_qp(H, [0, 0], A=[1, 1], row_lower=0, row_upper=0, lower=-1, upper=1)
    assert result.status == "not-convex"


def test_a_hessian_that_is_indefinite_by_rounding_is_solved(rng):
    B = rng.normal(size=(40, 5))
    c = rng.normal(size=40)
    exact, rounded = (solve_qp(H, c, lower=0, upper=1) for H in (B @ B.T, (B @ B.T).round(5)))
    assert rounded.converged and rounded.objective == pytest.approx(exact.objective, rel=1e-4)


def test_a_reused_solver_starts_warm_and_gives_the_cold_answer(rng):
    p, _ = planted(rng, True, 120, 60)
    p |= {"lower": np.maximum(p["lower"], -9), "upper": np.minimum(p["upper"], 9)}
    solver = QPSolver(p.pop("H"), p.pop("A"))
    solver.solve(**p)
    for change, fewer in [(1e-3, True), (10, False)]:
        p["c"] = p["c"] + change * rng.normal(size=120)
        warm, cold = solver.solve(**p), solver.solve(**p, warm_start=False)
        assert warm.converged and warm.objective == pytest.approx(cold.objective, rel=1e-7)
        assert warm.iterations < cold.iterations or not fewer
    assert solver.solve(**p | {"lower": 0, "upper": 0}).status == "infeasible"
    assert solver.solve(np.ones(120), lower=-1, upper=1).converged


def test_limits_the_log_and_saving(rng, capsys, tmp_path):
    p, _ = planted(rng, True)
    calls = []
    result = solve_qp(**p, max_iter=3, verbose=True, report=lambda steps, gap: calls.append(gap))
    assert (result.status, result.iterations, len(calls)) == ("iteration-limit", 3, 3)
    assert len(capsys.readouterr().out.splitlines()) == 2 + 4 + 1
    assert solve_qp(**p, time_limit=0).status == "time-limit"
    assert solve_qp(**p, tol=1e-30).status == "stalled"
    save(result, tmp_path / "result")
    np.testing.assert_array_equal(load(tmp_path / "result").z, result.z)


def test_any_form_of_input_gives_the_same_answer_and_is_left_alone():
    H, A = np.array([[2, 1], [1, 4]]), np.array([[1, 3]])
    expected = np.linalg.solve(np.block([[H, A.T], [A, 0]]), [-1, 2, 5])[:2]
    jumbled = sparse.csr_array(([1, 1, 1, 4, 1], np.int64([1, 0, 0, 1, 0]), [0, 3, 5]))
    forms = [H.tolist(), np.float32(H), jumbled, sparse.lil_matrix(H), [[2, 3], [-1, 4]]]
    for form in forms:
        result = solve_qp(form, [[1], [-2]], A=sparse.coo_array(A), row_lower=5, row_upper=[5])
        np.testing.assert_allclose(result.x, expected, atol=1e-7)
    assert jumbled.indices.tolist() == [1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"c": [0, np.nan]}, "c contains NaN at position 1"),
        ({"c": [0]}, r"c has shape \(1,\)"),
        ({"H": [[1, INF], [0, 1]]}, "H contains infinity at row 0, column 1"),
        ({"H": [[1, 1], [0, 1]]}, "H is triangular"),
        ({"H": [1, 1]}, "must be square"),
        ({"A": sparse.csc_array([[0, np.nan]])}, "A contains NaN at row 0, column 1"),
        ({"A": sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 2))}, "A is malformed"),
        ({"A": [1, 1, 1]}, r"A has shape \(1, 3\)"),
        ({"A": None, "row_lower": 0}, "no rows in A"),
        ({"row_upper": [1, 2]}, r"row_upper has shape \(2,\)"),
        ({"row_lower": np.nan}, "row_lower contains NaN at position 0"),
        ({"lower": [0, 2], "upper": 1}, "lower is above upper at position 1"),
        ({"lower": INF}, "lower is inf at position 0"),
        ({"tol": 0}, "tol=0 must be above 0"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        solve_qp(**{"H": np.eye(2), "c": [1, 1], "A": [1, 1]} | change)


@pytest.mark.parametrize("large", [1e6, 1e9])
def test_a_large_part_does_not_hide_a_small_contradiction(large):
    A, rows = [[1, 1, 0], [1, 1, 0], [0, 0, 1]], ([1, -INF, large], [INF, 0.999, large])
    assert solve_lp([1, 1, 1], A=A, row_lower=rows[0], row_upper=rows[1]).status == "infeasible"
    assert solve_lp([-1e-3, large], lower=[0, 1]).status == "unbounded"


@pytest.mark.parametrize("seed", range(6))
def test_entries_that_no_scaling_can_even_out_are_solved(seed):
    rng = np.random.default_rng(seed)

    def spread(*shape, share):
        return 10 ** rng.uniform(-3, 3, shape) * (rng.random(shape) < share)

    A = spread(400, 600, share=0.008) * rng.choice([-1, 1], (400, 600))
    x, y = spread(600, share=0.5), spread(400, share=0.8) * rng.choice([-1, 1], 400)
    c = spread(600, share=0.8) * (x == 0) - A.T @ y
    result = solve_lp(c, A=A, row_lower=A @ x, row_upper=A @ x, lower=0)
    assert result.converged and result.objective == pytest.approx(c @ x, rel=1e-6)


@pytest.mark.parametrize(("periods", "rate"), [(200, 1.1), (60, 1.3), (40, 1.7)])
def test_a_huge_optimum_is_not_taken_for_unbounded(periods, rate, instruction_set):
    growth, ends = sparse.diags([1, -rate], [0, -1], (periods, periods)), np.eye(periods)
    result = solve_lp(-ends[-1], A=growth, row_upper=ends[0], lower=0)
    assert result.converged and -result.objective == pytest.approx(rate ** (periods - 1), rel=1e-6)


def huge_problems(tiny):
    """H, c, A, the rows' bounds and the upper ones, for x ≥ 0, and an optimum of about 1 / tiny."""
    yield np.diag([1, tiny]), [1, -1], [[1, -1]], [-INF], [1], [INF, INF], -0.5 / tiny
    zero, rows = np.zeros((2, 2)), [[1, tiny], [1, -1]]
    yield zero, [0, -1], rows, [-INF, -INF], [1, 0], [INF, INF], -1 / tiny
    yield zero, [0, 1], rows, [2, -INF], [INF, 0], [1, INF], 1 / tiny
    if tiny >= 1e-13:
        rows, angle = [[1, -1], [1, -1 - tiny]], (1 + tiny) - 1
        yield zero, [0, 1], rows, [1, -INF], [INF, 0], [INF, INF], 1 / angle
        yield zero, [0, -1], rows, [-INF, 0], [1, INF], [INF, INF], -1 / angle


@pytest.mark.parametrize("tiny", [1e-11, 1e-13, 1e-18, 1e-25])
def test_a_huge_solution_is_found_or_the_solver_says_that_it_stalled(rng, tiny):
    for H, c, A, row_lower, row_upper, upper, optimum in huge_problems(tiny):
        p, _ = planted(rng, True)
        own = {"c": c, "row_lower": row_lower, "row_upper": row_upper, "upper": upper}
        own |= {"H": H, "A": A, "lower": [0, 0]}
        joined = {key: sparse.block_diag([own[key], p.pop(key)]) for key in "HA"}
        for problem in own, joined | {key: np.r_[own[key], p[key]] for key in p}:
            result = solve_qp(**problem)
            assert result.status in ("optimal", "stalled") and result.certificate is None
            assert not result.converged or result.objective == pytest.approx(optimum, rel=1e-2)


def test_a_tiny_coefficient_is_not_taken_for_zero():
    for H, c, A, row_lower, row_upper, upper, optimum in huge_problems(1e-18):
        result = solve_qp(H, c, A=A, row_lower=row_lower, row_upper=row_upper, lower=0, upper=upper)
        assert result.converged and result.objective == pytest.approx(optimum, rel=1e-6)


@given(seeds)
def test_a_ray_holds_to_the_rounding_of_each_row(seed):
    rng = np.random.default_rng(seed)
    ray = 10 ** rng.uniform(-2, 2, 30) * (np.arange(30) % 3 == 0)
    A = rng.normal(size=(20, 30)) * (rng.random((20, 30)) < 0.3)
    A[:, 0] = -A[:, 1:] @ ray[1:] / ray[0]
    totals, upper = A @ rng.random(30), np.where(ray > 0, INF, 1)
    result = solve_lp(-np.ones(30), A=A, row_lower=totals, row_upper=totals, lower=0, upper=upper)
    proof = result.certificate
    assert result.status == "unbounded" and proof.min() >= 0 and not proof[ray == 0].any()
    assert (abs(A @ proof) <= 2e-14 * abs(A) @ proof).all()


def test_threads_may_share_a_solver(rng):
    p, optimum = planted(rng, True, 200, 120)
    solver = QPSolver(p.pop("H"), p.pop("A"))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: solver.solve(**p, warm_start=False), range(16)))
    assert [result.objective for result in results] == pytest.approx([optimum] * 16, rel=1e-7)


def test_factors_too_slow_for_one_slice_give_the_same_answer(rng, monkeypatch):
    p, _ = planted(rng, True)
    expected = solve_qp(**p)
    monkeypatch.setattr("elefant.opt.interior.sparse_kkt.SLICE_WORK", 1)
    np.testing.assert_array_equal(solve_qp(**p).x, expected.x)


@pytest.mark.parametrize(
    ("field", "values"),
    [("indptr", [0, 9, 2]), ("indptr", [-1, 1, 2]), ("indptr", [0, 2]), ("indices", [0, -1])],
)
def test_a_damaged_sparse_matrix_is_refused(field, values):
    H = sparse.csr_array(np.eye(2))
    setattr(H, field, np.array(values))
    with pytest.raises(ValueError, match="H is malformed"):
        solve_qp(H, [1, 1])
